package launch

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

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
func (l *launch) addCaches() error {
	if l.inSandbox { // the parent's layers are in place, and agentctl's directories are hidden
		for _, c := range caches {
			if path := l.cachePath(c.variable, c.usual); path != "" && os.MkdirAll(path, 0o700) == nil {
				l.policy.Writable = append(l.policy.Writable, path)
			}
		}
		return nil
	}
	store, err := l.claimStore()
	if err != nil {
		return fmt.Errorf("cannot make the run's caches: %w", err)
	}
	own := l.ownCaches(store)
	if layered && exists(l.home) { // many tools use it whatever XDG_CACHE_HOME says
		_ = os.Mkdir(filepath.Join(l.home, usualCaches), 0o700)
	}
	// Husky writes this again at every install, and fails the install if it cannot.
	if generated := l.Workspace + "/.husky/_"; layered && exists(generated) && resolve(generated) == generated {
		l.policy.Layers = append(l.policy.Layers, sandbox.Layer{Path: generated, Store: filepath.Join(store, "husky")})
	}
	for _, c := range caches {
		path := l.cachePath(c.variable, c.usual)
		switch {
		case path == "" && layered: // it follows another of them
		case path != "" && withinAny(l.writable, path) && !withinAny(l.writable, l.home), slices.Contains(l.Write, path):
		case layered && exists(path):
			l.policy.Layers = append(l.policy.Layers, sandbox.Layer{Path: path, Store: filepath.Join(store, digest(path))})
		case c.variable != "":
			l.env[c.variable] = filepath.Join(own, c.variable)
		}
	}
	return nil
}

func (l *launch) cachePath(variable, usual string) string {
	// GOPATH may be a list, and npm takes its variables in either case.
	if given := filepath.SplitList(cmp.Or(l.env[variable], l.env[strings.ToUpper(variable)])); len(given) > 0 && filepath.IsAbs(given[0]) {
		return resolve(given[0])
	}
	if usual == "" {
		return ""
	}
	return resolve(filepath.Join(l.home, usual))
}

// claimStore takes the first of the workspace's stores that no run is using: an
// overlay's upper layer cannot be shared.
func (l *launch) claimStore() (string, error) {
	stores := filepath.Join(resolve(l.dirs.Cache), "builds")
	for n := 0; ; n++ {
		store := filepath.Join(stores, digest(l.Workspace)+"-"+strconv.Itoa(n))
		if os.Chtimes(store, time.Time{}, time.Now()) != nil { // only a new store pays for the search
			l.afterwards(func() { pruneStores(stores) })
		}
		if err := os.MkdirAll(store, 0o700); err != nil {
			return "", err
		}
		held, err := lock(store)
		if err == nil {
			l.afterwards(func() { held.Close() })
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
		if held, err := lock(store); err == nil {
			removeTree(store)
			held.Close()
		}
	}
}

// digest makes a short file name of any text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
