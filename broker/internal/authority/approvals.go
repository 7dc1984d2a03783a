package authority

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/store"
)

// A Recorder puts an operator's answer in the chain. The answer has no effect
// unless it succeeds, except that nothing stops a denial or a revocation.
type Recorder func(api.Approval) error

// Approvals holds the open questions, and the approvals that can still be used.
type Approvals struct {
	file     store.File[stored]
	watchers atomic.Int64

	mu        sync.Mutex
	questions []*Question
	denied    []*Question // lately, of those that programs retry
	given     []*approval
	leftovers []leftover
}

// approval is a person's yes, to one exact action or to some parts.
type approval struct {
	api.Approval
	// Keys are digests of the parts that it covers.
	Keys []string `json:"keys"`
	// Confined limits an approval that is kept always to confined runs.
	Confined bool `json:"confined"`

	run   *Run // nil if it is kept always
	exact string
}

func (p *approval) stale() bool { return p.run != nil && (!p.run.Alive() || Passed(p.Until)) }

// covers reports whether p is a yes to the part with this key, in this run.
func (p *approval) covers(run *Run, key string) bool {
	switch {
	case !slices.Contains(p.Keys, key): // an approval for once has no keys
		return false
	case p.run != nil: // it is for a while, in the run that asked
		return p.run == run
	case p.Confined && !run.CountsAsConfined(): // the person relied on the sandbox
		return false
	case p.Workspace == "": // the part means the same anywhere
		return true
	}
	return p.Workspace == run.Spec.Workspace
}

// Watch counts an operator as watching until the returned function is called.
func (a *Approvals) Watch() (stop func()) {
	a.watchers.Add(1)
	return sync.OnceFunc(func() { a.watchers.Add(-1) })
}

// Watched reports whether an operator would see a new question.
func (a *Approvals) Watched() bool { return a.watchers.Load() > 0 }

// Seek uses an approval that covers the need and returns its ID. If there is
// none it returns the open question, which is new unless the same was asked before.
func (a *Approvals) Seek(need Need) (approved string, question *Question, err error) {
	exact, keys := need.exact(), need.readKeys()
	a.lock()
	defer a.mu.Unlock()
	if id := cmp.Or(a.covering(need.Run, keys), a.covering(need.Run, need.keys()),
		a.covering(need.Run, need.commandKeys())); id != "" {
		return id, nil, nil
	}
	if i := slices.IndexFunc(a.given, func(p *approval) bool { return p.run == need.Run && p.exact == exact }); i >= 0 {
		id := a.given[i].ID
		a.given = slices.Delete(a.given, i, i+1)
		return id, nil, nil
	}
	if i := slices.IndexFunc(a.denied, func(q *Question) bool { return q.answers(&need, exact, keys) }); i >= 0 {
		return "", a.denied[i], ErrDenied
	}
	open, size := 0, len(need.Shown.Text)
	for _, q := range a.questions {
		size += len(q.shown.Action.Text)
		if q.run != need.Run {
			continue
		}
		open++
		if q.answers(&need, exact, keys) {
			return "", q, nil
		}
	}
	if open >= MaxPending {
		return "", nil, api.Errorf(api.Denied, "this run has reached the limit of %d pending approvals", MaxPending)
	}
	if size > maxPendingBytes {
		return "", nil, api.Errorf(api.Denied, "pending approvals have reached the limit of %d MiB", maxPendingBytes>>20)
	}
	question = newQuestion(&need, exact, keys)
	a.questions = append(a.questions, question)
	return "", question, nil
}

// covering returns the ID of a wide approval if every key has one.
func (a *Approvals) covering(run *Run, keys []string) (id string) {
	for _, key := range keys {
		i := slices.IndexFunc(a.given, func(p *approval) bool { return p.covers(run, key) })
		if i < 0 {
			return ""
		}
		id = a.given[i].ID
	}
	return id
}

// Hold marks a question as having its action waiting, until release is called.
func (a *Approvals) Hold(q *Question) (release func()) {
	add := func(n int) {
		a.mu.Lock()
		defer a.mu.Unlock()
		q.holders += n
	}
	add(1)
	return func() { add(-1) }
}

// Withdraw drops a question, or the single approval that it was given.
func (a *Approvals) Withdraw(q *Question) {
	a.lock()
	defer a.mu.Unlock()
	a.close(func(open *Question) bool { return open == q })
	a.given = slices.DeleteFunc(a.given, func(p *approval) bool { return p.ID == q.ID && p.Once })
}

// Sweep frees what belonged to runs that have ended.
func (a *Approvals) Sweep() {
	a.lock()
	defer a.mu.Unlock()
}

