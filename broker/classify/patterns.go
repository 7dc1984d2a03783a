package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/platform/sensitive"
)

// maxMatches is how many of a pattern's matches are examined one by one.
const maxMatches = 512

// maxSteps is how many names a pattern may have after its first wildcard.
const maxSteps = 32

// placeSteps is the work of trying a pattern against every listed place.
const placeSteps = 20

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// pattern judges a path with wildcards three ways: by the directory that it
// starts in, by the sensitive places that it could match whether or not they
// exist, and by the files that it matches now, which may be links.
func (c *call) pattern(kind role, name string) {
	dir, _ := path.Split(name[:strings.IndexAny(name, "*?[")])
	steps := slices.DeleteFunc(strings.Split(name[len(dir):], "/"), func(s string) bool { return s == "" || s == "." })
	c.file(kind, name)
	dir = c.resolve(dir)
	if hasGap(dir) || kind == list {
		return
	}
	if slices.Contains(steps, "..") {
		steps = strings.Split(path.Join(steps...), "/")
	}
	if len(steps) > maxSteps {
		c.unresolved(kind, gap(digest(name)))
		return
	}
	takes := kind == remove || kind == move
	if takes && !slices.ContainsFunc(steps, func(s string) bool { return strings.Trim(s, "*?") != "" && s != "*.*" }) {
		if c.scope(dir) == action.Repository || slices.Contains(c.env.Temp, dir) {
			c.emptied(kind, dir)
		}
	}
	deep := takes
	try := func(candidate string, isDir bool) {
		rel, ok := strings.CutPrefix(candidate, strings.TrimSuffix(dir, "/")+"/")
		if !ok || !matches(steps, strings.Split(rel, "/"), isDir, deep) {
			return
		}
		if steps[0] == "**" && (kind == write || kind == fill) { // a search edits only what is there
			if _, err := c.env.Files.Stat(candidate); err != nil {
				return
			}
		}
		c.file(kind, candidate)
	}
	if takes {
		try(c.env.Workspace, false)
		try(c.env.Workspace+"/.git", false)
	}
	// Deleting the directory above a place is a deletion like any other.
	deep = kind == move || kind == tree || kind == fill
	if c.scope(dir) != action.Repository || within(c.env.Workspace, c.env.Home) || kind == write || kind == fill {
		c.steps += placeSteps
		home := c.homeOf(dir)
		for place := range sensitive.All() {
			if place.Root == sensitive.Project {
				try(place.In(c.env.Workspace), place.Dir && steps[0] != "**")
			} else {
				try(place.In(home), place.Dir && steps[0] != "**")
			}
		}
		samples := []string{"id_rsa", "id_ed25519", "credentials", ".env", "environ", "a.pem", "a.key", "a.p12"}
		matched := func(sample string) bool { return matchStep(steps[len(steps)-1], sample) }
		if steps[0] == "**" && c.scope(dir) == action.System && slices.ContainsFunc(samples, matched) {
			c.file(treeOf(kind), dir)
		}
	}
	budget := maxMatches
	c.expand(kind, dir, steps, strings.HasSuffix(name, "/"), &budget)
}

// emptied judges taking everything out of dir as taking dir itself, unless it
// is only some directory of the workspace.
func (c *call) emptied(kind role, dir string) {
	if dir == c.env.Workspace || c.holdsHistory(kind, dir) || c.scope(dir) != action.Repository {
		c.file(kind, dir+"/")
	}
}

func treeOf(kind role) role {
	if kind == read || kind == mention {
		return tree
	}
	return kind
}

// matches reports whether the pattern's steps could name the path, something
// in it if it is a directory, or, for a command that goes deep, a directory above it.
func matches(steps, names []string, isDir, deep bool) bool {
	switch {
	case len(steps) == 0:
		return len(names) == 0 || deep
	case len(names) == 0:
		return isDir
	case steps[0] == "**":
		return matches(steps[1:], names, isDir, deep) || (len(steps) == 2 && matches(steps, names[1:], isDir, deep))
	}
	return matchStep(steps[0], names[0]) && matches(steps[1:], names[1:], isDir, deep)
}

// matchStep matches one name as a shell does: a wildcard skips a leading dot.
func matchStep(pattern, name string) bool {
	if strings.HasPrefix(name, ".") && !strings.HasPrefix(pattern, ".") {
		return false
	}
	ok, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return ok
}

// expand judges the files that the steps match below dir.
func (c *call) expand(kind role, dir string, steps []string, slash bool, budget *int) {
	*budget--
	if *budget < 0 {
		if *budget == -1 && kind != mention && kind != read && kind != tree {
			c.effectBecause(&runs, "a pattern matches more files than are examined")
		}
		return
	}
	switch {
	case len(steps) == 0 && slash:
		c.file(kind, dir+"/")
	case len(steps) == 0:
		c.file(kind, dir)
	case steps[0] == "**":
		c.expand(kind, dir, steps[1:], slash, budget)
	case !isPattern(steps[0]):
		if _, err := c.env.Files.Stat(dir + "/" + steps[0]); err == nil {
			c.expand(kind, dir+"/"+steps[0], steps[1:], slash, budget)
		}
	default:
		names, _ := c.env.Files.List(dir)
		for _, name := range names {
			if matchStep(steps[0], name) && c.step() {
				c.expand(kind, dir+"/"+name, steps[1:], slash, budget)
			}
		}
	}
}
