package explain

import (
	"errors"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/policy"
	"agentctl/broker/rawjson"
)

// A Checker judges calls as a run would, without one.
type Checker struct {
	Env      classify.Env
	Layers   policy.Layers
	Profile  action.Profile
	Confined bool
}

// An Explanation is a decision, with the parts that it was made of. Type and
// Scope are those of the first part that is decided as the whole is.
type Explanation struct {
	action.Decision
	Tier        action.Tier   `json:"confidence_tier"`
	Type        action.Type   `json:"action_type"`
	Scope       action.Scope  `json:"scope"`
	Parts       []action.Part `json:"parts"`
	NotEnforced bool          `json:"not_enforced,omitzero"`
}

// Explain judges a classified action.
func (c *Checker) Explain(a action.Action) Explanation {
	a.Profile, a.Confined = c.Profile, c.Confined
	j := c.Layers.Judge(&a)
	lead, alone := a.Parts[0], a
	for i := 1; i < len(a.Parts); i++ {
		alone.Parts = a.Parts[i-1 : i]
		if c.Layers.Judge(&alone).Ruled.Rule == j.Ruled.Rule {
			break
		}
		lead = a.Parts[i]
	}
	return Explanation{j.Ruled, a.Tier(), lead.Type, lead.Scope, a.Parts, j.Observing}
}

// Call classifies a {"tool_name", "tool_input"} object. A line that is not one
// gives an error, beside an action that is denied.
func (c *Checker) Call(line []byte) (action.Action, error) {
	object, err := rawjson.Parse(line)
	var found [2]rawjson.Value
	ambiguity := object.Pick(found[:], "tool_name", "tool_input")
	name, input := found[0], found[1]
	switch {
	case errors.Is(err, rawjson.ErrDepth):
		return classify.Refused(err.Error()), nil
	case err != nil:
	case name.Kind() != rawjson.String:
		err = errors.New(`it has no "tool_name"`)
	case input.Kind() == rawjson.Missing:
		err = errors.New(`it has no "tool_input"`)
	case ambiguity != nil:
		return classify.Refused(ambiguity.Error() + ", and the harness might read the other one"), nil
	default:
		return classify.Call(c.Env, name.Text(), input.Bytes()), nil
	}
	return classify.Refused(err.Error()), err
}
