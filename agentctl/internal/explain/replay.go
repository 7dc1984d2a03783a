package explain

import (
	"cmp"
	"fmt"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/broker/policy"
)

// ruled returns what policy alone said of a record's action, or "" if it records no decision.
func ruled(r *audit.Record) action.Verdict {
	if r.Action == nil || (r.Event != audit.EventDecision && r.Event != audit.EventRunStart) {
		return ""
	}
	return cmp.Or(r.PolicyDecision, r.Decision)
}

// A Replay judges recorded actions again, and counts them.
type Replay struct {
	Policies *Policies `json:"-"`
	Replayed int       `json:"replayed"`
	Abridged int       `json:"abridged"` // left out
}

// A Change is a recorded action that policy now decides differently.
type Change struct {
	Seq      uint64         `json:"seq"`
	Recorded action.Verdict `json:"recorded"`
	action.Decision
	Text string `json:"text"`
}

// Add takes the next record, and returns nil unless it would now be decided differently.
func (p *Replay) Add(r *audit.Record) (*Change, error) {
	recorded := ruled(r)
	switch {
	case recorded == "":
		return nil, nil
	case r.Abridged:
		p.Abridged++
		return nil, nil
	}
	layers, err := p.Policies.Layers(r.Action.Workspace, r.Action.Outer...)
	if err != nil {
		return nil, err
	}
	p.Replayed++
	if d := layers.Judge(r.Action).Ruled; d.Verdict != recorded {
		return &Change{r.Seq, recorded, d, r.Action.Text}, nil
	}
	return nil, nil
}

// Suggestions collects the narrowest rules that would allow what was stopped.
type Suggestions struct {
	Policies *Policies
	Rules    []policy.Rule
	// Left counts the actions that no narrow rule could allow.
	Left  int
	times map[string]int
}

// Times is how many stopped actions the rule is for.
func (s *Suggestions) Times(rule policy.Rule) int { return s.times[rule.Match.String()] }

// Add takes the next record.
func (s *Suggestions) Add(r *audit.Record) error {
	if was := ruled(r); was == "" || was == action.Allow || r.Action.Has(action.Background) {
		return nil
	}
	layers, err := s.Policies.Layers(r.Action.Workspace, r.Action.Outer...)
	if err != nil {
		return err
	}
	suggested, ok := layers.Suggest(r.Action)
	if !ok || r.Abridged {
		s.Left++
		return nil
	}
	if s.times == nil {
		s.times = map[string]int{}
	}
	for _, rule := range suggested {
		if s.Times(rule) == 0 {
			rule.ID = fmt.Sprintf("suggested-%d-%d", r.Seq, len(s.Rules)+1)
			s.Rules = append(s.Rules, rule)
		}
		s.times[rule.Match.String()]++
	}
	return nil
}
