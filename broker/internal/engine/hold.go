package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/policy"
)

const (
	// WatchedHold is how long an action waits while an operator is watching.
	WatchedHold = 2 * time.Minute
	// recheck is how soon a waiting action notices a change of policy.
	recheck = time.Second

	deniedByPerson = "a person denied it, so do not try it again or work around it"
)

// seekApproval turns an ask into an allow or a denial. It keeps j current, since
// policy may change while the action waits.
func (e *Engine) seekApproval(ctx context.Context, run *authority.Run, q *Question, j *policy.Judgement) Outcome {
	if q.approval != "" {
		return approved(j.Enforced, q.approval)
	}
	if id := e.ledgers.Of(run).covering(q, j.Enforced.Asked); id != "" {
		return approved(j.Enforced, id)
	}
	if d, ok := e.allowedAsCall(run, q, j.Enforced); ok {
		return Outcome{Decision: d}
	}
	need := authority.Need{Run: run, Action: &q.Action, Shown: masked(run, &q.Action), Shares: q.shares}
	task := q.Action.Kind == action.Task
	if task {
		need.Nonce = rand.Text() // a task's approval is for the connection that asked
	}
	wait := q.Wait
	if wait == 0 && e.approvals.Watched() {
		wait = WatchedHold
	}
	deadline := time.Now().Add(wait)

	var current *authority.Question
	for j.Enforced.Verdict == action.Ask {
		need.Decision = j.Enforced
		need.Decision.Reason = run.Secrets.Mask(j.Enforced.Reason)
		id, question, err := e.approvals.Seek(need)
		switch {
		case errors.Is(err, authority.ErrDenied):
			return refused(j.Enforced, question, deniedByPerson)
		case err != nil:
			return Outcome{Decision: denial("pending-limit", err.Error()+"; a person can answer them with `agentctl pending`")}
		case id != "":
			return approved(j.Enforced, id)
		case wait == 0:
			e.announce(run, need, question)
			return unanswered(j.Enforced, question, "nobody is watching")
		case question != current:
			current = question
			defer e.approvals.Hold(question)()
			if task {
				defer e.approvals.Withdraw(question)
			}
			if _, err := e.record(run, q, *j, Outcome{Decision: need.Decision, Approval: question.ID}); err != nil {
				return Outcome{Decision: unrecorded(run, err)}
			}
			e.announce(run, need, question)
			if q.Held != nil {
				q.Held(question.ID)
			}
		}
		if out, over := await(ctx, run, question, j.Enforced, deadline); over {
			return out
		}
		if authority.Passed(deadline) {
			if task {
				return refused(j.Enforced, question, fmt.Sprintf("nobody answered within %v", wait))
			}
			return unanswered(j.Enforced, question, fmt.Sprintf("nobody answered within %v", wait))
		}
		*j = e.judge(run, q)
	}
	e.approvals.Withdraw(current)
	return Outcome{Decision: j.Enforced}
}

// await waits until there is a reason to look again, or the wait is over.
func await(
	ctx context.Context, run *authority.Run, question *authority.Question, d action.Decision, deadline time.Time,
) (out Outcome, over bool) {
	select {
	case <-question.Done():
		if question.Denied() {
			return refused(d, question, deniedByPerson), true
		}
	case <-time.After(min(recheck, time.Until(deadline))):
	case <-ctx.Done():
	case <-run.Context().Done():
	}
	if ctx.Err() != nil || !run.Alive() {
		return refused(d, question, "it was withdrawn before anyone answered"), true
	}
	return Outcome{}, false
}

// announce tells the run's user of a question that no operator will see.
func (e *Engine) announce(run *authority.Run, need authority.Need, question *authority.Question) {
	if !e.approvals.Watched() && question.Announce() {
		run.Notice(api.Notice{Approval: question.ID, Text: fmt.Sprintf("%s needs approval (%s): agentctl approve %s",
			question.What(), strings.TrimPrefix(need.Decision.Reason, question.What()+": "), question.ID)})
	}
}

func approved(d action.Decision, id string) Outcome {
	d.Verdict, d.Reason = action.Allow, "approved by a person: "+d.Reason
	return Outcome{Decision: d, Approval: id}
}

func refused(d action.Decision, question *authority.Question, why string) Outcome {
	return Outcome{Decision: denial(d.Rule, d.Reason+"; "+why), Approval: question.ID}
}

func unanswered(d action.Decision, question *authority.Question, why string) Outcome {
	return refused(d, question, fmt.Sprintf(
		"it needs approval and %s. Ask the user to run `agentctl approve %s` in another terminal, then retry it unchanged",
		why, question.ID))
}
