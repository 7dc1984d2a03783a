package policy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

// GetLimits is the broker's method that gives a launcher the Limits for a run.
var GetLimits = api.Method[api.LimitsFor, *Limits]{Name: "policy.limits"}

// FetchLimits asks the broker which rules bind the scripts of a run that is about to start.
func FetchLimits(ctx context.Context, conn *rpc.Conn, run api.LimitsFor) (*Limits, error) {
	return GetLimits.Call(ctx, conn, run)
}

// Limits are the rules that bind a run's scripts as well as its tool calls: those
// that deny a path, and those that deny or ask about a command.
type Limits struct {
	Workspace string `json:"workspace"`
	Home      string `json:"home"`
	// Confined says that policy requires the run to be.
	Confined bool `json:"require_confined,omitzero"`
	// Layers holds the rules of each layer that has such a rule. The strictest holds.
	Layers []File `json:"layers,omitempty"`
}

// Limits returns those of a run in the workspace. Under Observe only the administrator's hold.
func (l Layers) Limits(workspace, home string, chosen action.Profile) *Limits {
	limits, layers := &Limits{Workspace: workspace, Home: home}, []*File{l.Admin, l.User, l.Project}
	if l.Profile(chosen) == action.Observe {
		layers = layers[:1]
	}
	binds := func(r Rule) bool { return r.limitsPaths() || r.limitsPrograms() }
	for _, f := range layers {
		if f == nil {
			continue
		}
		limits.Confined = limits.Confined || f.RequireConfined
		if slices.ContainsFunc(f.Rules, binds) {
			limits.Layers = append(limits.Layers, File{Rules: f.Rules})
		}
	}
	return limits
}

func (r *Rule) limitsPaths() bool {
	m := &r.Match
	return r.Decision == action.Deny && m.Path != nil && m.Host == nil && m.Command == nil
}

func (r *Rule) limitsPrograms() bool { return r.Decision != action.Allow && r.Match.Command != nil }

func (l *Limits) rules(yield func(*Rule) bool) {
	for _, f := range l.Layers {
		for i := range f.Rules {
			if !yield(&f.Rules[i]) {
				return
			}
		}
	}
}

func (l *Limits) any(holds func(*Rule) bool) bool {
	for r := range l.rules {
		if holds(r) {
			return true
		}
	}
	return false
}

// HasPaths reports whether any rule denies a path.
func (l *Limits) HasPaths() bool { return l.any((*Rule).limitsPaths) }

// HasPrograms reports whether any rule denies or asks about a command.
func (l *Limits) HasPrograms() bool { return l.any((*Rule).limitsPrograms) }

// Names reports whether a rule could stop the program, which is a name or a path.
// Only then does its start need a decision.
func (l *Limits) Names(program string) bool {
	program = fold(path.Base(program), true)
	return l.any(func(r *Rule) bool {
		return r.limitsPrograms() && r.Match.Command.any(func(pattern string) bool {
			word, _, _ := strings.Cut(pattern, " ")
			return wildcard(fold(path.Base(word), true), program)
		})
	})
}

// Access is what a run's programs may do with a path.
type Access int

// The kinds of Access, from the loosest.
const (
	Open Access = iota
	ReadOnly
	Hidden
)

// Path returns the access that the rules leave to an absolute path, and the rule
// that limits it. It does not look at the disk.
func (l *Limits) Path(name string) (access Access, rule string) {
	if id := l.denies(action.Read, name); id != "" {
		return Hidden, id
	}
	if id := l.denies(action.Write, name); id != "" {
		return ReadOnly, id
	}
	return Open, ""
}

// DeniesWriting returns the rule that denies writing an absolute path, or "".
func (l *Limits) DeniesWriting(name string) (rule string) { return l.denies(action.Write, name) }

