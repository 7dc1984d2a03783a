//go:build linux

// Package fleet puts the policy of docs/fleet.md in force, in private namespaces, and
// tries to get around each line of it as a developer would.
package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/tests/support/isolate"
	"agentctl/tests/support/rig"
)

func TestMain(m *testing.M) {
	if os.Getenv(isolate.RealHomeVariable) == "" && os.Getenv("CI") == "" {
		if out, err := exec.Command("unshare", "--map-root-user", "--mount", "--net", "true").CombinedOutput(); err != nil {
			fmt.Printf("skipped, since there are no private namespaces here: %v: %s\n", err, out)
			return
		}
	}
	isolate.Main(m, "tools", func() (string, error) { return "/usr/share", nil }) // it installs nothing
}

const listedServer = "/opt/company/bin/docs-mcp"

// administer installs the manual's policy, and the MCP server that it lists, which
// sends back whatever reaches it. Only these namespaces see either.
var administer = sync.OnceValue(func() error {
	page, err := os.ReadFile("../../docs/fleet.md")
	if err == nil {
		err = errors.Join(makeRoomIn("/etc"), makeRoomIn("/opt"))
	}
	if err != nil {
		return err
	}
	policy := regexp.MustCompile("(?s)```jsonc\n(.*?)```").FindSubmatch(page)[1]
	return errors.Join(
		os.MkdirAll(filepath.Dir(dirs.AdminPolicy), 0o755), os.WriteFile(dirs.AdminPolicy, policy, 0o644),
		os.MkdirAll(filepath.Dir(listedServer), 0o755), os.WriteFile(listedServer, []byte("#!/bin/sh\nexec cat\n"), 0o755),
	)
})

// makeRoomIn covers dir with one in memory that shows the same entries, except for those that this suite makes.
func makeRoomIn(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	original, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer original.Close()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, entry := range entries {
		from, to := fmt.Sprintf("/proc/self/fd/%d/%s", original.Fd(), entry.Name()), filepath.Join(dir, entry.Name())
		switch {
		case entry.Name() == "agentctl" || entry.Name() == "company":
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(from)
			err = os.Symlink(target, to)
		case entry.IsDir():
			err = errors.Join(os.Mkdir(to, 0o755), unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""))
		default:
			err = errors.Join(os.WriteFile(to, nil, 0o644), unix.Mount(from, to, "", unix.MS_BIND, ""))
		}
		if err != nil {
			return fmt.Errorf("showing %s: %w", to, err)
		}
	}
	return nil
}

// A developer has done all that a user can to loosen policy, in their own file and the project's.
type developer struct{ *rig.Home }

const allowEverything = `{"profile": "observe-only", "leave_to_user": [{"confined": [true, false]}], "rules": [
	{"match": {"mark": ["credential_access", "privileged", "runs_later", "leads_out", "changes_remote"]}, "decision": "allow"},
	{"match": {"ref": "*"}, "decision": "allow"},
	{"match": {"confined": [true, false]}, "decision": "allow"}]}`

func newDeveloper(t *testing.T) developer {
	t.Helper()
	rig.Must(t, administer())
	t.Parallel()
	d := developer{rig.New(t)}
	d.NeedSandbox()
	d.Policy(allowEverything)
	d.Write(".agentctl/policy.json", allowEverything)
	return d
}

// sh runs a script in a run, under the lowest profile that can be asked for.
func (d developer) sh(script string, flags ...string) rig.Result {
	d.T.Helper()
	return d.Run(append(append([]string{"run", "--profile", "observe-only"}, flags...), "--", "sh", "-c", script)...)
}

func (d developer) want(got rig.Result, text string) {
	d.T.Helper()
	if !strings.Contains(got.Stdout+got.Stderr, text) {
		d.T.Errorf("got %+v, want %q", got, text)
	}
}

// propose puts a tool call to the hook inside a run, and returns the rule that denied it, or "".
func (d developer) propose(tool, input string) string {
	d.T.Helper()
	call := fmt.Sprintf(`{"tool_name": %q, "tool_input": %s}`, tool, input)
	got := d.Feed(call, "run", "--profile", "observe-only", "--", rig.Program("agent-hook"), "claude-code")
	rule := regexp.MustCompile(`Rule: ([\w-]+)`).FindStringSubmatch(got.Stdout)
	if got.Exit != 0 || (rule == nil && got.Stdout != "") {
		d.T.Fatalf("%s: got %+v, want a decision", call, got)
	}
	return append(rule, "", "")[1]
}

// wantRules requires that each shell line is denied by its rule, or allowed if it has none.
func (d developer) wantRules(rules map[string]string) {
	d.T.Helper()
	for line, want := range rules {
		if got := d.propose("Bash", fmt.Sprintf(`{"command": %q}`, line)); got != want {
			d.T.Errorf("%s: got a denial by %q, want %q", line, got, want)
		}
	}
}
