package action

// Activity is what a run's launcher saw the sandbox do. Its text is untrusted.
type Activity struct {
	Step int `json:"step,omitzero"`
	// Programs are the command lines that were started.
	Programs []string  `json:"programs,omitempty"`
	Changes  []Change  `json:"changes,omitempty"`
	Refused  []Refusal `json:"refused,omitempty"`
	// ChangesDigest is the SHA-256 of all the changes, if the list leaves some out.
	ChangesDigest string `json:"changes_digest,omitzero"`
	// These count what each list leaves out.
	MorePrograms int `json:"more_programs,omitzero"`
	MoreChanges  int `json:"more_changes,omitzero"`
	MoreRefused  int `json:"more_refused,omitzero"`
}

// A Change is what happened to one file.
type Change struct {
	Path   string `json:"path"`   // relative to the workspace, or absolute outside it
	Change string `json:"change"` // created, modified or deleted
	Held   bool   `json:"held,omitzero"`
}

// A Refusal is something that the sandbox did not let a program do.
type Refusal struct {
	What   string `json:"what"` // a verb, such as write or connect
	Target string `json:"target"`
	Why    string `json:"why,omitzero"`
}

// String is the refusal as a sentence.
func (r Refusal) String() string {
	return "the run could not " + r.What + " " + r.Target + ": " + r.Why
}
