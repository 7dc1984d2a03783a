package guard

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// Some calls mean something only from inside the caller's user namespace: opening
// a file in /proc, such as uid_map, following a link there, and mounting. No thread
// can enter one, so a deputy does: a fork of the keeper, which makes a list of
// system calls and exits. It holds no descriptor that the caller could not have,
// and nothing in the sandbox can trace it.

// A step is a system call's number and arguments.
type step [7]uintptr

// An errand is the work of one deputy.
type errand struct {
	steps  []step
	needs  []int // descriptors
	pinned runtime.Pinner
}

func (e *errand) then(number uintptr, arguments ...uintptr) {
	s := step{number}
	copy(s[1:], arguments)
	e.steps = append(e.steps, s)
}

// with returns a descriptor as an argument, and lets the deputy keep it.
func (e *errand) with(fd int) uintptr {
	e.needs = append(e.needs, fd)
	return uintptr(fd)
}

func pointer[T any](e *errand, to *T) uintptr {
	e.pinned.Pin(to)
	return uintptr(unsafe.Pointer(to))
}

func (e *errand) text(s string) uintptr { return pointer(e, &[]byte(s + "\x00")[0]) }

// deputise has the steps that plan adds made with the caller's ids and capabilities, in
// those of its namespaces that are named. If opens is set, it returns what they opened.
func (c *call) deputise(namespaces []string, opens bool, plan func(*errand)) (int, error) {
	e := &errand{}
	defer e.pinned.Unpin()
	header := pointer(e, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3})
	uid, gid := uintptr(c.state.Number("Uid", 1, 10)), uintptr(c.state.Number("Gid", 1, 10))
	everything := pointer(e, capabilitySets(c.powers, c.powers))
	e.then(unix.SYS_CAPSET, header, everything)
	e.then(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1)
	e.then(unix.SYS_SETRESGID, gid, gid, gid)
	e.then(unix.SYS_SETRESUID, uid, uid, uid)
	e.then(unix.SYS_CAPSET, header, everything)
	e.then(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	for _, name := range namespaces {
		namespace, err := c.hold(unix.Openat(c.proc, "ns/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0))
		if err != nil {
			return -1, err
		}
		e.then(unix.SYS_SETNS, e.with(namespace))
	}
	powers := capabilities(c.state, "CapEff")
	e.then(unix.SYS_CAPSET, header, pointer(e, capabilitySets(powers, powers)))
	plan(e)
	c.lingering.RLock()
	defer c.lingering.RUnlock()
	if !opens {
		return -1, e.run()
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	c.held = append(c.held, pair[:]...)
	rights := unix.UnixRights(0) // the lowest number, which the deputy has freed
	message := &unix.Msghdr{Iov: &unix.Iovec{Base: new(byte), Len: 1}, Iovlen: 1, Control: &rights[0]}
	message.SetControllen(len(rights))
	e.then(unix.SYS_SENDMSG, e.with(pair[1]), pointer(e, message))
	if err := e.run(); err != nil {
		return -1, err
	}
	return c.hold(kernel.ReceiveDescriptor(pair[0]))
}

func (e *errand) run() error {
	var closing []step
	next := uintptr(0)
	for _, fd := range slices.Sorted(slices.Values(e.needs)) {
		if uintptr(fd) > next {
			closing = append(closing, step{unix.SYS_CLOSE_RANGE, next, uintptr(fd) - 1})
		}
		next = uintptr(fd) + 1
	}
	steps := slices.Concat(closing, []step{{unix.SYS_CLOSE_RANGE, next, 1<<32 - 1}}, e.steps)

	restore := blockSignals() // the fork has no runtime that could handle one
	pid, errno := fork(steps)
	restore()
	if errno != 0 {
		return errno
	}
	var status unix.WaitStatus
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(int(pid), &status, unix.WCLONE, nil)
	}
	if err != nil || !status.Exited() {
		return cmp.Or(err, error(unix.EIO))
	}
	if status.ExitStatus() != 0 {
		return unix.Errno(status.ExitStatus())
	}
	return nil
}

// fork starts a process that takes steps until one fails, and exits with that errno.
// It sends no signal then, so the keeper's own wait does not collect it.
//
//go:nosplit
//go:norace
func fork(steps []step) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, 0, 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	for i := 0; i < len(steps) && errno == 0; i++ {
		s := &steps[i]
		_, _, errno = syscall.RawSyscall6(s[0], s[1], s[2], s[3], s[4], s[5], s[6])
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}

// openAsCaller opens a name in /proc. The keeper itself could open its own memory there.
func (c *call) openAsCaller(dir int, name string, flags int) (int, error) {
	return c.deputise([]string{"user"}, true, func(e *errand) {
		e.then(unix.SYS_OPENAT, e.with(dir), e.text(name), uintptr(flags))
	})
}

// mountable are the file systems that take options, and that the command may
// mount. An overlay would write to its upper directory unseen.
var mountable = []string{"tmpfs", "ramfs", "devpts"}

// mount serves a mount that has options. The filter lets the others through.
func (c *call) mount(sourceAddress, targetAddress, kindAddress, flags, optionsAddress uint64) error {
	if flags&unix.MS_MGC_MSK == unix.MS_MGC_VAL {
		flags &^= unix.MS_MGC_MSK
	}
	if flags&(unix.MS_SHARED|unix.MS_PRIVATE|unix.MS_SLAVE|unix.MS_UNBINDABLE) != 0 {
		return errProceed // it makes nothing new
	}
	source, _ := c.text(sourceAddress) // which may be absent
	kind, kindErr := c.text(kindAddress)
	options, optionsErr := c.text(optionsAddress)
	target, _, err := c.locateFile(currentDirectory, targetAddress, 0)
	if err := cmp.Or(kindErr, optionsErr, err); err != nil {
		return err
	}
	if !slices.Contains(mountable, kind) {
		return unix.ENODEV
	}
	_, err = c.deputise([]string{"user", "mnt"}, false, func(e *errand) {
		e.then(unix.SYS_FCHDIR, e.with(target))
		e.then(unix.SYS_MOUNT, e.text(cmp.Or(source, "none")), e.text("."), e.text(kind), uintptr(flags), e.text(options))
	})
	return err
}

// fsopen serves the first call of the newer way to mount.
func (c *call) fsopen(kindAddress, flags uint64) error {
	kind, err := c.text(kindAddress)
	if err != nil || !slices.Contains(mountable, kind) {
		return unix.ENOSYS // and callers turn to mount
	}
	fd, err := c.deputise([]string{"user", "mnt"}, true, func(e *errand) {
		e.then(unix.SYS_FSOPEN, e.text(kind), uintptr(flags))
	})
	if err == nil {
		c.result, err = c.give(fd, flags&unix.FSOPEN_CLOEXEC != 0)
	}
	return err
}
