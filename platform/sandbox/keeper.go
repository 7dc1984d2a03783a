package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	keeperName = "agentctl-keeper"
	// grace is how long a command has to save its work, between SIGTERM and SIGKILL.
	grace = 10 * time.Second
	// sameSignal is how far apart the launcher and the keeper may see one signal
	// that was sent to their process group.
	sameSignal = 100 * time.Millisecond
	dialLimit  = 5 * time.Second
)

// A keeper is the command's parent. It stays in the launcher's process group
// and session, so the terminal treats the command as if it had been run directly.
type keeper struct {
	setup
	files     int // the descriptors below this one are the command's
	sockets   *os.File
	events    *gob.Encoder
	questions pending[answer]
	// gone is closed when the launcher has gone.
	gone chan struct{}
	supervision

	child   int
	stopped syscall.Signal
	status  *int
}

// IsKeeper reports whether Start ran this process. Its main function must then call Keep.
func IsKeeper() bool { return len(os.Args) == 2 && os.Args[0] == keeperName }

// Keep does a keeper's work, and returns its exit status. The caller must have
// locked the main thread during initialisation: /proc shows that thread's
// restrictions, and the broker confirms no sandbox without them.
func Keep() int {
	files, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return 2
	}
	unix.CloseOnExec(files)
	unix.CloseOnExec(files + 1)
	control := os.NewFile(uintptr(files), "control")
	k := &keeper{
		files: files, sockets: os.NewFile(uintptr(files+1), "sockets"),
		events: gob.NewEncoder(control), gone: make(chan struct{}),
	}
	if err := k.keep(gob.NewDecoder(control)); err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		k.send(event{Error: err.Error(), Errno: errno})
	}
	return 0
}

func (k *keeper) send(e event) {
	_ = k.events.Encode(e) // the reader notices a launcher that has gone
}

func (k *keeper) keep(launcher *gob.Decoder) error {
	signals := CatchSignals()
	signal.Notify(signals, unix.SIGCHLD)
	if err := launcher.Decode(&k.setup); err != nil {
		return err
	}
	if err := k.prepare(); err != nil {
		return err
	}
	k.send(event{Ready: true})

	requests := make(chan request)
	go k.read(launcher, requests)
	seen := echoes{}
	due := make(chan syscall.Signal)
	var deadline <-chan time.Time
	for k.status == nil {
		select {
		case s := <-signals:
			if s == unix.SIGCHLD {
				k.reap(unix.WNOHANG)
			} else if k.sharesGroup() {
				seen[s] = time.Now()
			}
		case s := <-due:
			if !seen.take(s) && k.child != 0 {
				_ = unix.Kill(k.child, s)
			}
		case <-deadline:
			k.killAll()
		case r, open := <-requests:
			switch {
			case !open:
				k.killAll()
				k.tidy()
				return nil
			case r.Run != nil:
				if err := k.start(*r.Run); err != nil {
					return err
				}
			case r.Signal != 0:
				time.AfterFunc(sameSignal/4, func() { due <- r.Signal })
			case r.Confirm:
				k.reap(unix.WNOHANG)
				if k.stopped != 0 {
					k.send(event{Stopped: k.stopped, Confirmed: true})
				}
			case r.End && deadline == nil:
				k.signalAll(unix.SIGTERM)
				k.signalAll(unix.SIGCONT)
				deadline = time.After(grace)
			}
		}
	}
	// An unconfined command that ends by itself may leave daemons, as in a shell.
	if k.Policy != nil || deadline != nil {
		k.killAll()
	}
	k.tidy()
	k.send(event{Exited: true, Status: *k.status, Private: k.privateChanges()})
	return nil
}

// echoes holds when the keeper last got each signal along with the command.
type echoes map[os.Signal]time.Time

func (e echoes) take(s os.Signal) bool { return time.Since(e[s]) < sameSignal }

func (k *keeper) sharesGroup() bool {
	theirs, err := unix.Getpgid(k.child)
	return k.child != 0 && err == nil && theirs == unix.Getpgrp()
}

