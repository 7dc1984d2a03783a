package wiring

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/level"
)

// An Install says what `agentctl integrations` puts in a harness's settings, and what it looks for there.
type Install struct {
	// Minimum is the oldest version whose hooks and settings work as they are used here.
	Minimum string
	// Hooks adds the hook, and Rules adds what restricts the harness, which Observe leaves out.
	Hooks, Rules func(Draft)
	// Servers lists the tables of MCP servers in a scope.
	Servers func(Scope) []Table
	// ServerVariables is the key that lists what a server inherits, if it does not inherit everything.
	ServerVariables string
	// Bypasses looks through the settings that the harness would load here.
	Bypasses func(*Survey)
	// Ignores says why the harness would silently pass over a JSON file that we can edit, or returns "". It is nil
	// for a harness that complains instead.
	Ignores func(data []byte) string
	// ProbePath and ProbeBody are the model request that verify sends, with %s for the text.
	ProbePath, ProbeBody string

	// Denials and Trials are for a harness with managed settings: the rules in them, and the ways of overriding
	// those that verify tries.
	Denials func(action.Profile) []string
	Trials  func(api.Exercise) []Trial
}

// A Scope is the user's settings, or one project's.
type Scope struct {
	Project string // empty for the user's
	// Dir and Beside are where the scope has the harness's files of those names.
	Dir, Beside string
}

// A Table is an object in a settings file. A key of "*" stands for every key.
type Table struct {
	File string
	Path settings.Path
}

// A Trial is one run of the real harness, with a scratch directory for its settings.
type Trial struct {
	Files     map[string]string // in that directory
	Args, Env []string
}

// A Draft collects what an install should hold, before any file is edited.
type Draft interface {
	// File is in the harness's directory for the install's scope, and UserFile in the user's.
	File(name string) File
	UserFile(name string) File
	Chosen() action.Profile
	// DeniedServers and AllowedServers name MCP servers. ConfiguredServers gives the key of each that is set up.
	DeniedServers() []string
	AllowedServers() []string
	ConfiguredServers() []settings.Path
}

// A File collects the entries of one settings file.
type File interface {
	Name() string
	Set(path settings.Path, value jsontext.Value)
	// Add puts a value in a list, and List makes sure that there is one.
	Add(path settings.Path, value jsontext.Value)
	List(path settings.Path)
	// Mode sets a permission mode, unless the user has chosen one of the stricter ones.
	Mode(path settings.Path, mode string, stricter ...string)
	// Hook adds agent-hook for an event. FixedHook also keeps it at one place in its list, counting from 0.
	Hook(event string, timeout int)
	FixedHook(event string, timeout int) (command string, position int)
	// Fill makes the file wholly ours.
	Fill(text string)
}

const (
	hookSeconds = int(api.HookTimeout / time.Second)
	// OwnFileNotice starts a file that is wholly ours.
	OwnFileNotice = "# Written by `agentctl integrations install`. Put your own rules in another file.\n"
)

// forbidden lists the commands that a harness's own rules refuse. They matter most outside a run, where nothing
// else stands between an agent and its own limits.
func forbidden(profile action.Profile) []string {
	commands := []string{
		"agentctl approve", "agentctl passphrase", "agentctl unlock", "agentctl secret import", "agentctl mcp enroll",
		"agentctl policy set", "agentctl policy allow-host", "agentctl integrations install",
		"agentctl integrations remove",
	}
	if profile == action.Strict {
		commands = append(commands, "sudo", "su", "doas")
	}
	return commands
}

// A Survey looks for bypasses in a harness's settings.
type Survey struct {
	*Wiring
	// Dirs are the harness's directories: the user's, then the project's.
	Dirs []string
	// Read returns a file's content, or nil.
	Read func(file string) []byte
	// Manages reports whether an install has set a key.
	Manages func(file string, key settings.Path) bool
	Found   []level.Sighting
}

// A surveyed is one settings file in a survey.
type surveyed struct {
	*Survey
	*settings.Document
	file string
}

// each returns the named files of the user and of the project. One that does not parse sets nothing, because the
// harness cannot read it either.
func (s *Survey) each(names ...string) (files []surveyed) {
	for _, dir := range s.Dirs {
		for _, name := range names {
			file := dir + "/" + name
			if doc, err := settings.Parse(file, s.Read(file)); err == nil {
				files = append(files, surveyed{s, doc, file})
			}
		}
	}
	return files
}

func (s *Survey) saw(b level.Bypass, where string) {
	s.Found = append(s.Found, level.Sighting{Bypass: b, Where: where})
}

// variable reports what a variable that a settings file sets would bypass.
func (s *Survey) variable(name, value, where string) {
	for _, seen := range s.Sightings(nil, []string{name + "=" + value}) {
		s.saw(seen.Bypass, where)
	}
}

// where reports b for each key that matches the dotted pattern and whose value passes test.
func (s surveyed) where(b level.Bypass, pattern string, test func(string) bool) {
	for _, path := range s.Expand(strings.Split(pattern, ".")) {
		if test(s.text(path)) {
			s.saw(b, path.String()+" in "+s.file)
		}
	}
}

// text is a string's content, or any other value's JSON.
func (s surveyed) text(path settings.Path) string { return strings.Trim(string(s.Get(path)), `"`) }

func serversIn(file, key string) func(Scope) []Table {
	return func(s Scope) []Table { return []Table{{s.Dir + "/" + file, settings.Path{key}}} }
}
