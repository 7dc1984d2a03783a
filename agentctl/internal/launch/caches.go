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

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox"
)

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
	for n := 0; ; n++ {
		store := filepath.Join(resolve(l.dirs.Cache), "builds", digest(l.Workspace), strconv.Itoa(n))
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

// digest makes a short file name of any text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
