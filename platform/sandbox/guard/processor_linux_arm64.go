package guard

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_AARCH64

func legacySyscalls() []servedCall { return nil }

func result(r *unix.PtraceRegs) int64 { return int64(r.Regs[0]) }

func stackPointer(r *unix.PtraceRegs) uint64 { return r.Sp }

// rewind makes a thread that is leaving a system call make another in its place.
func rewind(r *unix.PtraceRegs, number, first, second, third uint64) {
	r.Regs[8], r.Regs[0], r.Regs[1], r.Regs[2] = number, first, second, third
	r.Pc -= 4
}
