package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/rundir"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// storeLife is how long a workspace's caches are kept after its last run.
const storeLife = 30 * 24 * time.Hour

// caches are where build tools keep what they fetch and compile: the variable
// that moves each, and its usual place in the home.
var caches = []struct{ variable, usual string }{
	{"XDG_CACHE_HOME", usualCaches},
	{"GOCACHE", ""}, {"GOMODCACHE", ""}, {"GOPATH", "go"},
	{"PIP_CACHE_DIR", ""}, {"UV_CACHE_DIR", ""}, {"CCACHE_DIR", ""},
	{"npm_config_cache", ".npm"}, {"YARN_GLOBAL_FOLDER", ".yarn/berry"}, {"BUN_INSTALL_CACHE_DIR", ".bun/install/cache"},
	{"PNPM_HOME", ".local/share/pnpm"}, {"CARGO_HOME", ".cargo"}, {"GRADLE_USER_HOME", ".gradle"},
	{"NUGET_PACKAGES", ".nuget/packages"}, {"", ".m2"},
}

// addCaches lets the command use the user's caches, and keeps what it adds to
// them in a store of this workspace's, where no build outside will find it.
func (c *Plan) addCaches() error {
	if c.Nested { // the parent's layers are in place, and agentctl's directories are hidden
		for _, cache := range caches {
			if path := c.cachePath(cache.variable, cache.usual); path != "" && os.MkdirAll(path, 0o700) == nil {
				c.Policy.Writable = append(c.Policy.Writable, path)
			}
		}
		return nil
	}
	store, err := c.claimStore()
	if err != nil {
		return fmt.Errorf("cannot make the run's caches: %w", err)
	}
	own := c.ownCaches(store)
	if layered && dirs.Exists(c.Home) { // many tools use it whatever XDG_CACHE_HOME says
		_ = os.Mkdir(filepath.Join(c.Home, usualCaches), 0o700)
	}
	// Husky writes this again at every install, and fails the install if it cannot.
	if generated := c.Workspace + "/.husky/_"; layered && dirs.Exists(generated) && dirs.Resolve(generated) == generated {
		c.Policy.Layers = append(c.Policy.Layers, sandbox.Layer{Path: generated, Store: filepath.Join(store, "husky")})
	}
	for _, cache := range caches {
		path := c.cachePath(cache.variable, cache.usual)
		switch {
		case path == "" && layered: // it follows another of them
		case slices.Contains(c.Write, path): // the user asked for the real one
		case dirs.WithinAny(c.Writable, path) && !dirs.WithinAny(c.Writable, c.Home): // a part of the project
		case layered && dirs.Exists(path):
			c.Policy.Layers = append(c.Policy.Layers, sandbox.Layer{
				Path: path, Store: filepath.Join(store, rundir.Digest(path)),
			})
		case cache.variable != "":
			c.Vars[cache.variable] = filepath.Join(own, cache.variable)
		}
	}
	return nil
}

func (c *Plan) cachePath(variable, usual string) string {
	// GOPATH may be a list, and npm takes its variables in either case.
	if given := filepath.SplitList(cmp.Or(c.Vars[variable], c.Vars[strings.ToUpper(variable)])); len(given) > 0 &&
		filepath.IsAbs(given[0]) {
		return dirs.Resolve(given[0])
	}
	if usual == "" {
		return ""
	}
	return dirs.Resolve(filepath.Join(c.Home, usual))
}

// claimStore takes the first of the workspace's stores that no run is using: an
// overlay's upper layer cannot be shared.
func (c *Plan) claimStore() (string, error) {
	stores := filepath.Join(dirs.Resolve(c.Dirs.Cache), "builds")
	for n := 0; ; n++ {
		store := filepath.Join(stores, rundir.Digest(c.Workspace)+"-"+strconv.Itoa(n))
		if os.Chtimes(store, time.Time{}, time.Now()) != nil { // only a new store pays for the search
			c.Afterwards(func() { pruneStores(stores) })
		}
		if err := os.MkdirAll(store, 0o700); err != nil {
			return "", err
		}
		held, err := rundir.Lock(store)
		if err == nil {
			c.Afterwards(func() { held.Close() })
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return store, err
		}
	}
}

// pruneStores deletes the stores that no run has claimed for storeLife.
func pruneStores(stores string) {
	entries, _ := os.ReadDir(stores)
	for _, entry := range entries {
		store := filepath.Join(stores, entry.Name())
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < storeLife {
			continue
		}
		if held, err := rundir.Lock(store); err == nil {
			rundir.RemoveTree(store)
			held.Close()
		}
	}
}
