package confine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/harness"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// furnishHome gives the run a home of its workspace's, and in it the user's caches and
// toolchains. What it adds to those stays where nothing outside will find it.
func (c *Plan) furnishHome() error {
	if c.Nested {
		c.inheritHome()
		return nil
	}
	layers, others, err := c.claimLayers()
	if err != nil {
		return fmt.Errorf("cannot make the run's home: %w", err)
	}
	_ = os.Mkdir(filepath.Join(c.PrivateHome, usualCaches), 0o700) // many tools take it for granted
	// Java and ssh go by the account's home, whatever $HOME says.
	for _, home := range c.homes {
		if home == c.Home {
			c.keepAt(home, c.PrivateHome, true)
		} else if unix.Access(home, unix.W_OK) == nil && !c.tooWideForHome(home) {
			c.keepAt(home, filepath.Join(c.store, "account"), true)
		}
	}
	for _, variable := range []string{
		"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "CARGO_HOME", "GRADLE_USER_HOME",
	} {
		c.keepMoved(c.Vars[variable])
	}
	var paths []string
	for _, tool := range slices.Concat(caches, toolchains) {
		paths = append(paths, c.paths(tool)...)
	}
	for _, path := range dirs.Unique(append(paths, c.pnpmStore())) {
		c.layer(path, layers, others)
	}
	// Both would otherwise move or link files from one mount to another.
	c.Vars["RUSTUP_PERMIT_COPY_RENAME"] = "1"
	c.Vars["UV_LINK_MODE"] = cmp.Or(c.Vars["UV_LINK_MODE"], "copy")
	c.Policy.Unlisted = c.unlisted()
	c.Vars[pathVariable] = c.Vars["PATH"]
	return c.failure
}

func (c *Plan) tooWideForHome(home string) bool {
	return dirs.Within(home, c.Home) || dirs.WithinAny(systemPaths, home)
}

// keepAt shows the directory source at path, unless the run may write the real one.
func (c *Plan) keepAt(path, source string, home bool) {
	if !dirs.WithinAny(c.Writable, path) {
		c.failure = cmp.Or(c.failure, os.MkdirAll(source, 0o700))
		c.Policy.Kept = append(c.Policy.Kept, sandbox.Kept{Path: path, Source: source, Home: home})
	}
}

// keepMoved makes a directory the run's own that a variable has moved out of the home.
func (c *Plan) keepMoved(path string) {
	real, links := c.follow(path)
	if real != "" && c.Policy.Sight(real) == sandbox.Absent && !c.tooWide(real) {
		c.keepAt(real, filepath.Join(c.store, "moved", rundir.Digest(real)), false)
		addLinks(c.Policy, c.Policy, links)
	}
}

// layer shows one of the user's caches or toolchains, with the run's changes on top.
func (c *Plan) layer(path, layers string, others []string) {
	real, links := c.follow(path)
	given := func(dir string) bool { return dirs.Within(dir, real) && !dirs.Within(dir, c.Home) }
	switch {
	case real == "":
	case slices.ContainsFunc(c.Writable, given): // a part of the project, or the user asked for the real one
		addLinks(c.Policy, c.Policy, links)
	case c.Policy.Sight(real) == sandbox.Layered:
		addLinks(c.Policy, c.Policy, links)
	case dirs.Within(real, c.Home) || slices.Contains(c.Policy.Private, real):
	case c.resolver.Exists(real):
		name := rundir.Digest(real)
		layer := sandbox.Layer{Path: real, Store: filepath.Join(layers, name)}
		for _, other := range others {
			layer.Others = append(layer.Others, filepath.Join(other, name))
		}
		c.Policy.Layers = append(c.Policy.Layers, layer)
		addLinks(c.Policy, c.Policy, links)
	case dirs.Within(c.Home+"/go", real) && c.onPath("go") == "":
	default:
		c.keepMoved(path)
	}
}

// inheritHome lets a run in a run use its parent's home and caches, which are private already.
func (c *Plan) inheritHome() {
	p := c.Policy
	if dirs.Exists(c.Home) {
		p.Writable = append(p.Writable, c.Home)
	}
	for _, path := range undotted(c.Home) {
		if !dirs.WithinAny(c.Writable, path) {
			p.Readable = append(p.Readable, path)
		}
	}
	for _, tool := range slices.Concat(caches, toolchains) {
		for _, path := range c.paths(tool) {
			if real := c.resolver.Resolve(path); p.Sight(real) != sandbox.Writable && c.resolver.Exists(real) &&
				!c.tooWide(real) {
				p.Writable = append(p.Writable, real)
			}
		}
	}
}

// claimLayers takes the first of the store's directories of layers that no run is using,
// since an overlay's upper directory cannot be shared. It returns the others too.
func (c *Plan) claimLayers() (ours string, others []string, err error) {
	for n := 0; ; n++ {
		dir := filepath.Join(c.store, "layers"+strconv.Itoa(n))
		if ours != "" {
			if !dirs.Exists(dir) {
				return ours, others, nil
			}
			others = append(others, dir)
			continue
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", nil, err
		}
		switch held, err := rundir.Lock(dir); {
		case errors.Is(err, unix.EWOULDBLOCK):
			others = append(others, dir)
		case err != nil:
			return "", nil, err
		default:
			ours = dir
			c.Afterwards(func() { held.Close() })
		}
	}
}