func (l *Limits) denies(what action.Type, name string) (rule string) {
	part := action.Part{Type: what, Scope: action.System, Tier: action.Visible}
	if dirs.Within(l.Workspace, name) {
		part.Scope = action.Repository
	}
	a := action.Action{Kind: action.ToolCall, Scripted: true, Confined: true, Workspace: l.Workspace, Home: l.Home}
	for i := range l.Layers {
		if r := l.Layers[i].first(&subject{Action: &a, part: &part, path: name}); r != nil && r.Decision == action.Deny {
			return r.ID
		}
	}
	return ""
}

// A Limited is a file, or a directory with all below it, that a rule limits.
type Limited struct {
	Path   string
	Access Access
	Rule   string
}

// Find returns the paths that exist and that the rules limit, each before any below
// it. A rule for any depth is applied in the workspace and in the other directories
// given. A link stands for what it leads to. Only directories that a rule could
// reach are read.
func (l *Limits) Find(also ...string) ([]Limited, error) {
	f := finder{Limits: l}
	for r := range l.rules {
		switch {
		case r.limitsPaths():
			for _, pattern := range r.Match.Path {
				f.addReach(pattern, also)
			}
		case r.Decision != action.Deny && r.Match.Path != nil && r.Match.Host == nil:
			f.exceptions = true
		}
	}
	var walked []string
	for _, r := range f.reaches {
		if info, err := os.Stat(r.base); err == nil && !slices.Contains(walked, r.base) {
			walked = append(walked, r.base)
			f.walk(r.base, info.IsDir())
		}
	}
	slices.SortFunc(f.found, func(a, b Limited) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(f.found), f.err
}

type finder struct {
	*Limits
	reaches []reach
	// exceptions says that a rule may open something below a directory that another closes.
	exceptions bool
	found      []Limited
	err        error
}

// A reach is where a pattern can match: a directory, and a pattern for each level below it.
type reach struct {
	base   string
	levels []string
}

func (f *finder) addReach(pattern string, also []string) {
	base, rest, anyDepth := anchor(pattern, f.Workspace, f.Home)
	levels := strings.Split(fold(rest, true), "/")[1:]
	if i := slices.IndexFunc(levels, func(level string) bool { return !doublestar.ValidatePattern(level) }); i >= 0 {
		levels = append(levels[:i], "**") // a brace spans levels
	}
	f.reaches = append(f.reaches, reach{base, levels})
	if anyDepth {
		for _, dir := range also {
			f.reaches = append(f.reaches, reach{dir, levels})
		}
	}
}

// leadsTo reports whether the pattern can match name, or something in it.
func (r reach) leadsTo(name string) bool {
	if !dirs.Within(r.base, name) {
		return false
	}
	for i, step := range strings.FieldsFunc(name[len(r.base):], func(c rune) bool { return c == '/' }) {
		switch {
		case i == len(r.levels) || strings.Contains(r.levels[i], "**"):
			return true
		case !doublestar.MatchUnvalidated(r.levels[i], fold(step, true)):
			return false
		}
	}
	return true
}

// walk adds what is limited at name or below it, and returns the loosest access
// that anything there has.
func (f *finder) walk(name string, isDir bool) (loosest Access) {
	if !slices.ContainsFunc(f.reaches, func(r reach) bool { return r.leadsTo(name) }) {
		return Open
	}
	loosest, rule := f.Path(name)
	start := len(f.found)
	if isDir && (loosest != Hidden || f.exceptions) {
		entries, err := os.ReadDir(name)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			f.err = err
		}
		for _, entry := range entries {
			loosest = min(loosest, f.walk(path.Join(name, entry.Name()), entry.IsDir()))
		}
	}
	if loosest == Open {
		return Open
	}
	// One limit on a directory does for all in it that has no stricter one.
	covered := func(l Limited) bool { return l.Access <= loosest && dirs.Within(name, l.Path) }
	f.found = append(f.found[:start], slices.DeleteFunc(f.found[start:], covered)...)
	if real, err := filepath.EvalSymlinks(name); err == nil {
		f.found = append(f.found, Limited{real, loosest, rule})
	}
	return loosest
}
