package guard

import (
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
	"agentctl/platform/undo"
)

// Config is what a guard enforces. Its functions are called from many threads at once.
type Config struct {
	// Nested says that this process may be under a guard already, which then stays in charge.
	Nested bool
	// Inherited are the descriptors that the command starts with.
	Inherited []int

	// Watch is asked about every change, and must not wait. Judge follows it.
	Watch   func(Change) Interest
	Judge   func(Change) Ruling
	Refused func(Refusal)
	// Starts is asked about each program but the first. It returns why it may not start, or "".
	Starts func(Program) string

	// Made reports whether the keeper made the file system on a device.
	Made func(device uint64) bool
	// Granted reports whether a socket of a program outside may be reached.
	Granted func(kernel.FileID) bool
	// Settled reports that a change to a mounted directory, which would fail, has nothing left to do.
	Settled func(Change) bool
	// Connect, if set, serves each connection to an IP address, and may wait. Dial
	// connects the caller's socket. Bound, if set, is told of each address that is bound.
	Connect func(socket int, to netip.AddrPort, dial func(netip.AddrPort) error) error
	Bound   func(socket int, at netip.AddrPort)
}

// A Guard serves the system calls of one sandbox.
type Guard struct {
	config        Config
	notifications int
	// patient says that a signal cannot take a caller away from a call that is being served.
	patient bool
	calls   map[int32]func(*call, arguments) error
	// descriptors is /proc/self/fd, and root this process's root directory.
	descriptors, root int
	keeper            int // this process
	inherited         inherited
	own               identity
	powers            uint64 // the capabilities that this process has

	// tree is held from finding a change's path until it is made, and covers the fields below it.
	tree         sync.Mutex
	saver        *undo.Saver
	aliases      map[mountID]alias
	linked       map[kernel.FileID]string // where files that had no name were linked
	savedAtStart map[kernel.FileID]bool   // of the inherited

	// lingering is read-locked while the keeper, or a deputy, may hold a descriptor that its
	// caller has closed. A file that is open for writing cannot be executed.
	lingering sync.RWMutex

	drafting sync.Mutex
	drafts   []*draft // never changed in place

	creating    nameLocks
	callers     callers
	sockets     sockets
	waits       waits
	mountPoints mountPoints
	started     atomic.Bool

	pool
}

// Start binds the calling thread, which must be the locked main thread, and
// whatever it starts from now on.
func Start(config Config) (*Guard, error) {
	g := &Guard{
		keeper: os.Getpid(), config: config, calls: map[int32]func(*call, arguments) error{},
		pool: pool{recall: make(chan struct{})}, savedAtStart: map[kernel.FileID]bool{},
		aliases: map[mountID]alias{}, linked: map[kernel.FileID]string{}, inherited: writableFiles(config.Inherited),
	}
	for _, s := range syscalls() {
		g.calls[int32(s.number)] = s.serve
	}
	status, err := kernel.ReadStatus(g.keeper)
	if err != nil {
		return nil, err
	}
	g.powers = capabilities(status, "CapPrm")
	g.own = g.identityIn(status)
	if g.own.uid != 0 {
		g.own.powers = 0 // as the command has none
	}
	if g.descriptors, err = unix.Open("/proc/self/fd", pathOnly, 0); err != nil {
		return nil, err
	}
	if g.root, err = unix.Open("/", pathOnly, 0); err != nil {
		return nil, err
	}
	if g.notifications, g.patient, err = restrict(config.Nested); err != nil || g.notifications < 0 {
		return g, err
	}
	// From 6.6 on, this hands the processor straight from caller to worker and back.
	_ = unix.IoctlSetInt(g.notifications, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	debug.SetMaxThreads(1 << 22) // as many as the command can have
	g.hire()
	return g, nil
}

// Close removes what the guard itself has left in the file system.
func (g *Guard) Close() {
	g.settleDrafts()
	g.mountPoints.remove()
}

// The kernel's seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		id        uint64
		thread, _ uint32
		request
	}
	request struct {
		number    int32
		_         uint32
		next      uint64 // the address of the instruction after the call
		arguments arguments
	}
	response struct {
		id     uint64
		result int64
		errno  int32
		flags  uint32
	}
	addition struct {
		id                    uint64
		flags, source, _, set uint32
	}
	arguments = [6]uint64
)

// ioctl starts again after a signal.
func ioctl[T any](fd int, request uintptr, argument *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
		switch errno {
		case 0:
			return int(result), nil
		case unix.EINTR:
		default:
			return -1, errno
		}
	}
}