// lock takes the mutex and drops whatever has lapsed, so that no caller sees it.
func (a *Approvals) lock() {
	a.mu.Lock()
	a.close(func(q *Question) bool {
		if q.run.Alive() {
			return q.lapsed()
		}
		a.keepLeftover(q)
		return true
	})
	for len(a.leftovers) > 0 && Passed(a.leftovers[0].shown.Time.Add(leftoverLife)) {
		a.leftovers = slices.Delete(a.leftovers, 0, 1)
	}
	a.denied = slices.DeleteFunc(a.denied, func(q *Question) bool {
		return !q.run.Alive() || Passed(q.denied.Add(deniedFor))
	})
	a.given = slices.DeleteFunc(a.given, (*approval).stale)
}

func (a *Approvals) close(which func(*Question) bool) {
	a.questions = slices.DeleteFunc(a.questions, func(q *Question) bool {
		closing := which(q)
		if closing {
			close(q.done)
		}
		return closing
	})
}

// Pending returns the open questions, oldest first.
func (a *Approvals) Pending() []api.Pending {
	a.lock()
	defer a.mu.Unlock()
	pending := make([]api.Pending, len(a.questions))
	for i, q := range a.questions {
		pending[i] = q.shown
		pending[i].Held = q.holders > 0
	}
	return pending
}

// Given returns the approvals that can still be used, oldest first.
func (a *Approvals) Given() []api.Approval {
	a.lock()
	defer a.mu.Unlock()
	given := make([]api.Approval, len(a.given))
	for i, p := range a.given {
		given[i] = p.Approval
	}
	return given
}

// InForce reports whether the approval with this ID can still be used.
func (a *Approvals) InForce(id string) bool {
	a.lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.given, func(p *approval) bool { return p.ID == id })
}

// NoQuestion is the error for an ID that names no open question.
func NoQuestion(id string) error {
	return api.Errorf(api.Usage, "%.64q is not pending: it was answered, or has lapsed", id).
		WithHint("list what is with: agentctl pending")
}

func (a *Approvals) find(id string) (*Question, error) {
	i := slices.IndexFunc(a.questions, func(q *Question) bool { return q.ID == id })
	if i < 0 {
		return nil, NoQuestion(id)
	}
	return a.questions[i], nil
}

// Approve answers a question with yes.
func (a *Approvals) Approve(answer api.Answer, record Recorder) (api.Approval, error) {
	const longest = 366 * 24 * time.Hour
	if answer.Seconds < 0 || answer.Seconds > longest.Seconds() || (answer.Always && answer.Seconds != 0) {
		return api.Approval{}, api.Errorf(api.Usage, "an approval is for once, for up to a year, or always")
	}
	a.lock()
	defer a.mu.Unlock()
	p, shown, err := a.answerTo(answer)
	if err != nil {
		return api.Approval{}, err
	}
	if answer.Digest != "" && answer.Digest != shown.Digest {
		return api.Approval{}, api.Errorf(api.Denied, "the digest is not that of question %s", p.ID).
			WithHint("look at it again with: agentctl pending")
	}
	if err := record(p.Approval); err != nil {
		return api.Approval{}, err
	}
	given := append(slices.Clip(a.given), p)
	if answer.Always {
		if err := a.store(given); err != nil {
			return api.Approval{}, err
		}
		a.dropLeftovers(p)
	}
	a.given = given
	a.close(func(open *Question) bool { return open.ID == p.ID || a.covering(open.run, open.keys) != "" })
	return p.Approval, nil
}

func (q *Question) approval(answer api.Answer) *approval {
	p := &approval{Approval: api.Approval{ID: q.ID, Run: q.run.ID, Time: time.Now(), What: q.what}, run: q.run}
	p.Shares = q.shares
	switch {
	case answer.Always:
		p.Keys, p.Confined, p.run, p.Run = q.keys, q.confined, nil, ""
		if !q.anywhere {
			p.Workspace = q.run.Spec.Workspace
		}
	case answer.Seconds > 0:
		p.Keys, p.Until = q.keys, p.Time.Add(time.Duration(answer.Seconds*float64(time.Second)))
	default:
		p.exact, p.Once, p.Until = q.exact, true, p.Time.Add(lapse)
	}
	return p
}

// Deny answers a question with no.
func (a *Approvals) Deny(id string, record Recorder) error {
	a.lock()
	defer a.mu.Unlock()
	if left, ok := a.leftover(id); ok {
		_ = record(api.Approval{ID: id, Run: left.shown.Run, What: left.always.What})
		a.dropLeftovers(left.always)
		return nil
	}
	q, err := a.find(id)
	if err != nil {
		return err
	}
	_ = record(api.Approval{ID: id, Run: q.run.ID, What: q.what})
	q.denied = time.Now()
	if q.retried {
		a.denied = append(a.denied, q)
	}
	a.close(func(open *Question) bool { return open == q })
	return nil
}

// Revoke takes an approval back, and reports whether there was one.
func (a *Approvals) Revoke(id string) (found bool, err error) {
	a.lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.given, func(p *approval) bool { return p.ID == id })
	if i < 0 {
		return false, nil
	}
	kept := a.given[i].run == nil
	a.given = slices.Delete(a.given, i, i+1)
	if kept {
		err = a.store(a.given)
	}
	return true, err
}
