package sandbox

import (
	"slices"
	"strings"
	"unicode"

	"agentctl/platform/sandbox/guard"
)

// watch returns the guard's interest in each change, given the paths that the command may not make or change.
func (p *Policy) watch(protected []string) func(guard.Change) guard.Interest {
	closed, onTheWay, filtered := folded(protected), folded(p.onTheWay(protected)), p.filteredPaths()
	return func(c guard.Change) guard.Interest {
		path, from := fold(c.Path), fold(c.From)
		inPlace := c.Exists && (c.Op == guard.Write || c.Op == guard.Chmod)
		switch {
		case closed[from] || onTheWay[from]:
			return guard.Refuse
		case c.Op == guard.Rename && slices.Contains(filtered, c.Path):
			return guard.AskWithContent
		case inPlace && p.isCopy(c.Path):
			return guard.Ignore
		case closed[path]:
			return guard.Refuse
		case onTheWay[path] && c.Op != guard.Mkdir && c.Op != guard.Remove && !inPlace:
			return guard.Refuse // only an empty directory is sure to hold nothing protected
		}
		return guard.Ignore
	}
}

func folded(paths []string) map[string]bool {
	set := map[string]bool{}
	for _, path := range paths {
		set[fold(path)] = true
	}
	return set
}

// fold makes equal the names that a file system which ignores case would.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}
