package guard

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// names holds, by folded name, each name that the command may not freely make.
type names map[string][]protectedName

type protectedName struct {
	path string
	// onTheWay marks a directory above a protected path. It may be made, empty,
	// but not moved, and nothing else may take its name.
	onTheWay bool
}

func newNames(config Config) names {
	n := names{}
	add := func(paths []string, onTheWay bool) {
		for _, path := range paths {
			key := fold(filepath.Base(path))
			n[key] = append(n[key], protectedName{path, onTheWay})
		}
	}
	add(config.Protected, false) // first, since the first match decides
	add(config.OnTheWay, true)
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

// protectedAt finds the rule for a place. Directories are compared by identity,
// because a nested sandbox can give one any path.
func (g *Guard) protectedAt(p place) (rule protectedName, protected bool) {
	candidates := g.names[fold(p.name)]
	if len(candidates) == 0 {
		return rule, false
	}
	dir, err := kernel.Identify(p.dir, "")
	if err != nil || g.foreignOverlay(p.dir, dir) {
		return rule, true
	}
	for _, candidate := range candidates {
		if parent, ok := kernel.Look(filepath.Dir(candidate.path)); ok && parent.FileID == dir {
			return candidate, true
		}
	}
	return rule, false
}

// foreignOverlay reports whether dir is on an overlay that the command mounted.
// Its files could land in any writable directory, under another identity.
func (g *Guard) foreignOverlay(dir int, id kernel.FileID) bool {
	return !g.config.Outside[id.Device] && !g.config.Layers[id.Device] &&
		kernel.OnFileSystem(dir, unix.OVERLAYFS_SUPER_MAGIC)
}

// protects reports whether file is a protected one, for the moment in which its
// mount may be missing.
func (g *Guard) protects(file kernel.Facts) bool {
	return file.Is(unix.S_IFREG) && slices.ContainsFunc(g.config.Protected, func(path string) bool {
		found, ok := kernel.Look(path)
		return ok && found.FileID == file.FileID && !g.config.IsCopy(path)
	})
}
