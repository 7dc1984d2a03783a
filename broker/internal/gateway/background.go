package gateway

import (
	"slices"

	"agentctl/broker/harness"
)

// isChore reports whether the run's harness sends the request for its own sake.
func (x *exchange) isChore() bool {
	h := harness.Named(x.run.Spec.Harness)
	return h != nil && slices.ContainsFunc(h.Chores, func(e harness.Endpoint) bool {
		return e.Covers(x.target.Host, x.req.URL.Path)
	})
}
