// Package authority holds what a live connection has been given: runs, and the
// questions and approvals that hang from them. All of it ends with the
// connection's context. IDs are public and confer nothing.
package authority

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/config"
	"agentctl/broker/learned"
	"agentctl/broker/rpc"
	"agentctl/broker/scan"
	"agentctl/broker/userfs"
)

// maxNotices bounds what one run can make its user read.
const maxNotices = 100

// ErrFinished is the cause of a run that its owner ended.
var ErrFinished = errors.New("finished")

// A Run is one governed process tree. Its fields do not change once it is in
// the Registry.
type Run struct {
	ID     string
	Parent *Run
	// Spec has resolved paths, and holds nothing wider than the parent's.
	Spec     api.RunSpec
	Profile  action.Profile
	Confined bool
	Started  time.Time
	// Models are Spec.Models, as routes of this run alone.
	Models []config.Route

	// Owner is the connection that created the run.
	Owner    *rpc.Conn
	OwnerPID int
	// Machine is the enrolled machine that the run is in, or "" for this one.
	Machine string
	// Entry is the run whose listeners serve this one: itself, an ancestor, or
	// nil for the shared ones. Capability and Token work nowhere else.
	Entry             *Run
	Capability, Token string
	// Gateway is the address of the run's own gateway listener, if it has one.
	Gateway string

	Secrets *scan.Session
	// Learned keeps Secrets up with the files of the project.
	Learned *learned.Watcher
	Files   userfs.FS
	Tally   Tally

	ctx    context.Context
	cancel context.CancelCauseFunc
	gone   chan struct{}
	slots  sync.Map

	mu      sync.Mutex
	noticed map[string]bool
	shares  []action.Shared
	leases  map[action.Shared]lease
	opened  atomic.Bool // a share has led out of the sandbox
}

// NewID returns a short public ID that starts with prefix.
func NewID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:8]) }

// Context ends when the run does. Its cause says why.
func (r *Run) Context() context.Context { return r.ctx }

// End takes away the authority of the run and of all below it.
func (r *Run) End(cause error) { r.cancel(cause) }

// Wait returns once the run has ended and that has been recorded.
func (r *Run) Wait() { <-r.gone }

// Alive reports whether the run and all its ancestors are.
func (r *Run) Alive() bool {
	for run := range r.Lineage() {
		if run.ctx.Err() != nil {
			return false
		}
	}
	return true
}

// Lineage yields the run, then its parent, and so on.
func (r *Run) Lineage() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for run := r; run != nil && yield(run); {
			run = run.Parent
		}
	}
}

// Root is the outermost run, whose owner is inside no other.
func (r *Run) Root() *Run {
	for r.Parent != nil {
		r = r.Parent
	}
	return r
}

// Notify tells the run's user something, once. It never waits.
func (r *Run) Notify(text string) { r.Notice(api.Notice{Text: text}) }

// Notice is Notify for a notice that has more than text.
func (r *Run) Notice(notice api.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.Owner == nil || r.noticed[notice.Text]:
		return
	case len(r.noticed) >= maxNotices && notice.Approval == "": // questions have a limit of their own
		return
	}
	if len(r.noticed) < maxNotices {
		r.noticed[notice.Text] = true
	}
	notice.Run, notice.Text = r.ID, r.Secrets.Mask(notice.Text)
	// The outermost launcher is the one that a person is looking at.
	go api.Noticed.Notify(r.Root().Owner, notice) //nolint:errcheck // a lost owner ends the run anyway
}

// A Slot gives each run a T of its own, which starts as the zero value and goes
// with the run. Declare one per use, and do not copy it.
type Slot[T any] struct{ _ byte }

// Of returns the run's T.
func (s *Slot[T]) Of(run *Run) *T {
	value, ok := run.slots.Load(s)
	if !ok {
		value, _ = run.slots.LoadOrStore(s, new(T))
	}
	return value.(*T)
}

// Passed reports whether a deadline has gone by on either clock, so that
// neither a suspended laptop nor a clock set back extends anything.
func Passed(deadline time.Time) bool {
	now := time.Now()
	return now.After(deadline) || now.Round(0).After(deadline)
}
