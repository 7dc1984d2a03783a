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

// A stage is one of the entries that a call can pass on its way, in their order.
type stage int

const (
	noStage stage = iota // the action is not a tool call
	atGateway
	atHook
	atMediator
)

func stageOf(via string) stage {
	switch via {
	case ViaGateway:
		return atGateway
	case ViaHook:
		return atHook
	case ViaMCP:
		return atMediator
	}
	return noStage
}

// A ledger remembers a run's recent calls, so that one intent is one question and
// one record. It alone says whether two sightings are the same call.
//
// The invariant: a sighting is an earlier call again if, and only if,
//
//  1. that call was allowed and is running: its result has not come back, its
//     approval has not been revoked, and it is younger than inFlight;
//  2. the sighting is at a later stage than any that the call has passed, or the
//     MCP server has asked for the call to be made again;
//  3. both have the same effects: the same parts and, for an MCP call, the same
//     arguments. A provider's ID counts for nothing, since an agent can choose it;
//  4. policy now allows the sighting, or asks only about parts that a person
//     approved in that call and that have not yet passed this stage.
//
// So one approval lets each approved part pass each stage once, and never in
// reverse. Anything else is a new call, with a decision and a record of its own.
// A new call can still be covered by a running call's approval: see covering.
type ledger struct {
	mu      sync.Mutex
	entries []*entry
}

// A sighting is a call as one stage sees it.
type sighting struct {
	id, tool string
	stage    stage
	parts    string // a digest of all of them
	// arguments gives a digest of an MCP call's, since its parts may not show them.
	arguments func() string
	// identified says that its parts name the MCP server as its mediator does.
	identified bool
	resumes    bool
}

func newSighting(q *Question, call *Call) sighting {
	a := &q.Action
	keys := make([]string, len(a.Parts))
	for i := range a.Parts {
		keys[i] = a.Parts[i].Key()
	}
	return sighting{
		id: call.ID, tool: a.Tool, stage: stageOf(q.Via), parts: authority.Digest(keys...),
		arguments:  sync.OnceValue(func() string { return argumentsDigest(a) }),
		identified: call.MCP != nil, resumes: call.Resumes,
	}
}

func argumentsDigest(a *action.Action) string {
	if a.Kind != action.MCPCall {
		return ""
	}
	return mcp.Digest([]byte(a.Text))
}

// An entry is a call that has been decided.
type entry struct {
	id, tool         string
	parts, arguments string
	identified       bool
	passed           stage // the last that the whole call has passed
	program          bool  // it is a program that a script started, and no call

	outcome  Outcome
	ref      uint64 // the record of the call that this one is nested in
	approved []approvedPart
	changes  []action.Part // those of its parts that change another machine
	until    time.Time
	finished bool
}

type approvedPart struct {
	action.Part
	passed stage
}

func (n *entry) running() bool {
	return n.outcome.Allowed() && !n.finished && !authority.Passed(n.until)
}

func (l *ledger) add(q *Question, s sighting, out Outcome) {
	n := &entry{
		id: s.id, tool: s.tool, parts: s.parts, identified: s.identified, passed: s.stage,
		outcome: out, ref: q.Ref, until: time.Now().Add(inFlight),
	}
	for _, p := range q.Action.Parts {
		if p.Has(action.ChangesRemote) {
			n.changes = append(n.changes, p)
		}
	}
	switch {
	case !out.Allowed():
	case out.Approval != "":
		n.arguments = s.arguments()
		for _, i := range out.Asked {
			n.approved = append(n.approved, approvedPart{q.Action.Parts[i], s.stage})
		}
	case s.stage != atMediator: // after the last stage, nothing will be compared with it
		n.arguments = s.arguments()
	}
	l.keep(n)
}

// addProgram remembers an approved program, so that the approval covers its traffic.
func (l *ledger) addProgram(q *Question, out Outcome) {
	n := &entry{program: true, passed: atMediator, outcome: out, until: time.Now().Add(inFlight)}
	for _, i := range out.Asked {
		n.approved = append(n.approved, approvedPart{q.Action.Parts[i], atMediator})
	}
	l.keep(n)
}

func (l *ledger) keep(n *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == maxEntries {
		l.entries = slices.Delete(l.entries, 0, 1)
	}
	l.entries = append(l.entries, n)
}

