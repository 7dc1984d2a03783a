package sandbox

import (
	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sensitive"
)

// watch has the launcher judge a change that could make a program run later. Only what is saved for undo
// outlasts the run.
func (k *keeper) watch(c guard.Change) guard.Interest {
	if c.Op == guard.Symlink && dirs.WithinAny(k.Policy.Plain, c.Path) {
		return guard.Refuse
	}
	root := k.saver.Root(c.Path)
	if root == "" || (c.Op == guard.Chmod && c.IsDir) {
		return guard.Ignore
	}
	trigger := sensitive.Later(root, c.Path, k.Policy.Triggers)
	inGit := sensitive.InGitDirectory(c.Path)
	switch {
	case sensitive.IsPolicy(root, c.Path), c.From != "" && sensitive.IsPolicy(k.saver.Root(c.From), c.From):
		return guard.AskWithContent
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
