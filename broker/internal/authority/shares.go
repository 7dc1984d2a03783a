package authority

import (
	"context"
	"slices"

	"agentctl/broker/action"
)

// A lease ends when its share is taken back.
type lease struct {
	ctx context.Context
	end context.CancelFunc
}

// Share notes that the run has been given something. LeadsOut says that it is a way
// out of the sandbox, which taking the share back does not undo.
func (r *Run) Share(shared action.Shared, leadsOut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.shares, shared) {
		r.shares = append(slices.Clip(r.shares), shared)
		if r.leases == nil {
			r.leases = map[action.Shared]lease{}
		}
		ctx, end := context.WithCancel(context.Background())
		r.leases[shared] = lease{ctx, end}
	}
	if leadsOut {
		r.opened.Store(true)
	}
}

// Unshare undoes Share, and reports whether the run had it.
func (r *Run) Unshare(shared action.Shared) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	lease, had := r.leases[shared]
	if !had {
		return false
	}
	lease.end()
	delete(r.leases, shared)
	r.shares = slices.DeleteFunc(slices.Clone(r.shares), func(s action.Shared) bool { return s == shared })
	return true
}

// Lease returns a context that ends when a share is taken back, or nil if the run lacks the share.
func (r *Run) Lease(shared action.Shared) context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.leases[shared].ctx
}

// Shares returns what the run has been given, which the caller must not change.
func (r *Run) Shares() []action.Shared {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shares
}

// CountsAsConfined reports whether the run is in a sandbox that no share, of its own
// or of a run around it, has ever led out of. Policy and approvals go by this.
func (r *Run) CountsAsConfined() bool {
	for run := range r.Lineage() {
		if run.opened.Load() {
			return false
		}
	}
	return r.Confined
}
