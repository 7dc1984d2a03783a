package api

import (
	"path/filepath"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/level"
	"agentctl/platform/dirs"
)

// Methods about the evidence behind protection levels. What a client sends can
// only lower a level: the broker judges launches and exercises for itself.
var (
	// EvidenceReport tells the broker of bypasses. It needs no run.
	EvidenceReport = Method[BypassReport, None]{Name: "evidence.report"}
	// EvidenceStatus returns what the broker has observed of a tool.
	EvidenceStatus = Method[Tool, level.Observed]{Name: "evidence.status"}
	// BeginExercise opens a measurement, which lasts no longer than the connection.
	BeginExercise = Method[ExerciseSpec, Exercise]{Name: "evidence.begin"}
	// FinishExercise closes it, and returns the result that the broker recorded.
	FinishExercise = Method[ExerciseEnd, level.Result]{Name: "evidence.finish"}
)

// Tool names a tool that has a level.
type Tool struct {
	Tool string `json:"tool"`
}

// A BypassReport says how a tool is being used.
type BypassReport struct {
	Tool     string         `json:"tool"`
	Bypasses []level.Bypass `json:"bypasses"`
}

// An ExerciseSpec asks for a probe of the model-bound path or, with Trial set,
// for a trial of the managed rules.
type ExerciseSpec struct {
	Tool    string `json:"tool"`
	Install string `json:"install"`        // the digest of the installed configuration
	Trial   string `json:"trial,omitzero"` // the version of the tool that will be tried
}

// An Exercise is an open measurement. A run whose spec carries its ID reaches
// no network: the broker answers all of its requests.
type Exercise struct {
	ID string `json:"id"`
	// Secret is the made-up secret that a probe sends, with ID in ProbeHeader.
	Secret string `json:"secret,omitzero"`
	// CA, in PEM, is the only one whose servers may be sent the probe.
	CA string `json:"ca,omitzero"`
	// Files go in a trial's workspace, by relative path. The tool starts in Dir,
	// and the mock model asks it to read each of them.
	Files map[string]string `json:"files,omitzero"`
	Dir   string            `json:"dir,omitzero"`
	// HookMark is what the user's own hook says in a trial. The model must never see it.
	HookMark string `json:"hook_mark,omitzero"`
}

// ProbeHeader carries a probe's correlation ID.
const ProbeHeader = "Agentctl-Probe"

// A ProbeVerdict is the gateway's answer to a probe, on the probe's own connection.
type ProbeVerdict struct {
	ID       string           `json:"probe"`
	Decision action.Verdict   `json:"decision"`
	Findings []action.Finding `json:"findings"`
	// The second inspection, of the bytes that would have been sent.
	RawSecret   bool `json:"raw_secret"`
	Placeholder bool `json:"placeholder"`
	ValidJSON   bool `json:"valid_json"`
}

// An ExerciseEnd closes a measurement.
type ExerciseEnd struct {
	ID string `json:"id"`
	// Failure is what went wrong on the client's side. With one, nothing passes.
	Failure string `json:"failure,omitzero"`
}

// A Heartbeat is a file, not a message: a running broker keeps its modification
// time fresh, so that the CLI can say when a stopped broker's protection ended.
type Heartbeat struct {
	Version int `json:"version"`
	// Launches holds the time of each tool's latest managed launch.
	Launches map[string]time.Time `json:"launches"`
}

// HeartbeatFile is where the Heartbeat lies.
func HeartbeatFile(layout dirs.Layout) string { return filepath.Join(layout.Public, "heartbeat.json") }
