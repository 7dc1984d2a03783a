// Package harness describes the agent programs that agentctl knows. It holds data only, in a file for each, and
// imports nothing else of ours, so every program can use it.
//
// Paths are relative and slash-separated. One that ends in a slash is a directory, with all that it holds.
package harness

import (
	"path/filepath"
	"regexp"
	"strings"
)

// All returns the known harnesses. Callers must not change them.
func All() []*Harness { return []*Harness{&claude, &codex, &gemini, &opencode, &copilot, &pi, &qwen} }

// A Harness describes one agent program.
type Harness struct {
	Name    string // as agent-hook, the protocol and the integrations commands spell it
	Title   string
	Command string // the executable's name
	Package string // its name in npm
	// Programs are how the paths end to which Command may be a link. They may have wildcards.
	Programs []string

	// Keys are the variables from which it reads a provider key. The first is for its usual provider.
	Keys []Key
	// AnyProvider is set if it can use any provider, and so gets a stand-in for every provider's key.
	AnyProvider bool
	// Clouds are its own variables for using one.
	Clouds Clouds
	// RootsVariable names the certificates that it trusts.
	RootsVariable string
	// WorkspaceVariable, if it has one, gives its commands the workspace's path.
	WorkspaceVariable string
	// TempVariable, if it has one, stands in for TMPDIR, which it then ignores.
	TempVariable string
	// Preferences is the domain of macOS's preferences that it must be able to read, if there is one.
	Preferences string
	// Env turns off what it would fetch or report for its own sake, unless the user has set the variable.
	Env []string

	Files Files
	Login Login
	// Checks are what it fetches to see that it can reach its provider. It does not start without them.
	Checks []Endpoint
	// Chores are what it sends for its own sake, and no flag turns off. They are denied without troubling anyone.
	Chores []Endpoint

	Tools  Tools
	Hook   Hook
	Stream Stream
	// Editor is set for a harness that can work with an editor that did not start it.
	Editor *Editor
	// Managed is set for the harness whose managed settings agent-helper places.
	Managed *Managed
}

// A Key is a variable that holds a provider key, the provider's name, and the host that the key is for.
type Key struct{ Variable, Provider, Host string }

// Clouds lists the variables that switch a harness to a cloud, and those with which it sends no login there.
type Clouds struct{ Bedrock, Vertex, Others, NoAWSLogin, NoGoogleLogin []string }

// An Endpoint is a path on a host, with everything below it.
type Endpoint struct{ Host, Path string }

// AnyHost stands, in a chore, for a host that the user chooses.
const AnyHost = "*"

// Covers reports whether a request for that host and path is for e.
func (e Endpoint) Covers(host, path string) bool {
	return (e.Host == host || e.Host == AnyHost) && strings.HasPrefix(path+"/", e.Path+"/")
}

// Files says what a harness keeps on disk.
type Files struct {
	// Dir holds its settings, in the home and in a project.
	Dir string
	// Beside is a file of settings that it keeps next to Dir in the home, if there is one.
	Beside string
	// Variable, if set in the environment, moves Dir and puts Beside inside it. With VariableIsHome it names
	// Dir's parent instead.
	Variable       string
	VariableIsHome bool

	// Apart are other directories of its own in the home, of which a confined run has its own. Logins are the
	// credentials there.
	Apart, Logins []string

	// A confined run has a copy of Dir, made as the next lists say. Their names are in Dir, and may have wildcards.
	// Beside goes by its own name. Of what they leave out, only scripts and notes are copied.

	// Credentials are never copied, but for a login's stand-ins.
	Credentials []string
	// Settings are what it obeys or runs. They are copied, and a run's change to one is held.
	Settings []string
	// Instructions are for its model, in every project. They are copied and held as Settings are.
	Instructions []string
	// Documents are the JSON and TOML files among those in which only some keys matter.
	Documents []Document
	// History is plain data, which a run shares with the outside.
	History []string
	// ByPath is the part of History that has a directory for each place in which the harness was started. That is
	// named for the path, with a dash for all but letters and digits. A run has only those of its workspace.
	ByPath string
	// Scratch is what it makes again when it is missing. A run has its own, even inside History.
	Scratch []string
	// Notes are the directories where its own tools write plans and memories.
	Notes []string

	// Project are what it obeys or runs from a project, and Machine from the root directory.
	Project, Machine []string
	// Extensions are a project's skills, agents and the like. An agent may be asked to write one, but each can name
	// a program, so a change is held as one to Project is.
	Extensions []string
	// Variables are those in a project's .env that would have it start a program, if it reads that file.
	Variables []string
	// Allowances is the file in a project where it notes what the user need not be asked again. Its Plain keys
	// are those notes.
	Allowances Document
}

// A Document sorts the keys of a settings file. A key is dotted, has "*" for any one name, and covers the keys
// below it. The lists are tried in order, and a change to a key that is in none is held.
type Document struct {
	Name string
	// Plain keys name no program and loosen nothing, so a run's changes to them are merged back.
	Plain []string
	Held  []string
	// Private keys stay as the run set them, for runs in that workspace only.
	Private []string
	// ByFolder is the key, if there is one, below which it keeps a table for each folder by its path. A run is given
	// only those for its workspace.
	ByFolder string
	// Withheld keys hold credentials, and are left out of a run's copy. They may have wildcards within a name.
	Withheld  []string
	Providers Providers
}

// Providers says where a document sets up model providers. In each key, "*" is a provider's name.
type Providers struct {
	Key, URL string
	// Reference is the format of a value that stands for a variable. A run's copy has one in place of each key.
	Reference string
}

