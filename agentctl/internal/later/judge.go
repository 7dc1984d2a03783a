// Package later keeps what a run writes from running after it, outside the sandbox. It judges a change to such a file
// by its content, and holds what is not harmless until the user accepts it.
//
// It needs no supervisor: the same judgement serves a change that is about to be made, and one that was found
// afterwards.
package later

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/harness"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sensitive"
)

// A Version is what a path holds. The zero Version is nothing.
type Version struct {
	// Mode has the type and the permissions, as stat gives them.
	Mode uint32
	// Content is a regular file's, or a link's text.
	Content []byte
	// Unknown says that the content could not be read, or could change without a call that names this path.
	Unknown bool
}

func (v Version) is(kind uint32) bool { return v.Mode&unix.S_IFMT == kind }

// same reports whether v does no more than other did.
func (v Version) same(other Version) bool {
	newlyExecutable := v.Mode&^other.Mode&0o100 != 0
	return !v.Unknown && v.is(other.Mode&unix.S_IFMT) && bytes.Equal(v.Content, other.Content) && !newlyExecutable
}

// Read returns what is at path. It follows no final link.
func Read(path string) Version {
	var info unix.Stat_t
	if err := unix.Lstat(path, &info); errors.Is(err, unix.EACCES) {
		return Version{Mode: unix.S_IFREG, Unknown: true} // whoever locked the way can open it again
	} else if err != nil {
		return Version{}
	}
	v := Version{Mode: uint32(info.Mode)} //nolint:unconvert,nolintlint // it is narrower on macOS
	switch {
	case v.is(unix.S_IFLNK):
		target, err := os.Readlink(path)
		v.Content, v.Unknown = []byte(target), err != nil
	case v.is(unix.S_IFREG):
		v.fill(os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0))
		v.Unknown = v.Unknown || info.Nlink > 1
	}
	return v
}

func (v *Version) fill(file *os.File, err error) {
	if err == nil {
		defer file.Close()
		v.Content, err = io.ReadAll(io.LimitReader(file, guard.MaxContent+1))
	}
	v.Unknown = err != nil || len(v.Content) > guard.MaxContent
}

// Named finds the paths that are triggers in a workspace because a link or one of git's settings leads to them.
func Named(workspace, home string, repo *gitrepo.Repository, git gitrepo.Git) map[string]sensitive.Trigger {
	named := map[string]sensitive.Trigger{}
	follow := func(path string, trigger sensitive.Trigger) {
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			named[target] = trigger
		}
	}
	projects := []string{workspace}
	for _, link := range trackedLinks(workspace, repo, git) {
		trigger := sensitive.Later(workspace, link, nil)
		if trigger == sensitive.Never {
			continue
		}
		project := sensitive.ProjectOf(workspace, link)
		projects = append(projects, project)
		if filepath.Dir(link) != project { // otherwise only some names below it count
			follow(link, trigger)
		}
	}
	var resolver dirs.Resolver
	for _, project := range dirs.Unique(projects) {
		entries, _ := os.ReadDir(project) // what cannot be read leads nowhere
		for name, trigger := range sensitive.ProjectNames() {
			first, _, _ := strings.Cut(name, "/")
			if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == first }) {
				continue
			}
			// A file that is not there yet counts too.
			path := filepath.Join(project, name)
			if target := resolver.Resolve(path); target != path && sensitive.Later(workspace, target, nil) == sensitive.Never {
				named[target] = trigger
			}
		}
	}
	for _, file := range repo.Files {
		if !sensitive.InGitDirectory(file) {
			named[file] = sensitive.GitConfig
		}
		follow(file, sensitive.GitConfig)
	}
	if repo.Common == "" {
		return named
	}
	usual := repo.Common + "/hooks"
	for _, hooks := range []string{usual, gitrepo.Path(home, workspace, cmp.Or(repo.Get("core.hookspath"), usual))} {
		if !sensitive.InGitDirectory(hooks) && hooks != workspace {
			named[hooks] = sensitive.GitHook
		}
		follow(hooks, sensitive.GitHook)
		entries, _ := os.ReadDir(hooks)
		for _, hook := range entries {
			if hook.Type() == fs.ModeSymlink {
				follow(filepath.Join(hooks, hook.Name()), sensitive.GitHook)
			}
		}
	}
	return named
}

// linkMode is how git's index spells the mode of a symbolic link.
var linkMode = []byte{0, 0, 0xa0, 0}

// trackedLinks lists the links that git has in a workspace. Most have none, and are spared starting git.
func trackedLinks(workspace string, repo *gitrepo.Repository, git gitrepo.Git) (links []string) {
	if repo.Dir == "" {
		return nil
	}
	if index := Read(repo.Dir + "/index"); !index.Unknown && !bytes.Contains(index.Content, linkMode) {
		return nil
	}
	out, _ := git(workspace, nil, "ls-files", "--stage", "-z") // a repository that git cannot read has none
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "120000 ") && filepath.IsLocal(name) {
			links = append(links, filepath.Join(workspace, name))
		}
	}
	return links
}

// trigger says what a file would be at path. What the user has named as writable is theirs to give.
func (w *Watch) trigger(path string) sensitive.Trigger {
	root := w.rootOf(path)
	if root == "" {
		return sensitive.Never
	}
	switch given := sensitive.Later(root, root, w.Named); {
	case root == w.Workspace, given == sensitive.Never, given == sensitive.GitLink:
	case root == path, given == sensitive.GitHook && !dirs.Within(root, w.Workspace) && dirs.Exists(root+"/../HEAD"):
		return sensitive.Never
	}
	return sensitive.Later(root, path, w.Named)
}

