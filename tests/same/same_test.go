//go:build same && linux

// Package same does everyday jobs twice from the same start, outside and inside a confined run, as an ordinary user.
// The exit status, the output and the resulting tree must agree.
//
// Each tool has a file with one test, which hands its jobs to compare. `make test-same JOB=Git/rebase` runs one.
package same

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"agentctl/tests/support/isolate"
	"agentctl/tests/support/rig"
)

func TestMain(m *testing.M) { isolate.Main(m, "tools", install) }

// A job is some work in a workspace. Its scripts are for sh -e, and find what install made in $TOOLS.
// $SPARE is an empty directory in /tmp.
type job struct {
	name string
	// setup runs once, outside, and makes the start.
	setup string
	// script is the work. It must succeed outside.
	script string
	// flags are for agentctl run.
	flags []string
	// check runs outside after the work, and what it prints must agree too.
	check string
	// volatile are patterns for paths in the workspace whose content differs from one time to the next.
	volatile []string
	// ignored are patterns for paths whose very names do.
	ignored []string
}

// compare runs each job as a subtest. needs are the programs, and the absolute paths, that the jobs depend on.
func compare(t *testing.T, needs string, jobs ...job) {
	t.Parallel()
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			t.Parallel()
			h := newUser(t, needs)
			must(h, j.setup)
			must(h, `mv "$HOME" "$HOME.start"`)
			outside := j.do(h, "sh")
			if !slices.Contains(outside, "exit: 0") {
				t.Fatalf("wanted the job to work outside; got:\n%s", strings.Join(outside[:min(len(outside), 60)], "\n"))
			}
			fixtures := []string{"run", "--read", filepath.Join(os.Getenv("HOME"), "tools", "gotests")}
			inside := j.do(h, "agentctl", slices.Concat(fixtures, j.flags, []string{"--", "sh"})...)
			judge(t, differences(outside, inside))
		})
	}
}

func newUser(t *testing.T, needs string) *rig.Home {
	h := rig.NewOrdinary(t)
	spare, err := os.MkdirTemp("/tmp", "same")
	rig.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(spare) })
	h.Own(spare)
	h.Env = append(h.Env, "TOOLS="+filepath.Join(os.Getenv("HOME"), "tools"), "SPARE="+spare,
		"GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z")
	for _, need := range strings.Fields(needs) {
		if h.Command("sh", "-c", `test -e "$0" || command -v "$0"`, need).Run() != nil {
			rig.Lacks(t, need, "an ordinary user does not find it")
		}
	}
	h.NeedSandbox()
	return h
}

func must(h *rig.Home, script string) string {
	h.T.Helper()
	result := h.Start(h.Command("sh", "-ec", script))()
	if result.Exit != 0 {
		h.T.Fatalf("wanted this to work outside:\n%s\ngot %+v", script, result)
	}
	return result.Stdout
}

// do puts the start in place, does the work, and describes the outcome in lines.
func (j job) do(h *rig.Home, program string, args ...string) []string {
	h.T.Helper()
	reset := h.Command("sh", "-ec", `if test -e "$HOME"; then mv "$HOME" "$HOME.outside"; fi; cp -a "$HOME.start" "$HOME"`)
	reset.Dir = h.Base
	if result := h.Start(reset)(); result.Exit != 0 {
		h.T.Fatalf("wanted a copy of the start; got %+v", result)
	}
	// The script's errors join its output, which leaves standard error to the launcher.
	result := h.Start(h.Command(program, append(args, "-ec", "exec 2>&1\n"+j.script)...))()
	if result.Stderr != "" {
		h.T.Log(result.Stderr)
	}
	outcome := []string{fmt.Sprint("exit: ", result.Exit)}
	for line := range strings.Lines(result.Stdout) {
		outcome = append(outcome, "output: "+strings.TrimSuffix(line, "\n"))
	}
	for line := range strings.Lines(must(h, "exec 2>&1; set +e\n"+j.check+"\ntrue")) {
		outcome = append(outcome, "check: "+strings.TrimSuffix(line, "\n"))
	}
	return append(outcome, j.tree(h)...)
}

func (j job) tree(h *rig.Home) (lines []string) {
	rig.Must(h.T, filepath.WalkDir(h.Workspace, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, h.Workspace+"/")
		if err != nil || matches(j.ignored, name) {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() && !matches(j.volatile, name) {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			content = fmt.Sprintf("%.8x", sha256.Sum256(data))
		}
		lines = append(lines, fmt.Sprintf("tree: %s %s %s", name, info.Mode(), content))
		return nil
	}))
	return lines
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return doublestar.MatchUnvalidated(p, name) })
}

// differences returns the lines that only one side has, or has more often.
func differences(outside, inside []string) (found []string) {
	count := map[string]int{}
	for _, line := range outside {
		count[line]++
	}
	for _, line := range inside {
		count[line]--
	}
	for _, line := range slices.Concat(outside, inside) {
		switch {
		case count[line] > 0:
			found = append(found, "outside "+line)
		case count[line] < 0:
			found = append(found, "inside "+line)
		}
		delete(count, line)
	}
	if len(found) == 0 && !slices.Equal(outside, inside) {
		return []string{"the same lines came in another order"}
	}
	return found
}
