package guard

import (
	"os"

	"golang.org/x/sys/unix"
)

// A servedCall is a system call that the filter sends to the guard.
type servedCall struct {
	number uint32
	// only, if set, wraps the filter's answer in a test of the arguments.
	only  func(notify program) program
	serve func(*call, arguments) error
}

func syscalls() []servedCall {
	const cwd, noFollow = currentDirectory, unix.AT_SYMLINK_NOFOLLOW
	return append(legacySyscalls(), []servedCall{
		{unix.SYS_OPENAT, changes(2), func(c *call, a arguments) error { return c.open(a[0], a[1], a[2], a[3]) }},
		{unix.SYS_OPENAT2, nil, func(c *call, a arguments) error { return c.openInRoot(a[0], a[1], a[2]) }},
		{unix.SYS_TRUNCATE, nil, func(c *call, a arguments) error { return c.truncate(a[0], a[1]) }},
		{unix.SYS_MKDIRAT, nil, func(c *call, a arguments) error { return c.mkdir(a[0], a[1], a[2]) }},
		{unix.SYS_MKNODAT, nil, func(c *call, a arguments) error { return c.mknod(a[0], a[1], a[2], a[3]) }},
		{unix.SYS_SYMLINKAT, nil, func(c *call, a arguments) error { return c.symlink(a[0], a[1], a[2]) }},
		{unix.SYS_LINKAT, nil, func(c *call, a arguments) error { return c.link(a[0], a[1], a[2], a[3], a[4]) }},
		{unix.SYS_RENAMEAT, nil, func(c *call, a arguments) error { return c.rename(a[0], a[1], a[2], a[3], 0) }},
		{unix.SYS_RENAMEAT2, nil, func(c *call, a arguments) error { return c.rename(a[0], a[1], a[2], a[3], a[4]) }},
		{unix.SYS_UNLINKAT, nil, func(c *call, a arguments) error { return c.remove(a[0], a[1], a[2]) }},
		{unix.SYS_FCHMOD, nil, func(c *call, a arguments) error { return c.chmod(c.byDescriptor(a[0]), a[1]) }},
		{unix.SYS_FCHMODAT, nil, func(c *call, a arguments) error { return c.chmod(c.byPath(a[0], a[1], 0), a[2]) }},
		{unix.SYS_FCHMODAT2, nil, func(c *call, a arguments) error {
			return c.chmod(c.byPath(a[0], a[1], a[3]), a[2])
		}},
		{unix.SYS_SETXATTR, nil, func(c *call, a arguments) error {
			return c.setAttribute(c.byPath(cwd, a[0], 0), a[1], a[2], a[3], a[4])
		}},
		{unix.SYS_LSETXATTR, nil, func(c *call, a arguments) error {
			return c.setAttribute(c.byPath(cwd, a[0], noFollow), a[1], a[2], a[3], a[4])
		}},
		{unix.SYS_FSETXATTR, nil, func(c *call, a arguments) error {
			return c.setAttribute(c.byDescriptor(a[0]), a[1], a[2], a[3], a[4])
		}},
		{unix.SYS_FCHOWN, strangers(1), func(c *call, a arguments) error {
			return c.chown(c.byDescriptor(a[0]), a[1], a[2])
		}},
		{unix.SYS_FCHOWNAT, strangers(2), func(c *call, a arguments) error {
			return c.chown(c.byPath(a[0], a[1], a[4]), a[2], a[3])
		}},
		{unix.SYS_EXECVE, nil, func(c *call, a arguments) error { return c.exec(cwd, a[0], a[1], 0) }},
		{unix.SYS_EXECVEAT, nil, func(c *call, a arguments) error { return c.exec(a[0], a[1], a[2], a[4]) }},
		{unix.SYS_MOUNT, withOptions, func(c *call, a arguments) error {
			return c.mount(a[0], a[1], a[2], a[3], a[4])
		}},
		{unix.SYS_FSOPEN, nil, func(c *call, a arguments) error { return c.fsopen(a[0], a[1]) }},
		{unix.SYS_CONNECT, nil, func(c *call, a arguments) error { return c.connect(a[0], a[1], a[2]) }},
		{unix.SYS_BIND, nil, func(c *call, a arguments) error { return c.bind(a[0], a[1], a[2]) }},
		{unix.SYS_SOCKETPAIR, datagrams, func(c *call, a arguments) error { return c.socketpair(a[1], a[3]) }},
		{unix.SYS_GETSOCKOPT, forPeer, func(c *call, a arguments) error {
			return c.peerCredentials(a[0], a[3], a[4])
		}},
	}...)
}

// changes selects the opens that may create, write or truncate, given which argument
// holds the flags. A file that is made without a name can destroy nothing.
func changes(flags int) func(program) program {
	const unnamed = unix.O_TMPFILE &^ unix.O_DIRECTORY
	return func(notify program) program {
		return join(argument(flags), anyOf(unix.O_PATH|unnamed, allow()),
			anyOf(unix.O_CREAT|unix.O_ACCMODE|unix.O_TRUNC, notify))
	}
}

// strangers selects an ordinary user's calls that give a file to someone else, given
// which argument holds the owner.
func strangers(owner int) func(program) program {
	return func(notify program) program {
		if os.Geteuid() == 0 {
			return nil
		}
		other := func(own int) program { return unless(uint32(own), unless(1<<32-1, notify)) }
		return join(argument(owner), other(os.Geteuid()), argument(owner+1), other(os.Getegid()))
	}
}

// withOptions selects the mounts that may make a file system from options, as an overlay is made.
func withOptions(notify program) program {
	return join(argument(3), anyOf(unix.MS_BIND|unix.MS_REMOUNT|unix.MS_MOVE, allow()),
		argument(4), unless(0, notify), load(argumentsOffset+8*4+4), unless(0, notify))
}

// datagrams selects Unix sockets that can send to any path without connect. SOCK_RAW is SOCK_DGRAM's alias.
func datagrams(then program) program {
	return join(argument(0),
		equal(unix.AF_UNIX, argument(1), mask(typeMask), equal(unix.SOCK_DGRAM, then), equal(unix.SOCK_RAW, then)))
}

func forPeer(notify program) program {
	return join(argument(1), equal(unix.SOL_SOCKET, argument(2), equal(unix.SO_PEERCRED, notify)))
}
