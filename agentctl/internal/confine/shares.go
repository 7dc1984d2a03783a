package confine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
	"agentctl/platform/sensitive"
)

// Resolve follows the links in a share's path, and checks that it can be shared in that way.
func Resolve(shared action.Shared) (action.Shared, error) {
	if shared.Path == "" {
		return shared, nil
	}
	info, err := os.Stat(shared.Path)
	isSocket := err == nil && info.Mode().Type() == fs.ModeSocket
	switch {
	case err != nil && shared.Mode == action.ShareWrite:
		return shared, api.Errorf(api.Usage, "--write: %w", err).WithHint("create it first")
	case err != nil:
		return shared, api.Errorf(api.Usage, "--%s: %w", shared.Mode, err)
	case shared.Mode == action.ShareSocket && !isSocket:
		return shared, api.Errorf(api.Usage, "--socket: %s is not a socket", shared.Path)
	case shared.Mode != action.ShareSocket && isSocket:
		return shared, api.Errorf(api.Usage, "--%s: %s is a socket", shared.Mode, shared.Path).WithHint("use --socket")
	}
	shared.Path = dirs.Resolve(shared.Path)
	return shared, nil
}

// Paths returns those of the shares of one mode.
func Paths(shares []action.Shared, mode action.Mark) (paths []string) {
	for _, shared := range shares {
		if shared.Mode == mode {
			paths = append(paths, shared.Path)
		}
	}
	return paths
}

// addition returns what a share of a path adds to the view base. Named is the path as it was typed.
func (c *Plan) addition(base *sandbox.Policy, shared action.Shared, named string) (*sandbox.Policy, error) {
	more, path := &sandbox.Policy{Links: map[string]string{}}, shared.Path
	switch sight := base.Sight(path); {
	case c.isOwn(path):
		return nil, api.Errorf(api.Denied, "%s is agentctl's own, and cannot be shared", path).
			WithHint("leave it out: a run has what it needs of agentctl's")
	case dirs.Within("/proc", path) || path == "/dev":
		return nil, api.Errorf(api.Usage, "%s cannot be shared: a run has its own", path)
	case shared.Mode == action.ShareSocket:
		more.Sockets = []string{path}
	case shared.Mode == action.ShareWrite && path == "/":
		return nil, api.Errorf(api.Usage, "a confined run cannot be given / to write").WithHint("name a directory in it")
	case shared.Mode == action.ShareWrite && (sight != sandbox.Writable || c.belowPlace(path)):
		more.Writable = []string{path}
	case shared.Mode == action.ShareRead:
		for _, part := range c.parts(path) {
			if !base.Sight(part).Real() || c.belowPlace(part) {
				more.Readable = append(more.Readable, part)
			}
		}
	}
	_, links := dirs.Trace(named)
	// People and programs reach a directory by the links beside their work as well.
	for _, dir := range []string{c.Home, filepath.Dir(c.Workspace)} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() != fs.ModeSymlink || (dir == c.Home && strings.HasPrefix(entry.Name(), ".")) {
				continue
			}
			if real, followed := dirs.Trace(filepath.Join(dir, entry.Name())); dirs.Within(real, path) ||
				dirs.Within(path, real) {
				links = append(links, followed...)
			}
		}
	}
	addLinks(base, more, links)
	return more, nil
}

// belowPlace reports whether path lies in a place that is hidden or read-only wherever it is shown.
func (c *Plan) belowPlace(path string) bool {
	return dirs.WithinAny(c.credentials, filepath.Dir(path)) || dirs.WithinAny(c.unchanging, filepath.Dir(path))
}

// addShares adds the first shares of some modes to the policy.
func (c *Plan) addShares(modes ...action.Mark) error {
	for _, named := range c.Shares {
		if !slices.Contains(modes, named.Mode) {
			continue
		}
		shared := action.Shared{Mode: named.Mode, Path: c.resolver.Resolve(named.Path)}
		more, err := c.addition(c.Policy, shared, named.Path)
		if err != nil {
			return err
		}
		c.given[shared] = slices.Concat(c.given[shared], more.Readable, more.Writable, more.Sockets)
		*c.Policy = *c.Policy.With(more)
	}
	return nil
}

// parts returns what is shown of a directory that is shared to read. The run keeps its own
// dot-files in the home, and its own /dev, /proc, /run and /tmp.
func (c *Plan) parts(dir string) (paths []string) {
	switch dir {
	case c.Home:
		return undotted(dir)
	case "/":
		paths = slices.DeleteFunc(undotted(dir), func(path string) bool {
			return slices.Contains([]string{"/dev", "/proc", "/run", "/tmp", c.Home}, path)
		})
	default:
		paths = []string{dir}
	}
	if dirs.Within(dir, c.Home) {
		paths = append(paths, undotted(c.Home)...)
	}
	return paths
}

