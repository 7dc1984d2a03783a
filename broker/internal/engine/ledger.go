package engine

import (
	"slices"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
	"agentctl/broker/mcp"
)

const (
	// maxEntries is how many of a run's latest calls are remembered.
	maxEntries = 256
	// inFlight is how long a call whose result is never seen counts as running.
	inFlight = 10 * time.Minute
)

// stages orders the entries that one call can pass. A decision carries forward
// to each later stage once, and never back: the same call made again is a new one.
var stages = []string{ViaGateway, ViaHook, ViaMCP}

// A ledger remembers a run's recent calls, so that one intent is one question
// and one record.
type ledger struct {
	mu      sync.Mutex
	entries []*entry
	// servers are the mediated ones of an outermost run, and of all below it.
	servers []*Server
}

type entry struct {
	id, tool string
	outcome  Outcome
	ref      uint64 // the record of the call that this one is nested in
	parts    string // a digest of all of them
	stage    int    // the last that the whole call has passed
	// arguments is a digest of an MCP call's, since its parts may not show them.
	arguments string
	// identified says that its parts name the MCP server as its mediator does.
	identified bool
	approved   []approvedPart
	until      time.Time
	finished   bool
}

type approvedPart struct {
	action.Part
	stage int
}

func (n *entry) running() bool {
	return n.outcome.Allowed() && !n.finished && !authority.Passed(n.until)
}

func partsDigest(a *action.Action) string {
	keys := make([]string, len(a.Parts))
	for i := range a.Parts {
		keys[i] = a.Parts[i].Key()
	}
	return authority.Digest(keys...)
}

func argumentsDigest(a *action.Action) string {
	if a.Kind != action.MCPCall {
		return ""
	}
	return mcp.Digest([]byte(a.Text))
}

// newEntry describes a call that has yet to be decided.
func newEntry(q *Question, identified bool) *entry {
	return &entry{
		id: q.call, tool: q.Action.Tool, stage: slices.Index(stages, q.Via), identified: identified,
		parts: partsDigest(&q.Action),
	}
}

func (l *ledger) add(q *Question, n *entry, out Outcome) {
	n.outcome, n.ref, n.until = out, q.Ref, time.Now().Add(inFlight)
	if out.Allowed() && (q.Via != ViaMCP || out.Approval != "") { // otherwise nothing will be compared with it
		n.arguments = argumentsDigest(&q.Action)
	}
	if out.Allowed() && out.Approval != "" {
		for _, i := range out.Asked {
			n.approved = append(n.approved, approvedPart{q.Action.Parts[i], n.stage})
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == maxEntries {
		l.entries = slices.Delete(l.entries, 0, 1)
	}
	l.entries = append(l.entries, n)
}

// again returns the outcome of a call that an earlier stage allowed, provided
// that it has the same effects and that policy asks no more of it now. A call
// that resumes may have passed this stage too.
func (l *ledger) again(q *Question, next *entry, now action.Decision, resumes bool) (Outcome, bool) {
	if next.stage <= 0 || now.Verdict == action.Deny {
		return Outcome{}, false
	}
	arguments := sync.OnceValue(func() string { return argumentsDigest(&q.Action) })
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.entries {
		if n.stage >= next.stage && !resumes || n.parts != next.parts || !n.running() || n.arguments != arguments() {
			continue
		}
		if now.Verdict == action.Allow || resumes && n.outcome.Approval != "" || n.pass(q, now.Asked, next.stage) {
			n.stage = next.stage
			return n.outcome, true
		}
	}
	return Outcome{}, false
}

// announced returns the allowed MCP calls with these arguments that are still on
// their way to a mediator.
func (l *ledger) announced(arguments []byte) (found []entry) {
	digest := sync.OnceValue(func() string { return mcp.Digest(arguments) })
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.entries {
		if n.arguments != "" && n.stage < len(stages)-1 && n.running() && n.arguments == digest() {
			found = append(found, *n)
		}
	}
	return found
}

func (l *ledger) mediated() []*Server {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.servers)
}

// pass moves the approval of each asked part on to stage, if all have one.
func (n *entry) pass(q *Question, asked []int, stage int) bool {
	approved := slices.Clone(n.approved)
	for _, i := range asked {
		key := q.Action.Parts[i].Key()
		k := slices.IndexFunc(approved, func(p approvedPart) bool { return p.stage < stage && p.Key() == key })
		if k < 0 {
			return false
		}
		approved[k].stage = stage
	}
	n.approved = approved
	return len(asked) > 0
}

// covering returns the approval of a running call that the asked parts belong
// to: as one of its nested calls, or as the traffic that it was approved to send.
func (l *ledger) covering(q *Question, asked []int) string {
	arguments := argumentsDigest(&q.Action)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range slices.Backward(l.entries) {
		if len(n.approved) == 0 || !n.running() || n.arguments != "" && arguments != "" && n.arguments != arguments {
			continue
		}
		if isTraffic(&q.Action) && n.sends(q, asked) || !isTraffic(&q.Action) && n.pass(q, asked, slices.Index(stages, q.Via)) {
			q.Ref = n.outcome.Seq
			return n.outcome.Approval
		}
	}
	return ""
}

func (n *entry) sends(q *Question, asked []int) bool {
	for _, i := range asked {
		request := &q.Action.Parts[i]
		if !slices.ContainsFunc(n.approved, func(p approvedPart) bool { return implies(&p.Part, request) }) {
			return false
		}
	}
	return len(asked) > 0
}

// implies reports whether someone who approved part expected the request.
func implies(part, request *action.Part) bool {
	switch {
	case request.Has(action.CarriesSecret) || request.Has(action.ForeignKey):
		return false
	case part.Host != request.Host && (part.Host != "" || part.Service == "" || part.Service != request.Service):
		return false
	}
	return request.Has(action.Fetches) || request.Has(action.Tunnelled) ||
		!part.Has(action.Fetches) && (part.Method == "" || part.Method == request.Method)
}

// finish marks a call as over, and returns its outcome the first time.
func (l *ledger) finish(id, tool string) (Outcome, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.entries, func(n *entry) bool { return id != "" && n.id == id })
	if i < 0 {
		i = slices.IndexFunc(l.entries, func(n *entry) bool { return n.id == "" && n.tool == tool && !n.finished })
	}
	if i < 0 || l.entries[i].finished {
		return Outcome{}, false
	}
	done := l.entries[i]
	for _, n := range l.entries {
		if n == done || done.id != "" && n.id == done.id || done.outcome.Approval != "" && n.ref == done.outcome.Seq {
			n.finished, n.approved = true, nil
		}
	}
	return done.outcome, true
}

// Revoke stops an approval from covering any more of its call, and reports
// whether it was covering one.
func (e *Engine) Revoke(run *authority.Run, approval string) (found bool) {
	l := e.ledgers.Of(run)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.entries {
		if n.outcome.Approval == approval && n.running() {
			n.until, found = time.Time{}, true
		}
	}
	return found
}
