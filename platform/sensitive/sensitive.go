// Package sensitive is the one list of files that matter to every agent: where
// credentials are kept, and what runs later, outside any sandbox. The sandbox
// hides or protects them, and the classifier recognises calls that touch them.
package sensitive

import (
	"iter"
	"strings"
)

// A Class says why a place matters.
type Class uint8

// The classes.
const (
	Credential      Class = iota + 1 // keys, tokens and browser profiles
	HarnessLogin                     // a credential that a harness needs in order to run
	Startup                          // run or obeyed by a shell, the desktop, a scheduler or a build tool
	Hook                             // run by git, or names programs that git runs
	HarnessSettings                  // a harness's settings, plugins and MCP server lists
	Own                              // agentctl's policy, vault, chain and sockets
)

// A Root is what a place's path is relative to.
type Root uint8

// The roots.
const (
	Home    Root = iota + 1 // the user's home directory
	Project                 // a workspace, or any directory in which a tool may be started
	Machine                 // the root directory
)

// A Place is a file, or a directory with everything below it.
type Place struct {
	Root  Root
	Path  string // relative and slash-separated, without patterns
	Class Class
	Dir   bool
	// Shared marks a file that its own tool rewrites in everyday use, and of
	// which only some keys name programs. It cannot simply be made read-only.
	Shared bool
}

// All yields every place. Most do not exist on any one machine.
func All() iter.Seq[Place] {
	return func(yield func(Place) bool) {
		for _, g := range groups {
			for _, entry := range g.entries {
				if !yield(g.place(entry)) {
					return
				}
			}
		}
	}
}

// Find returns the place that path is, or lies in. Both paths are absolute and
// clean. Letter case is ignored, as it is by macOS.
func Find(home, path string) (Place, bool) {
	inHome, _ := below(home, path)
	dotted := strings.Contains(path, "/.")
	for _, g := range groups {
		switch {
		case g.root == Home && inHome != "":
			if p, ok := g.find(inHome); ok {
				return p, true
			}
		case g.root == Machine && len(path) > 1:
			if p, ok := g.find(path[1:]); ok {
				return p, true
			}
		case g.root == Project && dotted:
			for _, rest, ok := strings.Cut(path, "/"); ok; _, rest, ok = strings.Cut(rest, "/") {
				if p, ok := g.find(rest); ok {
					return p, true
				}
			}
		}
	}
	return Place{}, false
}

// In returns the place's absolute path, given the home directory or, for a
// Project place, the project's.
func (p Place) In(dir string) string {
	if p.Root == Machine {
		return "/" + p.Path
	}
	return dir + "/" + p.Path
}

// Below yields the Home and Machine places that lie in the directory dir.
func Below(home, dir string) iter.Seq[Place] {
	_, aboveHome := below(dir, home)
	inHome, _ := below(home, dir)
	return func(yield func(Place) bool) {
		for p := range All() {
			var ok bool
			switch {
			case dir == "/", p.Root == Home && aboveHome:
				ok = p.Root != Project
			case p.Root == Home && inHome != "":
				_, ok = below(inHome, p.Path)
			case p.Root == Machine:
				_, ok = below(dir[1:], p.Path)
			}
			if ok && !yield(p) {
				return
			}
		}
	}
}

// Leads reports whether a directory with this name, such as .claude, holds
// Project places, so that replacing it replaces them.
func Leads(name string) bool {
	if !strings.HasPrefix(name, ".") {
		return false
	}
	for p := range All() {
		if _, ok := below(name, p.Path); ok && p.Root == Project {
			return true
		}
	}
	return false
}

// Public reports whether path is one of the files in ~/.ssh that hold no secret.
func Public(home, path string) bool {
	name, ok := below(home+"/.ssh", path)
	return ok && (strings.HasSuffix(name, ".pub") || name == "known_hosts" || name == "config")
}

// below returns path relative to dir, if path is dir or lies in it.
func below(dir, path string) (string, bool) {
	if len(path) < len(dir) || !strings.EqualFold(path[:len(dir)], dir) {
		return "", false
	}
	rest := path[len(dir):]
	if rest == "" || dir == "/" {
		return rest, true
	}
	if rest[0] != '/' {
		return "", false
	}
	return rest[1:], true
}

// A group is the places that share a root and a class. An entry that ends in a
// slash is a directory.
type group struct {
	root    Root
	class   Class
	shared  bool
	entries []string
}

func (g *group) place(entry string) Place {
	path, dir := strings.CutSuffix(entry, "/")
	return Place{Root: g.root, Path: path, Class: g.class, Dir: dir, Shared: g.shared}
}

func (g *group) find(rel string) (Place, bool) {
	for _, entry := range g.entries {
		if rel == "" || entry[0]|0x20 != rel[0]|0x20 {
			continue
		}
		if _, ok := below(strings.TrimSuffix(entry, "/"), rel); ok {
			return g.place(entry), true
		}
	}
	return Place{}, false
}
