package wiring

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentctl/broker/harness"
	"agentctl/platform/dirs"
)

// A Launch is a command that is about to start under a run.
type Launch struct {
	Command []string
	// Env is the child's whole environment, with the run's routing already in it.
	Env []string
	// Hook is the absolute path of agent-hook, as the child sees it.
	Hook string
	// Dir and Scratch are private directories that last as long as the run, and
	// that the child sees at the same paths. It can write Scratch, and should not
	// be able to write Dir.
	Dir, Scratch string
	// Briefing, if set, is added to what the model is told.
	Briefing string
	// Seatbelt says that the child is in a sandbox that lets it make none of its own.
	Seatbelt bool

	// Own is the user's directory of the harness, and Copy where the child's copy of it is kept. Both are empty if
	// the child has the real one.
	Own, Copy string
	// Allowances are what the harness was told not to ask again in earlier runs, by their dotted keys.
	Allowances map[string][]string

	state string // the harness's directory, as the child sees it
}

// routing are the variables that tie a process to its run. No settings file may
// change them, or set one that the launcher left unset.
var routing = []string{
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
	"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", dirs.SocketVariable, dirs.TokenVariable, dirs.RunVariable,
}

// Wire changes l.Command and l.Env so that the harness calls the hook, and so
// that no settings file undoes the routing. It edits none of the user's files.
func (w *Wiring) Wire(l *Launch) error {
	hook, err := w.HookCommand(l.Hook)
	if err != nil {
		return err
	}
	l.Command, l.Env = slices.Clone(l.Command), slices.Clone(l.Env)
	for _, pair := range w.Env {
		name, value, _ := strings.Cut(pair, "=")
		l.setenv(name, cmp.Or(l.getenv(name), value))
	}
	if l.Seatbelt && w.sandboxVariable != "" {
		l.setenv(w.sandboxVariable, "false")
	}
	if w.launch == nil {
		return nil
	}
	l.state, _ = w.Files.Locate(l.getenv("HOME"), l.getenv(w.Files.Variable))
	l.Own, l.Copy = cmp.Or(l.Own, l.state), cmp.Or(l.Copy, l.state)
	return w.launch(l, max(w.Position(l.Command), 0), hook)
}

// Lift moves to the environment what a leading env sets about the harness's models and directory, so that a key
// there gets a stand-in like any other.
func (w *Wiring) Lift(command, environ []string) (rest, lifted []string) {
	lifted = slices.Clone(environ)
	for i, word := range command {
		name, _, _ := strings.Cut(word, "=")
		leads := i < w.Position(command) && harness.IsAssignment(word)
		if leads && (isAboutModels(name, w.Harness) || name == w.Files.Variable) {
			lifted = append(lifted, word)
		} else {
			rest = append(rest, word)
		}
	}
	return rest, lifted
}

// HookCommand is the shell line with which the harness runs the agent-hook at path.
// A run and an install use the same line, so that the harness runs it only once.
func (w *Wiring) HookCommand(path string) (string, error) {
	quoted, err := syntax.Quote(path, syntax.LangPOSIX)
	if err != nil {
		return "", fmt.Errorf("the path of agent-hook: %w", err)
	}
	if w.missingHookBlocks {
		return "test ! -e " + quoted + " || " + quoted + " " + w.Name, nil
	}
	return quoted + " " + w.Name, nil
}

// inherited names the variables that the harness's own children need to reach the gateway.
func (l *Launch) inherited() []string {
	names := append(slices.Clone(routing), "NODE_OPTIONS", "NODE_USE_ENV_PROXY")
	proxy, roots := l.getenv("HTTPS_PROXY"), l.getenv("SSL_CERT_FILE")
	for _, pair := range l.Env {
		if name, value, _ := strings.Cut(pair, "="); value != "" && (value == proxy || value == roots) &&
			!slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (l *Launch) getenv(name string) string {
	for _, pair := range slices.Backward(l.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (l *Launch) setenv(name, value string) {
	l.Env = slices.DeleteFunc(l.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	l.Env = append(l.Env, name+"="+value)
}
