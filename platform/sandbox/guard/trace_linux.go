package guard

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// stopPoll is how often a traced thread is looked at. Its stop is not waited
// for, since the keeper's own wait would collect it.
const stopPoll = 20 * time.Microsecond

// onTheWayOut stops the caller once it has its answer, and lets change edit its
// registers. It does nothing for a caller that a debugger is tracing.
func (c *call) onTheWayOut(change func(*unix.PtraceRegs)) {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(c.thread), 0, 0, 0, 0)
	if errno != 0 {
		return
	}
	c.traced = func() {
		var registers unix.PtraceRegs
		if c.stopped(&registers) {
			change(&registers)
			_ = unix.PtraceSetRegs(c.thread, &registers) // or else the call stays as it was answered
			_ = unix.PtraceDetach(c.thread)
		}
	}
}

// stopped waits for the traced caller to stop, and reports false if it dies instead.
func (c *call) stopped(registers *unix.PtraceRegs) bool {
	for unix.PtraceGetRegs(c.thread, registers) != nil {
		if now, _ := kernel.ReadStatus(c.thread); now.Number("TracerPid", 0, 10) <= 0 {
			return false
		}
		time.Sleep(stopPoll)
	}
	return true
}

// takeTerminal makes the terminal that the call opens the caller's controlling one.
// Only the caller can ask for that, so it is made to, with its signals blocked.
func (c *call) takeTerminal() {
	c.result = -1 // until the caller has its descriptor
	c.onTheWayOut(func(registers *unix.PtraceRegs) {
		before, all := new(uint64), new(uint64(1<<64-1))
		if c.result < 0 || signalMask(unix.PTRACE_GETSIGMASK, c.thread, before) != nil {
			return
		}
		complete(registers, c.next, uint64(c.result)) // before 5.19 the stop has cost it the answer
		_ = signalMask(unix.PTRACE_SETSIGMASK, c.thread, all)
		defer signalMask(unix.PTRACE_SETSIGMASK, c.thread, before) //nolint:errcheck // the caller has died
		asking := *registers
		rewind(&asking, c.next, unix.SYS_IOCTL, uint64(c.result), unix.TIOCSCTTY, 0)
		_ = unix.PtraceSetRegs(c.thread, &asking)
		for range 2 { // into the call, and out of it
			if unix.PtraceSyscall(c.thread, 0) != nil || !c.stopped(&asking) {
				return
			}
		}
	})
}

func signalMask(request uintptr, thread int, mask *uint64) error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(thread), 8, uintptr(unsafe.Pointer(mask)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
