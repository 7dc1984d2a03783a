package sandbox

import (
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func sleeper(t *testing.T) int {
	t.Helper()
	cmd := exec.Command("sleep", "100")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd.Process.Pid
}

func TestAStopIsToldFromGoingOn(t *testing.T) {
	pid := sleeper(t)
	var state unix.WaitStatus
	if err := unix.Kill(pid, unix.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	if _, err := unix.Wait4(pid, &state, unix.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	for state, want := range map[unix.WaitStatus]syscall.Signal{
		state: unix.SIGSTOP, unix.WaitStatus(unix.SIGTSTP<<8 | 0x7f): unix.SIGTSTP,
		// Going on, as macOS and Linux say it; an exit with 127; and a death.
		unix.WaitStatus(unix.SIGCONT<<8 | 0x7f): 0, 0xffff: 0, 0x7f00: 0, 9: 0,
	} {
		if got := stopSignal(state); got != want {
			t.Errorf("status %#x: wanted signal %d; got %d", state, want, got)
		}
	}
}

func TestOnlyTheRunsStraysAreEnded(t *testing.T) {
	stray, child, late, other := sleeper(t), sleeper(t), sleeper(t), sleeper(t)
	tables := []map[int]int{{stray: 1, child: stray, other: 1}, {late: 1, other: 1}, {other: 1}}
	endStrays(func() (table map[int]int) {
		table, tables = tables[0], tables[1:]
		return table
	}, func(pid int) bool { return pid != other })
	for pid, want := range map[int]syscall.Signal{
		stray: unix.SIGKILL, child: unix.SIGKILL, late: unix.SIGKILL, other: unix.SIGTERM,
	} {
		var state unix.WaitStatus
		_ = unix.Kill(pid, unix.SIGTERM)
		if _, err := unix.Wait4(pid, &state, 0, nil); err != nil || state.Signal() != want {
			t.Errorf("wanted %d to die of %v; got %v, %v", pid, want, state.Signal(), err)
		}
	}
}
