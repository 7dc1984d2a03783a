package guard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const maxAddress = 128 // the kernel's sockaddr_storage

// connect refuses a Unix socket that is listened on outside. Every other address
// is looked up in the network namespace of the caller's socket, so needs no check.
func (c *call) connect(number, pointer, sizeBits uint64) error {
	size := int(uint32(sizeBits))
	socket, err := c.descriptor(number)
	if err != nil {
		return err
	}
	if size < 2 || size > maxAddress {
		return unix.EINVAL
	}
	address, err := c.memory(pointer, size)
	if err != nil || len(address) < size {
		return unix.EFAULT
	}
	if binary.NativeEndian.Uint16(address) == unix.AF_UNIX && size > 2 && address[2] != 0 {
		path, _, _ := bytes.Cut(address[2:], []byte{0})
		handle, err := c.listenerAt(socket, string(path))
		if err != nil {
			return err
		}
		address = append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), kernel.DescriptorPath(handle)...)
	}
	return c.asCaller(func() error {
		for {
			_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&address[0])),
				uintptr(len(address)))
			if errno == 0 {
				return nil
			}
			if errno != unix.EINTR {
				return errno
			}
		}
	})
}

// listenerAt returns a handle on the socket file at path, if it may be reached.
func (c *call) listenerAt(socket int, path string) (int, error) {
	p, err := c.walk(currentDirectory, path, true)
	if err != nil {
		return -1, err
	}
	handle, file, err := c.file(p)
	wasMounted := c.config.Outside[file.Device]
	switch {
	case err != nil:
		return -1, err
	case slices.Contains(c.config.Sockets, file.FileID): // the user gave it
		return handle, nil
	case !wasMounted && kernel.OnFileSystem(handle, unix.TMPFS_MAGIC): // nothing outside can bind there
		return handle, nil
	case file.Is(unix.S_IFSOCK) && boundBeside(socket, file.FileID, wasMounted): // the run itself listens
		return handle, nil
	}
	return -1, unix.ECONNREFUSED // as for a socket that was left behind
}

// boundBeside reports whether a socket of the same network namespace is bound to
// file. On btrfs and overlays a file's device is not its mount's, and the inode
// must do alone.
func boundBeside(socket int, file kernel.FileID, compareDevice bool) bool {
	result := make(chan []kernel.FileID)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends here
		result <- boundFiles(socket)
	}()
	return slices.ContainsFunc(<-result, func(bound kernel.FileID) bool {
		return bound.Inode == uint64(uint32(file.Inode)) && (bound.Device == file.Device || !compareDevice)
	})
}

// From the kernel's unix_diag.h.
const (
	diagRequestSize = 24
	diagReplySize   = 16
	diagShowFile    = 2
	diagFile        = 1
)

// boundFiles moves this thread to a socket's network namespace, and lists the
// files that sockets there are bound to. It lists none if it cannot.
func boundFiles(socket int) (files []kernel.FileID) {
	namespace, err := unix.IoctlRetInt(socket, unix.SIOCGSKNS)
	if err != nil || errors.Join(unix.Setns(namespace, unix.CLONE_NEWNET), unix.Close(namespace)) != nil {
		return nil
	}
	diag, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer unix.Close(diag)
	request, _ := binary.Append(nil, binary.NativeEndian, struct {
		unix.NlMsghdr
		Family, _           uint8
		_                   uint16
		States, _, Show     uint32
		CookieLow, CookieUp uint32
	}{
		NlMsghdr: unix.NlMsghdr{
			Len: unix.SizeofNlMsghdr + diagRequestSize, Type: unix.SOCK_DIAG_BY_FAMILY,
			Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
		},
		Family: unix.AF_UNIX, States: 1 << unix.BPF_TCP_LISTEN, Show: diagShowFile,
	})
	if _, err := unix.Write(diag, request); err != nil {
		return nil
	}
	for buffer := make([]byte, 32<<10); ; {
		n, err := unix.Read(diag, buffer)
		if err != nil {
			return nil
		}
		messages, _ := syscall.ParseNetlinkMessage(buffer[:n])
		for _, m := range messages {
			if m.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return files
			}
			// The file, if there is one, is the first attribute.
			if a := m.Data[diagReplySize:]; len(a) >= 12 && binary.NativeEndian.Uint16(a[2:]) == diagFile {
				device := binary.NativeEndian.Uint32(a[8:])
				files = append(files, kernel.FileID{
					Device: unix.Mkdev(device>>20, device&(1<<20-1)), Inode: uint64(binary.NativeEndian.Uint32(a[4:])),
				})
			}
		}
	}
}

// socketpair answers a request for datagram sockets with a pair that keeps
// message boundaries too, but can send only to each other.
func (c *call) socketpair(kind, pointer uint64) error {
	// A descriptor cannot be taken back, so whatever could fail is tried first.
	if !c.hasRoom(2) {
		return unix.EMFILE
	}
	numbers, err := c.memory(pointer, 8)
	if err != nil || len(numbers) < 8 || c.asCaller(func() error { return c.write(pointer, numbers) }) != nil {
		return unix.EFAULT
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|int(kind&unix.SOCK_NONBLOCK), 0)
	if err != nil {
		return err
	}
	c.held = append(c.held, pair[:]...)
	for i, fd := range pair {
		number, err := c.give(fd, kind&unix.SOCK_CLOEXEC != 0)
		if err != nil {
			return err
		}
		binary.NativeEndian.PutUint32(numbers[4*i:], uint32(number))
	}
	return c.asCaller(func() error { return c.write(pointer, numbers) })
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
