package action

// Verdict is the outcome of a decision.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Stricter reports whether v is stricter than other. Anything that is not a
// verdict counts as Deny.
func (v Verdict) Stricter(other Verdict) bool { return v.rank() > other.rank() }

func (v Verdict) rank() int {
	switch v {
	case Allow:
		return 0
	case Ask:
		return 1
	default:
		return 2
	}
}

// A Decision is a verdict with the rule and the reason behind it.
type Decision struct {
	Verdict Verdict `json:"decision"`
	Rule    string  `json:"rule"`
	Reason  string  `json:"reason"`
	// Asked holds, when Verdict is Ask, the index of every part that needs approval.
	Asked []int `json:"asked,omitzero"`
}

// A Finding counts the secrets of one kind that were found in something.
type Finding struct {
	Kind  string `json:"kind"`
	Count int    `json:"count"`
}
