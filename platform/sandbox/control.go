package sandbox

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// A launcher and its keeper share two stream sockets. One carries a setup and
// then requests one way, and events the other, as gob: arguments and paths need not
// be UTF-8. The second carries descriptors.

type setup struct {
	Policy *Policy // nil for an unconfined command
	Socket string  // where the agent listener goes
	Nested bool
}

type request struct {
	Run    *Command
	Signal syscall.Signal
	// Confirm asks whether the command is still stopped.
	Confirm bool
	End     bool
	// Listen and Dial are TCP addresses. The answer is a descriptor.
	Listen string
	Dial   string
	// Answer is to an event's Replace.
	Answer, Replaced bool
}

type event struct {
	Ready bool
	// Error and Errno say why the sandbox, or the command, could not start.
	Error string
	Errno syscall.Errno
	// Stopped is the signal that stopped the command.
	Stopped   syscall.Signal
	Confirmed bool
	Exited    bool
	Status    int
	// Replace is a filtered file onto which the command has renamed Content.
	Replace string
	Content []byte
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "launcher"), nil
}

// sendSocket passes a socket on and closes it, or passes on why there is none.
func sendSocket[S interface {
	syscall.Conn
	io.Closer
}](over *os.File, socket S, failure error) error {
	if failure != nil {
		errno, _ := errors.AsType[syscall.Errno](failure)
		_, err := over.Write([]byte{byte(max(errno, unix.EPERM))})
		return err
	}
	defer socket.Close()
	return kernel.WithDescriptor(socket, func(fd int) error {
		return unix.Sendmsg(int(over.Fd()), []byte{0}, unix.UnixRights(fd), nil, 0)
	})
}

func receiveSocket(over *os.File) (*os.File, error) {
	var errno [1]byte
	rights := make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := unix.Recvmsg(int(over.Fd()), errno[:], rights, receiveFlags)
	switch {
	case err != nil:
		return nil, err
	case n == 0:
		return nil, errKeeperGone
	case errno[0] != 0:
		return nil, syscall.Errno(errno[0])
	}
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("no descriptor came from the sandbox"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(fds[0])
	return os.NewFile(uintptr(fds[0]), "sandbox"), nil
}

// CatchSignals delivers the signals that are meant for the command. One that
// was ignored at start, as under nohup, stays ignored and so is inherited.
func CatchSignals() chan os.Signal {
	signals := make(chan os.Signal, 32)
	for _, s := range []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGALRM, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT,
	} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}