// rootOf returns the deepest writable path that holds path, or "".
func (w *Watch) rootOf(path string) (deepest string) {
	for _, root := range w.roots() {
		if dirs.Within(root, path) && len(root) > len(deepest) {
			deepest = root
		}
	}
	return deepest
}

// Concern says why a change to path is not harmless, or returns "".
func (w *Watch) Concern(path string, before, after Version) string {
	trigger := w.trigger(path)
	if trigger == sensitive.Never && after.is(unix.S_IFLNK) && sensitive.InGitDirectory(path) {
		trigger = sensitive.GitLink
	}
	switch {
	case trigger == sensitive.Never:
		return ""
	case sensitive.IsPolicy(w.rootOf(path), path) && before.Mode != 0 && !after.same(before):
		return "later runs would have other rules" // an old commit may well have fewer
	case after.Mode == 0:
		return w.removal(path, before)
	case trigger == sensitive.GitPart:
		return w.bareRepository(filepath.Dir(path))
	case after.is(unix.S_IFDIR), after.same(before):
		return ""
	case after.is(unix.S_IFREG) && !after.Unknown && len(bytes.TrimSpace(after.Content)) == 0 && before.Mode == 0:
		return ""
	}
	concern := w.byContent(trigger, path, before, after)
	if concern != "" && !after.Unknown && !sensitive.InGitDirectory(path) && w.known(path, before, after) {
		return ""
	}
	return concern
}

const runsLater = "it can make a program run later, outside the sandbox"

func (w *Watch) byContent(trigger sensitive.Trigger, path string, before, after Version) string {
	switch {
	case trigger == sensitive.GitHook:
		return hookConcern(path, after)
	case trigger == sensitive.GitLink:
		return w.linkConcern(path, after)
	case !after.is(unix.S_IFREG) || after.Unknown:
		return runsLater
	case trigger == sensitive.GitConfig:
		return w.configConcern(path, before, after)
	case trigger == sensitive.RebasePlan:
		return planConcern(before, after)
	case trigger == sensitive.Variables:
		return variablesConcern(before, after)
	case onlyChanges(path, plainKeys(path), before, after):
		return ""
	}
	return runsLater
}

// removal minds only the loss of the workspace's own checks: a hook, or rules that no commit would bring back.
func (w *Watch) removal(path string, before Version) string {
	isHook := filepath.Dir(path) == w.Common+"/hooks" && before.Mode&0o100 != 0 && hookConcern(path, before) != ""
	if isHook && dirs.Exists(w.Common+"/HEAD") {
		return "git would no longer run that hook"
	}
	restricts := bytes.Contains(before.Content, []byte(`"deny"`)) || bytes.Contains(before.Content, []byte(`"hooks"`))
	if restricts && filepath.Dir(filepath.Dir(path)) == w.Workspace && plainKeys(path) != nil &&
		!w.known(path, Version{}, before) {
		return "removing it takes away the rules in it"
	}
	return ""
}

// editorKeys start the settings of VS Code that name no program.
var editorKeys = []string{"editor*", "files*", "search*", "explorer*", "workbench*", "cSpell*", `\[*`}

// plainKeys returns the keys of a project's settings file that name no program and loosen nothing.
func plainKeys(file string) []string {
	if strings.HasSuffix(file, "/.vscode/settings.json") {
		return editorKeys
	}
	for _, h := range harness.All() {
		for _, doc := range h.Files.Documents {
			local := strings.Replace(doc.Name, ".", ".local.", 1)
			named := filepath.Base(file) == doc.Name || filepath.Base(file) == local
			if named && filepath.Base(filepath.Dir(file)) == h.Files.Dir {
				return doc.Plain
			}
		}
	}
	return nil
}

// onlyChanges reports whether two versions of a settings file differ in none but the given keys.
func onlyChanges(file string, keys []string, before, after Version) bool {
	if keys == nil || after.Unknown || !after.is(unix.S_IFREG) {
		return false
	}
	edits, err := settings.Compare(file, before.Content, after.Content)
	return err == nil && !slices.ContainsFunc(edits, func(e settings.Edit) bool { return !e.Path.Matches(keys) })
}

func variablesConcern(before, after Version) string {
	old, _ := godotenv.UnmarshalBytes(before.Content) // then every variable is new
	for _, pattern := range harness.Collect(func(h *harness.Harness) []string { return h.Files.Variables }) {
		// Readers of such files disagree, so a line counts wherever one of them could find it.
		for line := range strings.FieldsFuncSeq(string(after.Content), func(r rune) bool { return r == '\n' || r == '\r' }) {
			words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("=: \t\v\f\u00a0\ufeff", r) })
			words = slices.DeleteFunc(words, func(word string) bool { return word == "export" })
			if len(words) == 0 {
				continue
			}
			_, had := old[words[0]]
			kept := had && slices.Contains(strings.Split(string(before.Content), "\n"), line)
			if matched, _ := path.Match(pattern, words[0]); matched && !kept {
				return "it sets " + words[0] + ", which a harness started there would obey"
			}
		}
	}
	return ""
}