// undotted lists the files and directories in dir whose names do not start with a dot.
func undotted(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && (entry.IsDir() || entry.Type().IsRegular()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// View returns the policy as it stands now, with the shares that were made since the launch.
func (c *Plan) View() *sandbox.Policy { return cmp.Or(c.view.Load(), c.Policy) }

// Share has show add a path to the sandbox while it runs. Calls of it and of Unshare must not overlap.
func (c *Plan) Share(shared action.Shared, show func(*sandbox.Policy) error) error {
	if now, err := Resolve(shared); err != nil || now != shared {
		return cmp.Or(err, errors.New("its path now leads through a link"))
	}
	if shared.Mode == action.ShareWrite && dirs.Within(shared.Path, c.Home) {
		return errors.New("the home can be shared to write only at launch")
	}
	base := c.View()
	more, err := c.addition(base, shared, shared.Path)
	if err != nil {
		return err
	}
	c.resolver, c.credentials, c.unchanging = dirs.Resolver{}, nil, nil // links may have changed
	c.findPlaces()
	for _, path := range more.Writable {
		c.protectProjects(more, []string{path})
		c.written.Store(new(append(slices.Clip(c.Written()), path)))
	}
	if len(more.Writable) > 0 {
		c.keepWorktrees(more, shared.Path)
	}
	if err := c.protect(base, more, []string{shared.Path}); err != nil {
		return err
	}
	// What an earlier share has named stays as it was given.
	more.Hidden = slices.DeleteFunc(more.Hidden, func(path string) bool { return !dirs.Within(shared.Path, path) })
	more.ReadOnly = slices.DeleteFunc(more.ReadOnly, func(path string) bool { return !dirs.Within(shared.Path, path) })
	if err := show(more); err != nil {
		return err
	}
	c.given[shared] = slices.Concat(more.Readable, more.Writable, more.Sockets)
	c.view.Store(base.With(more))
	return nil
}

// Unshare has withdraw take a path out of the running sandbox. It returns the other shares
// that go with it, or relied on it, and must be made again.
func (c *Plan) Unshare(shared action.Shared, withdraw func(paths []string) error) (again []action.Shared, err error) {
	var paths []string
	for other, mounted := range c.given {
		if dirs.Within(shared.Path, other.Path) {
			paths = append(paths, mounted...)
			again = append(again, other)
		}
	}
	rest := c.View().Without(paths)
	for _, path := range rest.Mounted() {
		if dirs.WithinAny(paths, path) && !slices.Contains(rest.Hidden, path) {
			return nil, fmt.Errorf("it holds %s, which the run needs until it ends", path)
		}
	}
	if err := withdraw(paths); err != nil {
		return nil, err
	}
	c.view.Store(rest)
	delete(c.given, shared)
	return slices.DeleteFunc(again, func(other action.Shared) bool { return other == shared }), nil
}

// Written returns all that the command can or could change outside its own directories.
func (c *Plan) Written() []string {
	if written := c.written.Load(); written != nil {
		return *written
	}
	return c.Writable
}

// Offer returns the share that would let the run read or write a path, if there is one
// worth asking for: a whole repository, a directory, or else the file alone. The share's
// path may not exist yet. Whole says that path itself is to be moved or removed.
func (c *Plan) Offer(mode action.Mark, path string, whole bool) (shared action.Shared, ok bool) {
	found, missing := path, ""
	for !dirs.Exists(found) {
		found, missing = filepath.Dir(found), found
	}
	if !c.worthOffering(mode, path, found) {
		return shared, false
	}
	dir := found
	if info, err := os.Stat(found); err != nil || (!info.IsDir() && !info.Mode().IsRegular()) {
		return shared, false
	} else if !info.IsDir() || (whole && missing == "") {
		dir = filepath.Dir(found)
	}
	fits := func(unit string) bool {
		return !c.tooWide(unit) && !c.isOwn(unit) && (mode == action.ShareRead || !c.holdsPlace(unit))
	}
	shared = action.Shared{Mode: mode, Path: cmp.Or(missing, found)}
	switch root := gitrepo.Root(dir); {
	case gitrepo.IsRoot(root) && fits(root):
		shared.Path = root
	case mode == action.ShareWrite && fits(dir):
		shared.Path = dir
	}
	return shared, fits(shared.Path)
}

// worthOffering is for a path whose nearest part that exists is found.
func (c *Plan) worthOffering(mode action.Mark, path, found string) bool {
	place, sensitivePlace := sensitive.Find(c.Home, path)
	secret := place.Class == sensitive.Credential || place.Class == sensitive.HarnessLogin
	sight := c.View().Sight(path)
	switch {
	case dirs.WithinAny([]string{"/proc", "/sys", "/dev", "/run"}, path), sight == sandbox.Concealed:
		return false
	case sensitivePlace && secret: // only the user names a credential
		return false
	case c.Harness != nil && dirs.Within(filepath.Join(c.Home, c.Harness.Files.Dir), path): // the run has a copy
		return false
	case mode == action.ShareRead:
		return !sight.Real() && found == path
	case sight == sandbox.Writable, sight == sandbox.Layered:
		return false
	case sight == sandbox.Own && !dirs.Within(c.Home, path): // a temporary directory
		return false
	}
	return unix.Access(found, unix.W_OK) == nil
}

// holdsPlace reports whether a directory is, or holds, a sensitive place in the home or on the machine.
func (c *Plan) holdsPlace(dir string) bool {
	if place, ok := sensitive.Find(c.Home, dir); ok && place.Root != sensitive.Project {
		return true
	}
	for range sensitive.Below(c.Home, dir) {
		return true
	}
	return false
}
