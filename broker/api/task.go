package api

import "time"

// Methods about tasks. A task belongs to the connection that requested it: no
// other can execute, signal or finish it, and it ends when that one closes.
var (
	// RequestTask waits until the task is approved.
	RequestTask = Method[TaskSpec, Target]{Name: "task.request"}
	// ExecuteTask starts an approved task, once, and waits for it. It carries
	// the descriptors of standard input, output and error.
	ExecuteTask = Method[Target, TaskExit]{Name: "task.execute"}
	SignalTask  = Method[TaskSignal, None]{Name: "task.signal"}
	// FinishTask ends a task in whatever state it is.
	FinishTask = Method[Target, None]{Name: "task.finish"}

	// TaskWaiting tells the requester that a person is being asked.
	TaskWaiting = Method[Waiting, None]{Name: "task.waiting"}

	// The broker runs nothing. It calls these on the task's launcher: the owner
	// of the sandbox that the requester is in or, if it is in none, the requester.

	// PinTask asks what the spec would run.
	PinTask = Method[TaskLaunch, Pin]{Name: "launcher.pin"}
	// StartTask has the launcher create a run with the ticket, run the pinned
	// command in it and answer when that exits. It passes on the descriptors.
	StartTask = Method[TaskLaunch, TaskExit]{Name: "launcher.start"}
	// ForwardSignal passes a requester's signal on.
	ForwardSignal = Method[TaskSignal, None]{Name: "launcher.signal"}
)

// A TaskSpec asks to run a command with secrets from the vault.
type TaskSpec struct {
	Command []string `json:"command"`
	Dir     string   `json:"dir"`
	Secrets []string `json:"secrets"`
	// Direct puts the values themselves in the environment, not stand-ins.
	Direct bool `json:"direct,omitzero"`
	// Env holds NAME=value for each variable that is added to the clean environment.
	Env []string `json:"env,omitzero"`
	// Service says that the command is a server that runs until it is stopped.
	// Its grants have only the limits that their secrets set.
	Service bool `json:"service,omitzero"`
}

// A TaskLaunch is a task as its launcher is told of it.
type TaskLaunch struct {
	ID   string   `json:"id"`
	Spec TaskSpec `json:"spec"`
	// Beside is set when the requester is in the launcher's sandbox.
	Beside bool `json:"beside,omitzero"`
	// Pin and Ticket are for StartTask. The ticket goes in RunSpec.Task.
	Pin    Pin    `json:"pin,omitzero"`
	Ticket string `json:"ticket,omitzero"`
}

// A Pin is exactly what a task would run. With the secrets and the way they are
// delivered, it is what a person approves.
type Pin struct {
	// Argv is what Executable is given, with any interpreter's words in front.
	Argv       []string   `json:"argv"`
	Executable PinnedFile `json:"executable"`
	// Scripts are the files that are interpreted.
	Scripts []PinnedFile `json:"scripts,omitzero"`
	// Loads are other files that the command is known to obey.
	Loads     []PinnedFile `json:"loads,omitzero"`
	Dir       string       `json:"dir"`
	Workspace string       `json:"workspace"`
	// Env is the clean environment, to which the spec's is added.
	Env []string `json:"env"`
	// Options are the launcher's flags that shape the task's sandbox.
	Options []string `json:"options,omitzero"`
}

// A PinnedFile is a file, by its resolved path and its content.
type PinnedFile struct {
	Path string `json:"path"`
	// SHA256 is in hex, and empty for a file that must go on not existing.
	SHA256 string `json:"sha256"`
	// Exposed says that the file lies where an agent can write.
	Exposed bool `json:"exposed,omitzero"`
	// Arg is a script's index in Argv.
	Arg int `json:"arg,omitzero"`
}

// Waiting names the question that a task waits on.
type Waiting struct {
	Task     string    `json:"task"`
	Approval string    `json:"approval"`
	Until    time.Time `json:"until"`
}

// TaskExit is how a task's command ended, as a shell would report it.
type TaskExit struct {
	Status int `json:"status"`
}

// A TaskSignal is a signal, by number, for a running task.
type TaskSignal struct {
	ID     string `json:"id"`
	Signal int    `json:"signal"`
}
