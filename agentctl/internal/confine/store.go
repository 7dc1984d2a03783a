package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/rundir"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// cacheLife is how long a workspace's cache layers are kept after its last run.
const cacheLife = 30 * 24 * time.Hour

// openStore takes a share in the directory that keeps the workspace's home and caches.
func (c *Plan) openStore() error {
	if c.Nested { // it uses its parent's
		return nil
	}
	stores := filepath.Join(dirs.Resolve(c.Dirs.Cache), "workspaces")
	// A task holds a credential, so nothing that an agent left may steer it.
	c.store = filepath.Join(stores, rundir.Digest(strings.Join(append([]string{c.Workspace}, c.Task...), "\x00")))
	c.PrivateHome = filepath.Join(c.store, "home")
	if os.Chtimes(c.store, time.Time{}, time.Now()) != nil { // only a new store pays for the search
		c.Afterwards(func() { c.pruneCaches(stores) })
	}
	if err := os.MkdirAll(c.PrivateHome, 0o700); err != nil {
		return err
	}
	held, err := rundir.Lock(c.store)
	if err == nil {
		c.tidyHome()
	} else if held, err = os.Open(c.store); err != nil {
		return err
	}
	c.Afterwards(func() { held.Close() })
	return unix.Flock(int(held.Fd()), unix.LOCK_SH)
}

// tidyHome removes the mount points of earlier runs, which would pass for empty files and
// directories. No other run may be using the home.
func (c *Plan) tidyHome() {
	entries, _ := os.ReadDir(c.PrivateHome)
	for _, entry := range entries {
		path := filepath.Join(c.PrivateHome, entry.Name())
		switch {
		case dirs.Within(filepath.Join(c.Home, entry.Name()), c.Workspace): // needed again at once
		case !strings.HasPrefix(entry.Name(), "."):
			rundir.RemoveTree(path)
		case entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil && info.Mode() == 0 && info.Size() == 0 {
				_ = os.Remove(path)
			}
		}
	}
}

// pruneCaches deletes the cache layers of the stores that no run has used for cacheLife. All else
// stays: a home, or a layer on a directory of programs, may hold the only copy of something.
func (c *Plan) pruneCaches(stores string) {
	entries, _ := os.ReadDir(stores)
	for _, entry := range entries {
		store := filepath.Join(stores, entry.Name())
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < cacheLife {
			continue
		}
		if held, err := rundir.Lock(store); err == nil {
			c.removeCacheLayers(store)
			held.Close()
		}
	}
}

func (c *Plan) removeCacheLayers(store string) {
	sets, _ := fs.Glob(os.DirFS(store), "layers*") // the pattern is valid
	for _, cache := range caches {
		for _, path := range c.paths(cache) {
			for _, set := range sets {
				rundir.RemoveTree(filepath.Join(store, set, rundir.Digest(dirs.Resolve(path))))
			}
		}
	}
}

// keptAt returns the directory that is really there when the run looks at path, and path's
// name in it. The directory is "" if path is not the run's own.
func (c *Plan) keptAt(path string) (dir, name string) {
	if c.Policy.Sight(path) != sandbox.Own {
		return "", ""
	}
	depth := 0
	for _, kept := range c.Policy.Kept {
		if rest, ok := strings.CutPrefix(path, kept.Path+"/"); ok && len(kept.Path) > depth {
			dir, name, depth = kept.Source, rest, len(kept.Path)
		}
	}
	return dir, name
}

// HasCopy reports whether the run has a lasting file of its own at path.
func (c *Plan) HasCopy(path string) bool {
	dir, name := c.keptAt(path)
	return dir != "" && dirs.Exists(filepath.Join(dir, name))
}
