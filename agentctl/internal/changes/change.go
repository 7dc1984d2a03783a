package changes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentctl/platform/dirs"
	"agentctl/platform/undo"
)

// A Selection is part of a run. The zero Selection is all of it.
type Selection struct {
	// Step is one step, and Since all from one on.
	Step, Since *int
	// Paths are absolute. Each stands for all that is below it too.
	Paths []string
}

func (s Selection) hasStep(step int) bool {
	return (s.Step == nil || step == *s.Step) && (s.Since == nil || step >= *s.Since)
}

func (s Selection) hasPath(path string) bool {
	return len(s.Paths) == 0 || dirs.WithinAny(s.Paths, path)
}

// A Change is what some steps did to one path, all told.
type Change struct {
	Path          string // absolute
	Before, After undo.State
	// Step is the last that touched it.
	Step int
	// Held says that the change has been taken out of the workspace until the user accepts it.
	Held bool
	// From is the directory or large file whose renaming brought it here, if one did.
	From string

	// resumed is what the run found at the path after each edit by somebody else, and through what it left there itself
	// on the way to After.
	resumed, through []undo.State
	// open says that After is only what is there now.
	open bool
	// doubtful says that it was carried along by a rename, and written by somebody else afterwards.
	doubtful bool
}

// Kind is "created", "modified" or "deleted".
func (c *Change) Kind() string {
	switch {
	case !c.Before.Exists():
		return "created"
	case !c.After.Exists():
		return "deleted"
	}
	return "modified"
}

// Changes returns the changes in a selection, by path. A directory that was made or removed is left out if it held
// something that was, too.
func (r *Run) Changes(s Selection) ([]Change, error) {
	changes, err := r.net(s)
	holding, unread := r.holding()
	changes = r.withoutIdle(withoutImplied(changes))
	for _, c := range markHeld(changes, holding) {
		if s.Step == nil && s.Since == nil && s.hasPath(c.Path) && !c.Before.IsDir() && !c.After.IsDir() {
			changes = append(changes, c)
		}
	}
	slices.SortFunc(changes, byPath)
	return changes, cmp.Or(err, unread)
}

// withoutIdle leaves out the files that a command only wrote again as they were, as a formatter or `git status` does.
func (r *Run) withoutIdle(changes []Change) []Change {
	if r.Kind != KindRun {
		return changes
	}
	var disk tree
	defer disk.close()
	kept := changes[:0]
	for _, c := range changes {
		// Bulk is not worth reading, and a file with other names is not the same as one without.
		plain := c.Before.Links == 1 && c.After.Links == 1 && bulkRoot(r.Rel(c.Path)) == ""
		if plain && r.holds(&disk, c.Path, c.After, c.Before) {
			c.Before = c.found() // as in fold
			if len(c.resumed) == 0 || r.holds(&disk, c.Path, c.After, c.Before) {
				continue
			}
		}
		kept = append(kept, c)
	}
	changes = kept
	if len(changes) == 1 && isIndex(changes[0].Path) {
		if c := changes[0]; c.Before.Mode == c.After.Mode && r.stagesAlike(&disk, c.Path, c.Before, c.After) {
			return nil
		}
	}
	return changes
}

func byPath(a, b Change) int { return strings.Compare(a.Path, b.Path) }

// StepChanges are the changes of one step. What came before the first tool call is step 0.
type StepChanges struct {
	Step
	Changes []Change
}

// ByStep is Changes for each step that has any.
func (r *Run) ByStep(s Selection) ([]StepChanges, error) {
	steps, err := r.Steps()
	if err = cmp.Or(err, r.replay()); err != nil {
		return nil, err
	}
	found := r.byStep(steps, s)
	holding, err := r.holding()
	for _, step := range found {
		markHeld(step.Changes, holding)
	}
	return found, err
}

func (r *Run) byStep(steps []Step, s Selection) (found []StepChanges) {
	calls, entries := map[int]Step{}, map[int][]entry{}
	for _, step := range steps {
		calls[step.Number] = step
	}
	for rest := r.entries; len(rest) > 0; {
		step, n := rest[0].step, 1
		for n < len(rest) && rest[n].step == step {
			n++
		}
		entries[step], rest = append(entries[step], rest[:n]...), rest[n:]
	}
	for _, number := range slices.Sorted(maps.Keys(entries)) {
		step := StepChanges{calls[number], withoutImplied(r.fold(entries[number], s))}
		step.Number = number
		if len(step.Changes) > 0 {
			found = append(found, step)
		}
	}
	return found
}

