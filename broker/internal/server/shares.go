package server

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/engine"
)

// maxShareWait bounds how long a run can have its request for a share held.
const maxShareWait = 10 * time.Minute

// sharingWith returns the live runs that a change is for, and their workspace.
func (s *Server) sharingWith(change api.ShareChange) ([]*authority.Run, string, error) {
	if change.Run == "" {
		return slices.DeleteFunc(s.broker.Runs.List(), func(run *authority.Run) bool {
			outermost := run.Parent == nil && run.Machine == ""
			return !outermost || !run.Spec.TakesShares || run.Spec.Workspace != change.Workspace
		}), change.Workspace, nil
	}
	run, ok := s.broker.Runs.ByID(change.Run)
	if !ok {
		return nil, "", api.Errorf(api.Usage, "%.64q is not a live run", change.Run).WithHint("list them with: agentctl ps")
	}
	return []*authority.Run{run.Root()}, run.Root().Spec.Workspace, nil
}

func refusedShare(d action.Decision) error {
	return api.Errorf(api.Denied, "the share was refused (rule %s): %s", d.Rule, d.Reason)
}

func (s *Server) addShare(p *Peer, change api.ShareChange) (made []api.Sharing, err error) {
	runs, workspace, err := s.sharingWith(change)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 && !change.Always {
		return nil, api.Errorf(api.Usage, "no run is live in %s", workspace).
			WithHint("to share it with the runs that start there, add --always")
	}
	for _, run := range runs {
		if out := s.broker.Engine.Share(p.Context(), run, engine.Share{Shared: change.Share}); !out.Allowed() {
			return nil, refusedShare(out.Decision)
		}
		made = append(made, api.Sharing{Shared: change.Share, Run: run.ID})
	}
	if !change.Always {
		return made, nil
	}
	if d := s.broker.Engine.MayRemember(workspace, change.Share); d.Verdict == action.Deny {
		return nil, refusedShare(d)
	}
	kept, err := s.broker.Approvals.Remember(workspace, change.Share, func(given api.Approval) error {
		return s.recordAnswer(given, action.Allow, "approved always in "+workspace)
	})
	return append(made, kept), err
}

// removeShare acts first and records afterwards, as revoke does.
func (s *Server) removeShare(p *Peer, change api.ShareChange) ([]api.Sharing, error) {
	runs, workspace, err := s.sharingWith(change)
	if err != nil {
		return nil, err
	}
	removed, err := s.broker.Approvals.Forget(workspace, change.Share)
	if len(removed) > 0 {
		_ = s.broker.Engine.Commit(nil, audit.Record{
			Event: audit.EventOperator, Claim: audit.Observed,
			Note: "forgot the share for " + workspace + ": " + change.Share.String(),
		})
	}
	for _, run := range runs {
		if !slices.Contains(run.Shares(), change.Share) {
			continue
		}
		if _, kept := api.TakeShare.Call(p.Context(), run.Owner, change.Share); kept != nil {
			err = errors.Join(err, api.Errorf(api.Failed, "run %s keeps it: %w", run.ID, kept))
			continue
		}
		s.broker.Engine.Unshare(run, change.Share)
		removed = append(removed, api.Sharing{Shared: change.Share, Run: run.ID})
	}
	if len(removed) == 0 && err == nil {
		err = api.Errorf(api.Usage, "%s is not shared", change.Share).WithHint("list what is with: agentctl share")
	}
	return removed, err
}

func (s *Server) listShares(p *Peer, change api.ShareChange) (list []api.Sharing, err error) {
	runs, workspace, err := s.sharingWith(change)
	if p.Socket != Operator {
		runs = nil
		if run := s.Within(p); run != nil {
			runs, workspace = []*authority.Run{run.Root()}, ""
		}
	}
	if workspace != "" {
		list = s.broker.Approvals.Remembered(workspace)
	}
	for _, run := range runs {
		for _, shared := range run.Shares() {
			list = append(list, api.Sharing{Shared: shared, Run: run.ID})
		}
	}
	return list, err
}

func (s *Server) requestShare(p *Peer, request api.ShareRequest) (api.CallDecision, error) {
	run, err := s.Asking(p, request.Run)
	if err != nil {
		return api.CallDecision{}, err
	}
	forLogin := request.Login && request.Share.Mode == action.SharePublish && run.Root().Owner == p.Conn
	run, shared := run.Root(), request.Share
	if filepath.IsAbs(shared.Path) { // the person must see where it really leads
		if shared.Path, err = run.Files.Resolve(shared.Path); err != nil {
			return api.CallDecision{}, err
		}
	}
	wait := time.Duration(min(max(request.Seconds, 0), maxShareWait.Seconds()) * float64(time.Second))
	share := engine.Share{Shared: shared, Requested: !forLogin, Wait: wait}
	return s.broker.Engine.Share(p.Context(), run, share).Answer(), nil
}
