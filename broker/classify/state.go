package classify

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentctl/broker/harness"
)

// maxStates is how many possibilities are followed apart before they merge.
const maxStates = 12

// bindingsPerStep is how many bindings a search passes for one unit of work.
const bindingsPerStep = 64

// A state is one possibility for a shell's directory and variables. Branches,
// and a cd that may fail, leave several, and what follows is read under each.
type state struct {
	dir  string
	vars *binding
}

// A binding is a variable, an alias or a function, in a list that states share.
// One without a name is the boundary of a child process.
type binding struct {
	name     string
	values   []string
	body     *syntax.Stmt
	exported bool
	outer    *binding
	count    int // of the bindings up to this one
}

// Names that no variable can have.
const (
	positional = "@"
	funcPrefix = "function "
	aliasFix   = "alias "
	onExit     = "trap "
)

// An outcome is the states in which a command may succeed, and may fail.
type outcome struct{ ok, failed []state }

func either(states ...state) outcome { return outcome{states, states} }

func (o outcome) all() []state { return union(o.ok, o.failed) }

func (o outcome) or(p outcome) outcome { return outcome{union(o.ok, p.ok), union(o.failed, p.failed)} }

func union(a, b []state) []state {
	if len(a) == 0 {
		return b
	}
	for _, s := range b {
		if !slices.Contains(a, s) {
			a = append(slices.Clip(a), s)
		}
	}
	if len(a) > maxStates {
		return []state{merge(a)}
	}
	return a
}

// merge returns one state in which whatever differs among states is unknown.
func merge(states []state) state {
	merged := states[0]
	var names []string
	for _, s := range states[1:] {
		if s.dir != merged.dir {
			merged.dir = gap("PWD")
		}
		names = append(names, s.parted(states[0])...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		merged = merged.bind(binding{name: name, values: []string{gap(name)}, exported: true})
	}
	return merged
}

// parted returns the names that either state has bound since the two were one.
func (s state) parted(t state) (names []string) {
	for s.vars != t.vars {
		if t.size() > s.size() {
			s, t = t, s
		}
		names, s.vars = append(names, s.vars.name), s.vars.outer
	}
	return names
}

// same reports whether the states are known to have one directory and the same values.
func (s state) same(t state) bool {
	names := s.parted(t)
	return s.dir == t.dir && len(names) <= bindingsPerStep && !slices.ContainsFunc(names, func(name string) bool {
		a, b := s.find(name), t.find(name)
		return a == nil || b == nil || a.body != b.body || !slices.Equal(a.values, b.values)
	})
}

func (s state) size() int {
	if s.vars == nil {
		return 0
	}
	return s.vars.count
}

func (s state) bind(b binding) state {
	b.outer, b.count = s.vars, s.size()+1
	s.vars = &b
	return s
}

// set assigns a variable, which stays exported if it was.
func (s state) set(name string, values ...string) state {
	old := s.find(name)
	if old != nil && old == s.vars {
		s.vars = old.outer // so that a loop does not grow the list
	}
	return s.bind(binding{name: name, values: values, exported: name == "HOME" || (old != nil && old.exported)})
}

func (s state) export(name string, values ...string) state {
	return s.bind(binding{name: name, values: values, exported: true})
}

// child is the state of a process that s starts: it has only what was exported.
func (s state) child() state { return s.bind(binding{}) }

func (s state) find(name string) *binding {
	inherited := false
	for b := s.vars; b != nil; b = b.outer {
		switch {
		case b.name == "":
			inherited = true
		case b.name != name:
		case inherited && !b.exported:
			return nil
		default:
			return b
		}
	}
	return nil
}

// anyNumber stands for a process ID, a status or a sum: unknown, but no path.
const anyNumber = "N"

// values returns a variable's elements, or a gap.
func (r *reader) values(s state, name string) []string {
	r.steps += s.size() / bindingsPerStep
	b := s.find(name)
	if other, ok := r.unsteady[name]; ok && b != nil && other != strings.Join(b.values, " ") {
		return []string{strings.TrimSpace(strings.Join(b.values, " ") + "\n" + other)}
	}
	if b != nil {
		return b.values
	}
	switch name {
	case "HOME":
		return []string{r.env.Home}
	case "PWD":
		return []string{s.dir}
	case "USER", "LOGNAME":
		return []string{path.Base(r.env.Home)}
	case "TMPDIR":
		return []string{r.tempDir()}
	case "XDG_CONFIG_HOME":
		return []string{r.env.Home + "/.config"}
	case "KUBECONFIG":
		return []string{r.env.Home + "/.kube/config"}
	case "AWS_SHARED_CREDENTIALS_FILE":
		return []string{r.env.Home + "/.aws/credentials"}
	case "GOOGLE_APPLICATION_CREDENTIALS":
		return []string{r.env.Home + "/.config/gcloud/application_default_credentials.json"}
	case "SHELL", "BASH", "0":
		return []string{"/bin/sh"}
	case "IFS":
		return []string{" \t\n"}
	case "$", "!", "?", "#", "RANDOM", "SECONDS", "BASHPID", "UID", "LINENO":
		return []string{anyNumber}
	}
	for _, h := range harness.All() {
		if name != "" && name == h.WorkspaceVariable {
			return []string{r.env.Workspace}
		}
	}
	return []string{gap(name)}
}

func (r *reader) value(s state, name string) string { return strings.Join(r.values(s, name), " ") }

func (r *reader) tempDir() string {
	if len(r.env.Temp) == 0 {
		return "/tmp"
	}
	return r.env.Temp[0]
}