// StoredKeyVariable is the variable in which a run has the stand-in for a key that is stored under a provider's name.
func StoredKeyVariable(provider string) string {
	return "STORED_" + regexp.MustCompile(`\W`).ReplaceAllString(strings.ToUpper(provider), "_") + "_API_KEY"
}

// Referent returns the variable that a value in Providers stands for, or says that it is literal. A value that is
// neither stands for a file or a command.
func Referent(value string) (variable string, literal bool) {
	if m := regexp.MustCompile(`^(?:\{env:|\$\{?)(\w+)\}?$`).FindStringSubmatch(value); m != nil {
		return m[1], false
	}
	return "", !strings.HasPrefix(value, "!") && !strings.HasPrefix(value, "{file:")
}

// A Login is how a harness gets a subscription's token, and keeps it fresh.
type Login struct {
	Provider string
	// Secrets say where it keeps each. The first one's file is copied with only its secrets and its Plain keys.
	Secrets []Secret
	// These keys in that file go with a new token: when it expires, in Unix milliseconds; when it was issued, as
	// RFC 3339 has it; and the list of its scopes.
	Expires, Issued, Scopes string
	// Keychain is the service of the item that takes that file's place on macOS, if one does.
	Keychain string

	// Tokens are the endpoints that issue, renew and check tokens.
	Tokens []Endpoint
	// Steps are the other endpoints that logging in needs.
	Steps []Endpoint
	// Pages are where it sends the user's browser, which then comes back to a port that it listens on.
	Pages []Endpoint
	// Env has it log in without such a port, in a confined run.
	Env []string
}

// A Secret is the dotted key, in one of Documents, that holds a part of a login.
type Secret struct {
	Role      Role
	File, Key string
}

// A Role is the part that a secret plays in a login.
type Role string

// The roles.
const (
	Access   Role = "access"
	Refresh  Role = "refresh"
	Identity Role = "identity"
	APIKey   Role = "key"
)

// Tools names a harness's own tools by what they do, where their parameters do not show it. A name may end in "*".
type Tools struct {
	Read, Write []string // a file
	Search      []string // the contents of a tree
	List        []string // the names in a tree
	// Internal tools only keep the harness's own books, or start agents whose calls are judged in turn.
	Internal []string
	// Forward tools call the tool that their "name" gives, with their "arguments".
	Forward []string
	// Acts are the uses of those that do more, and so are asked about.
	Acts []Act
}

// An Act is a call to Tool, unless the value of Parameter is one of Unless. A value that is left out is "".
type Act struct {
	Tool, Parameter string
	Unless          []string
	// Does completes a sentence that starts with the tool's name.
	Does string
	// Discards says that it loses work here. Otherwise it changes something on the vendor's machines.
	Discards bool
}

// A Hook says how agent-hook talks to a harness. It is zero for one whose calls only the gateway decides.
type Hook struct {
	// A denial is DenialStart, the reason as a JSON string, and DenialEnd.
	DenialStart, DenialEnd string
	// UncheckedMode is the permission_mode in which the harness's own rules are off, if it reports one.
	UncheckedMode string
}

// preToolUse starts the denial of a PreToolUse hook, which several harnesses share.
const preToolUse = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny",` +
	`"permissionDecisionReason":`

// A Stream says how a harness reads a model's reply.
type Stream struct {
	// UserAgent starts its requests' User-Agent, in lower case. Give it only for a harness that answers a call
	// to a missing tool with an error for the model, and carries on.
	UserAgent string
	// KeepAlive is the event that resets its idle timer in a Responses stream, if it has one.
	KeepAlive string
	// Echoes is set if a denied call to exec, exec_command or apply_patch must be turned into one that repeats the
	// denial, because the provider remembers the call that it made.
	Echoes bool
}

// An Editor says how a harness finds an editor's MCP server, and what it may ask of it from a run.
type Editor struct {
	Flag  string // with which the user asks for an editor
	Locks string // the directory, in Dir, where each editor notes its port and token
	// PortVariable is set in the editor's own terminal. Header carries the token.
	PortVariable, Header string
	// Tools are those of the editor's that only show things.
	Tools []string
}

// Managed describes settings that only an administrator can change.
type Managed struct {
	// Served is the path on a model host from which the harness fetches settings that displace them.
	Served string
}

// Named returns the harness with that Name, or nil.
func Named(name string) *Harness {
	for _, h := range All() {
		if h.Name == name {
			return h
		}
	}
	return nil
}

// Names returns the Name of every harness.
func Names() []string { return Collect(func(h *Harness) []string { return []string{h.Name} }) }

// Commands returns the Command of every harness.
func Commands() []string { return Collect(func(h *Harness) []string { return []string{h.Command} }) }

// Hooked reports whether the harness asks agent-hook about each call.
func (h *Harness) Hooked() bool { return h.Hook != Hook{} }

// Collect joins one list from every harness.
func Collect[T any](list func(*Harness) []T) (all []T) {
	for _, h := range All() {
		all = append(all, list(h)...)
	}
	return all
}

// InDir returns names, which are relative to Dir, as paths relative to its parent.
func (f *Files) InDir(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, f.Dir+"/"+name)
	}
	return paths
}

// Locate says where the harness has Dir and Beside, given the home and the value of Variable.
func (f *Files) Locate(home, variable string) (dir, beside string) {
	parent := home
	switch {
	case variable == "":
		dir = filepath.Join(home, f.Dir)
	case f.VariableIsHome:
		dir, parent = filepath.Join(variable, f.Dir), variable
	default:
		dir, parent = filepath.Clean(variable), variable
	}
	if f.Beside == "" {
		return dir, ""
	}
	return dir, filepath.Join(parent, f.Beside)
}
