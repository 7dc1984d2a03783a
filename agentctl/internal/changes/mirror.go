package changes

import (
	"errors"

	"agentctl/agentctl/internal/rundir"
	"agentctl/platform/dirs"
	"agentctl/platform/undo"
)

// comparedNote is what a user must know before they undo a run that is Compared.
const comparedNote = "this run's changes were found by comparing, so they include whatever you changed while it ran"

// Mirror returns what finds the changes of a run that is Compared.
func (r *Run) Mirror(o undo.Options) (*undo.Mirror, error) { return undo.OpenMirror(r.dir, o) }

// CatchUp makes the last comparison for a run whose launcher did not live to make it.
func (r *Run) CatchUp() error {
	if !dirs.Exists(r.path(undo.MirrorName)) || !r.Ended.IsZero() {
		return nil
	}
	mirror, err := r.Mirror(undo.Options{})
	if err != nil {
		return err
	}
	steps, _ := readLines[Step](r.path(stepsName)) // a run may have none
	if err := errors.Join(mirror.Compare(len(steps), true), mirror.Close()); err != nil {
		return err
	}
	r.DropMirror()
	return nil
}

// DropMirror deletes the clone, once the last comparison has been made.
func (r *Run) DropMirror() { rundir.RemoveTree(r.path(undo.MirrorName)) }
