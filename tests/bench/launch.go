package main

import (
	"fmt"
	"os/exec"
)

func init() {
	rows = append(rows,
		row{order: 600, name: "run -- true, confined, in a repository", unit: "ms", baseline: "bubblewrap", goal: 4, measure: launchTime})
}

// repository is a home whose workspace is a git repository, with its broker up.
func (b *bench) repository() (*home, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSkipped, err)
	}
	h, err := b.newHome("/var/tmp")
	if err != nil {
		return nil, err
	}
	if err := h.command(git, "init", "-q").Run(); err != nil {
		return nil, err
	}
	if out, err := h.command("agentctl", "run", "--", "true").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", errSkipped, out)
	}
	return h, nil
}

func launchTime(b *bench) (figures, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return figures{}, fmt.Errorf("%w: %w", errSkipped, err)
	}
	h, err := b.repository()
	if err != nil {
		return figures{}, err
	}
	return b.compare(
		wallTime(func() *exec.Cmd { return h.command("agentctl", "run", "--", "true") }),
		wallTime(func() *exec.Cmd {
			return h.command(bwrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
				"--tmpfs", "/tmp", "--bind", h.work, h.work, "true")
		}))
}
