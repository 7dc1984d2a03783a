// Package mechanisms is the one statement of what each protection does and does not do.
// agentctl status --json prints it, and a test holds docs/security.md to it.
package mechanisms

// A Mechanism is one protection. Its texts are sentences for a person, about Linux.
type Mechanism struct {
	Name string `json:"name"`
	// Page is the manual's, in docs.
	Page     string   `json:"page"`
	Covers   string   `json:"covers"`
	Acts     string   `json:"acts"`
	Default  string   `json:"default"`
	Fails    string   `json:"on_failure"`
	Bypasses []string `json:"bypasses"`
	// Test is a directory of the source tree, and the test in it that shows the mechanism at work.
	Test string `json:"test"`
}

const (
	before      = "Before the effect"
	inEveryRun  = "On in every run"
	whenSandbox = "On in a confined run"
	noStart     = "The run does not start"
)

// All returns every mechanism.
func All() []Mechanism {
	return []Mechanism{{
		Name: "Gateway", Page: "gateway.md", Covers: "Each request and push that a run sends",
		Acts: before, Default: inEveryRun, Fails: "The request is refused",
		Bypasses: []string{"An unconfined program can ignore it", "An allowed host takes whatever a request carries"},
		Test:     "broker/internal/gateway TestAnUnlistedHostIsRefusedBeforeItIsResolved",
	}, {
		Name: "Tool call gate", Page: "policy.md", Covers: "The tool calls in a model's replies",
		Acts: "Before the harness sees the call", Default: inEveryRun, Fails: "The reply is withheld",
		Bypasses: []string{"It cannot see inside a script"},
		Test:     "broker/internal/gateway TestCallsAreGatedInCompressedRepliesAndTheirResultsRecorded",
	}, {
		Name: "Redaction", Page: "redaction.md", Covers: "Secrets in what a run sends",
		Acts: before, Default: "On, except under Observe", Fails: "The request is refused",
		Bypasses: []string{"A secret that is split, encrypted or of an unknown kind"},
		Test:     "tests/e2e TestNoKindOfSecretReachesTheProviderAndARestartChangesNoByte",
	}, {
		Name: "Hook", Page: "integrations.md", Covers: "Each tool call that a harness reports",
		Acts: before, Default: "On for a harness that has hooks", Fails: "The call is denied",
		Bypasses: []string{"A harness that does not obey it", "Files that the harness reads for itself"},
		Test:     "tests/e2e TestAnUnwatchedQuestionIsDeniedAndItsRetryPassesOnce",
	}, {
		Name: "MCP mediator", Page: "mcp.md", Covers: "An MCP server's calls and tool definitions",
		Acts: before, Default: "On over HTTP in a run; on stdio, once the server is wrapped", Fails: "The call is denied",
		Bypasses: []string{"A server can do more than a call says", "A stdio server that is not wrapped"},
		Test:     "tests/e2e TestWrapForwardsOnlyWhatIsAllowed",
	}, {
		Name: "Sandbox", Page: "sandbox.md", Covers: "The files, sockets and network that a run can reach",
		Acts: before, Default: "On, unless --no-sandbox is given", Fails: noStart,
		Bypasses: []string{"A share gives what it names", "The workspace is the run's to change"},
		Test:     "tests/sandbox TestCredentialsAreHidden",
	}, {
		Name: "Rules on paths", Page: "policy.md", Covers: "Scripts that read or write a path that a rule denies",
		Acts: before, Default: whenSandbox, Fails: noStart,
		Bypasses: []string{"Git's history", "A copy under another name"},
		Test:     "tests/fleet TestProductionsSettingsAreOutOfReach",
	}, {
		Name: "Rules on programs", Page: "policy.md", Covers: "Scripts that start a program that a rule names",
		Acts: before, Default: whenSandbox, Fails: "The program does not start",
		Bypasses: []string{"A renamed copy", "A library that does the same work"},
		Test:     "tests/fleet TestTerraformDoesNotApply",
	}, {
		Name: "Undo", Page: "undo.md", Covers: "Changes to the workspace, and to paths that are shared to write",
		Acts: "Saves before each change; restores on request", Default: whenSandbox, Fails: "The change is refused",
		Bypasses: []string{"Whatever is not a file, such as a push or a database's rows"},
		Test:     "tests/sandbox TestOneCommandRestoresAWreckedWorkspace",
	}, {
		Name: "Holding", Page: "held.md", Covers: "Files that would make a program run later, outside",
		Acts: "Before the effect for git's own files; for the rest, when the run ends", Default: whenSandbox,
		Fails:    "The next run in the workspace holds them",
		Bypasses: []string{"A tool that you start during the run", "Code that you run yourself, such as a Makefile"},
		Test:     "tests/sandbox TestWhatWouldRunLaterIsHeldAtAnyDepthUntilItIsAccepted",
	}, {
		Name: "Managed settings", Page: "integrations.md", Covers: "A harness's own rules, and keeping its hook on",
		Acts: "As the harness starts", Default: "Off until they are installed with sudo", Fails: "The tool's level drops",
		Bypasses: []string{"Other harnesses", "Settings that an organisation serves in their place"},
		Test:     "tests/clients TestTheManagedHookOutlastsTheUsersSettings",
	}, {
		Name: "Administrator's floor", Page: "fleet.md", Covers: "Users' and projects' rules, flags, routes and tunnels",
		Acts: before, Default: "Off until the administrator writes a policy", Fails: noStart,
		Bypasses: []string{"A user can answer a question", "A user can work without agentctl"},
		Test:     "tests/fleet TestTheProfileHoldsButForWhatIsLeftToTheUser",
	}, {
		Name: "Mandatory runs", Page: "fleet.md", Covers: "A hooked harness's tool calls outside a run",
		Acts: before, Default: "Off until the administrator sets require_run", Fails: "The call is denied",
		Bypasses: []string{"A harness whose hook is not in managed settings", "A broker of the user's own making"},
		Test:     "tests/fleet TestNoToolCallIsMadeOutsideARun",
	}, {
		Name: "Audit chain", Page: "audit.md", Covers: "Decisions, shares, programs, changed files, hosts and cost",
		Acts: "Before a decision's effect; afterwards for the rest", Default: inEveryRun, Fails: "The action is denied",
		Bypasses: []string{
			"Whoever has the key can rewrite it, which only heads kept elsewhere show", "Reads leave no record",
		},
		Test: "tests/e2e TestAuditFailedWriteDeniesAndThenRecovers",
	}, {
		Name: "Tunnel", Page: "gateway.md", Covers: "The connection only: its payload is Unmeasured",
		Acts: "Before the connection", Default: "Off until config.json lists a host", Fails: "The connection is refused",
		Bypasses: []string{"Anything can travel inside"},
		Test:     "broker/internal/gateway TestATunnelledHostShowsItsOwnCertificateAndIsUnmeasured",
	}, {
		Name: "Sensor", Page: "sensor.md", Covers: "Programs, files and connections, and harnesses outside a run",
		Acts: "Afterwards: it stops nothing", Default: "Off until it is installed", Fails: "The gap is recorded",
		Bypasses: []string{"Payloads of programs that have their own TLS"},
		Test:     "broker/internal/sensorlink TestEventsAreObservedInTheirRunBeforeItsEnd",
	}}
}
