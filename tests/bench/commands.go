package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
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
		"audit log", "audit log --json", "audit log --decision deny", "audit export chain.jsonl", "audit export chain.csv",
		"audit verify", "audit replay", "audit report report.html", "policy suggest",
	} {
		rows = append(rows, row{order: 520, name: "million: " + line, unit: "s", measure: wholeChain(line)})
	}
}

// verdictAside drops the error of a command whose exit status is its verdict,
// as that of status is, and keeps that of one that could not do its work.
func verdictAside(cmd *exec.Cmd, err error) error {
	if cmd.ProcessState != nil && cmd.ProcessState.ExitCode() >= 3 {
		return nil
	}
	return err
}

func atAnyLength(line string) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		long, longErr := b.homeWithChain(longChain)
		fresh, freshErr := b.homeWithChain(0)
		if err := cmp.Or(longErr, freshErr); err != nil {
			return figures{}, err
		}
		in := func(h *home) sampler {
			_ = h.command("agentctl", "run", "--", "true").Run() // starts the broker
			return func() (float64, error) {
				cmd, start := h.command("agentctl", strings.Fields(line)...), time.Now()
				err := verdictAside(cmd, cmd.Run())
				return milliseconds(time.Since(start)), err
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
		cmd, start := h.command("agentctl", strings.Fields(line)...), time.Now()
		if err := cmd.Start(); err != nil {
			return figures{}, err
		}
		// The peak that the kernel reports at the exit includes this process's own.
		var peak float64
		for mib := 0.0; err == nil; mib, err = memoryOf(cmd.Process.Pid, "VmHWM:") {
			peak = mib
			time.Sleep(10 * time.Millisecond)
		}
		err = verdictAside(cmd, cmd.Wait())
		return figures{Value: time.Since(start).Seconds(), Note: fmt.Sprintf("peak %.0f MiB", peak)}, err
	}
}
