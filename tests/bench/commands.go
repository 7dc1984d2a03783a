package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

func init() {
	// These should not notice how long the chain is.
	for _, line := range []string{
		"status", "ps", "pending", "doctor", "run -- true", "check -- ls", "scan /dev/null", "policy show", "config show", "secret list", "lock",
		"service status", "integrations list", "integrations status claude-code", "audit key", "audit log -n 50",
	} {
		rows = append(rows, row{order: 510, name: "million: " + line, unit: "ms", baseline: "a new chain", goal: 1.5, measure: atAnyLength(line)})
	}
	// These read all of it.
	for _, line := range []string{
		"audit log", "audit log --json", "audit log --decision deny", "audit log --since 1h", "audit export chain.jsonl", "audit export chain.csv",
		"audit verify", "audit replay", "audit report report.html", "policy suggest",
	} {
		rows = append(rows, row{order: 520, name: "million: " + line, unit: "s", measure: wholeChain(line)})
	}
}

// finishes runs a command whose exit status may be a verdict, as that of status
// is. It fails only if the command could not do its work.
func finishes(cmd *exec.Cmd) (time.Duration, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil && (cmd.ProcessState == nil || cmd.ProcessState.ExitCode() < 3) {
		return 0, fmt.Errorf("%w: %.300s", err, &stderr)
	}
	return time.Since(start), nil
}

func atAnyLength(line string) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		long, longErr := b.homeWithChain(longChain)
		fresh, freshErr := b.homeWithChain(0)
		if err := cmp.Or(longErr, freshErr); err != nil {
			return figures{}, err
		}
		in := func(h *home) sampler {
			h.command("agentctl", "run", "--", "true").Run() // starts the broker
			return func() (float64, error) {
				took, err := finishes(h.command("agentctl", strings.Fields(line)...))
				return milliseconds(took), err
			}
		}
		return b.compare(in(long), in(fresh))
	}
}

func wholeChain(line string) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		h, err := b.homeWithChain(longChain)
		if err != nil {
			return figures{}, err
		}
		cmd := h.command("agentctl", strings.Fields(line)...)
		took, err := finishes(cmd)
		if err != nil {
			return figures{}, err
		}
		peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		if runtime.GOOS == "linux" {
			peak <<= 10
		}
		return figures{Value: took.Seconds(), Note: fmt.Sprintf("peak %d MiB", peak>>20)}, nil
	}
}
