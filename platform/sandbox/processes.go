package sandbox

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stopSignal returns the signal that a status says stopped a process, or 0. On macOS, x/sys takes a process that
// SIGSTOP has stopped for one that goes on, and the other way round.
func stopSignal(state unix.WaitStatus) syscall.Signal {
	const stopped = 0x7f
	if signal := syscall.Signal(state >> 8 & 0xff); state&0xff == stopped && signal != unix.SIGCONT {
		return signal
	}
	return 0
}

// signalBelow signals every process below some, given each one's parent.
func signalBelow(queue []int, parents map[int]int, s syscall.Signal) {
	for ; len(queue) > 0; queue = queue[1:] {
		for pid, parent := range parents {
			if parent == queue[0] {
				delete(parents, pid)
				queue = append(queue, pid)
				_ = unix.Kill(pid, s)
			}
		}
	}
}

// endStrays kills the run's processes that the system has adopted, with all below them, until none is left.
// Parents lists each process's parent, and ours tells the run's from any other.
func endStrays(parents func() map[int]int, ours func(pid int) bool) {
	const pause, tries = 10 * time.Millisecond, 500
	for range tries {
		all := parents()
		var strays []int
		for pid, parent := range all {
			if parent == 1 && pid != unix.Getpid() && ours(pid) {
				strays = append(strays, pid)
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		if len(strays) == 0 {
			return
		}
		signalBelow(strays, all, unix.SIGKILL)
		time.Sleep(pause)
	}
}
