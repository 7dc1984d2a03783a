package action

// Marks that come from reading a tool call.
const (
	ChangesRemote   Mark = "changes_remote"    // pushes, publishes, deploys, or changes a cloud, cluster or database
	DiscardsWork    Mark = "discards_work"     // throws away changes or commits that may exist nowhere else
	WholeWorkspace  Mark = "whole_workspace"   // the target is the workspace itself, or its .git
	LargeCopy       Mark = "large_copy"        // a large file has to be copied before a change, for undo
	Unresolved      Mark = "unresolved"        // the target cannot be known before the call runs
	RunsLater       Mark = "runs_later"        // changes a start-up file, a hook, a schedule or a harness's settings
	OperatorCommand Mark = "operator_command"  // operates agentctl, or touches its files
	Disrupts        Mark = "disrupts"          // stops, wipes or reconfigures something on this machine
	Malformed       Mark = "malformed"         // the input is ambiguous, or past a limit
	RunsProjectCode Mark = "runs_project_code" // a known command that runs the workspace's own code, such as a test runner
	// writes a tool's own data directory in the home directory, where nothing sensitive is known to be
	ToolData Mark = "tool_data"
)

// Marks that a part has by its type or its scope, and does not list.
const (
	Credentials = Mark(CredentialAccess)
	Privileges  = Mark(Privileged)
)

// Marks lists every mark, for checking a rule that names one.
func Marks() []Mark {
	return []Mark{
		ChangesRemote, DiscardsWork, WholeWorkspace, Unresolved, RunsLater, OperatorCommand, Disrupts, Malformed,
		RunsProjectCode, ToolData, LargeCopy, Underway, NewLogin,
		ModelHost, Routed, Fetches, Redirected, Uploads, ForeignKey, HostedTool, CarriesSecret, Tunnelled, Granted,
		OutsideGrant,
		ReleasesValue, ReadOnlyTool, ChangedTool, OpaqueTool, Background, UnknownKey, ModelShape,
		ShareRead, ShareWrite, SharePort, SharePublish, ShareSocket, ShareSigning, ShareEditor, ShareClipboard,
		Requested, LeadsOut, Credentials, Privileges,
	}
}
