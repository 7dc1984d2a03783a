// Package delegate lets a harness that the operator trusts answer questions.
// An enrolment belongs to one connection and ends with it. It can approve a
// question once or deny it, and can do nothing else that the connection could not.
// A harness inside a run cannot be enrolled, since its agent could answer for it.
package delegate

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/engine"
	"agentctl/broker/rpc"
)

const (
	// MaxEnrolled is how many harnesses can be enrolled at once.
	MaxEnrolled = 4
	// CodeLifetime is how long a code can be confirmed, and a review answered.
	CodeLifetime = 10 * time.Minute
	// Lifetime is how long an enrolment lasts, unless the operator says otherwise.
	Lifetime = time.Hour
	// MaxLifetime is the longest that the operator can choose.
	MaxLifetime = 12 * time.Hour

	maxName = 100
)

// A Table holds the enrolments of one broker. It is safe for concurrent use.
type Table struct {
	broker *core.Broker

	mu      sync.Mutex
	entries []*entry
}

// An entry is waiting for the operator while it has a Code.
type entry struct {
	api.HarnessEnrolment
	conn *rpc.Conn
	// reviews holds what each adopted question was shown with, by its ID.
	reviews map[string]review
}

type review struct {
	api.Review
	until time.Time
}

var errNotEnrolled = api.Errorf(api.Denied, "this harness is not enrolled, or its enrolment has ended").
	WithHint("get a code, and have the user run: agentctl mcp enroll CODE")

// lock takes the mutex and drops whatever has lapsed, so that no caller sees it.
func (t *Table) lock() {
	t.mu.Lock()
	t.entries = slices.DeleteFunc(t.entries, func(e *entry) bool {
		return authority.Passed(e.Until) || e.conn.Context().Err() != nil
	})
}

func (t *Table) find(which func(*entry) bool) *entry {
	if i := slices.IndexFunc(t.entries, which); i >= 0 {
		return t.entries[i]
	}
	return nil
}

// begin returns the connection's enrolment, or the code that would give it one.
func (t *Table) begin(conn *rpc.Conn, pid int, harness api.Harness) api.HarnessEnrolment {
	t.lock()
	defer t.mu.Unlock()
	if e := t.find(func(e *entry) bool { return e.conn == conn }); e != nil {
		return e.HarnessEnrolment
	}
	code, name := rand.Text(), strings.ToValidUTF8(harness.Name[:min(len(harness.Name), maxName)], "")
	e := &entry{conn: conn, reviews: map[string]review{}, HarnessEnrolment: api.HarnessEnrolment{
		ID: authority.NewID("e"), Code: code[:4] + "-" + code[4:8], Harness: strings.Clone(name), PID: pid,
		Until: time.Now().Add(CodeLifetime),
	}}
	t.entries = append(t.entries, e)
	return e.HarnessEnrolment
}

// plainCode is a code however a person types it.
var plainCode = strings.NewReplacer("-", "", " ", "", "\r", "", "\n", "", "0", "O", "1", "I", "8", "B").Replace

func (t *Table) byCode(code string) (*entry, error) {
	typed := plainCode(strings.ToUpper(code))
	if e := t.find(func(e *entry) bool { return e.Code != "" && plainCode(e.Code) == typed }); e != nil {
		return e, nil
	}
	return nil, api.Errorf(api.Usage,
		"no harness is showing the code %.20q: it was used, is over %v old, or its harness has gone", code, CodeLifetime).
		WithHint("ask the harness for a new code")
}

// get says who is showing a code.
func (t *Table) get(code string) (api.HarnessEnrolment, error) {
	t.lock()
	defer t.mu.Unlock()
	e, err := t.byCode(code)
	if err != nil {
		return api.HarnessEnrolment{}, err
	}
	return e.HarnessEnrolment, nil
}

// list returns the enrolments that are in force.
func (t *Table) list() []api.HarnessEnrolment {
	t.lock()
	defer t.mu.Unlock()
	return t.inForce()
}

func (t *Table) inForce() (list []api.HarnessEnrolment) {
	for _, e := range t.entries {
		if e.Code == "" {
			list = append(list, e.HarnessEnrolment)
		}
	}
	return list
}

