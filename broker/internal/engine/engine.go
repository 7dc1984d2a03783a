// Package engine is the one decision path. Every entry turns its input into an
// action and calls Decide, which applies policy, holds for approval, and writes
// the record. No record, no effect.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/budget"
	"agentctl/broker/internal/journal"
	"agentctl/broker/policy"
	"agentctl/platform/filewatch"
)

// The entries that a Question can come through.
const (
	ViaGateway = "gateway"
	ViaHook    = "hook"
	ViaMCP     = "mcp"
	ViaSocket  = "socket"
	ViaSandbox = "sandbox"
)

// An Engine is safe for concurrent use, once its exported fields are set.
type Engine struct {
	// Reserved ports are never shared.
	Reserved authority.Reserved
	// Describe adds what the gateway knows of a host to a tool call's part.
	Describe func(*authority.Run, *action.Part)
	// Servers knows the MCP servers that runs use through a mediator.
	Servers Servers

	own       []string
	journal   *journal.Journal
	approvals *authority.Approvals
	policies  *policies
	budget    *budget.Budget
	config    func() *config.Config
	ledgers   authority.Slot[ledger]
}

// Sources are what an Engine decides by, and where it records.
type Sources struct {
	// AdminPolicy and UserPolicy are the paths of the files that it follows.
	AdminPolicy, UserPolicy string
	// Watch, if set, is how it learns that a policy file has changed.
	Watch *filewatch.Watch
	// Own are agentctl's directories, which no tool call may touch.
	Own       []string
	Journal   *journal.Journal
	Approvals *authority.Approvals
	Budget    *budget.Budget
	// Config returns the configuration that is in force.
	Config func() *config.Config
}

// New returns an Engine.
func New(s Sources) *Engine {
	return &Engine{
		own: s.Own, journal: s.Journal, approvals: s.Approvals, budget: s.Budget, config: s.Config,
		policies: newPolicies(s.AdminPolicy, s.UserPolicy, s.Watch),
	}
}

// A Question is an action, with how it arrived.
type Question struct {
	// Action needs no Profile, Confined, Workspace or Home: the run has them.
	Action action.Action
	Via    string

	// Refusal, if set, is a denial that the entry has reached for itself, such
	// as for a body that cannot be read. It is recorded, and holds under Observe.
	Refusal *action.Decision
	// Findings are the secrets found in a request.
	Findings []action.Finding
	// Unmeasured says that nothing will inspect the payload.
	Unmeasured bool
	// Ref is the record that this one follows from.
	Ref uint64

	// Wait holds a question for this long, even with nobody watching.
	Wait time.Duration
	// Held is called with the question's ID when the action starts waiting.
	Held func(id string)

	call string // the tool call's ID
	// shares are what the run is given along with the action.
	shares []action.Shared
	// approval, if set, is a person's yes to a question that this was a part of.
	approval string
}

// An Outcome is a final decision: allow or deny, never ask.
type Outcome struct {
	action.Decision
	// Seq is the decision's record.
	Seq uint64
	// Approval is the approval that was used, or the question that was raised.
	Approval string
}

// Allowed reports whether the action may take effect.
func (o Outcome) Allowed() bool { return o.Verdict == action.Allow }

// Message words a denial for the agent.
func (o Outcome) Message() string {
	return fmt.Sprintf("agentctl denied this (rule %s): %s", o.Rule, o.Reason)
}

// Answer is the outcome as a client is told it.
func (o Outcome) Answer() api.CallDecision {
	return api.CallDecision{Verdict: o.Verdict, Rule: o.Rule, Reason: o.Reason, Approval: o.Approval, Seq: o.Seq}
}

func denial(rule, reason string) action.Decision {
	return action.Decision{Verdict: action.Deny, Rule: rule, Reason: reason}
}

// Decide returns once the action is decided and recorded, which may mean
// waiting for a person. Any failure is a denial.
func (e *Engine) Decide(ctx context.Context, run *authority.Run, q Question) Outcome {
	return e.decide(ctx, run, &q, e.judge(run, &q))
}

func (e *Engine) decide(ctx context.Context, run *authority.Run, q *Question, j policy.Judgement) Outcome {
	out := Outcome{Decision: j.Enforced}
	if out.Verdict == action.Ask {
		out = e.seekApproval(ctx, run, q, &j)
	}
	if out.Allowed() && !run.Alive() {
		out.Decision = denial("run-ended", "the run has ended")
	}
	out.Reason = run.Secrets.Mask(out.Reason)
	seq, err := e.record(run, q, j, out)
	out.Seq = seq
	if err != nil && out.Allowed() {
		out.Decision = unrecorded(run, err)
	}
	tally(run, q, j, out)
	return out
}

func unrecorded(run *authority.Run, err error) action.Decision {
	reason := fmt.Sprintf("the audit record could not be written, so nothing may take effect: %v", err)
	run.Notify(reason)
	return denial("no-record", reason)
}

// judge completes the action with what the run knows, and says what can be
// decided without a person: policy's judgement, then budgets and the entry's own refusal.
func (e *Engine) judge(run *authority.Run, q *Question) policy.Judgement {
	a := &q.Action
	a.Profile, a.Confined = run.Profile, run.CountsAsConfined()
	a.Workspace, a.Home, a.Outer = run.Spec.Workspace, cmp.Or(a.Home, run.Spec.Home), outerWorkspaces(run)
	e.markOwnRoutes(a)

	j := e.rule(run, a)
	if q.Refusal != nil {
		return policy.Judgement{Ruled: j.Ruled, Enforced: denial(q.Refusal.Rule, q.Refusal.Reason)}
	}
	if isTraffic(a) && (a.Has(action.ModelHost) || a.Has(action.ModelShape)) {
		switch reason := e.budget.Exceeded(run); {
		case reason == "":
		case j.Observing:
			j.Enforced.Rule, j.Enforced.Reason = "budget", reason
		default:
			j.Enforced = denial("budget", reason)
		}
	}
	return j
}
