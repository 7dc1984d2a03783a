// Package toolenv makes a run's environment: it takes the credentials out, learns
// where the user's tools fetch from, and points those tools at the gateway.
package toolenv

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/wiring"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/platform/dirs"
)

// Variables hold an environment by name.
type Variables map[string]string

// Parse reads NAME=VALUE pairs.
func Parse(pairs []string) Variables {
	v := Variables{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			v[name] = value
		}
	}
	return v
}

// List returns NAME=VALUE pairs, in order.
func (v Variables) List() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, name+"="+v[name])
	}
	return pairs
}

// movers are the variables that move a directory out of the home.
var movers = []struct{ usual, variable string }{
	{".config/", "XDG_CONFIG_HOME"}, {".local/share/", "XDG_DATA_HOME"}, {".cache/", "XDG_CACHE_HOME"},
	{".cargo/", "CARGO_HOME"},
}

// Moved returns where variables have put a path that is usually in the home.
func (v Variables) Moved(path string) (at []string) {
	for _, m := range movers {
		if rest, ok := strings.CutPrefix(path, m.usual); ok && filepath.IsAbs(v[m.variable]) {
			at = append(at, filepath.Join(v[m.variable], rest))
		}
	}
	return at
}

// An Env is one command's environment while it is being made. Describe comes
// before the run is registered, and Child after.
type Env struct {
	Vars Variables
	// Given are the --env flags: NAME or NAME=VALUE.
	Given     []string
	Home, Dir string
	Dirs      dirs.Layout
	Harness   *harness.Harness // nil if the command is none
	// InRun says that the launcher is itself in a run, and Task that the command is a task.
	InRun, Task bool
	Tools       *Tools
	Repo        *gitrepo.Repository
	Scratch     *rundir.Scratch
	Sandbox     *Sandbox // nil for an unconfined command
	// Say tells the user something.
	Say func(text string)

	// withheld are the variables that are left out, and keys those that get stand-ins.
	withheld []string
	keys     []api.ProviderKey
	roots    []byte // the extra CA certificates that the user's tools trust
	learned  learned
	models   wiring.Models // what the user's settings for the harness say
	clouds   *Clouds
}

// A Sandbox is what the environment must say about a command's confinement.
type Sandbox struct {
	AgentSocket, Temp string
	// Sockets are those of other programs that the command can reach.
	Sockets []string
	// Signs says that signing is shared with the run from its start.
	Signs bool
}

// Describe takes the credentials out of the environment, and adds to spec what the
// broker must know of it.
func (e *Env) Describe(spec *api.RunSpec) (err error) {
	if !e.InRun { // a nested run gets these from its parent
		if spec.Task == "" && spec.Exercise == "" {
			e.learned = e.learn()
		}
		e.roots = e.extraRoots()
		spec.Remotes, spec.Registries, spec.Proxy = e.Repo.TrustedRemotes(e.Dirs), e.learned.Registries, e.parentProxy()
		spec.PushRemotes = e.Repo.PushRemotes(e.Dirs)
	}
	names := !e.InRun && spec.Exercise == ""
	if names && e.Harness != nil { // also for a script that starts it, since its copy of the settings has no keys
		e.models = wiring.For(e.Harness).Models(spec.Command, e.Vars.List())
		maps.Copy(e.Vars, e.models.Vars)
	}
	kept := e.applyGiven(spec)
	e.Clouds() // while the variables still hold the keys
	if names {
		e.nameModels(spec)
	}
	err = e.sortCredentials(kept, spec)
	spec.Keys = e.keys
	return err
}
