package trail

import (
	"bytes"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/audit"
)

// A Failure is something that a run was refused, by the broker or by its sandbox. Its
// text is untrusted.
type Failure struct {
	What string `json:"what"`
	Why  string `json:"why"`
	// Rule is set if the broker denied it.
	Rule  string `json:"rule,omitzero"`
	Times int    `json:"times"`
}

// Failures are those of one run and of the runs inside it, in order.
type Failures struct {
	Run     string    `json:"run"`
	Command string    `json:"command"`
	Ended   bool      `json:"ended"`
	Refused []Failure `json:"refused"`
}

// Why finds what the run whose ID starts with id was refused, or with no id the workspace's
// latest run. It reads the chain back only to that run's start, and returns nil if there is none.
func Why(chain *audit.Chain, workspace, id string) (*Failures, error) {
	var later []*audit.Record
	words := []string{string(audit.EventRunStart), string(audit.EventRunEnd), string(action.Deny), "refused"}
	for line, err := range chain.Backward() {
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(line.Text, []byte(`"`+word+`"`)) }) {
			continue
		}
		r, err := line.Decode()
		switch {
		case err != nil: // audit verify reports those
		case r.Event != audit.EventRunStart || r.Action == nil:
			later = append(later, r)
		case id != "" && strings.HasPrefix(r.Run, id), id == "" && r.Action.Workspace == workspace && r.Note == "":
			slices.Reverse(later)
			return failures(r, later), nil
		default:
			later = append(later, r)
		}
	}
	return nil, nil
}

func failures(start *audit.Record, later []*audit.Record) *Failures {
	f := &Failures{Run: start.Run, Command: start.Action.Text, Refused: []Failure{}}
	family, seen := map[string]bool{start.Run: true}, map[Failure]int{}
	add := func(failure Failure) {
		if _, ok := seen[failure]; !ok {
			seen[failure], f.Refused = len(f.Refused), append(f.Refused, failure)
		}
		f.Refused[seen[failure]].Times++
	}
	for _, r := range later {
		switch {
		case r.Event == audit.EventRunStart:
			family[r.Run] = family[strings.TrimPrefix(r.Note, "inside run ")]
		case !family[r.Run]:
		case r.Event == audit.EventRunEnd:
			f.Ended = f.Ended || r.Run == start.Run
		case r.Activity != nil:
			for _, refusal := range r.Activity.Refused {
				add(Failure{What: refusal.What + " " + refusal.Target, Why: refusal.Why})
			}
		case r.Decision == action.Deny && r.Action != nil && !r.Action.Has(action.Background):
			add(Failure{What: Subject(r), Why: r.Reason, Rule: r.Rule})
		}
	}
	return f
}
