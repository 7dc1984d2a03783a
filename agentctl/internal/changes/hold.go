package changes

import (
	"cmp"
	"errors"
	"slices"

	"agentctl/platform/undo"
)

// A Held is a change that is kept out of the user's files until they accept it.
type Held struct {
	// Change is the hold's own: from what is held to what was left in its place.
	Change
	// Run is the hold. Taking it back, with KindAccept, puts the change in place.
	Run *Run
}

// Held returns what is held for a workspace: for each path the latest hold, unless that has been taken back.
func (s Store) Held(workspace string) ([]Held, error) {
	runs, err := s.Runs(workspace)
	if err != nil {
		return nil, err
	}
	return held(runs)
}

func held(newestFirst []*Run) (found []Held, err error) {
	holds := map[string]Held{}
	for _, run := range slices.Backward(newestFirst) {
		if run.Kind == KindRun || (run.Kind != KindHold && len(holds) == 0) {
			continue
		}
		changes, err := run.net(Selection{})
		if err != nil {
			return nil, err
		}
		for _, c := range withoutImplied(changes) {
			if slices.Contains(run.Dropped, c.Path) {
				delete(holds, c.Path)
			} else if run.Kind == KindHold {
				holds[c.Path] = Held{c, run}
			} else if h, ok := holds[c.Path]; ok && h.Run.ID == run.Of {
				delete(holds, c.Path)
			}
		}
	}
	for _, h := range holds {
		found = append(found, h)
	}
	slices.SortFunc(found, func(a, b Held) int { return cmp.Compare(a.Path, b.Path) })
	return found, nil
}

// holding returns this run's changes that are held, as the run made them.
func (r *Run) holding() (changes []Change, err error) {
	var runs []*Run
	for _, later := range slices.Backward(r.later()) {
		if run, err := r.store.read(later.dir); err == nil {
			runs = append(runs, run)
		}
	}
	all, err := held(runs)
	for _, h := range all {
		if h.Run.Of == r.ID {
			changes = append(changes, Change{Path: h.Path, Before: h.After, After: h.Before, Held: true})
		}
	}
	return changes, err
}

// markHeld marks those of changes that are held, and returns the held ones that are not among them.
func markHeld(changes, holding []Change) (others []Change) {
	for _, h := range holding {
		if i, ok := slices.BinarySearchFunc(changes, h, byPath); ok {
			changes[i].Held = true
		} else {
			others = append(others, h)
		}
	}
	return others
}

// A Proposal is what a path would hold.
type Proposal struct {
	Path string
	// Mode has the type, and is 0 for nothing. Content is a regular file's, or a link's text.
	Mode    uint32
	Content []byte
}

// Propose holds changes that never reached their paths, such as those made to a private copy. It touches none of them.
// If r is itself a hold, they count as held from the same run.
func (r *Run) Propose(proposals []Proposal) error {
	of := r.ID
	if r.Kind == KindHold {
		of = r.Of
	}
	_, err := r.derive(KindHold, of, func(_ *Run, saver *undo.Saver) error {
		var disk tree
		defer disk.close()
		for _, p := range proposals {
			now, err := disk.look(p.Path)
			if err = cmp.Or(err, saver.Suppose(p.Path, p.Mode, p.Content, now)); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && r.Kind == KindRun && !r.Ended.IsZero() {
		changes, unread := r.Changes(Selection{})
		r.Counts = Count(changes)
		err = errors.Join(unread, appendLine(r.path(infoName), r.Info))
	}
	return err
}
