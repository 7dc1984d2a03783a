package launch

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox"
)

// inherited bounds the descriptors that are passed on: a shell's are all below it.
const inherited = 64

// files are the command's descriptors. Of those that the launcher inherited, a
// sandbox gets pipes and plain files: a directory or a socket would lead outside.
func (l *launch) files() []*os.File {
	if l.Streams != nil {
		return l.Streams
	}
	files := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	for fd := len(files); fd < inherited; fd++ {
		var st unix.Stat_t
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 ||
			unix.Fstat(fd, &st) != nil {
			continue
		}
		unix.CloseOnExec(fd)
		if kind := st.Mode & unix.S_IFMT; l.NoSandbox || kind == unix.S_IFIFO || kind == unix.S_IFREG {
			files = append(append(files, make([]*os.File, fd-len(files))...), os.NewFile(uintptr(fd), "inherited"))
		}
	}
	return files
}

// jobControl makes the launcher look, to its shell, like the command itself.
type jobControl struct {
	given <-chan os.Signal
	// caught is nil for a command that has a session of its own.
	caught      chan os.Signal
	background  bool
	askedToStop atomic.Bool
}

func newJobControl(l *launch) *jobControl {
	return &jobControl{given: l.Signals, background: l.Streams != nil}
}

// forward passes signals on until the function that it returns is called.
func (j *jobControl) forward(process *sandbox.Process) (stop func()) {
	signals, done := j.given, make(chan struct{})
	wasForeground := false
	if !j.background {
		j.caught = sandbox.CatchSignals()
		signals = j.caught
		wasForeground, _ = foreground()
	}
	go func() {
		for {
			select {
			case s := <-signals:
				number, _ := s.(syscall.Signal)
				j.askedToStop.CompareAndSwap(false, number == unix.SIGTSTP)
				process.Signal(number)
			case <-done:
				return
			}
		}
	}()
	return func() {
		close(done)
		if wasForeground {
			reclaimTerminal()
		}
	}
}

// release lets signals end the launcher again.
func (j *jobControl) release() { signal.Stop(j.caught) }

// stopped stops the launcher along with the command, so that the shell notices.
func (j *jobControl) stopped(by syscall.Signal) {
	if j.background || by == unix.SIGTTIN || by == unix.SIGTTOU { // those two stop the whole group
		return
	}
	inFront, _ := foreground()
	if asked := j.askedToStop.Swap(false); !asked && !inFront {
		return // no shell is waiting, and whoever continues the command would not continue us
	}
	if inFront {
		// A program suspends itself by signalling its group, which a sandbox keeps
		// from reaching the rest of the job.
		signal.Ignore(unix.SIGTSTP)
		_ = unix.Kill(0, unix.SIGTSTP)
		signal.Notify(j.caught, unix.SIGTSTP)
	}
	_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
}

// foreground reports whether this process's group has the terminal, and which does.
func foreground() (ours bool, group int) {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false, 0
	}
	defer tty.Close()
	group, _ = unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return group == unix.Getpgrp(), group
}

// reclaimTerminal takes the terminal back from a group that no longer exists. A
// shell in a sandbox cannot return it, since it has no number for our group.
func reclaimTerminal() {
	if ours, group := foreground(); ours || group <= 0 || unix.Kill(-group, 0) != unix.ESRCH {
		return
	}
	if tty, err := os.Open("/dev/tty"); err == nil {
		defer tty.Close()
		signal.Ignore(unix.SIGTTOU)
		_ = unix.IoctlSetPointerInt(int(tty.Fd()), unix.TIOCSPGRP, unix.Getpgrp())
	}
}
