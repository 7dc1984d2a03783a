package changes

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentctl/agentctl/internal/rundir"
	"agentctl/platform/undo"
)

// pruneEvery is how often the whole store is looked at, unless a run has added much to it.
const pruneEvery = time.Hour

// Limits bound a store.
type Limits struct {
	Age   time.Duration
	Bytes int64
}

// Tidy prunes the store now and then, and whenever this run, which has ended, took a noticeable part of it.
func (r *Run) Tidy(limits Limits) error {
	mark := filepath.Join(r.store.dir, "pruned")
	if info, err := os.Stat(mark); err == nil && time.Since(info.ModTime()) < pruneEvery && r.Bytes < limits.Bytes/1000 {
		return nil
	}
	return errors.Join(os.WriteFile(mark, nil, 0o600), r.store.Prune(limits))
}

// Prune removes the oldest runs until the store is within its limits. It never removes a live run, a workspace's latest
// run that changed something, a hold that waits for the user, or what was done to any of those.
func (s Store) Prune(limits Limits) error {
	runs, err := s.Runs("")
	if err != nil {
		return err
	}
	var total int64
	kept, workspaces := map[string]bool{}, map[string][]*Run{}
	for _, run := range runs {
		if run.Ended.IsZero() {
			run.Bytes, kept[run.ID] = diskUsage(run.dir), run.Live()
		}
		total += run.Bytes
		workspaces[run.Workspace] = append(workspaces[run.Workspace], run)
	}
	for _, its := range workspaces {
		latest := slices.IndexFunc(its, func(r *Run) bool { return r.Kind == KindRun && r.changedSomething() })
		if latest >= 0 {
			kept[its[latest].ID] = true
		}
		holds, err := held(its)
		if err != nil {
			return err
		}
		for _, h := range holds {
			kept[h.Run.ID] = true
		}
	}
	for _, run := range slices.Backward(runs) {
		switch {
		case kept[run.ID] || kept[run.Of]:
			kept[run.ID] = true
		case time.Since(later(run.Started, run.Ended)) > limits.Age || (total > limits.Bytes && run.Bytes > 0):
			// The log goes first, so that a run which is half removed has no changes, rather than some.
			_ = os.Remove(run.path(undo.LogName))
			rundir.RemoveTree(run.dir)
			_ = os.Remove(filepath.Dir(run.dir)) // if that was its last
			total -= run.Bytes
		}
	}
	return nil
}
