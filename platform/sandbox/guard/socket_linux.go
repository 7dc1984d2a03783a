package guard

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const maxAddress = 128 // the kernel's sockaddr_storage

// sockets is what the guard knows of the command's Unix sockets.
type sockets struct {
	mu sync.Mutex
	// bound holds a handle on each socket file that the command has made, so that no
	// other file can get its identity. Those that were removed go once it has grown to limit.
	bound map[kernel.FileID]int
	limit int
	// owners has who connected a socket, by its inode, and latest who last connected to an address.
	owners recent[uint64]
	latest recent[string]
}

func (s *sockets) add(id kernel.FileID, handle int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bound == nil {
		s.bound = map[kernel.FileID]int{}
	}
	if len(s.bound) >= s.limit {
		for id, handle := range s.bound {
			if file, _ := kernel.Examine(handle, ""); file.Links == 0 {
				unix.Close(handle)
				delete(s.bound, id)
			}
		}
		s.limit = 2 * len(s.bound)
	}
	s.bound[id] = handle
}

func (s *sockets) has(id kernel.FileID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.bound[id]
	return ok
}

// An address is a copy of the caller's sockaddr.
type address []byte

func (c *call) socketAndAddress(number, at, size uint64) (socket int, a address, err error) {
	if socket, err = c.descriptor(number); err != nil {
		return -1, nil, err
	}
	if uint32(size) < 2 || uint32(size) > maxAddress {
		return -1, nil, unix.EINVAL
	}
	a, err = c.memory(at, int(uint32(size)))
	return socket, a, err
}

func (a address) family() uint16 { return binary.NativeEndian.Uint16(a) }

// path is a Unix socket's, or empty for any other address.
func (a address) path() string {
	if a.family() != unix.AF_UNIX {
		return ""
	}
	path, _, _ := bytes.Cut(a[2:], []byte{0})
	return string(path)
}

func pathAddress(path string) address {
	return append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), path...)
}

// ip returns an IP address, which is invalid for any other.
func (a address) ip() netip.AddrPort {
	switch {
	case a.family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[4:])), binary.BigEndian.Uint16(a[2:]))
	case a.family() == unix.AF_INET6 && len(a) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(a[8:])).Unmap(), binary.BigEndian.Uint16(a[2:]))
	}
	return netip.AddrPort{}
}

// withIP returns an address of the same family.
func (a address) withIP(to netip.AddrPort) address {
	a = slices.Clone(a)
	binary.BigEndian.PutUint16(a[2:], to.Port())
	if bytes := to.Addr().As16(); a.family() == unix.AF_INET6 {
		copy(a[8:], bytes[:])
	} else {
		copy(a[4:], bytes[12:])
	}
	return a
}

// use makes the system call bind or connect.
func (a address) use(number uintptr, socket int) error {
	if _, _, errno := unix.Syscall(number, uintptr(socket), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a))); errno != 0 {
		return errno
	}
	return nil
}

// connect refuses a Unix socket that was bound outside. Every other address is
// looked up in the network namespace of the caller's socket, so needs no check.
func (c *call) connect(number, at, size uint64) error {
	socket, a, err := c.socketAndAddress(number, at, size)
	switch {
	case err != nil:
		return err
	case a.ip().IsValid() && c.config.Connect != nil:
		return c.config.Connect(socket, a.ip(), func(to netip.AddrPort) error { return c.dial(socket, a.withIP(to)) })
	case a.family() != unix.AF_UNIX:
		return c.dial(socket, a)
	case len(a) > unix.SizeofSockaddrUnix:
		return unix.EINVAL
	case a.path() != "":
		handle, err := c.listenerAt(a.path())
		if err != nil {
			return err
		}
		a = pathAddress(kernel.DescriptorPath(handle))
	}
	return c.dialAsCaller(socket, a)
}

func (c *call) dial(socket int, a address) error {
	if flags, _ := unix.FcntlInt(uintptr(socket), unix.F_GETFL, 0); flags&unix.O_NONBLOCK != 0 {
		return a.use(unix.SYS_CONNECT, socket)
	}
	return c.blocking(func() error { return a.use(unix.SYS_CONNECT, socket) })
}

// listenerAt returns a handle on the socket file at path, if it may be reached.
func (c *call) listenerAt(path string) (int, error) {
	p, err := c.walk(currentDirectory, path, follow)
	handle, file := -1, kernel.Facts{}
	if err == nil {
		handle, file, err = c.file(p)
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		c.report("connect", true)
		return -1, err
	case err != nil:
		return -1, err
	case !file.Is(unix.S_IFSOCK): // the kernel will say so
		return handle, nil
	case c.sockets.has(file.FileID): // the run itself bound it
		return handle, nil
	case c.config.Granted(file.FileID): // the user gave it
		return handle, nil
	case c.config.Made(file.Device) && kernel.OnFileSystem(handle, unix.TMPFS_MAGIC): // nothing outside can bind there
		return handle, nil
	}
	c.report("connect", false)
	return -1, unix.ECONNREFUSED // as for a socket that was left behind
}

