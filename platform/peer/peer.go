// Package peer opens Unix sockets and asks the kernel who is at the other end.
package peer

import (
	"context"
	"net"
	"os"
	"syscall"
)

// Cred is the process that opened a connection, as the kernel saw it.
type Cred struct {
	UID int
	PID int
}

// Identify returns the credentials of conn's other end.
func Identify(conn syscall.Conn) (cred Cred, err error) {
	err = control(conn, func(fd int) (err error) {
		cred, err = identify(fd)
		return err
	})
	return cred, err
}

// OnExit calls exited, once, when the peer's process exits, even if another
// process still holds its descriptor. The watch ends with ctx.
func OnExit(ctx context.Context, conn syscall.Conn, cred Cred, exited func()) error {
	return control(conn, func(fd int) error { return onExit(ctx, fd, cred.PID, exited) })
}

// AwaitExit returns when the process has exited, or ctx has ended.
func AwaitExit(ctx context.Context, pid int) {
	ctx, exited := context.WithCancel(ctx)
	defer exited()
	const noSocket = -1
	if err := onExit(ctx, noSocket, pid, exited); err == nil { // otherwise it has gone already
		<-ctx.Done()
	}
}

// Ancestors lists pid's parent, its parent, and so on, as far as they can be read.
func Ancestors(pid int) []int {
	const deepest = 256
	var chain []int
	for pid = parent(pid); pid > 0 && len(chain) < deepest; pid = parent(pid) {
		chain = append(chain, pid)
	}
	return chain
}

// Listener returns the short name of the program that listens on the Unix socket at
// path, or "" if that cannot be learnt. It connects, and sends nothing.
func Listener(path string) string {
	conn, err := Dial(path)
	if err != nil {
		return ""
	}
	defer conn.Close()
	cred, err := Identify(conn)
	if err != nil {
		return ""
	}
	return programName(cred.PID)
}

// Dial connects to the Unix socket at path.
func Dial(path string) (conn *net.UnixConn, err error) {
	err = withAddress(path, func(name string) (err error) {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
		return err
	})
	return conn, err
}

// Listen replaces whatever is at path with a socket that only its owner can
// use. Closing the listener leaves the file.
func Listen(path string) (ln *net.UnixListener, err error) {
	if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	err = withAddress(path, func(name string) (err error) {
		ln, err = net.ListenUnix("unix", &net.UnixAddr{Name: name})
		return err
	})
	if err != nil {
		return nil, err
	}
	ln.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		ln.Close()
		return nil, err
	}
	return ln, nil
}

func control(conn syscall.Conn, use func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var inner error
	if err := raw.Control(func(fd uintptr) { inner = use(int(fd)) }); err != nil {
		return err
	}
	return inner
}
