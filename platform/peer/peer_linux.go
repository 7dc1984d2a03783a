package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func identify(fd int) (Cred, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Cred{}, os.NewSyscallError("SO_PEERCRED", err)
	}
	return Cred{UID: int(cred.Uid), PID: int(cred.Pid)}, nil
}

func onExit(ctx context.Context, socket, pid int, exited func()) error {
	fd, err := -1, error(unix.ENOPROTOOPT)
	if connector, _ := identify(socket); connector.PID == pid {
		fd, err = unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	}
	if errors.Is(err, unix.ENOPROTOOPT) { // also before Linux 6.5
		fd, err = unix.PidfdOpen(pid, 0)
	}
	if err != nil {
		return os.NewSyscallError("pidfd", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return err
	}
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	raw, err := pidfd.SyscallConn()
	if err != nil {
		pidfd.Close()
		return err
	}
	context.AfterFunc(ctx, func() { pidfd.Close() })
	go func() {
		// A pidfd becomes readable when its process exits. A failed wait counts
		// as an exit too, so that authority never outlives its watch.
		_ = raw.Read(func(fd uintptr) bool {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return n > 0
		})
		if ctx.Err() == nil {
			exited()
		}
	}()
	return nil
}

// NameSenders makes the kernel say which process sent each message on conn.
func NameSenders(conn syscall.Conn) error {
	return control(conn, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1)
	})
}

// sender returns the process that a control message names, if it names one.
func sender(message *unix.SocketControlMessage) (pid int, ok bool) {
	cred, err := unix.ParseUnixCredentials(message)
	if err != nil {
		return 0, false
	}
	return int(cred.Pid), true
}

func parent(pid int) int {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0
	}
	// The command's name comes first, in parentheses, and may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	ppid, _ := strconv.Atoi(string(fields[1]))
	return ppid
}

// withAddress names a socket whose path is too long for an address through its
// open directory.
func withAddress(path string, use func(name string) error) error {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	dir, err := os.OpenFile(filepath.Dir(path), unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// Shield stops the user's other processes from tracing this one or reading its
// memory, and turns core dumps off.
func Shield() error {
	return os.NewSyscallError("PR_SET_DUMPABLE", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// ProcessOf returns the process that a pidfd names, in this PID namespace.
func ProcessOf(pidfd *os.File) (pid int, err error) {
	err = control(pidfd, func(fd int) error {
		info, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
		_, rest, _ := bytes.Cut(info, []byte("\nPid:"))
		if _, scanErr := fmt.Sscan(string(rest), &pid); err == nil && (scanErr != nil || pid <= 0) {
			return errors.New("the descriptor names no live process")
		}
		return err
	})
	return pid, err
}

func programName(pid int) string {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm")
	return string(bytes.TrimSpace(name))
}
