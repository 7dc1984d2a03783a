package api

import "agentctl/broker/action"

// Methods about shares.
var (
	// AddShare shares something with live runs, and with Always for the workspace's later runs too.
	AddShare = Method[ShareChange, []Sharing]{Name: "share.add"}
	// RemoveShare takes a share from live runs, and forgets it for the workspace.
	RemoveShare = Method[ShareChange, []Sharing]{Name: "share.remove"}
	// ListShares gives what is remembered for a workspace, and what its live runs have. A
	// process inside a run is told only of that run's.
	ListShares = Method[ShareChange, []Sharing]{Name: "share.list"}
	// RequestShare asks for a share on a run's behalf. One that is allowed is in place.
	RequestShare = Method[ShareRequest, CallDecision]{Name: "share.request"}

	// GiveShare has a run's owner put a share in place, and TakeShare remove it.
	GiveShare = Method[action.Shared, None]{Name: "run.share"}
	TakeShare = Method[action.Shared, None]{Name: "run.unshare"}
	// FindShares asks a run's owner which shares would let the run use some paths.
	FindShares = Method[[]PathUse, []action.Shared]{Name: "run.lacks"}
)

// A ShareChange names one run, or else a workspace's live runs.
type ShareChange struct {
	Run       string        `json:"run,omitzero"`
	Workspace string        `json:"workspace,omitzero"`
	Share     action.Shared `json:"share,omitzero"`
	Always    bool          `json:"always,omitzero"`
}

// A Sharing is a share that a live run has, or that an approval keeps for a workspace.
type Sharing struct {
	action.Shared
	Run      string `json:"run,omitzero"`
	Approval string `json:"approval,omitzero"`
}

// A ShareRequest is a share that a run wants.
type ShareRequest struct {
	// Run names a run that this connection owns. A process inside a run leaves it out.
	Run   string        `json:"run,omitzero"`
	Share action.Shared `json:"share"`
	// Seconds is how long to wait for a person, even with nobody watching.
	Seconds float64 `json:"seconds,omitzero"`
	// Login is the owner's word that a login's page, which it is opening, returns to this published port.
	Login bool `json:"login,omitzero"`
}

// A PathUse is a path that a tool call names outside its workspace.
type PathUse struct {
	Path string      `json:"path"`
	Type action.Type `json:"action_type"`
	// Command is the simple command that names it, if there is one.
	Command string `json:"command,omitzero"`
}