// ReadAhead does most of the work of Changes and End. Nothing may be writing to the log any more.
func (r *Run) ReadAhead() { _, _ = r.net(Selection{}) } // they report what cannot be read

// net returns changes that must not be modified.
func (r *Run) net(s Selection) ([]Change, error) {
	err := r.replay()
	if s.Step != nil || s.Since != nil || len(s.Paths) > 0 {
		return r.fold(r.entries, s), err
	}
	if r.whole == nil {
		r.whole = r.fold(r.entries, s)
	}
	return r.whole, err
}

// fold is sum as a person reads it: if a path ended as it began, the change is that it lost somebody else's version.
func (r *Run) fold(entries []entry, s Selection) []Change {
	changes := r.sum(entries, s)
	for i := range changes {
		if c := &changes[i]; c.Before.Same(c.After) {
			c.Before = c.found()
		}
	}
	return changes
}

// found is the last version that the run found at the path, and had not left there itself.
func (c *Change) found() undo.State {
	if len(c.resumed) == 0 {
		return c.Before
	}
	return c.resumed[len(c.resumed)-1]
}

// sum adds up the selected entries for each path, and drops the paths at which they made no difference.
func (r *Run) sum(entries []entry, s Selection) []Change {
	var selected []int
	for i := range entries {
		if s.hasStep(entries[i].step) && s.hasPath(entries[i].path) {
			selected = append(selected, i)
		}
	}
	slices.SortFunc(selected, func(a, b int) int { return cmp.Or(strings.Compare(entries[a].path, entries[b].path), a-b) })
	changes := make([]Change, 0, len(selected))
	for _, i := range selected {
		e := &entries[i]
		seen := len(changes) > 0 && changes[len(changes)-1].Path == e.path
		if !seen {
			changes = append(changes, Change{})
		}
		c := &changes[len(changes)-1]
		switch {
		case !seen || (e.interrupted && c.Before.Same(c.After)):
			*c = Change{Path: e.path, Before: e.before, doubtful: e.doubtful}
		case e.interrupted:
			c.resumed, c.through, c.doubtful = append(c.resumed, e.before), append(c.through, c.After), false
		default:
			c.through, c.doubtful = append(c.through, c.After), c.doubtful || e.arrivedInDoubt()
		}
		c.After, c.Step, c.open, c.From = e.after, e.step, e.open, e.from
	}
	var disk tree
	defer disk.close()
	for i := range changes {
		if changes[i].open {
			changes[i].After, _ = disk.look(changes[i].Path)
		}
		if r.disguised(&disk, &changes[i]) {
			changes[i].Before.Modified-- // so that nothing takes the two contents for one
		}
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Before.Same(c.After) && c.found().Same(c.After) })
}

func withoutImplied(changes []Change) []Change {
	parents := map[string]bool{}
	for i := range changes {
		parents[parent(changes[i].Path)] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		return parents[c.Path] && c.Kind() != "modified"
	})
}

func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 1)] }

// Counts count changes.
type Counts struct {
	Created  int `json:"created"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	// Git counts those in git's own directories, which the others leave out.
	Git int `json:"in_git"`
}

// Count counts changes.
func Count(changes []Change) (n Counts) {
	for i := range changes {
		if repository, _ := inGit(changes[i].Path); repository != "" {
			n.Git++
		} else {
			n.add(&changes[i])
		}
	}
	return n
}

func (n *Counts) add(c *Change) {
	switch {
	case !c.Before.Exists():
		n.Created++
	case !c.After.Exists():
		n.Deleted++
	default:
		n.Modified++
	}
}

// Total counts them all.
func (n Counts) Total() int { return n.Created + n.Modified + n.Deleted + n.Git }

func (n Counts) String() string {
	var parts []string
	for i, count := range []int{n.Created, n.Modified, n.Deleted, n.Git} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []string{"created", "modified", "deleted", "in .git"}[i]))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing changed")
}

// A Listed is a Change as programs read it.
type Listed struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	Held   bool   `json:"held"`
	// Private marks a change that only later runs in the workspace see.
	Private bool `json:"private,omitzero"`
}

// List returns changes as programs read them.
func (r *Run) List(changes []Change) []Listed {
	listed := make([]Listed, len(changes))
	for i := range changes {
		listed[i] = Listed{Path: r.Rel(changes[i].Path), Change: changes[i].Kind(), Held: changes[i].Held}
	}
	return listed
}
