package guard

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxIdle bounds the workers that wait for a call, since the kernel wakes them all.
	maxIdle = 2
	// After soloAfter calls in a row from one thread, one idle worker is enough, and
	// another is called in only if one call keeps it for soloPatience.
	soloAfter, soloPatience = 32, 5 * time.Millisecond
	// maxSpare bounds those that are kept in reserve. Busy ones need no bound:
	// each stands for a waiting thread of the command's.
	maxSpare = 16
	// yieldEvery keeps a worker that is busy with one thread's calls from the runtime's notice. That
	// looks in, every 20 microseconds, on a goroutine that has not yielded for 10 ms.
	yieldEvery = 5 * time.Millisecond
)

// A pool counts a guard's workers.
type pool struct {
	idle, spare atomic.Int32
	recall      chan struct{}
	// streak counts the calls in a row from lastThread.
	lastThread atomic.Uint32
	streak     atomic.Int64
	watching   atomic.Bool
}

// hire has one more worker wait for calls.
func (g *Guard) hire() {
	g.idle.Add(1)
	select {
	case g.recall <- struct{}{}:
	default:
		go g.work()
	}
}

// A worker is a thread with a umask, a working directory and an identity of its own.
type worker struct {
	*Guard
	as    identity
	umask int
	// buffer is for the caller's memory, and page for its status.
	buffer, page []byte
}

func (g *Guard) work() {
	runtime.LockOSThread() // and never unlocked, so that the thread ends with the worker
	w := &worker{Guard: g, as: g.own, umask: -1, buffer: make([]byte, unix.PathMax), page: make([]byte, 32<<10)}
	if errors.Join(unix.Unshare(unix.CLONE_FS), g.usePowers(g.own.powers)) != nil {
		os.Exit(1)
	}
	for yielded := time.Now(); ; {
		if g.streak.Load() >= soloAfter && time.Since(yielded) > yieldEvery {
			runtime.Gosched()
			yielded = time.Now()
		}
		var n notification
		if _, err := ioctl(g.notifications, unix.SECCOMP_IOCTL_NOTIF_RECV, &n); err != nil {
			continue // the caller was interrupted
		}
		g.engage(n.thread)
		c := call{worker: w, notification: n, thread: int(n.thread)}
		c.handle()
		if !c.listens && !g.rest() {
			return
		}
	}
}

// engage notes that a worker has taken a thread's call, and sees to it that others will be heard.
func (g *Guard) engage(thread uint32) {
	if g.lastThread.Swap(thread) == thread {
		g.streak.Add(1)
	} else {
		g.streak.Store(0)
	}
	switch {
	case g.idle.Add(-1) > 0:
	case g.streak.Load() < soloAfter:
		g.hire()
	case g.watching.CompareAndSwap(false, true):
		g.watchSolo()
	}
}

// watchSolo hires a worker if the only one is still at its present call after soloPatience.
func (g *Guard) watchSolo() {
	streak := g.streak.Load()
	time.AfterFunc(soloPatience, func() {
		g.watching.Store(false)
		switch {
		case g.idle.Load() > 0:
		case g.streak.Load() == streak:
			g.hire()
		case g.watching.CompareAndSwap(false, true): // it is at a later call, which may be the one that waits
			g.watchSolo()
		}
	})
}

// enlist counts a worker as idle, unless enough are.
func (g *Guard) enlist() bool {
	for {
		idle := g.idle.Load()
		if idle >= maxIdle || (idle > 0 && g.streak.Load() >= soloAfter) {
			return false
		}
		if g.idle.CompareAndSwap(idle, idle+1) {
			return true
		}
	}
}

// rest waits until a worker is needed again, or reports that enough are in reserve.
func (g *Guard) rest() bool {
	defer g.spare.Add(-1)
	if g.spare.Add(1) > maxSpare {
		return false
	}
	<-g.recall
	return true
}
