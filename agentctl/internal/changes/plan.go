package changes

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentctl/platform/dirs"
	"agentctl/platform/undo"
)

// killedSlack is how long after its log's last record a killed run may still have written to an open file.
const killedSlack = 2 * time.Second

// A Plan is what taking back part of a run would do.
type Plan struct {
	// Restore are the changes to be made, each from what is there now to what was there before, by path.
	Restore []Change
	// Left are the paths that stay as they are, although the run changed them.
	Left []Left
	// Notes are about paths that are not quite put back as they were, for the user's own sake.
	Notes []Left

	run   *Run
	force bool
}

// A Left is a path that is left alone, and why.
type Left struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// A verdict is what a plan makes of one of the run's changes.
type verdict struct {
	Change // from the disk as it is
	// reason says why it is left alone, and note what the user should know if it is not.
	reason, note string
}

// Plan works out how to take back a selection. It changes nothing. With force, what others did to the same paths is
// replaced too.
func (r *Run) Plan(s Selection, force bool) (*Plan, error) {
	if err := r.replay(); err != nil {
		return nil, err
	}
	all := r.sum(r.entries, Selection{Step: s.Step, Since: s.Since})
	r.index()
	var disk tree
	defer disk.close()
	selected, lastStep := widen(all, s), map[string]int{}
	for i := range r.entries {
		lastStep[r.entries[i].path] = r.entries[i].step
	}
	workspace, _ := disk.look(r.Workspace)
	var verdicts []verdict
	stuck, made := map[string]bool{}, map[string]bool{} // repositories
	for _, c := range selected {
		v := r.judge(&disk, c, force)
		if v.reason == changedSince && lastStep[c.Path] != c.Step {
			v.reason = fmt.Sprintf("step %d changed it again", lastStep[c.Path])
		}
		if !workspace.Exists() && !force && dirs.Within(r.Workspace, v.Path) {
			v.reason = "the workspace is no longer at " + r.Workspace + "; if you have moved it, move it back"
		}
		repository, rest := inGit(c.Path)
		if isRef(rest) && (v.reason != "" || (v.note != "" && !isIndex(c.Path))) {
			stuck[repository] = true
		}
		if repository == c.Path && !c.Before.Exists() && s.hasPath(c.Path) {
			made[repository], stuck[repository] = true, holdsOthers(repository, lastStep)
		}
		if v.Path != "" {
			verdicts = append(verdicts, v)
		}
	}
	p := &Plan{run: r, force: force}
	for _, v := range verdicts {
		repository, rest := inGit(v.Path)
		switch {
		case isObject(rest) && !v.After.Exists() && (!made[repository] || stuck[repository]):
			// A later commit of the user's may need it. Only a repository that the run made, and nobody used, goes whole.
		case v.reason != "":
			p.Left = append(p.Left, Left{v.Path, v.reason})
		case stuck[repository] && (isRef(rest) || made[repository]):
			p.Left = append(p.Left, Left{v.Path, "git's refs, HEAD and index go back together or not at all"})
		default:
			p.Restore = append(p.Restore, v.Change)
			if v.note != "" && !isIndex(v.Path) {
				p.Notes = append(p.Notes, Left{v.Path, v.note})
			}
		}
	}
	if r.Compared && len(p.Restore) > 0 {
		p.Notes = append(p.Notes, Left{r.Workspace, comparedNote})
	}
	return p, nil
}

// holdsOthers reports whether there is a file below dir that the run never touched.
func holdsOthers(dir string, touched map[string]int) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		_, known := touched[path]
		found = found || (err == nil && !known && !entry.IsDir())
		return nil
	})
	return found
}

