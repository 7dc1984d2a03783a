package later

import (
	"errors"
	"io"
	"os"
	"regexp"
	"slices"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/homecopy"
	"agentctl/platform/dirs"
	"agentctl/platform/sensitive"
)

// An Acceptance puts held changes in place.
type Acceptance struct {
	layout    dirs.Layout
	workspace string
	paths     []string
	holds     []*changes.Run
	plans     []*changes.Plan
}

// Accept plans putting in place what is held at or below paths. With force, it replaces what has changed since.
func Accept(layout dirs.Layout, workspace string, paths []string, force bool) (*Acceptance, error) {
	a, err := plan(layout, workspace, paths, force)
	if err != nil {
		return nil, err
	}
	// A harness rewrites its own settings all the time, so what is held there is worked out again.
	stale := false
	for i, p := range a.plans {
		for _, left := range p.Left {
			for _, c := range homecopy.Stored(layout, workspace) {
				stale, err = true, errors.Join(err, c.Settle(left.Path, a.holds[i].Propose))
			}
		}
	}
	if !stale || err != nil {
		return a, err
	}
	return plan(layout, workspace, paths, force)
}

func plan(layout dirs.Layout, workspace string, paths []string, force bool) (*Acceptance, error) {
	held, err := changes.Open(layout).Held(workspace)
	if err != nil {
		return nil, err
	}
	a, chosen := &Acceptance{layout: layout, workspace: workspace, paths: paths}, map[*changes.Run][]string{}
	for _, h := range held {
		if !dirs.WithinAny(paths, h.Path) {
			continue
		}
		if !slices.Contains(a.holds, h.Run) {
			a.holds = append(a.holds, h.Run)
		}
		chosen[h.Run] = append(chosen[h.Run], h.Path)
	}
	for _, hold := range a.holds {
		p, err := hold.Plan(changes.Selection{Paths: chosen[hold]}, force)
		if err != nil {
			return nil, err
		}
		a.plans = append(a.plans, p)
	}
	return a, nil
}

// Empty reports whether nothing is held at those paths.
func (a *Acceptance) Empty() bool { return len(a.plans) == 0 }

// longText finds the tokens in a login, and their ends.
var longText = regexp.MustCompile(`"([^"\s]{6})[^"\s]{16,}([^"\s]{4})"`)

// Show writes each change as a diff, without a login's tokens.
func (a *Acceptance) Show(w io.Writer) {
	home := dirs.Resolve(os.Getenv("HOME"))
	for i, p := range a.plans {
		for _, c := range p.Restore {
			place, _ := sensitive.Find(home, c.Path)
			switch {
			case place.Class == sensitive.HarnessLogin:
				a.holds[i].PatchThrough(w, c, func(text string) string { return longText.ReplaceAllString(text, `"$1...$2"`) })
			case !c.After.IsDir():
				a.holds[i].Patch(w, c)
			}
		}
	}
}

// Drop discards the changes instead.
func (a *Acceptance) Drop() error { return changes.Open(a.layout).Drop(a.workspace, a.paths) }

// Apply makes the changes, and returns the paths that it left alone.
func (a *Acceptance) Apply() (left []changes.Left, err error) {
	var accepted []string
	for _, p := range a.plans {
		_, failed := p.Apply(changes.KindAccept)
		left, err = append(left, p.Left...), errors.Join(err, failed)
		for _, c := range p.Restore {
			accepted = append(accepted, digest(c.Path, Read(c.Path)))
		}
	}
	return left, errors.Join(err, memoryOf(a.layout, a.workspace).update(func(m *memory) {
		m.Accepted = latest(m.Accepted, accepted)
	}))
}
