// Package action is the vocabulary that the broker's parts share: what a run
// wants to do, and what was decided. It holds data only and imports little, so
// that the hook can use it and still start quickly.
package action

// Kind says which entry an action came through.
type Kind string

// The kinds of action.
const (
	ToolCall Kind = "tool_call" // proposed by a model, or reported by a hook
	MCPCall  Kind = "mcp_call"  // tools/call or resources/read
	Request  Kind = "request"   // one inspected HTTP request or WebSocket message
	Tunnel   Kind = "tunnel"    // a CONNECT that is refused, or relayed uninspected
	Task     Kind = "task"      // a command that is to run with a credential
	Launch   Kind = "launch"    // the start of a run
	Share    Kind = "share"     // one more path, port or socket for a run
)

// An Action is something that a run wants to do. It carries every fact that a
// decision depends on, so that a recorded action can be decided again.
type Action struct {
	Kind Kind   `json:"kind"`
	Tool string `json:"tool,omitzero"`
	// Text is all of what would run, as a person should see it: the whole shell
	// line, the tool's parameters, or a method and URL. It is untrusted.
	Text  string `json:"text,omitzero"`
	Parts []Part `json:"parts"`
	// Scripted marks what a running program does, rather than a call that an agent
	// proposes. People's rules about commands and paths apply to it, and no profile.
	Scripted bool `json:"scripted,omitzero"`

	Profile   Profile `json:"profile"`
	Confined  bool    `json:"confined"`
	Workspace string  `json:"workspace,omitzero"`
	Home      string  `json:"home,omitzero"` // what ~ means in a rule
	// Outer are the workspaces of the runs around a nested one, whose policies hold too.
	Outer []string `json:"outer,omitzero"`
}

// Has reports whether any part carries the mark.
func (a *Action) Has(m Mark) bool {
	for i := range a.Parts {
		if a.Parts[i].Has(m) {
			return true
		}
	}
	return false
}

// UsesCredential reports whether allowing the action would put a credential to use.
func (a *Action) UsesCredential() bool {
	return a.Kind == Task || a.Has(Granted) || a.Has(OutsideGrant)
}

// Tier is the least certain tier among the action's parts.
func (a *Action) Tier() Tier {
	tier := Visible
	for i := range a.Parts {
		tier = max(tier, a.Parts[i].Tier)
	}
	return tier
}

// Profile is the protection that the user chose.
type Profile string

// The profiles, as --profile spells them.
const (
	Recommended Profile = "recommended"
	Strict      Profile = "strict"
	Observe     Profile = "observe-only"
)

// Title is the profile's name in prose, or "" if p is not a profile.
func (p Profile) Title() string {
	switch p {
	case Recommended:
		return "Recommended"
	case Strict:
		return "Strict"
	case Observe:
		return "Observe"
	}
	return ""
}

// AtLeast returns the stricter of p and floor. An empty floor changes nothing.
func (p Profile) AtLeast(floor Profile) Profile {
	switch {
	case floor == Strict:
		return Strict
	case floor == Recommended && p == Observe:
		return Recommended
	}
	return p
}
