// Package audit is the audit chain as anyone may read it: the formats of
// records, heads and exports, and Verify. It needs no broker and no private key.
package audit

import (
	"time"

	"agentctl/broker/action"
)

// Version is the format of records and heads that this package writes. It
// refuses a newer one.
const Version = 1

// A Record is one line of the chain: a JSON object that starts with "v", "seq"
// and "prev", and ends with "sig". Prev is the SHA-256 of the line before,
// without its line ending. Sig is the Ed25519 signature of every byte of this
// line that comes before `,"sig":`.
//
// No field may hold a secret: whoever fills a Record masks its text first.
// Text that an agent chose stays untrusted, signed or not.
type Record struct {
	// The journal sets these four, and Sig.
	Version int       `json:"v"`
	Seq     uint64    `json:"seq"` // counts from 1
	Prev    Hash      `json:"prev"`
	Time    time.Time `json:"time"` // the wall clock in UTC; only Seq gives the order

	Event Event  `json:"event"`
	Claim Claim  `json:"claim,omitzero"`
	Run   string `json:"run,omitzero"`
	Via   string `json:"via,omitzero"` // the entry: gateway, hook, mcp and so on

	// Decision is final. PolicyDecision is what policy alone said, where an
	// approval, a budget or the Observe profile made the two differ.
	Decision       action.Verdict `json:"decision,omitzero"`
	PolicyDecision action.Verdict `json:"policy_decision,omitzero"`
	Rule           string         `json:"rule,omitzero"`
	Reason         string         `json:"reason,omitzero"`
	Host           string         `json:"host,omitzero"`
	Action         *action.Action `json:"action,omitzero"`

	Call     string `json:"call,omitzero"`     // the tool call's ID
	Approval string `json:"approval,omitzero"` // the approval's ID
	Ref      uint64 `json:"ref,omitzero"`      // the record that this one follows from

	// Activity is what the run's launcher saw, during the call that Ref names.
	Activity *action.Activity `json:"activity,omitzero"`
	// Sensor is what the sensor saw. Note says the same in words.
	Sensor *action.Observation `json:"sensor,omitzero"`

	Findings []action.Finding `json:"findings,omitempty"`
	// Secrets is set beside Findings: how many different ones the run has had redacted so far.
	Secrets     int           `json:"secrets_so_far,omitzero"`
	Usage       *action.Usage `json:"usage,omitzero"`
	Unmeasured  bool          `json:"unmeasured,omitzero"`   // nothing inspected the payload
	NotEnforced bool          `json:"not_enforced,omitzero"` // made under Observe
	Note        string        `json:"note,omitzero"`

	// Pruned is set in a prune record.
	Pruned *Pruned `json:"pruned,omitzero"`

	// Abridged marks an action that was too large to keep whole, so that it
	// cannot be decided again from this record.
	Abridged bool `json:"abridged,omitzero"`
	// Damaged marks a recovery that found more than a crash can explain. A chain
	// that holds such a record never verifies again.
	Damaged bool `json:"damaged,omitzero"`

	Sig []byte `json:"sig,omitzero"`
}

// Event is what a record is about.
type Event string

// The events.
const (
	EventDecision   Event = "decision"   // an action was decided
	EventResult     Event = "result"     // a call's result came back
	EventUsage      Event = "usage"      // a provider reported tokens
	EventRunStart   Event = "run_start"  // a run began
	EventRunEnd     Event = "run_end"    // a run ended
	EventApproval   Event = "approval"   // a person answered, or the question lapsed
	EventCredential Event = "credential" // a credential was granted or released
	EventOperator   Event = "operator"   // the operator changed something
	EventRecovery   Event = "recovery"   // the journal resumed after a crash, a failed write or damage
	EventEvidence   Event = "evidence"   // protection was observed
	EventSensor     Event = "sensor"     // the sensor saw something
	EventActivity   Event = "activity"   // programs were started, files changed, or the sandbox refused
	EventPrune      Event = "prune"      // the oldest records were dropped on purpose
	EventWarning    Event = "warning"    // something that the operator should know
)

// Events lists every Event.
func Events() []Event {
	return []Event{
		EventDecision, EventResult, EventUsage, EventRunStart, EventRunEnd, EventApproval,
		EventCredential, EventOperator, EventRecovery, EventEvidence, EventSensor, EventActivity, EventPrune, EventWarning,
	}
}

// Claim says which of three things happened, and never more.
type Claim string

// The claims.
const (
	Observed  Claim = "Observed"                // it was seen
	Evaluated Claim = "Evaluated"               // a decision was made
	Denied    Claim = "Denied before execution" // it was stopped
)
