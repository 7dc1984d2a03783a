// Package harness knows the agent programs: how to recognise one, what it keeps
// on disk, and how to start it with the hook in place and its routing pinned.
package harness

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Harness describes one agent program.
type Harness struct {
	Name    string // as agent-hook and the integrations commands spell it
	Title   string
	Command string // the executable's name
	Package string // its name in npm

	// Keys are the variables from which it reads a provider key.
	Keys []Key
	// State lists the logins and history that must be writable and must survive,
	// relative to the home directory. A name that ends in a slash is a directory.
	State []string
	// HomeVariable, if set in the environment, moves that state elsewhere.
	HomeVariable string

	// missingHookBlocks is set if it refuses every call once a hook's program is
	// gone, which would break it when agentctl is uninstalled.
	missingHookBlocks bool
	wire              func(l *Launch, program int, hook string) error
}

// A Key is a variable that holds a provider key, and the host the key is for.
type Key struct{ Variable, Host string }

// All returns the known harnesses.
func All() []*Harness { return []*Harness{&claude, &codex, &gemini} }

// Named returns the harness with that Name, or nil.
func Named(name string) *Harness {
	for _, h := range All() {
		if h.Name == name {
			return h
		}
	}
	return nil
}

// Detect returns the harness that a command line starts, or nil.
func Detect(command []string) *Harness {
	for _, h := range All() {
		if h.position(command) >= 0 {
			return h
		}
	}
	return nil
}

// packageRunners start a package by its name.
var packageRunners = []string{"npx", "bunx", "pnpx"}

// position is the index of the word that names h in command, or -1.
func (h *Harness) position(command []string) int {
	if len(command) == 0 {
		return -1
	}
	program := filepath.Base(command[0])
	if program == h.Command {
		return 0
	}
	if !slices.Contains(packageRunners, program) {
		return -1
	}
	i := 1 + slices.IndexFunc(command[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
	if command[i] == h.Package || strings.HasPrefix(command[i], h.Package+"@") {
		return i
	}
	return -1
}
