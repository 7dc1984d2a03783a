// Package kernel reads what the kernel says of files, processes and mounts, for the sandbox's three packages.
package kernel

import (
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// WithDescriptor calls f with conn's descriptor, without making it blocking.
func WithDescriptor(conn syscall.Conn, f func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var inner error
	if err := raw.Control(func(fd uintptr) { inner = f(int(fd)) }); err != nil {
		return err
	}
	return inner
}

// ReceiveDescriptor reads one byte from a Unix socket: zero with a descriptor, or else an errno.
func ReceiveDescriptor(socket int) (int, error) {
	var errno [1]byte
	rights := make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := unix.Recvmsg(socket, errno[:], rights, receiveFlags)
	switch {
	case err != nil:
		return -1, err
	case n == 0:
		return -1, io.EOF
	case errno[0] != 0:
		return -1, syscall.Errno(errno[0])
	}
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) != 1 {
		return -1, errors.Join(errors.New("no descriptor came from the sandbox"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fds[0])
	return fds[0], nil
}
