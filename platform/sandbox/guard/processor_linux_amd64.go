package guard

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_X86_64

// legacySyscalls are the forms without a directory descriptor, which newer
// processors' kernels leave out.
func legacySyscalls() []servedCall {
	const cwd = currentDirectory
	return []servedCall{
		{unix.SYS_OPEN, 1, func(c *call, a arguments) error { return c.open(cwd, a[0], a[1], a[2]) }},
		{unix.SYS_CREAT, 0, func(c *call, a arguments) error {
			return c.open(cwd, a[0], unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, a[1])
		}},
		{unix.SYS_MKDIR, 0, func(c *call, a arguments) error { return c.mkdir(cwd, a[0], a[1]) }},
		{unix.SYS_MKNOD, 0, func(c *call, a arguments) error { return c.mknod(cwd, a[0], a[1], a[2]) }},
		{unix.SYS_SYMLINK, 0, func(c *call, a arguments) error { return c.symlink(a[0], cwd, a[1]) }},
		{unix.SYS_LINK, 0, func(c *call, a arguments) error { return c.link(cwd, a[0], cwd, a[1], 0) }},
		{unix.SYS_RENAME, 0, func(c *call, a arguments) error { return c.rename(cwd, a[0], cwd, a[1], 0) }},
	}
}

func stackPointer(r *unix.PtraceRegs) uint64 { return r.Rsp }

// rewind makes a thread that is leaving a system call make another in its place.
func rewind(r *unix.PtraceRegs, number, first, second, third uint64) {
	r.Rax, r.Rdi, r.Rsi, r.Rdx = number, first, second, third
	r.Rip -= 2
}
