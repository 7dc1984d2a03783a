package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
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
		address = append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), descriptorPath(handle)...)
	}
	return c.asCaller(func() error {
		for {
			_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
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
	switch {
	case err != nil:
		return -1, err
	case slices.Contains(c.view.granted, file.fileID):
	case !c.view.outside[file.device] && onFileSystem(handle, unix.TMPFS_MAGIC): // one that was mounted inside
	case !file.is(unix.S_IFSOCK) || !boundBeside(socket, file.fileID, c.view.outside[file.device]):
		return -1, unix.ECONNREFUSED // as for a socket that was left behind
	}
	return handle, nil
}

// boundBeside reports whether a socket of the same network namespace is bound to
// file. On btrfs and overlays a file's device is not its mount's, and the inode
// must do alone.
func boundBeside(socket int, file fileID, compareDevice bool) bool {
	result := make(chan []fileID)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends here
		result <- boundFiles(socket)
	}()
	return slices.ContainsFunc(<-result, func(bound fileID) bool {
		return bound.inode == uint64(uint32(file.inode)) && (bound.device == file.device || !compareDevice)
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
func boundFiles(socket int) (files []fileID) {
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
		NlMsghdr: unix.NlMsghdr{Len: unix.SizeofNlMsghdr + diagRequestSize, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP},
		Family:   unix.AF_UNIX, States: 1 << unix.BPF_TCP_LISTEN, Show: diagShowFile,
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
				files = append(files, fileID{unix.Mkdev(device>>20, device&(1<<20-1)), uint64(binary.NativeEndian.Uint32(a[4:]))})
			}
		}
	}
}

// socketpair answers a request for datagram sockets with a pair that keeps
// message boundaries too, but can send only to each other.
func (c *call) socketpair(kind, pointer uint64) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|int(kind&unix.SOCK_NONBLOCK), 0)
	if err != nil {
		return err
	}
	first, firstErr := c.give(pair[0], kind&unix.SOCK_CLOEXEC != 0)
	second, secondErr := c.give(pair[1], kind&unix.SOCK_CLOEXEC != 0)
	if err := errors.Join(firstErr, secondErr); err != nil {
		return err
	}
	numbers := binary.NativeEndian.AppendUint32(binary.NativeEndian.AppendUint32(nil, uint32(first)), uint32(second))
	return c.asCaller(func() error { return c.write(pointer, numbers) })
}
