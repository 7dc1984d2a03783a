package api

import (
	"time"

	"agentctl/broker/action"
)

// Methods about approvals.
var (
	// ListPending gives the ID of each open question, oldest first. On the agent
	// socket it and GetPending cover the caller's own run only.
	ListPending = Method[None, []string]{Name: "pending.list"}
	// ListLeftovers gives the IDs of the questions that runs left unanswered when they ended.
	ListLeftovers = Method[None, []string]{Name: "pending.ended"}
	GetPending    = Method[Target, Pending]{Name: "pending.get"}
	Approve       = Method[Answer, Approval]{Name: "approve"}
	Deny          = Method[Target, None]{Name: "deny"}
	// ListApprovals gives the approvals that can still be used.
	ListApprovals = Method[None, []Approval]{Name: "approval.list"}
	// Revoke ends whatever has the ID: a run, a question, an approval or a task.
	Revoke = Method[Target, Revoked]{Name: "revoke"}
)

// A Target is a public ID.
type Target struct {
	ID string `json:"id"`
}

// Pending is a question for a person. Its action is untrusted text, with
// secrets masked.
type Pending struct {
	ID     string        `json:"id"`
	Run    string        `json:"run"`
	Time   time.Time     `json:"time"`
	Action action.Action `json:"action"`
	Rule   string        `json:"rule"`
	Reason string        `json:"reason"`
	// Asked indexes the parts of Action that need the approval.
	Asked []int `json:"asked"`
	// Held is set while the action is waiting. Otherwise it was refused, and
	// an approval lets its retry pass.
	Held bool `json:"held"`
	// Ended is set once its run has. It can then only be approved always.
	Ended bool `json:"ended,omitzero"`
	// Digest stands for all of the above that never changes.
	Digest string `json:"digest"`
}

// An Answer approves a question once, unless Seconds or Always widens it.
type Answer struct {
	ID      string  `json:"id"`
	Seconds float64 `json:"seconds,omitzero"`
	Always  bool    `json:"always,omitzero"`
	// Digest, if set, must be that of the question as it was shown.
	Digest string `json:"digest,omitzero"`
}

// An Approval is a person's yes. It keeps its question's ID.
type Approval struct {
	ID string `json:"id"`
	// Run is empty for an approval that is kept always.
	Run string `json:"run,omitzero"`
	// Workspace is where an approval that is kept always holds; empty for anywhere.
	Workspace string    `json:"workspace,omitzero"`
	Once      bool      `json:"once,omitzero"`
	Time      time.Time `json:"time"`
	Until     time.Time `json:"until,omitzero"`
	// What describes the parts that were approved. It is untrusted.
	What string `json:"what"`
	// Shares are what it gives the run or, if it is kept always, each run in Workspace.
	Shares []action.Shared `json:"shares,omitzero"`
}

// Revoked says what an ID named.
type Revoked struct {
	What string `json:"what"`
}