// bind makes a Unix socket's file as any other name is made. A caller that swaps
// its arguments gains only such a file, which holds nothing and cannot be reached.
func (c *call) bind(number, at, size uint64) error {
	socket, a, err := c.socketAndAddress(number, at, size)
	switch {
	case err != nil:
		return errProceed
	case a.ip().IsValid() && c.config.Bound != nil:
		err := a.use(unix.SYS_BIND, socket)
		if err == nil {
			c.config.Bound(socket, a.ip())
		}
		return err
	case a.path() == "" || len(a) > unix.SizeofSockaddrUnix:
		return errProceed
	}
	p, err := c.walk(currentDirectory, a.path(), stay)
	if err != nil {
		return err
	}
	err = c.commit(&edit{op: Mknod, at: p, mode: unix.S_IFSOCK | 0o777&^uint32(c.umask), do: func() error {
		err := c.bindAt(socket, a, p)
		if err == nil {
			c.remember(p)
		}
		return err
	}})
	if errors.Is(err, unix.EEXIST) {
		return unix.EADDRINUSE
	}
	return err
}

// bindAt binds by the caller's own path, which the socket reports from then on, from
// the caller's root and working directory. Where that leads elsewhere, through
// /proc/self, the last name must do.
func (c *call) bindAt(socket int, a address, p place) error {
	root, rootErr := c.hold(unix.Openat(c.proc, "root", pathOnly, 0))
	dir, dirErr := c.start(currentDirectory)
	if err := cmp.Or(rootErr, dirErr); err != nil {
		return err
	}
	defer func() {
		if c.enter(c.root, c.root) != nil {
			os.Exit(1) // this worker would resolve paths in the caller's tree
		}
	}()
	if err := c.enter(root, dir); err != nil {
		return err
	}
	parent, _ := filepath.Split(a.path())
	how := unix.OpenHow{Flags: pathOnly, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if _, err := c.hold(unix.Openat2(unix.AT_FDCWD, parent+".", &how)); err == nil {
		return a.use(unix.SYS_BIND, socket)
	}
	if err := unix.Fchdir(p.dir); err != nil {
		return err
	}
	return pathAddress(p.name+p.slash).use(unix.SYS_BIND, socket)
}

// enter changes this worker's root and working directory.
func (w *worker) enter(root, dir int) error {
	err := errors.Join(w.usePowers(w.powers), unix.Fchdir(root), unix.Chroot("."), unix.Fchdir(dir))
	return errors.Join(err, w.usePowers(w.as.powers))
}

// remember notes the file that has just been bound at p, unless something was mounted there.
func (c *call) remember(p place) {
	handle, err := unix.Openat(p.dir, p.name, pathOnly|unix.O_NOFOLLOW, 0)
	if file, _ := kernel.Examine(handle, ""); err == nil && file.Is(unix.S_IFSOCK) && !file.IsMount {
		c.sockets.add(file.FileID, handle)
	} else {
		unix.Close(handle)
	}
}

// socketpair answers a request for datagram sockets with a pair that keeps
// message boundaries too, but can send only to each other.
func (c *call) socketpair(kind, at uint64) error {
	// A descriptor cannot be taken back, so whatever could fail is tried first.
	if !c.hasRoom(2) {
		return unix.EMFILE
	}
	numbers, err := c.memory(at, 8)
	if err != nil || c.write(at, numbers) != nil {
		return unix.EFAULT
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|int(kind&unix.SOCK_NONBLOCK), 0)
	if err != nil {
		return err
	}
	c.held = append(c.held, pair[:]...)
	for i, fd := range pair {
		c.sockets.own(fd, c.peer())
		number, err := c.give(fd, kind&unix.SOCK_CLOEXEC != 0)
		if err != nil {
			return err
		}
		binary.NativeEndian.PutUint32(numbers[4*i:], uint32(number))
	}
	return c.write(at, numbers)
}

// hasRoom reports whether the caller can hold n more descriptors. If it cannot tell, it says yes.
func (c *call) hasRoom(n int) bool {
	var limit unix.Rlimit
	open, err := os.ReadDir(kernel.ProcPath(c.thread, "fd"))
	if err != nil || unix.Prlimit(c.thread, unix.RLIMIT_NOFILE, nil, &limit) != nil {
		return true
	}
	taken := 0
	for _, entry := range open {
		if number, _ := strconv.ParseUint(entry.Name(), 10, 64); number < limit.Cur {
			taken++
		}
	}
	return uint64(taken+n) <= limit.Cur
}
