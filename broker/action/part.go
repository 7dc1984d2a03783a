package action

import (
	"slices"
	"strconv"
	"strings"
)

// A Part is one effect of an action. Each part is judged alone, and the action
// gets the strictest result.
type Part struct {
	Type  Type  `json:"action_type"`
	Scope Scope `json:"scope"`
	Tier  Tier  `json:"confidence_tier"`
	// Command is the simple command behind this part in its plain form: without
	// wrappers, assignments or redirections. For a task it is the pin's digest
	// and for an MCP call the tool's name, so that Key covers them too.
	Command string `json:"command,omitzero"`
	// Wrappers are the commands that start it, outermost first, each with its
	// one-letter options and nothing else, such as "bash -c".
	Wrappers []string `json:"wrappers,omitzero"`
	// Context is whatever else selects the effect: a digest of the code on
	// standard input, a variable such as AWS_PROFILE, an MCP server's name.
	Context string `json:"context,omitzero"`
	// Paths are absolute, with symbolic links resolved.
	Paths   []string `json:"paths,omitzero"`
	Host    string   `json:"host,omitzero"`
	Method  string   `json:"method,omitzero"`
	Service Service  `json:"service,omitzero"`
	// Ref is the full name of a git ref that is pushed, or "*" if it could be any.
	Ref string `json:"ref,omitzero"`
	// Repository is where Ref is pushed, as in git.example.com/team/app. For a command
	// that is judged outside a run, it is the remote's name.
	Repository string `json:"repository,omitzero"`
	// Port is the one that a share names.
	Port uint16 `json:"port,omitzero"`
	// Servers are the command lines or URLs of the MCP servers that the call may
	// be for: one, unless several offer the tool, and none if no mediator knows it.
	Servers []string `json:"servers,omitzero"`
	// OwnRoute is set when Host is routed by the user, and not by the administrator.
	OwnRoute *OwnRoute `json:"own_route,omitzero"`
	Marks    []Mark    `json:"marks,omitzero"`
	// Evidence says what in the parameters led to this reading.
	Evidence string `json:"evidence,omitzero"`
}

// An OwnRoute says what a part would be without the user's route.
type OwnRoute struct {
	// To is the other machine that the route leads to, if it names one.
	To string `json:"to,omitzero"`
	// Model says that the host is a model API whether or not the route says so.
	Model bool `json:"model,omitzero"`
}

// Has reports whether the part carries the mark.
func (p *Part) Has(m Mark) bool {
	switch m {
	case Credentials:
		return p.Type == CredentialAccess
	case Privileges:
		return p.Scope == Privileged
	}
	return slices.Contains(p.Marks, m)
}

// Key is equal for two parts that ask the same question. An approval that is
// wider than one use is bound to keys.
func (p *Part) Key() string {
	fields := []string{string(p.Type), string(p.Scope), p.Command, p.Context, p.Host, p.Method}
	for _, m := range p.Marks {
		fields = append(fields, string(m))
	}
	if p.Ref != "" {
		fields = append(fields, "ref "+p.Ref, p.Repository)
	}
	if p.Port != 0 {
		fields = append(fields, "port "+strconv.Itoa(int(p.Port)))
	}
	return strings.Join(append(fields, p.Paths...), "\x00")
}

// Type is what a part does.
type Type string

// The action types.
const (
	Read                Type = "read"
	List                Type = "list"
	Write               Type = "write"
	Move                Type = "move"
	Delete              Type = "delete"
	Execute             Type = "execute"
	Network             Type = "network"
	CredentialAccess    Type = "credential_access"
	ConfigurationChange Type = "configuration_change"
	AgentInternal       Type = "agent_internal"
	Unknown             Type = "unknown"
)

// Scope is how far a part reaches.
type Scope string

// The scopes.
const (
	Local      Scope = "local"      // no lasting target, or the temporary directory
	Repository Scope = "repository" // inside the workspace
	System     Scope = "system"     // this machine, outside the workspace
	Remote     Scope = "remote"     // another machine
	Privileged Scope = "privileged" // another user's rights
)

// Tier says how surely a part's effects are known. Higher is less sure.
type Tier int

// The confidence tiers.
const (
	Visible Tier = 1 + iota // the effects are in the parameters
	Known                   // they follow from known commands
	Opaque                  // the entry point is visible, the behaviour is not
	Hidden                  // what would run cannot be inspected
)

// Service ties a command to the requests that it will make, where the command
// does not name the host. Approving the command then covers them.
type Service string

// The services.
const (
	GitRemote Service = "git"      // one of the workspace's git remotes
	Registry  Service = "registry" // a package registry that the user's tools are set to use
	GitHubAPI Service = "github"   // the API behind gh
)

// A Mark is a fact about a part that its type and scope do not carry. Whoever
// builds the part sets it, and the profiles' rules match on it.
type Mark string

// Marks that the gateway and the engine set. Those that come from reading a
// tool call are in marks.go.
const (
	ModelHost     Mark = "model_host"         // the host is a model API
	Routed        Mark = "routed"             // a route in config.json names the host
	Fetches       Mark = "fetches"            // only reads: GET, HEAD, git fetch, a GraphQL query
	Redirected    Mark = "redirected"         // a read that a server sent on from one that a person approved
	Uploads       Mark = "uploads"            // a file upload to a model host
	ForeignKey    Mark = "foreign_key"        // a model request under an API key that is not the run's
	UnknownKey    Mark = "unknown_key"        // the same, in a run that was launched with no key for the host
	ModelShape    Mark = "model_shape"        // a request with a model API's shape, to a host that is not known to be one
	NewLogin      Mark = "new_login"          // would replace a harness's login, perhaps at a script's wish
	Underway      Mark = "underway"           // a write that the sandbox has stopped a program at, with runs_later
	HostedTool    Mark = "hosted_tool"        // a tool that the provider runs itself
	CarriesSecret Mark = "carries_secret"     // a secret bound for a host that is not trusted with it
	Tunnelled     Mark = "tunnelled"          // the payload is not inspected
	Granted       Mark = "granted"            // uses a credential within a grant that a person gave
	OutsideGrant  Mark = "outside_grant"      // would use a standing login for more than reading
	ReleasesValue Mark = "releases_secret"    // a task that is given a vault secret
	ReadOnlyTool  Mark = "read_only_tool"     // an MCP tool that was pinned as read-only
	ChangedTool   Mark = "changed_tool"       // an MCP tool whose definition differs from its pin
	Background    Mark = "harness_background" // a harness's own telemetry or plugin check
	OpaqueTool    Mark = "opaque_tool"        // an MCP tool whose arguments do not show its effect
)
