// Package policy decides actions by first-match rules.
package policy

import (
	"fmt"

	"agentctl/broker/action"
)

// A File is one layer of policy.
type File struct {
	RequireConfined bool
	Profile         action.Profile
}

// Parse reads a policy file. Errors name the file.
func Parse(name string, _ []byte) (*File, error) {
	return nil, fmt.Errorf("%s: policy files are not supported", name)
}

// Layers are the policies in force. A nil layer is absent.
type Layers struct{ Admin, User, Project *File }

// Decide judges an action.
func (l Layers) Decide(a *action.Action) action.Decision {
	d := action.Decision{Verdict: action.Allow, Rule: "ordinary", Reason: "ordinary work"}
	for i, p := range a.Parts {
		if a.Kind != action.Launch && !p.Has(action.ModelHost) && !p.Has(action.Routed) || p.Has(action.CarriesSecret) {
			d = action.Decision{Verdict: action.Ask, Rule: "unlisted", Reason: "no rule allows this", Asked: append(d.Asked, i)}
		}
	}
	return d
}

// Binding is what still holds under Observe: the administrator's rules alone.
func (l Layers) Binding(*action.Action) action.Decision {
	return action.Decision{Verdict: action.Allow, Rule: "observe", Reason: "no administrator's rule applies"}
}
