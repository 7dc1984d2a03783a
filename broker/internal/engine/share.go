package engine

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
	"agentctl/platform/peer"
)

// A Share is one more path, port or socket that a run is to have.
type Share struct {
	action.Shared
	// Requested says that the run wants it. Otherwise the user has named it.
	Requested bool
	// Wait and Held are as in a Question.
	Wait time.Duration
	Held func(id string)
	// Approval, if set, is one that a person has just given to a question that named the share.
	Approval string
}

// DecideShare decides and records a share. The run has one that is allowed from then
// on, as far as policy goes; putting it in place is the launcher's work.
func (e *Engine) DecideShare(ctx context.Context, run *authority.Run, s Share) Outcome {
	server := ""
	if s.Mode == action.ShareSocket && !s.Requested && run.Machine == "" && run.Parent == nil {
		server = peer.Listener(s.Path) // this connects, so never to a path that an agent chose
	}
	env := classify.Env{Workspace: run.Spec.Workspace, Home: run.Spec.Home, Own: e.own}
	q := Question{Action: classify.Share(env, s.Shared, server), Via: ViaSocket, Wait: s.Wait, Held: s.Held}
	q.shares, q.approval = []action.Shared{s.Shared}, s.Approval
	if s.Requested {
		q.Action.Parts[0].Marks = append(q.Action.Parts[0].Marks, action.Requested)
	}
	if !wellFormed(s.Shared) {
		q.Refusal = &action.Decision{Rule: "malformed", Reason: "a share is a mode with an absolute path or a port"}
	}
	if e.Reserved.Has(s.Port) {
		q.Refusal = &action.Decision{Rule: "reserved-port", Reason: authority.ErrReserved.Error()}
	}
	out := e.Decide(ctx, run, q)
	if !out.Allowed() {
		return out
	}
	leadsOut := q.Action.Has(action.LeadsOut)
	run.Share(s.Shared, leadsOut)
	if leadsOut && run.Confined {
		e.Warn(run, "the share ("+s.String()+") leads out of the sandbox, so this run counts as unconfined")
	}
	return out
}

func wellFormed(s action.Shared) bool {
	switch s.Mode {
	case action.ShareRead, action.ShareWrite, action.ShareSocket:
		return filepath.IsAbs(s.Path) && filepath.Clean(s.Path) == s.Path && s.Port == 0
	case action.SharePort, action.SharePublish:
		return s.Port != 0 && s.Path == ""
	case action.ShareSigning, action.ShareEditor, action.ShareClipboard:
		return s == action.Shared{Mode: s.Mode}
	}
	return false
}

// Unshare takes a share back and records that. It reports whether the run had it.
func (e *Engine) Unshare(run *authority.Run, shared action.Shared) bool {
	if !run.Unshare(shared) {
		return false
	}
	_ = e.Commit(run, audit.Record{
		Event: audit.EventOperator, Claim: audit.Observed, Note: "took back the share: " + shared.String(),
	})
	return true
}

// writable is what the user has let a run write, besides its workspace. A nested
// run's own word for that comes from the agent, and counts for nothing.
func writable(run *authority.Run) []string {
	root := run.Root()
	paths := slices.Clip(root.Spec.Writable)
	for _, s := range root.Shares() {
		if s.Mode == action.ShareWrite {
			paths = append(paths, s.Path)
		}
	}
	return paths
}
