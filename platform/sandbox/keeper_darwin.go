package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const sandboxExec = "/usr/bin/sandbox-exec"

func self() (string, error) { return os.Executable() }

func (p *Process) startKeeper(args []string, attr *os.ProcAttr, describe func() error) (*os.Process, error) {
	program, err := self()
	if err != nil {
		return nil, err
	}
	if p.options.Policy == nil {
		return os.StartProcess(program, args, attr)
	}
	if err := describe(); err != nil {
		return nil, err
	}
	port, err := p.listen()
	if err != nil {
		return nil, err
	}
	p.options.Policy.Seatbelt.Terminals = terminals(p.options.Files)
	profile := Seatbelt(p.options.Policy, port, p.options.Socket)
	// sandbox-exec cannot choose a program's argv[0]; the shell can.
	return os.StartProcess(sandboxExec, []string{
		sandboxExec, "-p", profile, "/bin/bash", "-c", `exec -a "$1" "$0" "$2"`, program, args[0], args[1],
	}, attr)
}

// terminals names the terminals among files. Programs open theirs again by its name.
func terminals(files []*os.File) (paths []string) {
	for _, file := range files {
		info, err := file.Stat()
		if err != nil || info.Mode()&os.ModeCharDevice == 0 {
			continue
		}
		device := info.Sys().(*syscall.Stat_t).Rdev
		path := fmt.Sprintf("/dev/ttys%03d", unix.Minor(uint64(device)))
		if named := new(unix.Stat_t); unix.Stat(path, named) == nil && named.Rdev == device {
			paths = append(paths, path)
		}
	}
	return paths
}

// listen makes the run's listeners before the profile, which must name them.
func (p *Process) listen() (port int, err error) {
	gateway, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer gateway.Close()
	agent, err := net.ListenUnix("unix", &net.UnixAddr{Name: p.options.Socket})
	if err != nil {
		return 0, err
	}
	agent.SetUnlinkOnClose(false)
	defer agent.Close()
	if p.Gateway, err = gateway.File(); err == nil {
		p.Agent, err = agent.File()
	}
	return int(gateway.Addr().(*net.TCPAddr).AddrPort().Port()), err
}

func (p *Process) takeListeners() error { return nil }

func explain(message string, _ syscall.Errno) error {
	return errors.New("cannot make the sandbox: " + message)
}

// supervision is all but empty: Seatbelt has no guard.
type supervision struct {
	// fenced says that the keeper can signal no process but the run's.
	fenced bool
}

// prepare tries the profile on the launcher, which is the same user's and is outside.
func (k *keeper) prepare() error {
	launcher := os.Getppid()
	k.fenced = k.Policy != nil && launcher != 1 && errors.Is(unix.Kill(launcher, 0), unix.EPERM)
	return nil
}

func (k *keeper) serve(request, *os.File) error { return errors.ErrUnsupported }

// tidy ends what has left its parent, which could otherwise go on writing after the last comparison.
func (k *keeper) tidy() {
	if k.fenced {
		endStrays(parents, func(pid int) bool { return unix.Kill(pid, 0) == nil })
	}
}

// Save does nothing here, and nor do SaveRoot and Step.
func (p *Process) Save(*os.File, int, int64) error { return nil }

// SaveRoot does nothing here.
func (p *Process) SaveRoot(string) error { return nil }

// Step does nothing here.
func (p *Process) Step(int) error { return nil }

func (k *keeper) childAttributes() (*syscall.SysProcAttr, error) { return nil, nil }

// signalAll misses a process whose parent has exited: launchd adopts it, and tidy ends it.
func (k *keeper) signalAll(s syscall.Signal) {
	if k.child != 0 && k.status == nil {
		defer unix.Kill(k.child, s) //nolint:errcheck // it may have exited
	}
	signalBelow([]int{os.Getpid()}, parents(), s)
}

func parents() map[int]int {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // then only the command is signalled
	found := map[int]int{}
	for _, process := range processes {
		found[int(process.Proc.P_pid)] = int(process.Eproc.Ppid)
	}
	return found
}

// Changeable says that a sandbox can be shown more while it runs.
const Changeable = false

var errFixed = errors.New("this system cannot change a sandbox that has started; start the run again")

// Show fails here, and so does Withdraw: a Seatbelt profile is fixed at launch.
func (p *Process) Show(*Policy) error { return errFixed }

// Withdraw fails here.
func (p *Process) Withdraw([]string) error { return errFixed }

// Sees reports whether the command has something of its own at path, which here it never has.
func (p *Process) Sees(string) bool { return false }

func (k *keeper) privateChanges() []PrivateChange { return nil }
