package sandbox

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/guard"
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
	// Dial is a TCP address. The answer is a descriptor.
	Dial string
	// Answer is to an event that has an ID.
	Answer *answer

	// ID makes this a call: the keeper serves it, and sends an event with it as Done.
	// File says that a descriptor comes along.
	ID         uint64
	File       bool
	Save, Step *saving
	Root       string
	Login      string
	Show       *Policy
	Withdraw   []string
}

type saving struct {
	Step    int
	MaxCopy int64
}

type answer struct {
	ID     uint64
	Ruling guard.Ruling
	Text   string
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
	Private   []PrivateChange
	// Done is the ID of a call, which failed if there is an Error.
	Done uint64

	// ID makes this a question, whose answer the keeper waits for.
	ID      uint64
	Change  *guard.Change
	Program *guard.Program
	Refusal *guard.Refusal
	Serving uint16
	// Name is a change that would make a new name.
	Name *guard.Change
	// Unsaved is a file that needs a copy of Size bytes, or could not be saved for an Error.
	Unsaved string
	Size    int64
}

// pending holds what one side has sent and awaits a reply to.
type pending[Reply any] struct {
	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan Reply
}

// await has send send something under a new ID, and returns the reply. It reports false if gone is closed first.
func (p *pending[Reply]) await(gone <-chan struct{}, send func(id uint64)) (reply Reply, ok bool) {
	replied := make(chan Reply, 1)
	p.mu.Lock()
	if p.waiting == nil {
		p.waiting = map[uint64]chan Reply{}
	}
	p.last++
	id := p.last
	p.waiting[id] = replied
	p.mu.Unlock()
	send(id)
	select {
	case reply = <-replied:
		return reply, true
	case <-gone:
		return reply, false
	}
}

func (p *pending[Reply]) deliver(id uint64, reply Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if replied, ok := p.waiting[id]; ok {
		replied <- reply
		delete(p.waiting, id)
	}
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
	return sendFile(over, socket)
}

func sendFile(over *os.File, file syscall.Conn) error {
	return kernel.WithDescriptor(file, func(fd int) error {
		return unix.Sendmsg(int(over.Fd()), []byte{0}, unix.UnixRights(fd), nil, 0)
	})
}

func receiveFile(over *os.File) (*os.File, error) {
	fd, err := kernel.ReceiveDescriptor(int(over.Fd()))
	if errors.Is(err, io.EOF) {
		return nil, errKeeperGone
	} else if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "sandbox"), nil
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
