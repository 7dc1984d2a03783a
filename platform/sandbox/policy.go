// Package sandbox starts a command in confinement.
//
// A launcher calls Start, which runs this same executable again as the keeper:
// the parent of the command, which outlives neither it nor the launcher. On
// Linux the keeper is the first process of new namespaces; on macOS it runs
// under a Seatbelt profile. A program that calls Start begins its main function
// with IsKeeper and Keep.
//
// Package guard serves the command's system calls inside the keeper, and package
// attest lets another process confirm that the command is confined.
package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentctl/platform/dirs"
	"agentctl/platform/sensitive"
)

// A Policy says what a confined command can see and change. Whatever it does not
// name is absent. Paths are absolute and free of symbolic links. Where two overlap,
// the deeper one decides.
type Policy struct {
	Readable, Writable []string
	// Private directories start empty, are writable, and vanish with the run.
	Private []string
	Kept    []Kept
	Layers  []Layer
	// Links are the symbolic links that lead to what is shown, each with its target.
	Links map[string]string
	// Hidden paths lie in something that is shown. They cannot be read, from whenever
	// they come to exist.
	Hidden []string
	// Stubs stand in for what must not look deleted.
	Stubs []Stub
	// ReadOnly paths cannot be changed, created, or moved along with a directory.
	ReadOnly []string
	// Plain directories cannot be given symbolic links, through which a program outside would then write.
	Plain []string
	// Triggers are the paths that would run later, besides those known by name. Options.Judge rules on changes to all.
	Triggers map[string]sensitive.Trigger
	// Sockets are the only Unix sockets of other programs that can be reached.
	Sockets []string
	// Ports are the loopback ports that can be connected to, where the sandbox
	// shares the machine's network.
	Ports []int
	// Replaced maps a file to another whose content is shown in its place.
	Replaced map[string]string
	// Worktrees are the directories in which git lists a repository's linked worktrees.
	// The entry of one that is only out of sight cannot be changed.
	Worktrees []string
	// MadeAhead are writable directories that were made only so that they could be shown.
	MadeAhead []string
	// Unlisted are the kept or layered paths whose changes are of no interest to the user.
	Unlisted []string
	// JudgePrograms has each program wait for the launcher before it starts, and JudgeNames
	// each new name in a writable path.
	JudgePrograms, JudgeNames bool
	Seatbelt                  Particulars
}

// Kept is a directory that the command sees and writes at Path, and that is really Source.
type Kept struct {
	Path, Source string
	// Home says that only names that start with a dot can be written at its top: a
	// person would look for any other outside.
	Home bool
}

// A Layer is a cache or a toolchain. The command sees what Path holds, if it exists,
// but its changes go to Store.
type Layer struct {
	Path  string
	Store string // a directory that no other running sandbox writes
	// Others are the Stores of other sandboxes, whose changes show too.
	Others []string
}

// A Stub is an empty directory, or a file that cannot be read.
type Stub struct {
	Path            string
	Dir, Executable bool
	Size            int64
	Modified        time.Time
}

// Sight is what a command can do with a path.
type Sight uint8

// The kinds of Sight.
const (
	Absent    Sight = iota
	Concealed       // it lies in something that is shown, and cannot be read
	Own             // the command has its own there, and sees nothing of the real one
	Readable
	Layered // the command reads the real one, and its changes stay its own
	Writable
)

// Real reports whether the command reads what is really there.
func (s Sight) Real() bool { return s >= Readable }

// Sight says what the mounts make of a path. It takes no account of ReadOnly.
func (p *Policy) Sight(path string) Sight {
	sight, depth := Absent, 0
	consider := func(s Sight, roots ...string) {
		for _, root := range roots {
			if len(root) >= depth && dirs.Within(root, path) {
				sight, depth = s, len(root)
			}
		}
	}
	consider(Own, p.Private...)
	for _, kept := range p.Kept {
		if kept.refuses(path) {
			consider(Absent, kept.Path)
		} else {
			consider(Own, kept.Path)
		}
	}
	consider(Readable, p.Readable...)
	consider(Readable, p.Sockets...)
	for _, layer := range p.Layers {
		consider(Layered, layer.Path)
	}
	consider(Writable, p.Writable...)
	consider(Concealed, p.Hidden...)
	return sight
}

// refuses reports whether path is in a home, under a name that is not the run's to keep.
func (k Kept) refuses(path string) bool {
	rest, inside := strings.CutPrefix(path, k.Path+"/")
	return k.Home && inside && !strings.HasPrefix(rest, ".")
}

// With returns a copy of p that has what a share adds: more's Readable, Writable,
// Sockets, Hidden, ReadOnly, Links and Worktrees.
func (p *Policy) With(more *Policy) *Policy {
	sum := *p
	sum.Readable, sum.Writable = slices.Concat(p.Readable, more.Readable), slices.Concat(p.Writable, more.Writable)
	sum.Hidden, sum.ReadOnly = slices.Concat(p.Hidden, more.Hidden), slices.Concat(p.ReadOnly, more.ReadOnly)
	sum.Sockets, sum.Worktrees = slices.Concat(p.Sockets, more.Sockets), slices.Concat(p.Worktrees, more.Worktrees)
	sum.Links = map[string]string{}
	maps.Copy(sum.Links, p.Links)
	maps.Copy(sum.Links, more.Links)
	return &sum
}

// Without returns a copy of p in which these paths are no longer shown.
func (p *Policy) Without(paths []string) *Policy {
	rest := *p
	for _, list := range []*[]string{&rest.Readable, &rest.Writable, &rest.Sockets} {
		*list = slices.DeleteFunc(slices.Clone(*list), func(path string) bool { return slices.Contains(paths, path) })
	}
	rest.Hidden = slices.DeleteFunc(slices.Clone(p.Hidden), func(path string) bool {
		return dirs.WithinAny(paths, path) && !rest.Sight(filepath.Dir(path)).Real()
	})
	return &rest
}

// exposes reports whether changes in dir outlast the run.
func (p *Policy) exposes(dir string) bool {
	return slices.ContainsFunc(p.Writable, func(w string) bool { return dirs.Within(w, dir) })
}

// onTheWay returns the directories above paths that the command could move.
func (p *Policy) onTheWay(paths []string) (found []string) {
	for _, path := range paths {
		for dir := filepath.Dir(path); dir != "/" && p.exposes(filepath.Dir(dir)); dir = filepath.Dir(dir) {
			found = append(found, dir)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// A PrivateChange is one that the command made in a kept directory or a layer.
type PrivateChange struct {
	Path            string
	Existed, Exists bool
}

// keptRoots are the paths below which changes outlast the run, but are not the real ones.
func (p *Policy) keptRoots() (paths []string) {
	for _, kept := range p.Kept {
		paths = append(paths, kept.Path)
	}
	for _, layer := range p.Layers {
		paths = append(paths, layer.Path)
	}
	return paths
}

// Mounted returns every path at which something is shown or hidden.
func (p *Policy) Mounted() []string {
	return slices.Concat(p.Readable, p.Writable, p.Private, p.Sockets, p.keptRoots(), p.Hidden,
		slices.Collect(maps.Keys(p.Replaced)))
}
