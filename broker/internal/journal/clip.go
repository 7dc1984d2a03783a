package journal

import (
	"fmt"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/audit"
)

// Together these keep a record under audit.MaxLine even if JSON needs six
// bytes for each of its own, so that no action is too large to be recorded.
const (
	// MaxText is the most that is kept of any one text outside the action's parts.
	MaxText = 64 << 10
	// MaxParts is the most bytes of parts that are kept. A record with more is Abridged.
	MaxParts = 2 << 20

	partOverhead  = 64 // the names and punctuation of a part, in the same measure
	abridgedText  = 1 << 10
	abridgedPaths = 16
)

// clip bounds the record's size. The caller's Action is not changed.
func clip(r *audit.Record) {
	shorten(MaxText, &r.Reason, &r.Note, &r.Host, &r.Rule)
	a := r.Action
	if a == nil {
		return
	}
	size := 0
	for i := range a.Parts {
		size += partSize(&a.Parts[i])
	}
	if size <= MaxParts && max(len(a.Text), len(a.Tool)) <= MaxText {
		return
	}
	r.Action = new(*a)
	shorten(MaxText, &r.Action.Text, &r.Action.Tool)
	if size > MaxParts {
		r.Action.Parts, r.Abridged = abridge(a.Parts), true
	}
}

func partSize(p *action.Part) int {
	size := partOverhead + len(p.Command) + len(p.Context) + len(p.Host) + len(p.Method) + len(p.Evidence)
	for _, path := range p.Paths {
		size += len(path) + 1
	}
	return size
}

// abridge returns the start of each of the first parts.
func abridge(parts []action.Part) (kept []action.Part) {
	size := 0
	for _, p := range parts {
		shorten(abridgedText, &p.Command, &p.Context, &p.Host, &p.Method, &p.Evidence)
		p.Paths = slices.Clone(p.Paths[:min(len(p.Paths), abridgedPaths)])
		for i := range p.Paths {
			shorten(abridgedText, &p.Paths[i])
		}
		size += partSize(&p)
		if size > MaxParts {
			break
		}
		kept = append(kept, p)
	}
	return kept
}

// shorten cuts each text that is over the limit, and notes its length and hash.
func shorten(limit int, texts ...*string) {
	for _, text := range texts {
		if whole := *text; len(whole) > limit {
			*text = fmt.Sprintf("%s… [%d bytes in all, SHA-256 %s]",
				strings.ToValidUTF8(whole[:limit], ""), len(whole), audit.Sum([]byte(whole)))
		}
	}
}
