package policy

import (
	"slices"

	"agentctl/broker/action"
)

// A Judgement is all that policy says of an action. The engine, check and replay
// each get theirs from Judge, so they cannot differ.
type Judgement struct {
	// Ruled is what the rules and the profile say, and what a replay must find again.
	Ruled action.Decision
	// Enforced is what takes effect. It differs from Ruled only under Observe.
	Enforced action.Decision
	// Observing says that Observe lets the action pass, whatever Ruled says.
	Observing bool
}

// Judge is a pure function of the action and the layers. An action in a nested
// run is also judged as if it were in each workspace around it, and gets the
// strictest result.
func (l Layers) Judge(a *action.Action) Judgement {
	j := l.judgeHere(a)
	for _, workspace := range a.Outer {
		around, moved := l, *a
		around.Project, moved.Workspace = l.Outer[workspace], workspace
		above := around.judgeHere(&moved)
		j = Judgement{
			Ruled:     strictest(j.Ruled, above.Ruled),
			Enforced:  strictest(j.Enforced, above.Enforced),
			Observing: j.Observing && above.Observing,
		}
	}
	return j
}

func (l Layers) judgeHere(a *action.Action) Judgement {
	ruled := l.decide(a)
	switch {
	case l.Profile(a.Profile) != action.Observe:
		return Judgement{Ruled: ruled, Enforced: ruled}
	case a.UsesCredential(): // Observe never hands out a credential unasked.
		return Judgement{Ruled: ruled, Enforced: ruled}
	}
	if bound := l.binding(a); bound.Verdict != action.Allow {
		return Judgement{Ruled: ruled, Enforced: bound}
	}
	passed := action.Decision{Verdict: action.Allow, Rule: ruled.Rule, Reason: ruled.Reason}
	return Judgement{Ruled: ruled, Enforced: passed, Observing: true}
}

// Profile returns the profile that a run gets when it asks for chosen: no lower
// than any layer sets.
func (l Layers) Profile(chosen action.Profile) action.Profile {
	for _, f := range [...]*File{l.Admin, l.User, l.Project} {
		if f != nil {
			chosen = chosen.AtLeast(f.Profile)
		}
	}
	return chosen
}

func strictest(d, other action.Decision) action.Decision {
	switch {
	case other.Verdict.Stricter(d.Verdict):
		return other
	case other.Verdict == action.Ask && d.Verdict == action.Ask:
		d.Asked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Asked, other.Asked))))
	}
	return d
}
