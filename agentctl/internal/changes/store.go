// Package changes keeps what each run did to the user's files, shows it, and takes it back.
//
// It works outside any sandbox, with the user's rights, on paths that an agent chose. So it follows no symbolic link,
// and it saves whatever it replaces.
package changes

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/api"
	"agentctl/platform/dirs"
)

// A Store is one user's runs. It has a directory for each workspace, and in that one for each run, named by its start
// and its ID. Only the user can enter any of them.
type Store struct{ dir string }

// Open returns the user's store, which need not exist yet.
func Open(layout dirs.Layout) Store { return Store{filepath.Join(layout.UserState, "undo")} }

// directories lists the runs of a workspace, or of all if it is "", newest first.
func (s Store) directories(workspace string) (found []string, err error) {
	parents := []string{rundir.Digest(workspace)}
	if workspace == "" {
		parents, err = names(s.dir)
	}
	for _, parent := range parents {
		runs, unread := names(filepath.Join(s.dir, parent))
		err = cmp.Or(err, unread)
		for _, run := range runs {
			found = append(found, filepath.Join(s.dir, parent, run))
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(filepath.Base(b), filepath.Base(a)) })
	return found, err
}

// names lists the directories in dir, which need not exist.
func names(dir string) (found []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, entry.Name())
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return found, err
}

// each visits the runs in the directories until visit returns false.
func (s Store) each(directories []string, visit func(*Run) bool) error {
	for _, dir := range directories {
		run, err := s.read(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist): // it is just being made, or removed
		case err != nil:
			return err
		case !visit(run):
			return nil
		}
	}
	return nil
}

// Runs returns the runs of a workspace, or of all if it is "", newest first.
func (s Store) Runs(workspace string) (runs []*Run, err error) {
	all, err := s.directories(workspace)
	err = cmp.Or(err, s.each(all, func(run *Run) bool {
		runs = append(runs, run)
		return true
	}))
	return runs, err
}

// Find returns the run with an ID, in any workspace. With none, it returns the latest command's run that changed
// something in the workspace at dir, or else in the nearest above it. So it needs no git to know where that begins.
func (s Store) Find(dir, id string) (found *Run, err error) {
	if id != "" {
		all, err := s.directories("")
		all = slices.DeleteFunc(all, func(dir string) bool {
			_, its, _ := strings.Cut(filepath.Base(dir), "-")
			_, alias := os.Lstat(filepath.Join(dir, aliasName+filepath.Base(id)))
			return its != id && alias != nil
		})
		if err = cmp.Or(err, s.each(all, func(run *Run) bool { found = run; return false })); err != nil || found != nil {
			return found, err
		}
		return nil, api.Errorf(api.Usage, "there is no run %q", id).WithHint("to list the runs: agentctl ps --all")
	}
	for workspace := dir; ; workspace = filepath.Dir(workspace) {
		all, err := s.directories(workspace)
		err = cmp.Or(err, s.each(all, func(run *Run) bool {
			if run.Kind == KindRun && run.changedSomething() {
				found = run
			}
			return found == nil
		}))
		if err != nil || found != nil {
			return found, err
		}
		if _, err := os.Lstat(filepath.Join(workspace, ".git")); workspace == "/" || (err == nil && len(all) > 0) {
			return nil, ErrNoChanges
		}
	}
}

// ErrNoChanges is Find's error for a workspace that no run has changed.
var ErrNoChanges = errors.New("no run has changed this workspace")
