package sensitive

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"agentctl/broker/harness"
)

// A Trigger says how a file in a project makes a program run without anyone asking for it.
type Trigger uint8

// Git's own files act at once, since a prompt or an editor runs git all the time. The rest act when the user next
// starts their tool there.
const (
	Never     Trigger = iota
	Settings          // a harness's settings, .envrc, an editor's tasks, a hooks manager's scripts
	Extension         // the like, which an agent may well be asked to write: a skill, or a list of hooks
	Variables         // .env
	RebasePlan
	GitConfig
	GitHook
	GitLink // a .git that is no directory, commondir, or a symbolic link among git's files
	GitPart // what makes the directory that holds it a bare repository
)

// AtOnce reports whether the file is one of git's own.
func (t Trigger) AtOnce() bool { return t >= GitConfig }

// extensions are matched at any depth, as the Project places are.
var extensions = append(harness.Collect(func(h *harness.Harness) []string { return h.Files.Extensions }),
	".pre-commit-config.yaml", ".pre-commit-config.yml", ".lefthook/", ".lefthook-local/", ".config/lefthook.yml",
	".vscode/settings.json", ".zed/", ".idea/workspace.xml", ".idea/startup.xml", ".idea/watcherTasks.xml",
	".devcontainer/devcontainer.json", ".devcontainer.json", ".nvim.lua", ".nvimrc", ".exrc", ".dir-locals.el",
	".direnv/", ".cursor/environment.json", ".cursor/cli.json", ".mise.toml", ".mise.local.toml", ".config/mise.toml")

// dependencies hold other people's packages, in which nobody starts a tool.
var dependencies = []string{
	"node_modules", "bower_components", ".pnpm-store", "site-packages", "dist-packages", ".terraform", "pods",
}

// A name is a path in a project that is a trigger, with all that is below it.
type name struct {
	path    string
	trigger Trigger
}

// projectNames are by their first element, and folded.
var projectNames = func() map[string][]name {
	names := map[string][]name{}
	add := func(path string, trigger Trigger) {
		path = Fold(strings.TrimSuffix(path, "/"))
		first, _, _ := strings.Cut(path, "/")
		names[first] = append(names[first], name{path, trigger})
	}
	for p := range All() {
		if p.Root == Project && !strings.HasPrefix(p.Path, ".git/") {
			add(p.Path, Settings)
		}
	}
	for _, path := range extensions {
		add(path, Extension)
	}
	return names
}()

// ProjectNames lists the paths in a project that are triggers by name, with the directories on the way to them.
func ProjectNames() map[string]Trigger {
	all := map[string]Trigger{}
	for _, names := range projectNames {
		for _, n := range names {
			all[n.path] = n.trigger
		}
	}
	return all
}

// Later says what a file would be at path, which lies in the writable root. It looks at the disk only to recognise a
// bare repository. Named are the paths that are triggers because a link or a setting leads there. A name on the way
// to a trigger counts as that trigger, since it may be a link.
func Later(root, path string, named map[string]Trigger) Trigger {
	folded := Fold(path)
	if trigger := inGit(path, folded); trigger != Never {
		return trigger
	}
	found := Never
	for other, trigger := range named {
		other = Fold(other)
		if within(other, folded) || within(folded, other) {
			found = max(found, trigger)
		}
	}
	if found == Never && len(path) > len(root) {
		found, _ = inProject(Fold(path[len(root):]))
	}
	return found
}

// ProjectOf returns the directory in which path, which lies in root, is a trigger by name.
func ProjectOf(root, path string) string {
	rel := path[min(len(root), len(path)-1):]
	_, depth := inProject(Fold(rel))
	return filepath.Join(root, filepath.Join(strings.Split(rel[1:], "/")[:depth]...))
}

// IsPolicy reports whether path is, or lies in, the directory that has agentctl's policy for the project at root.
func IsPolicy(root, path string) bool {
	return root != "" && len(path) > len(root) && within("/.agentctl", Fold(path[len(root):]))
}

// InDependency reports whether path, which lies in root, lies in somebody else's package.
func InDependency(root, path string) bool {
	elements := strings.Split(Fold(path[len(root):]), "/")
	return slices.ContainsFunc(elements, func(e string) bool { return slices.Contains(dependencies, e) })
}

func within(dir, path string) bool {
	return strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

func inProject(folded string) (found Trigger, foundAt int) {
	depth, first := 0, ""
	for rest, after, more := folded[1:], "", true; more; rest, depth = after, depth+1 {
		first, after, more = strings.Cut(rest, "/")
		switch {
		case first == "":
		case slices.Contains(dependencies, first):
			return found, foundAt
		default:
			// The innermost project counts, since one may lie in another's .claude.
			i := slices.IndexFunc(projectNames[first], func(n name) bool { return within(n.path, rest) || within(rest, n.path) })
			if i >= 0 {
				found, foundAt = projectNames[first][i].trigger, depth
			}
		}
	}
	stem, _, _ := strings.Cut(strings.TrimPrefix(first, "."), ".")
	switch {
	case found != Never:
		return found, foundAt
	case first == ".env":
		return Variables, depth - 1
	case (stem == "lefthook" || stem == "lefthook-local") && isDocument(first),
		strings.HasSuffix(first, ".code-workspace"):
		return Extension, depth - 1
	}
	return Never, 0
}

func isDocument(name string) bool {
	return slices.Contains([]string{".yml", ".yaml", ".toml", ".json", ".jsonc"}, filepath.Ext(name))
}

// InGitDirectory reports whether path lies below a .git.
func InGitDirectory(path string) bool { return strings.Contains(Fold(path), "/.git/") }

func inGit(path, folded string) Trigger {
	base := filepath.Base(folded)
	_, inside, below := strings.Cut(folded, "/.git/")
	// A branch may have any name. No link that is harmless leads among the refs.
	byName := below && !strings.Contains("/"+inside, "/refs/")
	switch base {
	case ".git":
		return GitLink
	case "config", "config.worktree":
		if byName || isBare(filepath.Dir(path), "") {
			return GitConfig
		}
	case "commondir":
		return GitLink
	case "post-index-change": // which git status runs, from wherever hooks are kept
		if !below || byName {
			return GitHook
		}
	case "git-rebase-todo":
		return RebasePlan
	case "head", "objects", "refs", "worktrees":
		if !strings.HasSuffix(folded, "/.git/"+base) && isBare(filepath.Dir(path), base) {
			return GitPart
		}
	}
	if !strings.Contains(folded, "/hooks") {
		return Never
	}
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		holder := filepath.Dir(dir)
		if Fold(filepath.Base(dir)) == "hooks" && (Fold(filepath.Base(holder)) == ".git" || isBare(holder, "")) {
			return GitHook
		}
	}
	return Never
}

// isBare reports whether git would take settings and hooks from dir, once it has an entry with the name coming.
func isBare(dir, coming string) bool {
	has := func(name string) bool {
		if Fold(name) == coming {
			return true
		}
		_, err := os.Lstat(dir + "/" + name)
		return err == nil
	}
	return has("objects") && has("refs") && (has("HEAD") || has("worktrees"))
}

// Fold makes equal the names that a file system which ignores case would.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 'A' <= r && r <= 'Z':
			return r - 'A' + 'a'
		case r <= unicode.MaxASCII:
			return r
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}
