package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/action"
	"agentctl/broker/level"
)

// Methods about runs.
var (
	// CreateRun starts a run that this connection owns. A launcher that has made
	// a sandbox attaches two listeners from inside it: the gateway's (TCP), then
	// the agent socket's (Unix). On Linux a pidfd of its first process follows.
	CreateRun = Method[RunSpec, RunInfo]{Name: "run.create"}
	// FinishRun ends a run. Only its owner can.
	FinishRun = Method[Finish, Summary]{Name: "run.finish"}
	ListRuns  = Method[None, []RunStatus]{Name: "run.list"}
	// DecideCall asks whether a tool call may run. It waits while a person decides.
	DecideCall = Method[Call, CallDecision]{Name: "call.decide"}

	// Noticed tells a run's owner something that its user should know.
	Noticed = Method[Notice, None]{Name: "run.notice"}
	// Ended tells a run's owner that the run was ended for it, and why.
	Ended = Method[Notice, None]{Name: "run.ended"}
)

// RunSpec is what a client states about a run. For a nested run the broker
// takes whatever could widen it from the parent instead.
type RunSpec struct {
	Command   []string       `json:"command,omitzero"`
	Profile   action.Profile `json:"profile,omitzero"` // default Recommended
	Workspace string         `json:"workspace"`
	Dir       string         `json:"dir,omitzero"` // default Workspace
	Home      string         `json:"home,omitzero"`
	Temp      []string       `json:"temp,omitzero"` // the temporary directories, as the run sees them
	// Writable is what else the user lets the run write, with links resolved.
	Writable []string `json:"writable,omitzero"`
	// Shares are decided and recorded, each alone, before the run starts.
	Shares []action.Shared `json:"shares,omitzero"`
	// TakesShares says that the owner answers run.share, run.unshare and run.lacks.
	TakesShares bool `json:"takes_shares,omitzero"`
	// PID is the sandbox's first process, which the broker inspects.
	PID int `json:"pid,omitzero"`

	Harness        string `json:"harness,omitzero"`
	HarnessVersion string `json:"harness_version,omitzero"`
	// Hooked says that agent-hook is wired in.
	Hooked bool `json:"hooked,omitzero"`
	// Steps says that the owner answers run.step.
	Steps bool `json:"steps,omitzero"`
	// Bypasses are the flags and variables of this launch that weaken the harness.
	Bypasses []level.Bypass `json:"bypasses,omitzero"`
	// Exercise marks a run that verifies an integration. The broker answers its
	// model requests itself.
	Exercise string `json:"exercise,omitzero"`
	// Task is the one-use ticket of an approved task that this run carries out.
	Task string `json:"task,omitzero"`
	// Resume is set for a run that takes the place of one whose broker has gone.
	Resume *Resumption `json:"resume,omitzero"`

	// Keys are the harness's own provider keys, to be replaced by stand-ins.
	Keys []ProviderKey `json:"keys,omitzero"`
	// Models are the model hosts that the launch named, and Clouds the logins with which it calls them.
	Models []ModelHost  `json:"models,omitzero"`
	Clouds []CloudLogin `json:"clouds,omitzero"`
	// Login says that the harness has stand-ins for its login, and that the owner serves ReadLogin and SaveLogin.
	Login bool `json:"login,omitzero"`
	// Given are the values that the user passed in with --env.
	Given []string `json:"given,omitzero"`
	// LeftOut are the variables that the launcher kept from the run, so that their values can be masked.
	LeftOut map[string]string `json:"left_out,omitzero"`
	// Remotes and Registries are the URLs that Recommended lets the run read.
	Remotes    []string `json:"remotes,omitzero"`
	Registries []string `json:"registries,omitzero"`
	// PushRemotes gives the URL that each remote's name pushes to. The name "" is that of a bare `git push`.
	PushRemotes map[string]string `json:"push_remotes,omitzero"`
	Proxy       ParentProxy       `json:"proxy,omitzero"`
}

// A ProviderKey is a model API's credential, from the launcher's environment.
type ProviderKey struct {
	Provider string `json:"provider"` // such as anthropic, or as in a ModelHost
	Variable string `json:"variable"`
	Value    string `json:"value"`
}

