package action

// Marks that come from reading a tool call.
const (
	ChangesRemote   Mark = "changes_remote"   // pushes, publishes, deploys, or changes a cloud, cluster or database
	DiscardsWork    Mark = "discards_work"    // throws away changes or commits that may exist nowhere else
	WholeWorkspace  Mark = "whole_workspace"  // the target is the workspace itself, or its .git
	Unresolved      Mark = "unresolved"       // the target cannot be known before the call runs
	RunsLater       Mark = "runs_later"       // changes a start-up file, a hook, a schedule or a harness's settings
	OperatorCommand Mark = "operator_command" // operates agentctl, or touches its files
	Disrupts        Mark = "disrupts"         // stops, wipes or reconfigures something on this machine
	Malformed       Mark = "malformed"        // the input is ambiguous, or past a limit
	Gated           Mark = "gated"            // traffic that the gateway decides request by request, if the run is confined
	HostedCode      Mark = "hosted_code"      // code for a harness's own interpreter, which acts only through tool calls
)
