package changes

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"agentctl/platform/undo"
)

// A Watch follows a live run's log. It is for one goroutine.
type Watch struct {
	run    *Run
	offset int64
	// unreported are the records since Finished last returned those of their step.
	unreported []undo.Record
	losses     losses
	// touched are the originals that the latest Poll saw change, and the steps that did it.
	touched map[*original]Span
	// indexes are the stamps of the copies that are kept of git's indexes.
	indexes map[string]undo.Stamp
}

// Watch begins to follow the run.
func (r *Run) Watch() *Watch {
	r = r.Reopen()
	return &Watch{run: r, touched: map[*original]Span{}, indexes: map[string]undo.Stamp{}, losses: losses{
		run: r, byPath: map[string]*original{}, byStamp: map[undo.Stamp]*original{}, produced: map[undo.Stamp]bool{},
		indexes: map[string]*index{}, roots: map[string]string{},
	}}
}

// A Span is some steps in a row.
type Span struct{ First, Last int }

// A Loss is the user's own work that has been destroyed, and that git cannot restore. Its Span is one step, unless
// several changed the same paths too quickly to be judged apart.
type Loss struct {
	Span
	Paths []string
}

// Poll reads what is new in the log, and returns the losses. Unless the run has ended, a path is judged only by the
// first Poll that finds it untouched, since programs take several calls to save a file.
func (w *Watch) Poll(ended bool) (found []Loss, err error) {
	records, err := w.run.tail(&w.offset)
	w.unreported = append(w.unreported, records...)
	quiet := w.touched
	w.touched = map[*original]Span{}
	for i := range records {
		r := &records[i]
		if o := w.losses.note(r); o != nil {
			span, unjudged := quiet[o]
			if !unjudged {
				span.First = r.Step
			}
			span.Last = r.Step
			quiet[o], w.touched[o] = span, span
		}
		left := r.Op == undo.Left && r.IsFile() && isIndex(r.Path) && r.Stamp != w.indexes[r.Path]
		if left && w.run.keepIndex(r.Path, r.Stamp) {
			_ = os.Remove(w.run.afterCopy(w.indexes[r.Path]))
			w.indexes[r.Path] = r.Stamp
		}
	}
	steps := map[Span]map[*original]bool{}
	for o, step := range quiet {
		if _, busy := w.touched[o]; busy && !ended {
			continue
		}
		if steps[step] == nil {
			steps[step] = map[*original]bool{}
		}
		steps[step][o] = true
	}
	for step, originals := range steps {
		if paths := w.losses.among(originals); len(paths) > 0 {
			found = append(found, Loss{step, paths})
		}
	}
	slices.SortFunc(found, func(a, b Loss) int { return a.First - b.First })
	return found, err
}

// keepIndex copies git's index as the run left it. Undo can then tell a later `git status`, which rewrites the file,
// from the user's own staging.
func (r *Run) keepIndex(path string, stamp undo.Stamp) (kept bool) {
	var disk tree
	defer disk.close()
	file := openLive(&disk, path, stamp)
	if file == nil {
		return false
	}
	defer file.Close()
	_ = os.Remove(r.afterCopy(stamp))
	if stamp.Size > maxIndex || undo.Copy(file, unix.AT_FDCWD, r.afterCopy(stamp)) != nil {
		_ = os.Remove(r.afterCopy(stamp)) // undo then leaves the index alone
		return false
	}
	return true
}

// Finished returns the changes that Poll has read since the last call, by step, but for those of the step that goes on.
func (w *Watch) Finished(current int) (found []StepChanges) {
	end := len(w.unreported)
	for end > 0 && w.unreported[end-1].Step == current {
		end--
	}
	if end == 0 {
		return nil
	}
	done := &Run{dir: w.run.dir, entries: entriesOf(w.unreported[:end], w.unreported[end:])}
	w.unreported = slices.Clone(w.unreported[end:])
	return done.byStep(nil, Selection{})
}
