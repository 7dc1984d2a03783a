package sandbox

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sandbox/internal/kernel"
	"agentctl/platform/sensitive"
)

// maxKept bounds the private changes that the launcher hears of.
const maxKept = 500

// closures are the paths that the command may not change although the mounts would let it.
// Both sets hold folded paths.
type closures struct {
	// closed is true for such a path, and false for a writable one, which may lie below it.
	closed   map[string]bool
	onTheWay map[string]bool
}

// adopt makes p the policy by which changes are screened.
func (v *view) adopt(p *Policy) {
	paths := slices.DeleteFunc(slices.Concat(p.ReadOnly, p.Hidden), func(path string) bool { return !p.exposes(path) })
	c := &closures{closed: map[string]bool{}, onTheWay: folded(p.onTheWay(paths))}
	for _, path := range p.Writable {
		c.closed[sensitive.Fold(path)] = false
	}
	maps.Copy(c.closed, folded(paths))
	v.closures.Store(c)
	v.policy.Store(p)
}

func (c *closures) covers(path string) bool {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		if closed, ok := c.closed[path[:end]]; ok {
			return closed
		}
	}
	return false
}

// refuses reports whether a change would alter, move or alias a closed path.
func (c *closures) refuses(change guard.Change) bool {
	path, from := sensitive.Fold(change.Path), sensitive.Fold(change.From)
	switch {
	case c.covers(path), c.covers(from), c.onTheWay[from]:
		return true
	case !c.onTheWay[path], change.Op == guard.Mkdir, change.Op == guard.Remove, change.Op == guard.Chmod:
		return false
	}
	return true // only an empty directory is sure to hold nothing that is closed
}

// screen refuses the changes that mounts cannot, and leaves the rest to next. MayMake asks the
// launcher about a new name.
func (v *view) screen(
	next func(guard.Change) guard.Interest, mayMake func(guard.Change) bool,
) func(guard.Change) guard.Interest {
	return func(c guard.Change) guard.Interest {
		p := v.policy.Load()
		sight := p.Sight(c.Path)
		switch {
		case sight == Absent && p.inHome(c.Path), v.closures.Load().refuses(c):
			return guard.Refuse
		case c.Op == guard.Remove && v.prunesUnseen(p, c.Path):
			return guard.Refuse
		case sight == Writable && p.JudgeNames && (!c.Exists || c.Op == guard.Rename) && !mayMake(c):
			return guard.Refuse
		case sight == Layered || sight == Own:
			v.kept.note(p, c)
		}
		return next(c)
	}
}

// prunesUnseen reports whether path is a part of git's entry for a worktree that exists, and
// is out of sight. Such a one was made outside during the run, or it would have a stub.
func (v *view) prunesUnseen(p *Policy, path string) bool {
	for _, list := range p.Worktrees {
		rest, ok := strings.CutPrefix(path, list+"/")
		if !ok || strings.HasSuffix(path, ".lock") {
			continue
		}
		name, _, _ := strings.Cut(rest, "/")
		entry := list + "/" + name
		file, err := os.OpenFile(entry+"/gitdir", os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		if err != nil {
			return false
		}
		defer file.Close()
		text, _ := io.ReadAll(io.LimitReader(file, unix.PathMax))
		dotGit := strings.TrimSpace(string(text))
		if !filepath.IsAbs(dotGit) {
			dotGit = filepath.Join(entry, dotGit)
		}
		_, stubbed := kernel.Look(dotGit)
		if filepath.Base(dotGit) != ".git" || stubbed || p.Sight(dotGit).Real() {
			return false
		}
		return v.outsideView(func() error { _, err := os.Stat(dotGit); return err }) == nil
	}
	return false
}

// keptPaths are the changes that outlast the run, but only for other runs.
type keptPaths struct {
	mu sync.Mutex
	// existed says of each whether something was there before.
	existed map[string]bool
}

// keptDepth is how many names below a home or a layer are told apart. It is enough to
// name a program, a version of a toolchain, or a tool's settings.
const keptDepth = 3

func (k *keptPaths) note(p *Policy, c guard.Change) {
	top := ""
	for _, root := range p.keptRoots() {
		if len(root) > len(top) && dirs.Within(root, c.Path) {
			top = root
		}
	}
	if top == "" || dirs.WithinAny(p.Unlisted, c.Path) || slices.ContainsFunc(p.Private, func(private string) bool {
		return len(private) > len(top) && dirs.Within(private, c.Path)
	}) {
		return
	}
	if slices.ContainsFunc(p.Unlisted, func(unlisted string) bool { return dirs.Within(c.Path, unlisted) }) {
		return // a directory on the way to one
	}
	names := strings.SplitN(c.Path[len(top):], "/", keptDepth+2)
	deeper := len(names) > keptDepth+1
	path := top + strings.Join(names[:min(len(names), keptDepth+1)], "/")
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, known := k.existed[path]; !known && len(k.existed) < maxKept {
		k.existed[path] = c.Exists || deeper
	}
}

// list returns what the changes have come to. It leaves out a directory that only leads to others.
func (k *keptPaths) list() (changes []PrivateChange) {
	k.mu.Lock()
	defer k.mu.Unlock()
	leads := map[string]bool{}
	for path := range k.existed {
		leads[filepath.Dir(path)] = true
	}
	for _, path := range slices.Sorted(maps.Keys(k.existed)) {
		_, exists := kernel.Look(path)
		if !leads[path] && (exists || k.existed[path]) {
			changes = append(changes, PrivateChange{Path: path, Existed: k.existed[path], Exists: exists})
		}
	}
	return changes
}

func (p *Policy) inHome(path string) bool {
	return slices.ContainsFunc(p.Kept, func(k Kept) bool { return k.refuses(path) })
}
