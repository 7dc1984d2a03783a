package api

// The user's policy file, which in system mode only the broker can reach.
var (
	GetPolicy = Method[None, PolicyFile]{Name: "policy.get"}
	SetPolicy = Method[PolicyChange, PolicyFile]{Name: "policy.set"}
)

// A PolicyFile is the user's policy as it is written. Text is empty if there is none.
type PolicyFile struct {
	Path string `json:"path"`
	Text []byte `json:"text,omitzero"`
}

// A PolicyChange replaces the user's policy with Text or, with Add, puts the
// rules in Text after those that it has.
type PolicyChange struct {
	Text []byte `json:"text"`
	Add  bool   `json:"add,omitzero"`
}