// ParentProxy is how the launcher itself would have reached the network.
type ParentProxy struct {
	HTTPS   string `json:"https,omitzero"`
	HTTP    string `json:"http,omitzero"`
	NoProxy string `json:"no_proxy,omitzero"`
	// Roots are a company's extra CA certificates, in PEM.
	Roots string `json:"roots,omitzero"`
}

// RunInfo is a new run's authority, and what the broker made of its spec.
type RunInfo struct {
	ID       string         `json:"id"`
	Parent   string         `json:"parent,omitzero"`
	Profile  action.Profile `json:"profile"`
	Confined bool           `json:"confined"`
	// Unattested says why a sandbox that was offered does not count.
	Unattested string `json:"unattested,omitzero"`
	// Token lets the run's processes ask.
	Token string `json:"token"`
	// Capability is the password in Proxy; the user name is ID.
	Capability string `json:"capability"`
	// Gateway is host:port, as the run sees it.
	Gateway string `json:"gateway"`
	// Proxy is the value for HTTPS_PROXY and HTTP_PROXY.
	Proxy string `json:"proxy"`
	// CA is the certificate that the gateway's leaves chain to, in PEM.
	CA string `json:"ca"`
	// Env holds stand-ins for credentials, by variable.
	Env map[string]string `json:"env,omitzero"`
	// Routed are the hosts that routes name.
	Routed []string `json:"routed,omitzero"`
	// Command is the start of the command line, without secrets.
	Command string     `json:"command,omitzero"`
	Undo    UndoLimits `json:"undo"`
	// Warnings are for the launcher to print.
	Warnings []string `json:"warnings,omitzero"`
}

// Finish reports how a run's command ended.
type Finish struct {
	ID   string `json:"id"`
	Exit int    `json:"exit"`
}

// Summary counts what a run has done.
type Summary struct {
	Allowed  int `json:"calls_allowed"`
	Asked    int `json:"calls_asked"`
	Denied   int `json:"calls_denied"`
	Requests int `json:"requests"`
	// Redacted counts distinct secrets. Under Observe they were only found.
	Redacted int      `json:"secrets_redacted"`
	Refused  []string `json:"hosts_refused"`
	// Refusals are the first actions that were denied, each once.
	Refusals []Refusal    `json:"refusals"`
	Usage    action.Usage `json:"usage"`
}

// RunStatus is a live run, for review. It holds no authority.
type RunStatus struct {
	ID        string         `json:"id"`
	Parent    string         `json:"parent,omitzero"`
	PID       int            `json:"pid"`              // of the owner
	Machine   string         `json:"machine,omitzero"` // the enrolled machine that it is in
	Command   string         `json:"command"`
	Harness   string         `json:"harness,omitzero"`
	Workspace string         `json:"workspace"`
	Profile   action.Profile `json:"profile"`
	Confined  bool           `json:"confined"`
	Started   time.Time      `json:"started"`
	Summary   Summary        `json:"summary"`
}

// A Notice is a line for a run's user. Its text is untrusted.
type Notice struct {
	Run  string `json:"run"`
	Text string `json:"text"`
	// Approval is set when the notice is a new question that nobody is watching.
	Approval string `json:"approval,omitzero"`
}

// A Call is a tool call that is about to run.
type Call struct {
	// Run names a run that this connection owns. A process inside a run leaves it out.
	Run   string         `json:"run,omitzero"`
	ID    string         `json:"id,omitzero"` // the provider's, if the harness gives it
	Tool  string         `json:"tool_name"`
	Input jsontext.Value `json:"tool_input"`
	Dir   string         `json:"cwd,omitzero"`
}

// CallDecision is final: allow or deny.
type CallDecision struct {
	Verdict action.Verdict `json:"decision"`
	Rule    string         `json:"rule"`
	Reason  string         `json:"reason"`
	// Approval is the question that was raised, or the approval that was used.
	Approval string `json:"approval,omitzero"`
	Seq      uint64 `json:"seq"`
}