// pnpmStore is where pnpm has its store outside: on the workspace's own file system.
func (c *Plan) pnpmStore() string {
	device := func(path string) uint64 {
		var st unix.Stat_t
		_ = unix.Stat(path, &st) // what is missing is on no device
		return st.Dev
	}
	if own := device(c.Workspace); own != device(c.Home) {
		for dir := filepath.Dir(c.Workspace); device(dir) == own; dir = filepath.Dir(dir) {
			if store := filepath.Join(dir, ".pnpm-store"); dirs.Exists(store) {
				return store
			}
			if dir == "/" {
				break
			}
		}
	}
	return filepath.Join(cmp.Or(c.Vars["PNPM_HOME"], c.inHome(usualPnpm)), "store")
}

// pathVariable carries PATH past /etc/profile, which replaces it in a login shell.
const pathVariable = "AGENTCTL_PATH"

// The user's own start-up files often hold credentials. These do what they would have
// done for toolchains.
const (
	shellStart = `if [ -s "${NVM_DIR:-$HOME/.nvm}/nvm.sh" ]; then
	nvm() { unset -f nvm; . "${NVM_DIR:-$HOME/.nvm}/nvm.sh" --no-use; nvm "$@"; }
fi
`
	loginStart = `PATH=${` + pathVariable + `:-$PATH}` + "\n"
)

// provideSettings puts the user's settings, and a few of the sandbox's, in the run's home.
func (c *Plan) provideSettings() error {
	if c.Nested {
		return nil
	}
	pnpm := c.pnpmStore()
	all := append(c.settings(),
		setting{path: c.Home + "/.bashrc", made: shellStart}, setting{path: c.Home + "/.zshrc", made: shellStart},
		setting{path: c.Home + "/.profile", made: loginStart + shellStart},
		setting{path: c.Home + "/.zprofile", made: loginStart},
		// pnpm would take the workspace's mount for another disk, and start a store there.
		setting{path: c.inHome(".config/pnpm/rc"), copied: true, key: "store-dir", made: "store-dir=" + pnpm + "\n"},
		setting{
			path: c.inHome(".config/pnpm/config.yaml"), copied: true,
			key: "storeDir", made: "storeDir: " + strconv.Quote(pnpm) + "\n",
		})
	for _, s := range all {
		if err := c.provide(s); err != nil {
			return fmt.Errorf("cannot copy %s for the run: %w", s.path, err)
		}
	}
	return nil
}

// provide writes a setting's file where the run will find it, unless the user's has not
// changed since that was last done. The run's own changes last until then.
func (c *Plan) provide(s setting) error {
	dir, name := c.keptAt(s.path)
	stamp := s.stamp()
	if dir == "" {
		if stamp == "" || c.Policy.Sight(s.path) != sandbox.Absent || !s.copied {
			return nil
		}
		dir, name = filepath.Join(c.store, "moved"), rundir.Digest(s.path)
		c.Policy.Kept = append(c.Policy.Kept, sandbox.Kept{Path: s.path, Source: filepath.Join(dir, name)})
	}
	mark := filepath.Join(c.store, "copied", rundir.Digest(s.path))
	last, _ := os.Readlink(mark)
	if last == stamp && (stamp == "" || dirs.Exists(filepath.Join(dir, name))) {
		return nil
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(filepath.Dir(mark), 0o700),
		os.RemoveAll(mark)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir) // a run may have left links here
	if err != nil {
		return err
	}
	defer root.Close()
	if stamp == "" { // the user has deleted theirs
		_ = root.Remove(name)
		return nil
	}
	content, err := s.content()
	if err != nil {
		return err
	}
	// Another run may be reading it, or starting at this moment.
	fresh := name + "." + rand.Text()
	if root.MkdirAll(filepath.Dir(name), 0o700) != nil || root.WriteFile(fresh, content, 0o600) != nil ||
		root.Rename(fresh, name) != nil {
		return nil // what is in the way is a run's own doing, and only runs go without
	}
	_ = os.Symlink(stamp, mark) // or else it is copied again
	return nil
}

// bookkeeping is what tools note in the home whenever they run.
var bookkeeping = []string{
	".config/go/telemetry", ".cargo/.package-cache", ".cargo/.package-cache-mutate", ".cargo/.global-cache",
	".gradle", ".local/state", ".config/configstore", usualPnpm + "/store", ".pki", ".bash_history", ".zsh_history",
	".python_history", ".node_repl_history", ".lesshst", ".viminfo", ".wget-hsts", ".config/git/ignore",
	".config/mimeapps.list", ".local/share/applications",
}

// unlisted returns the private paths whose changes nobody would look for outside.
func (c *Plan) unlisted() (paths []string) {
	for _, cache := range caches {
		paths = append(paths, c.paths(cache)...)
	}
	for _, name := range bookkeeping {
		paths = append(paths, c.inHome(name))
	}
	for _, h := range harness.All() {
		dir, beside := h.Files.Locate(c.Home, c.Vars[h.Files.Variable])
		paths = append(paths, dir, cmp.Or(beside, dir))
		for _, name := range h.Files.Apart {
			paths = append(paths, c.inHome(strings.TrimSuffix(name, "/")))
		}
	}
	for i, path := range paths {
		paths[i] = c.resolver.Resolve(path)
	}
	return paths
}

// stamp changes whenever the content would. It is "" if there is none.
func (s setting) stamp() string {
	text := s.made
	if s.copied {
		if info, err := userfs.Local.Stat(s.path); err == nil && info.Mode.IsRegular() {
			text += fmt.Sprint(info)
		}
	}
	if text == "" {
		return ""
	}
	return rundir.Digest(text)
}
