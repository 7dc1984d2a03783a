package authority

import (
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
)

// Bounds on the questions that are kept after their runs.
const (
	maxLeftovers    = 256
	maxLeftoverText = 64 << 10
	leftoverLife    = 7 * 24 * time.Hour
)

// A leftover is a question whose run ended before anyone answered. It holds nothing of
// the run, and can only be approved always, for the runs to come.
type leftover struct {
	shown  api.Pending
	always *approval
}

// keepLeftover takes a question whose run has ended. The caller holds mu.
func (a *Approvals) keepLeftover(q *Question) {
	// A task is approved only for the connection that asked.
	if q.shown.Action.Kind == action.Task || len(q.shown.Action.Text) > maxLeftoverText {
		return
	}
	left := leftover{q.shown, q.approval(api.Answer{Always: true})}
	left.shown.Ended = true
	a.leftovers = append(a.leftovers, left)
	a.leftovers = slices.Delete(a.leftovers, 0, max(len(a.leftovers)-maxLeftovers, 0))
}

// Leftovers returns the questions that runs have left unanswered, oldest first.
func (a *Approvals) Leftovers() []api.Pending {
	a.lock()
	defer a.mu.Unlock()
	all := make([]api.Pending, len(a.leftovers))
	for i, left := range a.leftovers {
		all[i] = left.shown
	}
	return all
}

func (a *Approvals) leftover(id string) (leftover, bool) {
	if i := slices.IndexFunc(a.leftovers, func(l leftover) bool { return l.shown.ID == id }); i >= 0 {
		return a.leftovers[i], true
	}
	return leftover{}, false
}

// dropLeftovers drops those that ask what p is the answer to.
func (a *Approvals) dropLeftovers(p *approval) {
	a.leftovers = slices.DeleteFunc(a.leftovers, func(l leftover) bool {
		return slices.Equal(l.always.Keys, p.Keys) && l.always.Workspace == p.Workspace && l.always.Confined == p.Confined
	})
}

// answerTo returns the approval that an answer gives, and the question as it was shown.
func (a *Approvals) answerTo(answer api.Answer) (*approval, api.Pending, error) {
	q, err := a.find(answer.ID)
	if err == nil {
		return q.approval(answer), q.shown, nil
	}
	left, ok := a.leftover(answer.ID)
	switch {
	case !ok:
		return nil, left.shown, err
	case !answer.Always:
		return nil, left.shown, api.Errorf(api.Usage, "%s is not pending: its run has ended", answer.ID).
			WithHint("to allow it in later runs: agentctl approve " + answer.ID + " --always")
	}
	left.always.Time = time.Now()
	return left.always, left.shown, nil
}
