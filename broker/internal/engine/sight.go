package engine

import (
	"context"
	"fmt"
	"os"
	"slices"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
	"agentctl/broker/policy"
	"agentctl/platform/dirs"
)

// maxUses bounds the paths of one call that the launcher is asked about.
const maxUses = 64

// Share decides a share, and has the run's owner put one that is allowed in place.
func (e *Engine) Share(ctx context.Context, run *authority.Run, s Share) Outcome {
	had := slices.Contains(run.Shares(), s.Shared)
	out := e.DecideShare(ctx, run, s)
	if !out.Allowed() || !run.Spec.TakesShares {
		return out
	}
	if _, err := api.GiveShare.Call(ctx, run.Owner, s.Shared); err != nil {
		if !had {
			e.Unshare(run, s.Shared)
		}
		out.Decision = denial("share-failed", fmt.Sprintf("the share (%s) could not be made: %v", s.Shared, err))
	}
	return out
}

// MayRemember says what policy would make of a share at the launch of a run in the workspace.
// The launch decides again.
func (e *Engine) MayRemember(workspace string, shared action.Shared) action.Decision {
	if !wellFormed(shared) {
		return denial("malformed", "a share is a mode with an absolute path or a port")
	}
	home, _ := os.UserHomeDir()
	var layers policy.Layers
	layers.Admin, _ = e.policies.admin.Get()
	layers.User, _ = e.policies.user.Get()
	a := classify.Share(classify.Env{Workspace: workspace, Home: home, Own: e.own}, shared, "")
	a.Profile, a.Confined, a.Workspace, a.Home = layers.Profile(action.Recommended), true, workspace, home
	return layers.Judge(&a).Enforced
}

// sandboxOf returns the run whose launcher can share things with run, or nil. The
// launcher of a run inside another is the agent's own.
func sandboxOf(run *authority.Run) *authority.Run {
	if s := run.Entry; s != nil && s.Confined && s.Spec.TakesShares && s.Parent == nil {
		return s
	}
	return nil
}

// askForShares adds a part to a call for each share that it cannot work without, so that
// one question covers both. It reports whether there were any.
func (e *Engine) askForShares(ctx context.Context, run *authority.Run, q *Question) bool {
	if run.Profile == action.Observe { // nobody would be asked
		return false
	}
	var uses []api.PathUse
	for _, p := range q.Action.Parts {
		use := api.PathUse{Type: p.Type, Command: p.Command}
		if p.Has(action.ToolData) || p.Has(action.Unresolved) { // the run has its own, or there is no path
			continue
		}
		for _, use.Path = range p.Paths {
			if !dirs.Within(run.Spec.Workspace, use.Path) && len(uses) < maxUses {
				uses = append(uses, use)
			}
		}
	}
	sandbox := sandboxOf(run)
	if len(uses) == 0 || sandbox == nil {
		return false
	}
	q.shares, _ = api.FindShares.Call(ctx, sandbox.Owner, uses) // without an answer the call sees less, not more
	for _, shared := range q.shares {
		part := classify.Share(e.env(run, ""), shared, "").Parts[0]
		part.Marks = append(part.Marks, action.Requested)
		q.Action.Parts = append(q.Action.Parts, part)
	}
	return len(q.shares) > 0
}

// shareFor gives a call that was allowed the shares that were asked with it. If one
// cannot be given, the call is denied after all.
func (e *Engine) shareFor(ctx context.Context, run *authority.Run, q *Question, call Outcome) Outcome {
	for _, shared := range q.shares {
		out := e.Share(ctx, sandboxOf(run), Share{Shared: shared, Requested: true, Approval: call.Approval})
		if !out.Allowed() {
			return out
		}
	}
	return call
}

// ShareApproved gives a run the shares of a question that a person has just approved, so that
// they work before anything is retried. Asked is the question, which was no longer waiting.
func (e *Engine) ShareApproved(ctx context.Context, run *authority.Run, asked api.Pending, given api.Approval) error {
	for _, i := range asked.Asked {
		// A share changes how the call is read, and the approval must still fit its retry.
		if p := asked.Action.Parts[i]; !p.Has(action.Requested) && p.Type != action.Write {
			return nil
		}
	}
	if asked.Action.Kind != action.Share {
		run = sandboxOf(run)
	}
	for _, shared := range given.Shares {
		if out := e.Share(ctx, run, Share{Shared: shared, Requested: true, Approval: given.ID}); !out.Allowed() {
			return api.Errorf(api.Failed, "it is approved, but %s", out.Reason)
		}
	}
	return nil
}