// widen returns the changes of the selected paths, with the directories that they need and the refs that go with them.
func widen(all []Change, s Selection) []Change {
	refs := map[string]bool{}
	for i := range all {
		repository, rest := inGit(all[i].Path)
		refs[repository] = refs[repository] || (isRef(rest) && s.hasPath(all[i].Path))
	}
	return slices.DeleteFunc(all, func(c Change) bool {
		repository, rest := inGit(c.Path)
		above := func(path string) bool { return dirs.Within(c.Path, path) }
		switch {
		case s.hasPath(c.Path):
		case refs[repository] && (isRef(rest) || isObject(rest)):
		case c.Before.IsDir() != c.After.IsDir() && slices.ContainsFunc(s.Paths, above):
			return c.Kind() == "modified" && !c.Before.IsDir() // a file does not come back unasked
		default:
			return true
		}
		return false
	})
}

const changedSince = "it has changed since the run last touched it"

// judge returns the zero verdict if there is nothing to do.
func (r *Run) judge(disk *tree, c Change, force bool) verdict {
	now, err := disk.look(c.Path)
	if err != nil { // the run has locked a directory on the way; Apply looks again
		now = c.After
	}
	v := verdict{Change: Change{Path: c.Path, Before: now, After: c.Before, Step: c.Step}}
	for _, theirs := range c.resumed {
		if !force && !r.revisits(disk, &c, theirs) {
			v.After, v.note = theirs, "somebody else changed it during the run, so it goes back only to their version"
		}
	}
	switch {
	case r.holds(disk, c.Path, now, v.After):
		return verdict{}
	case v.note != "" && r.holds(disk, c.Path, now, c.Before) && !r.holds(disk, c.Path, now, c.After):
		return verdict{} // somebody has taken it all the way back since
	case now.IsDir() && v.After.IsDir() && !c.After.IsDir():
		return verdict{} // somebody has made it again
	case isIndex(c.Path) && r.stagesAlike(disk, c.Path, now, v.After) && !r.holds(disk, c.Path, now, c.After):
		return verdict{}
	case v.After.Exists() && !restorable(v.After):
		return verdict{} // a socket is nothing without its program
	case force:
	case r.planted(disk, &v.Change):
		v.reason = "a run wrote that version, and it could make a program run; read it first, with agentctl diff"
	case c.doubtful && !c.After.Exists():
		v.reason = "it was renamed, and has changed since under its new name"
	case c.doubtful || !r.asLeft(disk, &c, now):
		v.reason = changedSince
	}
	if v.reason == "" && v.After.IsFile() && v.After.Saved == "" && v.After.Stamp != now.Stamp {
		file, _, err := r.open(disk, c.Path, v.After)
		file.Close()
		if err != nil {
			v.reason = err.Error()
		}
	}
	return v
}

// planted reports whether taking back a change would bring back a version that a run wrote, of a file that runs
// unasked. Only what a run leaves at its end has been judged, and held if need be.
func (r *Run) planted(disk *tree, back *Change) bool {
	if !back.After.Exists() || back.After.IsDir() || r.Kind == KindHold || !runsUnasked(back.Path) {
		return false
	}
	if r.Kind == KindUndo {
		return true
	}
	found := func(e entry) bool { return e.path == back.Path }
	first := slices.IndexFunc(r.entries, found)
	usersOwn := func(e entry) bool { return found(e) && e.interrupted && e.before.Same(back.After) }
	return !r.holds(disk, back.Path, back.After, r.entries[first].before) && !slices.ContainsFunc(r.entries, usersOwn)
}

// asLeft reports whether a path is still as the run left it.
func (r *Run) asLeft(disk *tree, c *Change, now undo.State) bool {
	if c.open && now.IsFile() && !r.Live() {
		log, err := os.Stat(r.path(undo.LogName))
		if err != nil {
			return false
		}
		return time.Unix(0, now.Modified).Before(later(log.ModTime().Add(killedSlack), r.Ended))
	}
	return r.holds(disk, c.Path, now, c.After) || r.revisits(disk, c, now) ||
		(isIndex(c.Path) && r.stagesAlike(disk, c.Path, now, c.After))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (r *Run) stagesAlike(disk *tree, path string, a, b undo.State) bool {
	these, _ := r.content(disk, path, a, maxIndex)
	those, _ := r.content(disk, path, b, maxIndex)
	return sameStaged(these, those)
}
