package later

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/platform/dirs"
	"agentctl/platform/sensitive"
)

// configConcern has git itself read both versions.
func (w *Watch) configConcern(path string, before, after Version) string {
	old, _ := w.git().Parse(before.Content) // then every setting is new
	now, err := w.git().Parse(after.Content)
	if err != nil {
		return err.Error()
	}
	for _, s := range now {
		kept := slices.ContainsFunc(old, func(o gitrepo.Setting) bool { return o.NamesRemote() && o.Value == s.Value })
		if filepath.Dir(path) == w.Common && !kept && w.leadsToTheRuns(s) {
			return "it sets " + s.Key + " to " + s.Value + ", where the run could have left hooks for a push to run"
		}
	}
	// A submodule's directory names its work tree.
	ownTree := func(s gitrepo.Setting) bool {
		tree := dirs.Resolve(gitrepo.Path("/", filepath.Dir(path), s.Value))
		return s.Key == "core.worktree" && dirs.WithinAny(w.roots(), tree) && !sensitive.InGitDirectory(tree+"/")
	}
	if key := gitrepo.RefusedChange(slices.DeleteFunc(old, ownTree), slices.DeleteFunc(now, ownTree)); key != "" {
		concern := "it changes " + key
		for _, s := range now {
			if s.Key == key {
				concern = "it sets " + key + " to " + s.Value
			}
		}
		return concern + ", which could make git start a program"
	}
	return ""
}

// leadsToTheRuns reports whether a setting names a remote on this machine, by a path whose end a run can choose.
func (w *Watch) leadsToTheRuns(s gitrepo.Setting) bool {
	local := strings.TrimPrefix(s.Value, "file://")
	before, _, isHost := strings.Cut(local, ":")
	switch {
	case !s.NamesRemote() || strings.HasPrefix(s.Key, "submodule."), isHost && !strings.Contains(before, "/"):
		return false
	case local == ".", !strings.Contains(local, "/") && !strings.HasSuffix(s.Key, "url"): // a remote's name
		return false
	}
	home, _ := os.UserHomeDir() // without one, git has none either
	path := gitrepo.Path(home, w.Workspace, local)
	reach := []string{w.Workspace, w.Common, dirs.Resolve(w.Dirs.Cache), "/proc", "/dev"}
	return strings.Contains(local, "%") || dirs.WithinAny(reach, path) || dirs.WithinAny(reach, dirs.Resolve(path))
}

// lfsHook is what Git LFS installs by itself, whenever it finds one of its hooks missing.
var lfsHook = regexp.MustCompile(`^#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ ` +
	`(echo >&2|printf >&2 "\\n%s\\n\\n") "(\\n)?[\w .,'()/-]*(\\n)?"; exit 2; \}\ngit lfs [a-z-]+ "\$@"\n$`)

func hookConcern(path string, after Version) string {
	if strings.HasSuffix(path, ".sample") || (after.is(unix.S_IFREG) && !after.Unknown && lfsHook.Match(after.Content)) {
		return ""
	}
	return "git would run it as a hook, outside the sandbox"
}

// ownDirectory is how git names a submodule's or a worktree's directory, from a directory above it. No link can turn
// such a path elsewhere, wherever the file that holds it is moved.
var ownDirectory = regexp.MustCompile(`^(\.\./)*\.git/(modules|worktrees)/`)

// linkConcern accepts only the links that git writes, since any other could lead to settings that nothing has judged.
func (w *Watch) linkConcern(path string, after Version) string {
	const concern = "it could lead git to settings or hooks that start a program"
	text, base := strings.TrimRight(string(after.Content), "\r\n"), sensitive.Fold(filepath.Base(path))
	target, isPointer := strings.CutPrefix(text, "gitdir: ")
	switch {
	case after.Unknown:
		return concern
	case after.is(unix.S_IFLNK): // git tries one, to see whether it can
		if base == ".git" || base == "commondir" || strings.Contains(text, "/") || text == ".." {
			return concern
		}
		return ""
	case base == "commondir":
		if text == "../.." && filepath.Base(filepath.Dir(filepath.Dir(path))) == "worktrees" {
			return ""
		}
		return concern
	case !isPointer || filepath.Clean(target) != target || strings.Contains(sensitive.Fold(target)+"/", "/refs/"):
		return concern
	case ownDirectory.MatchString(target):
		return ""
	}
	// The repositories of the run's roots stay where they are. Any other could be swapped for a link.
	target = gitrepo.Path("/", filepath.Dir(path), target)
	for _, root := range w.roots() {
		common := root + "/.git"
		if root == w.Workspace && w.Common != "" {
			common = w.Common
		}
		if dirs.Within(common+"/worktrees", target) || dirs.Within(common+"/modules", target) {
			return ""
		}
	}
	return concern
}

// bareRepository judges what a directory holds when it becomes a repository.
func (w *Watch) bareRepository(dir string) (concern string) {
	for _, name := range []string{"config", "config.worktree"} {
		if v := Read(dir + "/" + name); v.Mode != 0 && concern == "" {
			concern = w.byContent(sensitive.GitConfig, dir+"/"+name, Version{}, v)
		}
	}
	_ = filepath.WalkDir(dir+"/hooks", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && concern == "" {
			concern = hookConcern(path, Read(path))
		}
		return nil
	})
	if concern != "" {
		return "it would make a repository of " + dir + ", where " + concern
	}
	return ""
}

// planConcern minds the commands that `git rebase --continue` would run.
func planConcern(before, after Version) string {
	for line := range strings.Lines(string(after.Content)) {
		words := strings.Fields(line)
		runs := len(words) > 1 && (words[0] == "exec" || words[0] == "x")
		if runs && !slices.Contains(slices.Collect(strings.Lines(string(before.Content))), line) {
			return "`git rebase --continue` would run a command in it"
		}
	}
	return ""
}
