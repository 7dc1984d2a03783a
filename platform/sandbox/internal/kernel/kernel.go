// Package kernel reads what the kernel says of files, processes and mounts, for the sandbox's three packages.
package kernel

import "syscall"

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
