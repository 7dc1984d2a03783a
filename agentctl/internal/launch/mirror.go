package launch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"agentctl/platform/undo"
)

// maxCompared is the number of files above which looking at each before every tool call would be felt.
const maxCompared = 100_000

// clone is how changes are saved where the sandbox cannot supervise. The caller holds r.mu.
func (l *launch) clone(r *Recording, roots []string) (err error) {
	if l.recorder.leads {
		r.mirror, err = r.run.Mirror(undo.Options{MaxCopy: l.info().Undo.CopyBytes, Ask: l.askCopy})
		if err != nil {
			return err
		}
		// What the user has named as writable may lie in what is not.
		closed := slices.DeleteFunc(slices.Concat(l.plan.Policy.Hidden, l.plan.Policy.ReadOnly), func(path string) bool {
			return slices.Contains(roots, path)
		})
		err = r.mirror.Ignore(closed)
	} else if r.mirror == nil {
		return errors.New("the run that started it has no clone")
	}
	for _, root := range roots {
		err = cmp.Or(err, r.mirror.AddRoot(root))
	}
	if err == nil && l.recorder.leads && r.mirror.Size() > maxCompared {
		r.whole = true
		l.notes.say(fmt.Sprintf("this run can be undone only as a whole, since it can write more than %d files",
			maxCompared))
	}
	return err
}

// compareLast finishes the log of a run that has a clone. Nothing of the run may be alive.
func (l *launch) compareLast(r *Recording) {
	if r.mirror == nil || !l.recorder.leads {
		return
	}
	err := errors.Join(r.mirror.Compare(r.step, true), r.mirror.Close())
	r.mirror = nil
	l.sayAll(nil, err)
	if err == nil { // or else it has the only copy of something, until the run is pruned
		l.afterwards(r.run.DropMirror)
	}
}
