package sandbox

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/guard"
)

var errKeeperGone = errors.New("the command's parent process was killed")

// An UnavailableError means that this machine cannot make a sandbox.
type UnavailableError struct {
	Cause string
	Fix   string
}

func (e *UnavailableError) Error() string { return e.Cause }

// A StartError means that the command itself could not be started.
type StartError struct {
	Name  string
	Errno syscall.Errno
}

func (e *StartError) Error() string {
	if e.Errno == unix.ENOENT {
		return e.Name + ": command not found"
	}
	return e.Name + ": " + e.Errno.Error()
}

// Options say how to start a keeper.
type Options struct {
	// Policy is nil for an unconfined command, which still ends with its launcher.
	Policy *Policy
	// Describe completes Policy. It runs while the keeper is starting, where the
	// system allows that.
	Describe func() error
	// Socket is the path at which a confined command finds its agent listener.
	Socket string
	// Nested says that the caller is itself confined. The outer sandbox then goes
	// on guarding files and sockets, by its own policy.
	Nested bool
	// Files are the command's descriptors from 0 up. A nil one is closed.
	Files []*os.File
	// Session starts a new session, away from the caller's terminal.
	Session bool

	// These may wait, and each call has a goroutine of its own. One that is nil refuses.

	// Judge rules on a change that the policy asks about.
	Judge func(guard.Change) guard.Ruling
	// JudgeProgram says why a program may not start, or "". It is asked if the policy says so.
	JudgeProgram func(guard.Program) string
	// JudgeName says whether a new name may be made. It is asked if the policy says so.
	JudgeName func(guard.Change) bool
	// AskCopy says whether a large file may be copied, so that a change to it can be undone.
	AskCopy func(path string, size int64) bool

	// These must not wait. They are called in order, if they are set, and all before Run returns.

	Started    func(step int, p guard.Program)
	Refused    func(guard.Refusal)
	SaveFailed func(path string, err error)

	// Serving is told of each TCP port that the command has chosen for a server. It must not wait.
	Serving func(port uint16)
	// Stopped is called when the command has been stopped by a signal.
	Stopped func(syscall.Signal)
}

// A Command is what a keeper runs. Args[0] is looked up in Env's PATH.
type Command struct {
	Args []string
	Env  []string
	Dir  string
	// Self runs the launcher's own executable, whatever Args[0] says.
	Self bool
}

// A Process is a keeper, as its launcher sees it.
type Process struct {
	// Gateway (TCP) and Agent (Unix) are listeners that a confined command can reach.
	Gateway, Agent *os.File
	// Handle names the keeper in any PID namespace. It is nil where there are none.
	Handle *os.File
	// Private is set once Run has returned.
	Private []PrivateChange

	options  Options
	keeper   *os.Process
	control  *os.File
	events   *gob.Decoder
	requests *gob.Encoder

	sockets            *os.File
	receiving, sending sync.Mutex

	calls pending[event]
	step  atomic.Int64
	// life has the events that Run waits for. It and gone are closed when the keeper has gone.
	life chan event
	gone chan struct{}
}

// Start starts a keeper, which makes the sandbox while the caller goes on.
// Ready, Run and Close follow, in that order.
func Start(o Options) (*Process, error) {
	control, theirControl, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirControl.Close()
	sockets, theirSockets, err := socketPair()
	if err != nil {
		control.Close()
		return nil, err
	}
	defer theirSockets.Close()

	p := &Process{
		options: o, control: control, sockets: sockets, events: gob.NewDecoder(control), requests: gob.NewEncoder(control),
		life: make(chan event, 64), gone: make(chan struct{}),
	}
	describe := sync.OnceValue(o.Describe)
	go describe() //nolint:errcheck // it is called again for its result
	p.keeper, err = p.startKeeper([]string{keeperName, strconv.Itoa(len(o.Files))}, &os.ProcAttr{
		Dir: "/", Env: []string{},
		Files: append(o.Files[:len(o.Files):len(o.Files)], theirControl, theirSockets),
		Sys:   &syscall.SysProcAttr{Setsid: o.Session},
	}, describe)
	if err = cmp.Or(describe(), err); err == nil {
		err = p.requests.Encode(setup{Policy: o.Policy, Socket: o.Socket, Nested: o.Nested})
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// PID is the keeper's.
func (p *Process) PID() int { return p.keeper.Pid }

// Ending returns a file that becomes readable when the keeper has gone.
func (p *Process) Ending() *os.File { return cmp.Or(p.Handle, p.sockets) }

// Ready waits until the sandbox stands. The listeners are set from then on.
func (p *Process) Ready() error {
	p.send(request{}) // both ends prepare for the type now, while they have time
	var e event
	if p.events.Decode(&e) != nil {
		return errKeeperGone
	}
	if !e.Ready {
		return explain(e.Error, e.Errno)
	}
	go p.hear()
	if p.options.Policy == nil {
		return nil
	}
	return p.takeListeners()
}

// Run starts the command and returns its status as a shell would report it. In
// a sandbox, nothing that the command started is still running by then.
func (p *Process) Run(c Command) (int, error) {
	p.send(request{Run: &c})
	for e := range p.life {
		switch {
		case e.Exited:
			p.Private = e.Private
			return e.Status, nil
		case e.Errno != 0:
			return 0, &StartError{Name: c.Args[0], Errno: e.Errno}
		case e.Error != "":
			return 0, errors.New(e.Error)
		case !e.Confirmed:
			// This process may have been stopped as well, and the news be stale.
			p.send(request{Confirm: true})
		case p.options.Stopped != nil:
			p.options.Stopped(e.Stopped)
		}
	}
	return 0, errKeeperGone
}

// Signal sends the command a signal, unless it has just had the same one as a
// member of the launcher's process group.
func (p *Process) Signal(s syscall.Signal) { p.send(request{Signal: s}) }

// End terminates the command and its descendants, and soon afterwards kills them.
func (p *Process) End() { p.send(request{End: true}) }

// LogIn gives the USER:PASSWORD with which the command's connections are taken to the gateway.
func (p *Process) LogIn(login string) error { return p.call(request{Login: login}, nil) }

// Dial connects to a TCP address of the sandbox's network.
func (p *Process) Dial(address string) (net.Conn, error) {
	file, err := p.socket(request{Dial: address})
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s in the sandbox: %w", address, err)
	}
	defer file.Close()
	return net.FileConn(file)
}

func (p *Process) socket(r request) (*os.File, error) {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	p.send(r)
	return receiveFile(p.sockets)
}

// send ignores errors: whoever waits for an answer finds the keeper gone.
func (p *Process) send(r request) {
	_ = p.requests.Encode(r)
}

// Close kills whatever still runs, and waits for the keeper.
func (p *Process) Close() {
	_ = unix.Shutdown(int(p.control.Fd()), unix.SHUT_RDWR) // closing alone would wait for hear
	p.control.Close()
	if p.keeper != nil {
		_, _ = p.keeper.Wait()
	}
	if policy := p.options.Policy; policy != nil {
		for _, layer := range policy.Layers {
			// An overlay leaves these so that their owner cannot delete them.
			for _, dir := range []string{"/work/work", "/work/work/incompat", "/work/work/incompat/volatile"} {
				_ = os.Chmod(layer.Store+dir, 0o700)
			}
		}
	}
	for _, f := range []*os.File{p.sockets, p.Gateway, p.Agent, p.Handle} {
		f.Close()
	}
}
