// Package integrate puts agentctl into a tool's own settings, takes it out
// again, and gathers the facts from which the tool's protection level follows.
//
// An install is a set of entries in the user's files, listed in a receipt.
// Install, repair and remove all compute a [Plan] that leads from the present
// receipts to new ones, and apply it under an intent.
package integrate

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/agentctl/internal/wiring"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/helper/managed"
	"agentctl/platform/dirs"
)

// versionTimeout bounds `TOOL --version`.
const versionTimeout = 30 * time.Second

// An Integration is one tool, as seen from one workspace.
type Integration struct {
	*wiring.Wiring
	setup *wiring.Install

	dirs            dirs.Layout
	home, workspace string
	// programs is the directory of agentctl, agent-hook and agent-helper.
	programs string
	tree     managed.Tree
	// helper runs agent-helper as root.
	helper func(ctx context.Context, stdin []byte, args ...string) error
}

// Names lists the tools that can be installed.
func Names() []string {
	return slices.DeleteFunc(harness.Names(), func(name string) bool {
		return wiring.For(harness.Named(name)).Install == nil
	})
}

// Open returns the named tool's integration.
func Open(layout dirs.Layout, name, workspace string) (*Integration, error) {
	h := harness.Named(name)
	if h == nil {
		h = harness.Detect([]string{name})
	}
	if h == nil || !slices.Contains(Names(), h.Name) {
		return nil, api.Errorf(api.Usage, "%q is not a tool that agentctl integrates with", name).
			WithHint("use one of " + strings.Join(Names(), ", "))
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	self, err := dirs.Program("agentctl")
	if err != nil {
		return nil, err
	}
	w := wiring.For(h)
	in := &Integration{
		Wiring: w, setup: w.Install, dirs: layout, home: home, workspace: workspace,
		programs: filepath.Dir(self), tree: managed.System,
	}
	in.helper = in.sudo
	return in, nil
}

// Profile is the profile that the named tool was installed with, if it was.
func Profile(layout dirs.Layout, name, workspace string) action.Profile {
	if in, err := Open(layout, name, workspace); err == nil {
		if receipts, err := in.receipts(Anywhere); err == nil && len(receipts) > 0 {
			return receipts[0].Profile
		}
	}
	return ""
}

func (in *Integration) program(name string) string { return filepath.Join(in.programs, name) }

// scope locates the tool's own settings for a project, or for the user.
func (in *Integration) scope(project string) wiring.Scope {
	if project != "" {
		return wiring.Scope{Project: project, Dir: filepath.Join(project, in.Files.Dir)}
	}
	moved := os.Getenv(in.Files.Variable)
	if moved != "" {
		moved, _ = filepath.Abs(moved) // fails only without a working directory, and there is a workspace
	}
	dir, beside := in.Files.Locate(in.home, moved)
	return wiring.Scope{Dir: dir, Beside: beside}
}

func (in *Integration) stateDir(project string) string { return in.scope(project).Dir }

// OnPath reports whether the tool's program can be found.
func (in *Integration) OnPath() bool {
	_, err := exec.LookPath(in.Command)
	return err == nil
}

// version finds the tool on PATH. The version is empty if it cannot be read.
func (in *Integration) version(ctx context.Context) (version string, present bool) {
	program, err := exec.LookPath(in.Command)
	if err != nil {
		return "", false
	}
	number := regexp.MustCompile(`\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?`)
	// Starting Node takes seconds, so an npm package is asked through its manifest.
	if target, err := filepath.EvalSymlinks(program); err == nil {
		manifest, err := readDocument(filepath.Join(target, "..", "..", "package.json"))
		if err == nil && settings.As[string](manifest, settings.Path{"name"}) == in.Package {
			return number.FindString(settings.As[string](manifest, settings.Path{"version"})), true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.Dir, cmd.WaitDelay = "/", time.Second // away from any project's settings
	output, err := cmd.Output()
	if err != nil {
		return "", true
	}
	return number.FindString(string(output)), true
}
