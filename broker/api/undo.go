package api

// Methods for a run whose owner saves its changes, so that they can be undone.
var (
	// BeginStep tells the owner of a run with Steps that a tool call has been allowed, in it or in a run below it.
	// The call is released when the owner has answered, and denied if the answer is an error.
	BeginStep = Method[Step, None]{Name: "run.step"}
	// DecideCopy asks whether a large file may be copied, so that a change to it can be undone. It may wait for a person.
	DecideCopy = Method[Copy, CallDecision]{Name: "copy.decide"}
)

// A Step is an allowed tool call. One that passes several entries is told again at each, with the same Seq.
type Step struct {
	Seq  uint64 `json:"seq"`
	Tool string `json:"tool"`
	// Text is the start of what will run, without secrets. It is untrusted.
	Text string `json:"text"`
}

// A Copy is a file that a run is about to change.
type Copy struct {
	Run   string `json:"run"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// UndoLimits are config.json's, with the defaults filled in.
type UndoLimits struct {
	Days      int   `json:"days"`
	Bytes     int64 `json:"bytes"`
	CopyBytes int64 `json:"copy_bytes"`
}
