package guard

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// interruption is the signal that ends a worker's wait.
	interruption = unix.Signal(63)
	// errRestart is the kernel's ERESTARTSYS. It makes the caller handle its pending
	// signal, and then start again or fail with EINTR, as its handler asks.
	errRestart = unix.Errno(512)
	// A waiting call's caller is looked at ever more rarely, between these intervals.
	firstLook, rarestLook = time.Millisecond, 50 * time.Millisecond
)

// waits are the calls in which a worker may be blocked.
type waits struct {
	prepare sync.Once
	mu      sync.Mutex
	all     map[*wait]bool
}

type wait struct {
	call   *call
	thread int // the worker's
	// mu is held while the worker is signalled, and covers why and the closing of done.
	mu   sync.Mutex
	why  error
	done chan struct{}
}

// blocking makes a system call that may wait, such as opening a pipe, and gives up
// when the caller gets a signal or dies. A worker that stayed would count as the
// pipe's other end.
func (c *call) blocking(try func() error) error {
	w := &wait{call: c, thread: unix.Gettid(), done: make(chan struct{})}
	c.waits.prepare.Do(c.waits.allowInterruption)
	c.waits.set(w, true)
	defer c.waits.set(w, false)
	defer time.AfterFunc(firstLook, w.watch).Stop()
	for {
		err := try()
		w.mu.Lock()
		if errors.Is(err, unix.EINTR) {
			err = w.why
			if err == nil { // the signal was the runtime's
				w.mu.Unlock()
				continue
			}
		}
		close(w.done)
		w.mu.Unlock()
		return err
	}
}

// allowInterruption takes SA_RESTART from the runtime's handler, which ignores the signal.
func (t *waits) allowInterruption() {
	const restart, maskSize = 0x10000000, 8
	var action struct{ handler, flags, restorer, mask uint64 }
	at := unsafe.Pointer(&action)
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(interruption), 0, uintptr(at), maskSize, 0, 0)
	action.flags &^= restart
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(interruption), uintptr(at), 0, maskSize, 0, 0)
}

func (t *waits) set(w *wait, waiting bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.all == nil {
		t.all = map[*wait]bool{}
	}
	t.all[w] = true
	if !waiting {
		delete(t.all, w)
	}
}

// sweep ends the waits whose callers have gone. It precedes each new program, so
// that one which is started after a writer's death never meets its worker.
func (t *waits) sweep() {
	t.mu.Lock()
	all := slices.Collect(maps.Keys(t.all))
	t.mu.Unlock()
	for _, w := range all {
		if !w.call.waiting() {
			w.end(unix.ESRCH)
		}
	}
}

// watch looks at the caller from time to time, and at once if it dies.
func (w *wait) watch() {
	fd, err := unix.PidfdOpen(w.call.process, unix.PIDFD_NONBLOCK)
	if err != nil {
		w.end(err)
		return
	}
	death := os.NewFile(uintptr(fd), "caller")
	defer death.Close()
	raw, _ := death.SyscallConn()
	page, seen := make([]byte, 256), 0
	for pause := firstLook; !w.ended(); pause = min(pause*5/4, rarestLook) {
		_ = death.SetReadDeadline(time.Now().Add(pause))
		_ = raw.Read(func(uintptr) bool { return !w.call.waiting() })
		if !w.call.waiting() {
			w.end(unix.ESRCH)
			return
		}
		// A caller sleeps lightly until a signal comes, and deeply from then on. A
		// lock in the kernel does that too, but not for two looks in a row.
		seen++
		if !w.callerIs("D", page) {
			seen = 0
		}
		if seen == 2 {
			w.end(errRestart)
			return
		}
		if seen == 1 {
			pause = firstLook
		}
	}
}

func (w *wait) callerIs(state string, page []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended() {
		return false // and the caller's descriptors may be closed
	}
	status, _ := w.call.status(page)
	return strings.HasPrefix(status.Field("State"), state)
}

func (w *wait) ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

// end interrupts the worker until it has left its system call.
func (w *wait) end(why error) {
	for pause := 100 * time.Microsecond; pause < time.Second; pause *= 2 {
		w.mu.Lock()
		if !w.ended() {
			w.why = why
			_ = unix.Tgkill(w.call.keeper, w.thread, interruption)
		}
		w.mu.Unlock()
		select {
		case <-w.done:
			return
		case <-time.After(pause):
		}
	}
}

// blockSignals keeps every signal from this thread, until restore is called.
func blockSignals() (restore func()) {
	var before unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{1<<64 - 1}}, &before) // it cannot fail
	return func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }
}
