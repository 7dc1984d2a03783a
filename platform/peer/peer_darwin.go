package peer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func identify(fd int) (Cred, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Cred{}, os.NewSyscallError("LOCAL_PEERCRED", err)
	}
	pid, err := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return Cred{UID: int(cred.Uid), PID: pid}, os.NewSyscallError("LOCAL_PEERPID", err)
}

func onExit(ctx context.Context, _, pid int, exited func()) error {
	queue, err := unix.Kqueue()
	if err != nil {
		return os.NewSyscallError("kqueue", err)
	}
	watches := []unix.Kevent_t{
		{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT},
		{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD},
	}
	if _, err := unix.Kevent(queue, watches, nil, nil); err != nil {
		unix.Close(queue)
		return os.NewSyscallError("kevent", err)
	}
	woken := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_, _ = unix.Kevent(queue, []unix.Kevent_t{{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}}, nil, nil)
		<-woken
		unix.Close(queue)
	})
	go func() {
		defer close(woken)
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Kevent(queue, nil, make([]unix.Kevent_t, 1), nil)
		}
		if ctx.Err() == nil {
			exited()
		}
	}()
	return nil
}

// NameSenders does nothing: macOS does not say who sent a message.
func NameSenders(syscall.Conn) error { return nil }

func sender(*unix.SocketControlMessage) (pid int, ok bool) { return 0, false }

func parent(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

func withAddress(path string, use func(name string) error) error {
	if limit := len(unix.RawSockaddrUnix{}.Path); len(path) >= limit {
		return fmt.Errorf("%s is longer than a socket's limit of %d bytes: set AGENTCTL_HOME to a shorter path",
			path, limit-1)
	}
	return use(path)
}

// Shield stops debuggers from attaching to this process, and turns core dumps off.
func Shield() error {
	return errors.Join(unix.PtraceDenyAttach(), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}))
}

// ProcessOf fails: macOS has no descriptors for processes.
func ProcessOf(*os.File) (int, error) { return 0, errors.ErrUnsupported }

func programName(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:])
}
