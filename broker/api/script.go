package api

import "agentctl/broker/action"

// Methods by which a run's owner has rules applied to the run's scripts, and
// reports what they did. The rules themselves come from policy.GetLimits.
var (
	// DecideProgram asks whether a program that is being started may go on. It may wait for a person.
	DecideProgram = Method[Program, CallDecision]{Name: "program.decide"}
	// DecideWrite asks whether a file that would run later may be written. It may wait for a person.
	DecideWrite = Method[Write, CallDecision]{Name: "write.decide"}
	// KeepPolicy keeps a project's present rules in force until the run ends, since the run is about to change their file.
	KeepPolicy = Method[KeptPolicy, None]{Name: "policy.keep"}
	// ReportActivity puts what the owner saw in the chain.
	ReportActivity = Method[ActivityReport, None]{Name: "run.report"}
)

// A KeptPolicy names a project that a run can write.
type KeptPolicy struct {
	Run     string `json:"run"`
	Project string `json:"project"`
}

// LimitsFor describes a run that is about to start.
type LimitsFor struct {
	Workspace string         `json:"workspace"`
	Home      string         `json:"home,omitzero"`
	Profile   action.Profile `json:"profile,omitzero"`
}

// A Program is one that something in a run is starting.
type Program struct {
	Run  string   `json:"run"`
	Path string   `json:"path"` // of the file
	Argv []string `json:"argv"`
	Dir  string   `json:"cwd,omitzero"`
}

// An ActivityReport is what a run's owner saw.
type ActivityReport struct {
	Run string `json:"run"`
	// Ref is the record of the tool call during which it happened, if any.
	Ref uint64 `json:"ref,omitzero"`
	action.Activity
}

// A Refusal is an action that the broker denied. Its text is untrusted.
type Refusal struct {
	Rule string `json:"rule"`
	What string `json:"what"`
	// Approval is the question that was raised, if any.
	Approval string `json:"approval,omitzero"`
}

// A Write is a change that a program in a run is making to a file that would run later. Its text is untrusted.
type Write struct {
	Run     string `json:"run"`
	Path    string `json:"path"`
	Program string `json:"program"`
	// Concern says what the change would do.
	Concern string `json:"concern"`
	// Content is the start of what the file would hold, and Digest that of all of it. Both are empty if it is not known.
	Content string `json:"content,omitzero"`
	Digest  string `json:"digest,omitzero"`
	// Wait says that the user is at the run's terminal, so the write waits for them although nobody is watching.
	Wait bool `json:"wait,omitzero"`
}