// confirm enrols the harness that is showing a code, once that is on record.
func (t *Table) confirm(c api.Confirmation) (api.HarnessEnrolment, error) {
	lifetime := Lifetime
	if c.Seconds < 0 || c.Seconds > MaxLifetime.Seconds() {
		return api.HarnessEnrolment{}, api.Errorf(api.Usage, "an enrolment lasts for at most the limit of %v", MaxLifetime)
	} else if c.Seconds > 0 {
		lifetime = time.Duration(c.Seconds * float64(time.Second))
	}
	t.lock()
	defer t.mu.Unlock()
	e, err := t.byCode(c.Code)
	if err != nil {
		return api.HarnessEnrolment{}, err
	}
	if len(t.inForce()) >= MaxEnrolled {
		return api.HarnessEnrolment{}, api.Errorf(api.Denied, "the limit of %d enrolled harnesses has been reached",
			MaxEnrolled).
			WithHint("list them with `agentctl mcp enroll`, and end one with: agentctl revoke ID")
	}
	if err := t.broker.Engine.Commit(nil, audit.Record{
		Event: audit.EventOperator, Claim: audit.Observed,
		Note: fmt.Sprintf("enrolled the harness %q (process %d) as %s, for %v", e.Harness, e.PID, e.ID, lifetime),
	}); err != nil {
		return api.HarnessEnrolment{}, err
	}
	e.Code, e.Until = "", time.Now().Add(lifetime)
	return e.HarnessEnrolment, nil
}

// revoke ends the enrolment with the ID, and reports whether there was one.
func (t *Table) revoke(id string) bool {
	t.lock()
	defer t.mu.Unlock()
	before := len(t.entries)
	t.entries = slices.DeleteFunc(t.entries, func(e *entry) bool { return e.ID == id })
	return len(t.entries) < before
}

func (t *Table) enrolled(conn *rpc.Conn) (*entry, error) {
	if e := t.find(func(e *entry) bool { return e.conn == conn && e.Code == "" }); e != nil {
		return e, nil
	}
	return nil, errNotEnrolled
}

// adopt gives an enrolled connection the open question with this ID.
func (t *Table) adopt(conn *rpc.Conn, id string) (api.Review, error) {
	t.lock()
	defer t.mu.Unlock()
	e, err := t.enrolled(conn)
	if err != nil {
		return api.Review{}, err
	}
	pending := t.broker.Approvals.Pending()
	for old := range e.reviews {
		if !slices.ContainsFunc(pending, func(q api.Pending) bool { return q.ID == old }) {
			delete(e.reviews, old)
		}
	}
	for _, q := range pending {
		if q.ID == id {
			// The question's own digest is no secret: its agent can read it.
			shown := api.Review{Question: q, Digest: authority.Digest(rand.Text(), q.Digest)}
			e.reviews[id] = review{shown, time.Now().Add(CodeLifetime)}
			return shown, nil
		}
	}
	return api.Review{}, authority.NoQuestion(id)
}

// decide answers a question that the connection has adopted, if the ruling
// carries the digest that it was last shown with.
func (t *Table) decide(conn *rpc.Conn, ruling api.Ruling) error {
	t.lock()
	defer t.mu.Unlock()
	e, err := t.enrolled(conn)
	if err != nil {
		return err
	}
	shown, adopted := e.reviews[ruling.ID]
	if !adopted || authority.Passed(shown.until) ||
		subtle.ConstantTimeCompare([]byte(shown.Digest), []byte(ruling.Digest)) != 1 {
		return api.Errorf(api.Denied, "the digest is not that of this harness's latest review of %.64q", ruling.ID).
			WithHint("review it again")
	}
	delete(e.reviews, ruling.ID)
	recorder := func(verdict action.Verdict, note string) authority.Recorder {
		return func(given api.Approval) error {
			return t.broker.Engine.Commit(nil, audit.Record{
				Event: audit.EventApproval, Claim: audit.Evaluated, Via: engine.ViaMCP, Run: given.Run, Approval: given.ID,
				Decision: verdict,
				Note:     fmt.Sprintf("%s in the enrolled harness %s: %s", note, e.ID, given.What),
			})
		}
	}
	if !ruling.Approve {
		return t.broker.Approvals.Deny(ruling.ID, recorder(action.Deny, "denied"))
	}
	_, err = t.broker.Approvals.Approve(api.Answer{ID: ruling.ID, Digest: shown.Question.Digest},
		recorder(action.Allow, "approved once"))
	return err
}
