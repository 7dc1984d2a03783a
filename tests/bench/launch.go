package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

func init() {
	rows = append(rows,
		row{order: 600, name: "run: launch and end", unit: "ms", baseline: "bubblewrap", goal: 3, measure: launchTime},
		row{order: 601, name: "run: one start of agentctl", unit: "ms", baseline: "bubblewrap", measure: startTime})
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

// bubblewrap samples the launch of a sandbox that has namespaces and mounts, and nothing else.
func (b *bench) bubblewrap() (*home, sampler, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errSkipped, err)
	}
	h, err := b.repository()
	return h, wallTime(func() *exec.Cmd {
		return h.command(bwrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
			"--tmpfs", "/tmp", "--bind", h.work, h.work, "true")
	}), err
}

// srt returns what prepares a command line under Anthropic's sandbox runtime, or nil if that does not work here.
// The command may write the workspace, and reach no host.
func (h *home) srt() func(line string) *exec.Cmd {
	const settings = `{"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
		"network": {"allowedDomains": [], "deniedDomains": []}}`
	srt := h.onPath("srt")
	if srt == nil {
		return nil
	}
	err := os.WriteFile(h.dir+"/.srt-settings.json", []byte(settings), 0o600)
	if out, failed := srt("-c", "true").CombinedOutput(); err != nil || failed != nil {
		fmt.Fprintf(os.Stderr, "srt is left out: %v: %s\n", errors.Join(err, failed), out)
		return nil
	}
	return func(line string) *exec.Cmd { return srt("-c", line) }
}

func launchTime(b *bench) (figures, error) {
	h, bare, err := b.bubblewrap()
	if err != nil {
		return figures{}, err
	}
	f, err := b.compare(wallTime(func() *exec.Cmd { return h.command("agentctl", "run", "--", "true") }), bare)
	// Taken in turn with the others, its long samples would leave them few.
	if srt := h.srt(); srt != nil && err == nil {
		var its figures
		its, err = b.compare(wallTime(func() *exec.Cmd { return srt("true") }), bare)
		f.Peer, f.PeerName = its.Value, "srt"
	}
	return f, err
}

func startTime(b *bench) (figures, error) {
	h, bare, err := b.bubblewrap()
	if err != nil {
		return figures{}, err
	}
	return b.compare(wallTime(func() *exec.Cmd { return h.command("agentctl", "run", "--help") }), bare)
}
