package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

// names holds, by folded name, each name that the command may not freely make.
type names map[string][]guardedName

type guardedName struct {
	path string
	// onTheWay marks a directory above a protected path. It may be made, empty,
	// but not moved, and nothing else may take its name.
	onTheWay bool
}

func newNames(v *view) names {
	n := names{}
	add := func(paths []string, onTheWay bool) {
		for _, path := range paths {
			key := fold(filepath.Base(path))
			n[key] = append(n[key], guardedName{path, onTheWay})
		}
	}
	add(v.guarded, false) // first, since the first match decides
	add(v.policy.onTheWay(v.guarded), true)
	return n
}

// fold makes equal the names that a file system which ignores case would.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// guardedAt finds the rule for a place. Directories are compared by identity,
// because a nested sandbox can give one any path.
func (g *guard) guardedAt(p place) (rule guardedName, guarded bool) {
	candidates := g.names[fold(p.name)]
	if len(candidates) == 0 {
		return rule, false
	}
	dir, err := identify(p.dir, "")
	if err != nil || g.foreignOverlay(p.dir, dir) {
		return rule, true
	}
	for _, candidate := range candidates {
		if parent, ok := look(filepath.Dir(candidate.path)); ok && parent.fileID == dir {
			return candidate, true
		}
	}
	return rule, false
}

// foreignOverlay reports whether dir is on an overlay that the command mounted.
// Its files could land in any writable directory, under another identity.
func (g *guard) foreignOverlay(dir int, id fileID) bool {
	return !g.view.outside[id.device] && !g.view.layers[id.device] && onFileSystem(dir, unix.OVERLAYFS_SUPER_MAGIC)
}

// protects reports whether file is a protected one, for the moment in which its
// mount may be missing.
func (g *guard) protects(file fileFacts) bool {
	return file.is(unix.S_IFREG) && slices.ContainsFunc(g.view.guarded, func(path string) bool {
		found, ok := look(path)
		return ok && found.fileID == file.fileID && !g.view.policy.isCopy(path)
	})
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