// read serves what needs no order, and closes requests when the launcher goes.
func (k *keeper) read(launcher *gob.Decoder, requests chan<- request) {
	defer close(requests)
	defer close(k.gone)
	for {
		var r request
		if launcher.Decode(&r) != nil {
			return
		}
		switch {
		case r.Answer != nil:
			k.questions.deliver(r.Answer.ID, *r.Answer)
		case r.ID != 0:
			var file *os.File
			if r.File {
				file, _ = receiveFile(k.sockets) // without it, the call fails
			}
			go k.serveCall(r, file)
		case r.Dial != "":
			go func() {
				conn, err := net.DialTimeout("tcp", r.Dial, dialLimit)
				tcp, _ := conn.(*net.TCPConn)
				_ = sendSocket(k.sockets, tcp, err)
			}()
		default:
			requests <- r
		}
	}
}

func (k *keeper) serveCall(r request, file *os.File) {
	done := event{Done: r.ID}
	if r.File && file == nil {
		done.Error = "no descriptor came from the launcher"
	} else if err := k.serve(r, file); err != nil {
		done.Error = err.Error()
	}
	k.send(done)
}

// passes reports whether the command gets a descriptor. The runtime may have opened one of its own in a gap.
func (k *keeper) passes(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

func (k *keeper) start(c Command) error {
	if err := os.Chdir(c.Dir); err != nil {
		return fmt.Errorf("cannot enter the working directory: %s", err.Error())
	}
	program, err := find(c)
	if err != nil {
		return err
	}
	attr := &syscall.ProcAttr{Env: c.Env, Files: make([]uintptr, k.files)}
	for fd := range k.files {
		attr.Files[fd] = uintptr(fd)
		if !k.passes(fd) {
			attr.Files[fd] = ^uintptr(0)
		}
	}
	if attr.Sys, err = k.childAttributes(); err != nil {
		return err
	}
	k.child, err = syscall.ForkExec(program, c.Args, attr)
	if errors.Is(err, unix.ENOEXEC) { // a script without a #! line
		k.child, err = syscall.ForkExec("/bin/sh", append([]string{"sh", program}, c.Args[1:]...), attr)
	}
	// A reader of the command's pipes must see them end when the command closes them.
	for fd, passed := range attr.Files {
		if err == nil && passed == uintptr(fd) && fd != unix.Stderr {
			k.release(fd)
		}
	}
	return err
}

// release lets go of one of the command's descriptors, and keeps its number taken.
func (k *keeper) release(fd int) {
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Dup2(null, fd)
		unix.Close(null)
	}
}

func find(c Command) (string, error) {
	if c.Self {
		return self()
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, pair := range c.Env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			search = value
		}
	}
	if err := os.Setenv("PATH", search); err != nil {
		return "", err
	}
	program, err := exec.LookPath(c.Args[0])
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		return program, nil
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return "", unix.ENOENT
	}
	return "", unix.EACCES
}

// reap collects the children that have changed state, and reports whether any are left.
func (k *keeper) reap(options int) bool {
	for ; ; options = unix.WNOHANG {
		var state unix.WaitStatus
		pid, err := unix.Wait4(-1, &state, options|unix.WUNTRACED|unix.WCONTINUED, nil)
		if pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
		if pid != k.child {
			continue
		}
		k.stopped = 0
		switch stop := stopSignal(state); {
		case state.Exited():
			k.status = new(state.ExitStatus())
		case state.Signaled():
			k.status = new(128 + int(state.Signal()))
		case stop != 0 && stop != unix.SIGTRAP: // that is the guard's doing
			k.stopped = stop
			k.send(event{Stopped: k.stopped})
		}
	}
}

func (k *keeper) killAll() {
	for left := k.reap(unix.WNOHANG); left; left = k.reap(0) {
		k.signalAll(unix.SIGKILL)
	}
	if k.status == nil {
		k.status = new(128 + int(unix.SIGKILL))
	}
}