// again returns the outcome of the call that s is another sighting of, if there
// is one. Now is what policy says of s.
func (l *ledger) again(q *Question, s sighting, now action.Decision) (Outcome, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.entries {
		if n.precedes(s) && n.satisfies(q, s, now) {
			n.passed = s.stage
			return n.outcome, true
		}
	}
	return Outcome{}, false
}

// precedes is the invariant's first three conditions.
func (n *entry) precedes(s sighting) bool {
	switch {
	case n.passed >= s.stage && !s.resumes: // the same call made again is a new one
		return false
	case n.parts != s.parts:
		return false
	case !n.running():
		return false
	}
	return n.arguments == s.arguments()
}

// satisfies is the invariant's last condition. It uses up what it relies on.
func (n *entry) satisfies(q *Question, s sighting, now action.Decision) bool {
	switch {
	case now.Verdict == action.Allow:
		return true
	case now.Verdict != action.Ask: // no approval overrides a denial
		return false
	case s.resumes && n.outcome.Approval != "": // the server has not yet done what was approved
		return true
	}
	return n.pass(q, now.Asked, s.stage)
}

// pass moves the approval of each asked part on to a stage, if all have one that
// has not reached it. Otherwise it changes nothing.
func (n *entry) pass(q *Question, asked []int, to stage) bool {
	approved := slices.Clone(n.approved)
	for _, i := range asked {
		key := q.Action.Parts[i].Key()
		k := slices.IndexFunc(approved, func(p approvedPart) bool { return p.passed < to && p.Key() == key })
		if k < 0 {
			return false
		}
		approved[k].passed = to
	}
	n.approved = approved
	return len(asked) > 0
}

// announced returns the allowed MCP calls with these arguments that are still on
// their way to a mediator.
func (l *ledger) announced(arguments []byte) (found []entry) {
	digest := sync.OnceValue(func() string { return mcp.Digest(arguments) })
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.entries {
		if n.arguments != "" && n.passed < atMediator && n.running() && n.arguments == digest() {
			found = append(found, *n)
		}
	}
	return found
}

// covering returns the approval of a running call that the asked parts belong
// to: as one of its nested calls, a program that it was approved to start, or the
// traffic that it was approved to send.
func (l *ledger) covering(q *Question, asked []int) string {
	arguments := argumentsDigest(&q.Action)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range slices.Backward(l.entries) {
		if n.covers(q, asked, arguments) {
			q.Ref = n.outcome.Seq
			return n.outcome.Approval
		}
	}
	return ""
}

func (n *entry) covers(q *Question, asked []int, arguments string) bool {
	switch {
	case len(n.approved) == 0 || !n.running():
		return false
	case isTraffic(&q.Action):
		return n.sends(q, asked)
	case q.Action.Scripted: // a script that starts a program again needs another approval
		return !n.program && n.starts(q, asked)
	case n.arguments != "" && arguments != "" && n.arguments != arguments: // the person saw other arguments
		return false
	}
	return n.pass(q, asked, stageOf(q.Via))
}

// starts reports whether each asked part is a command that was approved in the call.
func (n *entry) starts(q *Question, asked []int) bool {
	for _, i := range asked {
		command := q.Action.Parts[i].Command
		if !slices.ContainsFunc(n.approved, func(p approvedPart) bool { return p.Command == command }) {
			return false
		}
	}
	return len(asked) > 0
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
	case request.Has(action.CarriesSecret) || request.Has(action.ForeignKey): // the command did not show that
		return false
	case !sameDestination(part, request):
		return false
	case request.Ref != "":
		return shows(part, request)
	case request.Has(action.ChangesRemote) && part.Ref != "": // a push was approved, and this publishes
		return false
	case request.Has(action.Fetches): // whatever may reach a host may read from it
		return true
	case request.Has(action.Tunnelled): // nothing more can be known of it
		return true
	case part.Has(action.Fetches): // only reading was approved
		return false
	}
	return part.Method == "" || part.Method == request.Method
}

func sameDestination(part, request *action.Part) bool {
	if part.Host == "" && part.Service != "" { // the command names no host, as in git push origin
		return part.Service == request.Service
	}
	return part.Host == request.Host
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
		sameID := done.id != "" && n.id == done.id
		covered := done.outcome.Approval != "" && n.ref == done.outcome.Seq
		if n == done || sameID || covered {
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
