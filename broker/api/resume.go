package api

// A Resumption asks that a new run answer to the token and capability that its processes
// already hold. Both work only on the run's own listeners, or its parent's. Nothing
// else is carried over: the run is decided, and starts, like any other.
type Resumption struct {
	// Run is the one whose place it takes, if there was one. It is only recorded.
	Run        string `json:"run,omitzero"`
	Token      string `json:"token"`
	Capability string `json:"capability"`
}
