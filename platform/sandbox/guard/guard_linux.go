package guard

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// maxWorkers bounds the calls that are in progress at once; more wait their turn.
// A call can block, as when it opens a pipe that nobody reads.
const maxWorkers = 512

// Config is what a guard enforces.
type Config struct {
	// Nested says that this process may be under a guard already, which then stays in charge.
	Nested bool
	// Protected paths cannot be made or changed. OnTheWay are the directories above them.
	Protected, OnTheWay []string
	// Filtered are the protected files whose replacements are offered to Replace.
	// Heal is called once one is stored.
	Filtered []string
	Replace  func(path string, content []byte) bool
	Heal     func() error
	// IsCopy reports whether the command has a copy of its own at a protected path.
	IsCopy func(path string) bool
	// Outside holds the devices that were mounted before the sandbox, and Layers those of its overlays.
	Outside, Layers map[uint64]bool
	// Sockets are the sockets outside that may be reached.
	Sockets []kernel.FileID
}

// A Guard serves the system calls of one sandbox.
type Guard struct {
	config        Config
	notifications int
	names         names
	calls         map[int32]func(*call, arguments) error

	replacing sync.Mutex
	creating  nameLocks

	mountPoints   mountPoints
	workers, idle atomic.Int32
}

type arguments = [6]uint64

// A servedCall is a system call that the guard makes on the command's behalf.
type servedCall struct {
	number uint32
	flags  int // for an open, which argument holds the flags
	serve  func(*call, arguments) error
}

func syscalls() []servedCall {
	return append(legacySyscalls(), []servedCall{
		{unix.SYS_OPENAT, 2, func(c *call, a arguments) error { return c.open(a[0], a[1], a[2], a[3]) }},
		{unix.SYS_OPENAT2, 0, func(c *call, a arguments) error { return c.openInRoot(a[0], a[1], a[2]) }},
		{unix.SYS_MKDIRAT, 0, func(c *call, a arguments) error { return c.mkdir(a[0], a[1], a[2]) }},
		{unix.SYS_MKNODAT, 0, func(c *call, a arguments) error { return c.mknod(a[0], a[1], a[2], a[3]) }},
		{unix.SYS_SYMLINKAT, 0, func(c *call, a arguments) error { return c.symlink(a[0], a[1], a[2]) }},
		{unix.SYS_LINKAT, 0, func(c *call, a arguments) error { return c.link(a[0], a[1], a[2], a[3], a[4]) }},
		{unix.SYS_RENAMEAT, 0, func(c *call, a arguments) error { return c.rename(a[0], a[1], a[2], a[3], 0) }},
		{unix.SYS_RENAMEAT2, 0, func(c *call, a arguments) error { return c.rename(a[0], a[1], a[2], a[3], a[4]) }},
		{unix.SYS_CONNECT, 0, func(c *call, a arguments) error { return c.connect(a[0], a[1], a[2]) }},
	}...)
}

// Start binds the calling thread, which must be locked, and whatever it starts from now on.
func Start(config Config) (*Guard, error) {
	notifications, err := restrict(config.Nested)
	g := &Guard{config: config, notifications: notifications, names: newNames(config)}
	if err != nil || notifications < 0 {
		return g, err
	}
	g.mountPoints.users = map[int]bool{}
	g.calls = map[int32]func(*call, arguments) error{
		unix.SYS_SOCKETPAIR: func(c *call, a arguments) error { return c.socketpair(a[1], a[3]) },
	}
	for _, s := range syscalls() {
		g.calls[int32(s.number)] = s.serve
	}
	// From 6.6 on, this hands the processor straight from caller to worker and back.
	_ = unix.IoctlSetInt(notifications, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	g.hire()
	return g, nil
}

// Close removes what the guard itself has left in the file system.
func (g *Guard) Close() { g.mountPoints.remove() }

// The kernel's seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		id           uint64
		thread, _    uint32
		number       int32
		_            uint32
		_            uint64
		argumentList arguments
	}
	response struct {
		id     uint64
		result int64
		errno  int32
		_      uint32
	}
	addition struct {
		id                uint64
		_, source, _, set uint32
	}
)

func ioctl[T any](fd int, request uintptr, argument *T) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// hire starts a worker.
func (g *Guard) hire() {
	if g.workers.Add(1) <= maxWorkers {
		g.idle.Add(1)
		go g.work()
	}
}

func (g *Guard) work() {
	runtime.LockOSThread() // the thread gets a umask and capabilities of its own
	if errors.Join(unix.Unshare(unix.CLONE_FS), dropCapabilities()) != nil {
		os.Exit(1)
	}
	buffer := make([]byte, unix.PathMax)
	for {
		var n notification
		if _, err := ioctl(g.notifications, unix.SECCOMP_IOCTL_NOTIF_RECV, &n); err != nil {
			continue // the caller was interrupted, or this thread was
		}
		if g.idle.Add(-1) == 0 {
			g.hire()
		}
		c := call{Guard: g, id: n.id, thread: int(n.thread), buffer: buffer}
		c.finish(c.serve(g.calls[n.number], n.argumentList))
		if c.afterwards != nil {
			c.afterwards()
		}
	}
}

