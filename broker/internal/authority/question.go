package authority

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
)

const (
	// MaxPending is how many questions one run can have open.
	MaxPending = 64
	// maxPendingBytes bounds the text of all open questions.
	maxPendingBytes = 128 << 20
	// lapse is how long a question stays open, and a single approval usable.
	lapse = time.Hour
)

// A Need is an action that policy will not allow without a person's approval.
type Need struct {
	Run    *Run
	Action *action.Action
	// Shown is Action with its secrets masked.
	Shown    *action.Action
	Decision action.Decision
	// Nonce, if set, keeps the question and its approval from any other Need.
	Nonce string
	// Shares are what the run is given along with the action.
	Shares []action.Shared
}

// exact identifies the whole action.
func (n *Need) exact() string {
	fields := []string{n.Nonce, string(n.Action.Kind), n.text()}
	for i := range n.Action.Parts {
		fields = append(fields, n.Action.Parts[i].Key())
	}
	return Digest(fields...)
}

// keys identifies each part that was asked about.
func (n *Need) keys() []string {
	if len(n.Decision.Asked) == 0 {
		return []string{n.exact()}
	}
	keys := make([]string, len(n.Decision.Asked))
	for i, part := range n.Decision.Asked {
		keys[i] = Digest(n.Action.Parts[part].Key())
	}
	return keys
}

// commandKeys are keys without the refs that a command pushes. A stored approval that
// names no ref is for the command, whatever it is found to push.
func (n *Need) commandKeys() []string {
	if n.Action.Kind != action.ToolCall {
		return nil
	}
	bare, plain := *n, *n.Action
	bare.Action, plain.Parts = &plain, slices.Clone(plain.Parts)
	for i := range plain.Parts {
		plain.Parts[i].Ref = ""
	}
	return bare.keys()
}

// what describes the parts that were asked about, in a line.
func (n *Need) what() string {
	const longest = 300
	var parts []string
	for _, i := range n.Decision.Asked {
		p := &n.Shown.Parts[i]
		switch {
		case n.Shown.Kind == action.Task:
			parts = append(parts, p.Command+" ("+p.Evidence+")")
		case n.Shown.Kind == action.Share:
			parts = append(parts, "share "+n.Shown.Text)
		case p.Ref != "" && n.Shown.Kind != action.ToolCall:
			parts = append(parts, cmp.Or(p.Evidence, p.Ref+" in "+p.Repository))
		case p.Has(action.Requested):
			parts = append(parts, "share "+string(p.Marks[0])+" "+strings.Join(p.Paths, " "))
		case p.Command != "":
			parts = append(parts, p.Command)
		case p.Host != "":
			parts = append(parts, strings.TrimSpace(p.Method+" "+p.Host))
		default:
			parts = append(parts, string(p.Type)+" "+strings.Join(p.Paths, " "))
		}
	}
	line := strings.Join(slices.Compact(parts), "; ")
	return strings.Clone(strings.ToValidUTF8(line[:min(len(line), longest)], ""))
}

// anywhere reports whether the asked parts mean the same in every workspace.
func (n *Need) anywhere() bool {
	if len(n.Shares) > 0 {
		return false
	}
	kind := n.Action.Kind
	return kind == action.Request || kind == action.Tunnel || kind == action.MCPCall || kind == action.Task
}

// Digest is a hash of the fields that no other list of fields shares.
func Digest(fields ...string) string {
	h := sha256.New()
	for _, field := range fields {
		fmt.Fprintf(h, "%d:%s", len(field), field)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// A Question is a Need that is waiting for a person.
type Question struct {
	ID string

	run      *Run
	exact    string
	keys     []string
	what     string
	shares   []action.Shared
	anywhere bool
	retried  bool
	confined bool
	shown    api.Pending
	holders  int
	denied   time.Time // when a person said no
	done     chan struct{}
	told     atomic.Bool
}

func newQuestion(n *Need, exact string, keys []string) *Question {
	id := NewID("q")
	return &Question{
		ID: id, run: n.Run, exact: exact, keys: keys, what: n.what(), anywhere: n.anywhere(), shares: n.Shares,
		retried:  n.retried(),
		confined: n.Run.CountsAsConfined(),
		done:     make(chan struct{}),
		shown: api.Pending{
			ID: id, Run: n.Run.ID, Time: time.Now(), Action: *n.Shown, Rule: n.Decision.Rule,
			Reason: n.Decision.Reason, Asked: n.Decision.Asked, Digest: Digest(id, n.Shown.Text, n.Decision.Reason),
		},
	}
}

// What describes, in a line of untrusted text, the parts that were asked about.
func (q *Question) What() string { return q.what }

// Announce reports true to its first caller only.
func (q *Question) Announce() bool { return !q.told.Swap(true) }

// Done is closed when the question is answered or withdrawn.
func (q *Question) Done() <-chan struct{} { return q.done }

// Denied reports, once Done is closed, whether a person said no.
func (q *Question) Denied() bool { return !q.denied.IsZero() }

func (q *Question) lapsed() bool { return q.holders == 0 && Passed(q.shown.Time.Add(lapse)) }
