// Package task takes a command that wants credentials from request, through
// approval, to a run of its own. The broker executes nothing: it has the task's
// launcher pin and start the command, and gives the grants to the run that
// presents the task's ticket.
package task

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"sync"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/grant"
	"agentctl/broker/rpc"
)

const (
	// MaxTasks is how many tasks one launcher can have, in any state.
	MaxTasks = 64
	// Wait is how long a task waits for an answer.
	Wait = 5 * time.Minute
	// StartWithin is how long an approved task has to start.
	StartWithin = time.Minute
)

var (
	errRequesterGone = errors.New("its requester has gone")
	errFinished      = errors.New("its requester finished it")
	errRevoked       = errors.New("it was revoked")
	errNotStarted    = errors.New("it was not started in time")
)

// A task moves through these states in order, and can end in any of them.
type state int

const (
	pending  state = iota
	approved       // its owner may execute it
	starting       // its launcher holds the ticket
	running        // the ticket was spent on a run
)

type task struct {
	id string
	// owner is the connection that asked. launcher is the one that starts it.
	owner, launcher *rpc.Conn
	// requester is the run that owner is in, if any.
	requester *authority.Run
	ctx       context.Context
	cancel    context.CancelCauseFunc

	// These are set while the task is pending, and fixed after that.
	launch api.TaskLaunch
	terms  []grant.Terms

	// The table's lock guards the rest.
	state    state
	approval string
	ticket   string
	run      *authority.Run
}

// table holds the live tasks. Every change of state is one of its methods.
type table struct {
	mu    sync.Mutex
	tasks map[string]*task
}

// add registers a pending task that lasts no longer than its owner's context.
func (tb *table) add(ownerCtx context.Context, t *task) error {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	siblings := 0
	for _, other := range tb.tasks {
		if other.launcher == t.launcher {
			siblings++
		}
	}
	if siblings >= MaxTasks {
		return api.Errorf(api.Denied, "this run has reached the limit of %d tasks", MaxTasks)
	}
	if tb.tasks == nil {
		tb.tasks = map[string]*task{}
	}
	t.id = authority.NewID("t")
	t.ctx, t.cancel = context.WithCancelCause(ownerCtx)
	tb.tasks[t.id] = t
	context.AfterFunc(t.ctx, func() { tb.end(t, nil) })
	return nil
}

func (tb *table) approve(t *task, approval string) error {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t.ctx.Err() != nil {
		return t.ended()
	}
	t.state, t.approval = approved, approval
	lapse := time.AfterFunc(StartWithin, func() {
		tb.endEach(errNotStarted, func(other *task) bool { return other == t && t.state != running })
	})
	context.AfterFunc(t.ctx, func() { lapse.Stop() })
	return nil
}

// owned returns a live task to its owner. To anyone else it does not exist.
func (tb *table) owned(owner *rpc.Conn, id string) (*task, error) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t := tb.tasks[id]; t != nil && t.owner == owner && t.ctx.Err() == nil {
		return t, nil
	}
	return nil, api.Errorf(api.Denied, "this connection has no task %.64q", id).
		WithHint("a task belongs to the connection that requested it; request it again")
}

// begin issues an approved task's only ticket.
func (tb *table) begin(t *task) (ticket string, err error) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	switch {
	case t.ctx.Err() != nil:
		return "", t.ended()
	case t.state == pending:
		return "", api.Errorf(api.Denied, "task %s has not been approved", t.id)
	case t.state != approved:
		return "", api.Errorf(api.Denied, "task %s has already been executed", t.id)
	}
	t.state, t.ticket = starting, rand.Text()
	return t.ticket, nil
}

// redeem returns the task whose ticket this is. Given a run, it spends the
// ticket, and the run then ends with the task.
func (tb *table) redeem(ticket string, run *authority.Run) (*task, error) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for _, t := range tb.tasks {
		if t.state == starting && t.ctx.Err() == nil && subtle.ConstantTimeCompare([]byte(t.ticket), []byte(ticket)) == 1 {
			if run != nil {
				t.state, t.run = running, run
			}
			return t, nil
		}
	}
	return nil, api.Errorf(api.Denied, "the task has ended, or its ticket was already used")
}

// end takes away a task's authority before it returns.
func (tb *table) end(t *task, cause error) {
	tb.endEach(cause, func(other *task) bool { return other == t })
}

func (tb *table) endEach(cause error, which func(*task) bool) (count int) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for id, t := range tb.tasks {
		if !which(t) {
			continue
		}
		t.cancel(cause)
		if t.run != nil {
			t.run.End(t.cause())
		}
		delete(tb.tasks, id)
		count++
	}
	return count
}

// hidden is r without the values that the task's run holds. That run exists by
// the time its command has written anything.
func (tb *table) hidden(t *task, r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	_, _ = buffered.Peek(1)
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t.run == nil {
		return t.requester.Secrets.Hide(buffered)
	}
	return t.run.Secrets.Hide(buffered)
}

// interruption says what ended a task before its command did, if anything.
func (tb *table) interruption(t *task) error {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t.run == nil && t.ctx.Err() != nil {
		return t.cause()
	}
	if t.run == nil {
		return nil
	}
	if cause := context.Cause(t.run.Context()); !errors.Is(cause, authority.ErrFinished) &&
		!errors.Is(cause, rpc.ErrClosed) {
		return cause
	}
	return nil
}

// cause says why the task ended.
func (t *task) cause() error {
	// To a run, a closed connection means its own, whose owner needs no telling.
	if cause := context.Cause(t.ctx); !errors.Is(cause, rpc.ErrClosed) && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return errRequesterGone
}

func (t *task) ended() error { return ended(t.cause()) }

func ended(cause error) error {
	return api.Errorf(api.Denied, "the task was ended: %v", cause).WithHint("see what happened with: agentctl audit log")
}