// serve makes the call. A panic fails that call alone, with EIO.
func (c *call) serve(with func(*call, arguments) error, a arguments) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "agentctl: a system call was refused after a fault in the sandbox: %v\n", cause)
			err = unix.EIO
		}
	}()
	if err := c.assumeIdentity(); err != nil {
		return err
	}
	return with(c, a)
}

// dropCapabilities leaves this thread no more power over files than the command has.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if os.Geteuid() == 0 {
		const kept = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
		sets[0] = unix.CapUserData{Effective: kept, Permitted: kept}
	}
	return unix.Capset(&header, &sets[0])
}

// A call is one system call, while its thread waits.
type call struct {
	*Guard
	id      uint64
	thread  int
	process int
	buffer  []byte
	status  kernel.Status
	held    []int // descriptors that are closed when the call ends
	result  int
	// afterwards, if set, runs once the caller has its answer.
	afterwards func()
}

// assumeIdentity makes files come out as the caller would have made them.
func (c *call) assumeIdentity() error {
	fd, err := c.hold(unix.Open(kernel.ProcPath(c.thread, "status"), unix.O_RDONLY|unix.O_CLOEXEC, 0))
	if err != nil {
		return err
	}
	n, err := unix.Read(fd, c.buffer)
	if err != nil {
		return err
	}
	c.status = kernel.Status(c.buffer[:n])
	c.process = c.status.Number("Tgid", 0, 10)
	unix.Umask(c.status.Number("Umask", 0, 8))
	return nil
}

// asCaller makes a call with the caller's file system ids, which only a command
// that runs as root can have changed.
func (c *call) asCaller(f func() error) error {
	if _, err := ioctl(c.notifications, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id); err != nil {
		return err // the thread has gone, and its number may be another's
	}
	uid, gid := c.status.Number("Uid", 3, 10), c.status.Number("Gid", 3, 10)
	if os.Geteuid() == 0 && (uid != 0 || gid != 0) {
		defer func() { _, _ = unix.Setfsuid(0), unix.Setfsgid(0) }()
		if err := errors.Join(unix.Setfsgid(gid), unix.Setfsuid(uid)); err != nil {
			return err
		}
	}
	return f()
}

func (c *call) hold(fd int, err error) (int, error) {
	if err == nil {
		c.held = append(c.held, fd)
	}
	return fd, err
}

// finish closes the call's descriptors before it lets the caller go on: while
// one is open for writing, its file cannot be executed.
func (c *call) finish(err error) {
	for _, fd := range c.held {
		unix.Close(fd)
	}
	c.idle.Add(1)
	r := response{id: c.id, result: int64(c.result)}
	if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		r.errno = -int32(max(errno, unix.EPERM))
	}
	for {
		if _, err := ioctl(c.notifications, unix.SECCOMP_IOCTL_NOTIF_SEND, &r); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// give copies fd into the caller, and returns its number there.
func (c *call) give(fd int, closeOnExec bool) (int, error) {
	add := addition{id: c.id, source: uint32(fd)}
	if closeOnExec {
		add.set = unix.O_CLOEXEC
	}
	for {
		if number, err := ioctl(c.notifications, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add); !errors.Is(err, unix.EINTR) {
			return number, err
		}
	}
}

// memory copies up to size bytes of the caller's.
func (c *call) memory(address uint64, size int) ([]byte, error) {
	local := []unix.Iovec{{Base: &c.buffer[0]}}
	local[0].SetLen(size)
	n, err := unix.ProcessVMReadv(c.thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return c.buffer[:max(n, 0)], err
}

// write copies data to the caller.
func (c *call) write(address uint64, data []byte) error {
	local := []unix.Iovec{{Base: &data[0]}}
	local[0].SetLen(len(data))
	_, err := unix.ProcessVMWritev(c.thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	return err
}

// text copies a C string of the caller's.
func (c *call) text(address uint64) (string, error) {
	data, err := c.memory(address, unix.PathMax)
	text, _, ended := bytes.Cut(data, []byte{0})
	if err == nil && !ended {
		err = unix.ENAMETOOLONG
	}
	return string(text), err
}

// descriptor copies one of the caller's.
func (c *call) descriptor(number uint64) (int, error) {
	process, err := c.hold(unix.PidfdOpen(c.process, 0))
	if err != nil {
		return -1, err
	}
	return c.hold(unix.PidfdGetfd(process, int(int32(number)), 0))
}
