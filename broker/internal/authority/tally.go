package authority

import (
	"slices"
	"sync"

	"agentctl/broker/api"
)

// A Tally counts what a run has done.
type Tally struct {
	mu      sync.Mutex
	summary api.Summary
}

// Update changes the counts.
func (t *Tally) Update(change func(*api.Summary)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.summary)
}

// Summary returns the counts so far.
func (t *Tally) Summary() api.Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	summary := t.summary
	summary.Refused = slices.Clone(summary.Refused)
	return summary
}
