package sandbox

import (
	"golang.org/x/sys/unix"
	"slices"

	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sensitive"
)

// watch returns the guard's interest in each change, given the paths that the command may not make or change.
func (k *keeper) watch(protected []string) func(guard.Change) guard.Interest {
	p := k.Policy
	closed, onTheWay, filtered := folded(protected), folded(p.onTheWay(protected)), p.filteredPaths()
	return func(c guard.Change) guard.Interest {
		path, from := sensitive.Fold(c.Path), sensitive.Fold(c.From)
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
		return k.watchTriggers(c)
	}
}

// watchTriggers has the launcher judge a change that could make a program run later. Only what is saved for undo
// outlasts the run.
func (k *keeper) watchTriggers(c guard.Change) guard.Interest {
	root := k.saver.Root(c.Path)
	if root == "" || (c.Op == guard.Chmod && c.IsDir) {
		return guard.Ignore
	}
	trigger := sensitive.Later(root, c.Path, k.Policy.Triggers)
	inGit := sensitive.InGitDirectory(c.Path)
	switch {
	case c.Op == guard.Remove && (trigger != sensitive.GitHook || c.IsDir):
		return guard.Ignore
	case c.Op == guard.Mkdir && trigger != sensitive.GitPart:
		return guard.Ignore
	case trigger == sensitive.GitPart && c.Exists && !c.IsDir: // the repository was there already
		return guard.Ignore
	case c.Exchange:
		return guard.Ask
	case c.Op == guard.Link && k.saver.Covers(c.From) && sensitive.Later("", c.From, k.Policy.Triggers).AtOnce():
		return guard.Ask
	case trigger != sensitive.Never:
		return guard.AskWithContent
	case c.Op == guard.Rename && c.IsDir && (inGit || !sensitive.InDependency(root, c.Path)):
		return guard.Ask
	case inGit && c.Mode&unix.S_IFMT == unix.S_IFLNK && c.Op != guard.Remove:
		return guard.Ask
	}
	return guard.Ignore
}

func folded(paths []string) map[string]bool {
	set := map[string]bool{}
	for _, path := range paths {
		set[sensitive.Fold(path)] = true
	}
	return set
}
