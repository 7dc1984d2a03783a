package authority

import (
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
)

// Remembered returns the shares that approvals keep for a workspace.
func (a *Approvals) Remembered(workspace string) (kept []api.Sharing) {
	a.lock()
	defer a.mu.Unlock()
	for _, p := range a.given {
		if p.run != nil || p.Workspace != workspace {
			continue
		}
		for _, shared := range p.Shares {
			kept = append(kept, api.Sharing{Shared: shared, Approval: p.ID})
		}
	}
	return kept
}

// Remember keeps a share for a workspace's runs, as an approval that is kept always.
func (a *Approvals) Remember(workspace string, shared action.Shared, record Recorder) (api.Sharing, error) {
	for _, kept := range a.Remembered(workspace) {
		if kept.Shared == shared {
			return kept, nil
		}
	}
	p := &approval{Approval: api.Approval{
		ID: NewID("q"), Workspace: workspace, Time: time.Now(), What: "share " + shared.String(),
		Shares: []action.Shared{shared},
	}}
	a.lock()
	defer a.mu.Unlock()
	given := append(slices.Clip(a.given), p)
	if err := record(p.Approval); err != nil {
		return api.Sharing{}, err
	}
	if err := a.store(given); err != nil {
		return api.Sharing{}, err
	}
	a.given = given
	return api.Sharing{Shared: shared, Approval: p.ID}, nil
}

// Forget takes a share out of every approval for the workspace or its runs, so that the next
// call that needs it is asked about. It returns those that were kept always.
func (a *Approvals) Forget(workspace string, shared action.Shared) (forgotten []api.Sharing, err error) {
	a.lock()
	defer a.mu.Unlock()
	a.given = slices.DeleteFunc(a.given, func(p *approval) bool {
		here := p.Workspace == workspace || (p.run != nil && p.run.Spec.Workspace == workspace)
		if !here || !slices.Contains(p.Shares, shared) {
			return false
		}
		if p.run == nil {
			forgotten = append(forgotten, api.Sharing{Shared: shared, Approval: p.ID})
		}
		p.Keys, p.exact = nil, ""
		p.Shares = slices.DeleteFunc(slices.Clone(p.Shares), func(s action.Shared) bool { return s == shared })
		return len(p.Shares) == 0
	})
	if len(forgotten) > 0 {
		err = a.store(a.given)
	}
	return forgotten, err
}
