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
	"path/filepath"
	"slices"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sensitive"
)

// A Policy says what a confined command can see and change. Whatever it does not
// name is readable and not writable. Paths are absolute, and their directories
// are free of symbolic links. Where two overlap, the deeper one decides.
type Policy struct {
	Writable []string
	// Private directories start empty, are writable, and vanish with the run.
	Private []string
	// Hidden paths cannot be read, from whenever they come to exist.
	Hidden []string
	// Readable paths are shown although a private or hidden directory holds them.
	Readable []string
	// ReadOnly paths cannot be changed, created, or moved along with a directory.
	ReadOnly []string
	// Filtered files are changed only by the launcher, which is offered each file
	// that the command renames onto one.
	Filtered []Filtered
	// Triggers are the paths that would run later, besides those known by name. Options.Judge rules on changes to all.
	Triggers map[string]sensitive.Trigger
	Layers   []Layer
	// Sockets are the only Unix sockets of other programs that can be reached.
	Sockets []string
	// Ports are the loopback ports that can be connected to, where the sandbox
	// shares the machine's network.
	Ports []int
	// Replaced maps a file to another whose content is shown in its place.
	Replaced map[string]string
	// JudgePrograms has each program wait for the launcher before it starts.
	JudgePrograms bool
}

// MaxFiltered is the largest filtered file, in bytes.
const MaxFiltered = guard.MaxContent

// A Filtered file has parts that the command may change, and parts that it may not.
type Filtered struct {
	Path string
	// Copy, if set, is a file that the command sees at Path and may write freely.
	Copy string
}

// A Layer is a cache. The command sees what Path holds, but its changes go to Store.
type Layer struct {
	Path  string
	Store string // a directory that no other running sandbox uses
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

func (p *Policy) filteredPaths() (paths []string) {
	for _, f := range p.Filtered {
		paths = append(paths, f.Path)
	}
	return paths
}

// isCopy reports whether the command sees a copy of its own at path.
func (p *Policy) isCopy(path string) bool {
	return slices.ContainsFunc(p.Filtered, func(f Filtered) bool { return f.Path == path && f.Copy != "" })
}
