package launch

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

const (
	// A run is registered again at most mostResumptions times in resumptionPeriod, so
	// that a request which ends each broker cannot go on doing so.
	mostResumptions  = 5
	resumptionPeriod = 10 * time.Minute
	// resumeWithin is how long a new broker is waited for, and resumePause the time between tries.
	resumeWithin = 30 * time.Second
	resumePause  = 100 * time.Millisecond
)

var errBrokerGone = errors.New("the broker has gone")

// canResume reports whether the run can go on under another broker. Its processes must
// be able to find that broker where they found the last, so the listeners must outlive
// it. A task or an exercise rests on what the old broker had granted, and a kept policy
// on what it had read.
func (l *launch) canResume() bool {
	keepsAddress := l.process.Gateway != nil || l.inSandbox
	return keepsAddress && l.Task == "" && l.Exercise == "" && !l.keptPolicy.Load()
}

// outlive registers the run again each time that its broker goes, until the run ends.
// Meanwhile nobody accepts on the sandbox's listeners, so nothing gets out.
func (l *launch) outlive() {
	// Once the run has ended, whatever connects is refused at once.
	defer l.process.Gateway.Close()
	defer l.process.Agent.Close()
	var times []time.Time
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.broker().Context().Done():
		}
		times = slices.DeleteFunc(append(times, time.Now()), func(t time.Time) bool {
			return time.Since(t) > resumptionPeriod
		})
		switch {
		case !l.canResume():
			l.end(errBrokerGone)
		case len(times) > mostResumptions:
			l.end(fmt.Errorf("%w %d times: see %s", errBrokerGone, len(times), l.dirs.LogFile()))
		default:
			if err := l.resume(); err != nil {
				l.end(fmt.Errorf("%w, and no other took the run: %w", errBrokerGone, err))
			}
		}
	}
}

func (l *launch) resume() (err error) {
	old := l.info()
	for deadline := time.Now().Add(resumeWithin); time.Now().Before(deadline); {
		// The first pause lets a notice that the run was ended overtake the closed connection.
		select {
		case <-l.ctx.Done():
			return nil
		case <-time.After(resumePause):
		}
		if err = l.registerAgain(old); !api.Is(err, api.Unavailable) {
			break
		}
	}
	return err
}

func (l *launch) registerAgain(old *api.RunInfo) error {
	conn, err := l.dial()
	if err != nil {
		return err
	}
	l.resuming.Lock()
	defer l.resuming.Unlock()
	if l.concluding {
		conn.Close()
		l.end(errBrokerGone)
		return nil
	}
	l.spec.Resume = &api.Resumption{Run: old.ID, Token: old.Token, Capability: old.Capability}
	if err = l.dropApprovedShares(conn); err == nil {
		err = l.register(conn)
	}
	if err != nil {
		conn.Close()
		return err
	}
	l.notes.notice(api.Notice{Text: fmt.Sprintf(
		"the broker went away, so run %s goes on as %s, with its counts at zero and no approval carried over",
		old.ID, l.info().ID)})
	l.notes.begin(l.info())
	l.notes.mu.Lock()
	l.notes.since = "since the broker came back: "
	l.notes.mu.Unlock()
	l.Recording.mu.Lock()
	defer l.Recording.mu.Unlock()
	if l.Recording.run != nil {
		_ = l.Recording.run.AddID(l.info().ID) // the first ID still finds its changes
	}
	return nil
}

// dropApprovedShares takes back what was shared while the run lived, unless the user keeps
// it for the workspace. The new broker decides the rest, as at a launch.
func (l *launch) dropApprovedShares(conn *rpc.Conn) (err error) {
	var kept []action.Shared
	if !l.inRun {
		if kept, err = Remembered(l.ctx, conn, l.Workspace, func(string) {}); err != nil {
			return err
		}
	}
	for _, shared := range l.shares() {
		if slices.Contains(l.spec.Shares, shared) || slices.Contains(kept, shared) {
			continue
		}
		if err := l.setShare(shared, false); err != nil {
			return err
		}
		l.notes.notice(api.Notice{
			Text: "a share ended with the broker; to give it again: agentctl share --" + shared.String(),
		})
	}
	l.spec.Shares = l.shares()
	return nil
}

// stopResuming waits for a registration that is under way, and lets no other begin. It
// returns the connection on which the run can be finished.
func (l *launch) stopResuming() *rpc.Conn {
	l.resuming.Lock()
	defer l.resuming.Unlock()
	l.concluding = true
	conn := l.broker()
	if conn.Context().Err() != nil {
		l.end(errBrokerGone)
	}
	return conn
}
