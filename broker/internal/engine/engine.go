// Package engine is the one decision path. Every entry turns its input into an
// action and calls Decide, which applies policy, holds for approval, and writes
// the record. No record, no effect.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/journal"
	"agentctl/platform/dirs"
)

// The entries that a Question can come through.
const (
	ViaGateway = "gateway"
	ViaHook    = "hook"
	ViaMCP     = "mcp"
	ViaSocket  = "socket"
)

// An Engine is safe for concurrent use, once its exported fields are set.
type Engine struct {
	// Own are agentctl's directories, which no tool call may touch.
	Own []string
	// Describe adds what the gateway knows of a host to a tool call's part.
	Describe func(*authority.Run, *action.Part)

	journal   *journal.Journal
	approvals *authority.Approvals
	policies  *policies
	budget    *budget
	ledgers   authority.Slot[ledger]
}

// New returns an Engine that follows the policy files in dirs, and the
// administrator's at adminPolicy.
func New(layout dirs.Layout, adminPolicy string, cfg *config.Watched[config.Config], j *journal.Journal, approvals *authority.Approvals) (*Engine, error) {
	budget, err := openBudget(filepath.Join(layout.State, "usage.json"), cfg)
	if err != nil {
		return nil, err
	}
	return &Engine{
		journal: j, approvals: approvals, budget: budget,
		policies: newPolicies(adminPolicy, layout.PolicyFile()),
	}, nil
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

func denial(rule, reason string) action.Decision {
	return action.Decision{Verdict: action.Deny, Rule: rule, Reason: reason}
}

// Decide returns once the action is decided and recorded, which may mean
// waiting for a person. Any failure is a denial.
func (e *Engine) Decide(ctx context.Context, run *authority.Run, q Question) Outcome {
	return e.decide(ctx, run, &q, e.judge(run, &q))
}

func (e *Engine) decide(ctx context.Context, run *authority.Run, q *Question, j judgement) Outcome {
	out := Outcome{Decision: j.enforced}
	if out.Verdict == action.Ask {
		out = e.seekApproval(ctx, run, q, &j)
	}
	if out.Allowed() && !run.Alive() {
		out.Decision = denial("run-ended", "the run has ended")
	}
	out.Reason = run.Secrets.Mask(out.Reason)
	seq, err := e.record(run, q, j, out)
	if out.Seq = seq; err != nil && out.Allowed() {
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

// A judgement is what can be decided without a person.
type judgement struct {
	// ruled is what policy alone says, and what a replay must find again.
	ruled action.Decision
	// enforced also reflects the entry's own refusal, budgets and Observe.
	enforced action.Decision
	// observing says that the profile was not applied.
	observing bool
}

func (e *Engine) judge(run *authority.Run, q *Question) judgement {
	a := &q.Action
	a.Profile, a.Confined = run.Profile, run.Confined
	a.Workspace, a.Home = run.Spec.Workspace, cmp.Or(a.Home, run.Spec.Home)

	ruled, binding := e.rule(run, a)
	j := judgement{ruled: ruled, enforced: ruled}
	if reason := e.budget.exceeded(run, a); reason != "" {
		j.enforced = denial("budget", reason)
	}
	// Observe never hands out a credential unasked.
	if j.observing = run.Profile == action.Observe && !usesCredential(a); j.observing {
		if bound := binding(); bound.Verdict != action.Allow {
			j.enforced, j.observing = bound, false
		} else {
			j.enforced.Verdict = action.Allow
		}
	}
	if q.Refusal != nil {
		j.enforced, j.observing = denial(q.Refusal.Rule, q.Refusal.Reason), false
	}
	return j
}

func usesCredential(a *action.Action) bool {
	return a.Kind == action.Task || marked(a, action.Granted) || marked(a, action.OutsideGrant)
}

func marked(a *action.Action, mark action.Mark) bool {
	for i := range a.Parts {
		if a.Parts[i].Has(mark) {
			return true
		}
	}
	return false
}
