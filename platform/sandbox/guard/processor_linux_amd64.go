package guard

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_X86_64

// legacySyscalls are the forms without a directory descriptor, which newer
// processors' kernels leave out.
func legacySyscalls() []servedCall {
	const cwd = currentDirectory
	return []servedCall{
		{unix.SYS_OPEN, changes(1), func(c *call, a arguments) error { return c.open(cwd, a[0], a[1], a[2]) }},
		{unix.SYS_CREAT, nil, func(c *call, a arguments) error {
			return c.open(cwd, a[0], unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, a[1])
		}},
		{unix.SYS_MKDIR, nil, func(c *call, a arguments) error { return c.mkdir(cwd, a[0], a[1]) }},
		{unix.SYS_MKNOD, nil, func(c *call, a arguments) error { return c.mknod(cwd, a[0], a[1], a[2]) }},
		{unix.SYS_SYMLINK, nil, func(c *call, a arguments) error { return c.symlink(a[0], cwd, a[1]) }},
		{unix.SYS_LINK, nil, func(c *call, a arguments) error { return c.link(cwd, a[0], cwd, a[1], 0) }},
		{unix.SYS_RENAME, nil, func(c *call, a arguments) error { return c.rename(cwd, a[0], cwd, a[1], 0) }},
		{unix.SYS_UNLINK, nil, func(c *call, a arguments) error { return c.remove(cwd, a[0], 0) }},
		{unix.SYS_RMDIR, nil, func(c *call, a arguments) error { return c.remove(cwd, a[0], unix.AT_REMOVEDIR) }},
		{unix.SYS_CHMOD, nil, func(c *call, a arguments) error { return c.chmod(c.byPath(cwd, a[0], 0), a[1]) }},
		{unix.SYS_CHOWN, strangers(1), func(c *call, a arguments) error {
			return c.chown(c.byPath(cwd, a[0], 0), a[1], a[2])
		}},
		{unix.SYS_LCHOWN, strangers(1), func(c *call, a arguments) error {
			return c.chown(c.byPath(cwd, a[0], unix.AT_SYMLINK_NOFOLLOW), a[1], a[2])
		}},
	}
}

// complete makes a thread go on after its system call, with a result.
func complete(r *unix.PtraceRegs, next, result uint64) { r.Rip, r.Rax = next, result }

func stackPointer(r *unix.PtraceRegs) uint64 { return r.Rsp }

// rewind makes a thread that is leaving a system call make another in its place.
func rewind(r *unix.PtraceRegs, next, number, first, second, third uint64) {
	r.Rax, r.Rdi, r.Rsi, r.Rdx = number, first, second, third
	r.Rip = next - 2
}
