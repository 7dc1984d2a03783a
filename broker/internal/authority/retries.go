package authority

import (
	"errors"
	"slices"
	"strings"
	"time"

	"agentctl/broker/action"
)

// deniedFor is how long a person's no also answers a program that tries again.
const deniedFor = 10 * time.Minute

// ErrDenied comes with a question that a person has just said no to.
var ErrDenied = errors.New("a person denied it")

// retried reports whether programs repeat this by themselves, often with another
// URL each time. One question then stands for all that ask the same.
func (n *Need) retried() bool {
	a := n.Action
	switch a.Kind {
	case action.Request, action.Tunnel:
		return !a.Has(action.ChangesRemote)
	case action.Share:
		return a.Has(action.Requested)
	}
	return false
}

// text is what a single approval is bound to. A read's query is left out, since a
// retry often has a new time or signature there.
func (n *Need) text() string {
	if n.Action.Kind == action.Request && len(n.Action.Parts) == 1 && n.Action.Has(action.Fetches) {
		address, _, _ := strings.Cut(n.Action.Text, "?")
		return address
	}
	return n.Action.Text
}

// readKeys are keys as if each way of reading were a GET, so that one answer allows reading a host.
func (n *Need) readKeys() []string {
	if n.Action.Kind != action.Request {
		return n.keys()
	}
	read, plain := *n, *n.Action
	read.Action, plain.Parts = &plain, slices.Clone(plain.Parts)
	for i := range plain.Parts {
		if plain.Parts[i].Has(action.Fetches) {
			plain.Parts[i].Method = "GET"
		}
	}
	return read.keys()
}

// answers reports whether q is the question for a need with these digests.
func (q *Question) answers(n *Need, exact string, keys []string) bool {
	return q.run == n.Run && (q.exact == exact || (q.retried && slices.Equal(q.keys, keys)))
}
