package guard

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_AARCH64

func legacySyscalls() []servedCall { return nil }

// complete makes a thread go on after its system call, with a result.
func complete(r *unix.PtraceRegs, next, result uint64) { r.Pc, r.Regs[0] = next, result }

func stackPointer(r *unix.PtraceRegs) uint64 { return r.Sp }

// rewind makes a thread that is leaving a system call make another in its place.
func rewind(r *unix.PtraceRegs, next, number, first, second, third uint64) {
	r.Regs[8], r.Regs[0], r.Regs[1], r.Regs[2] = number, first, second, third
	r.Pc = next - 4
}
