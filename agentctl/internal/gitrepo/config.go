package gitrepo

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// changeable lists, by section, the names of git's settings that a run may
// change; nil stands for all. Git adds ways to name a program in most releases,
// so this lists what is known to be harmless.
var changeable = []struct {
	section string
	names   []string
}{
	{"user", nil}, {"author", nil}, {"committer", nil}, {"color", nil}, {"advice", nil}, {"column", nil},
	{"status", nil}, {"log", nil}, {"rerere", nil}, {"rebase", nil}, {"stash", nil}, {"push", nil}, {"checkout", nil},
	{"index", nil}, {"feature", nil}, {"pack", nil}, {"apply", nil}, {"grep", nil}, {"worktree", nil},
	{"gitflow", []string{"master", "develop"}},
	{
		"branch", []string{
			"remote", "merge", "pushremote", "rebase", "description", "sort", "autosetupmerge", "autosetuprebase",
			"vscode-merge-base", "gh-merge-base",
		},
	},
	{
		"remote", []string{
			"url", "pushurl", "fetch", "push", "tagopt", "prune", "prunetags", "pushdefault", "skipfetchall",
			"followremotehead", "mirror", "promisor", "partialclonefilter", "gh-resolved",
		},
	},
	{"submodule", []string{"url", "active", "branch", "ignore", "recurse", "shallow"}},
	{"core", []string{
		"repositoryformatversion", "filemode", "bare", "logallrefupdates", "symlinks", "ignorecase", "precomposeunicode",
		"autocrlf",
		"eol", "safecrlf", "quotepath", "abbrev", "whitespace", "commentchar", "sparsecheckout", "sparsecheckoutcone",
		"untrackedcache", "sharedrepository", "commitgraph", "compression", "longpaths", "preloadindex",
	}},
	{"extensions", []string{"worktreeconfig", "objectformat", "relativeworktrees", "partialclone", "refstorage"}},
	{"receive", []string{"denynonfastforwards"}}, {"protocol", []string{"version"}}, {"blame", nil},
	{"pull", []string{"rebase", "ff"}}, {"fetch", []string{"prune", "prunetags", "parallel"}},
	{"merge", []string{"ff", "conflictstyle", "autostash", "log"}},
	{"diff", []string{"algorithm", "renames", "colormoved", "context"}},
	{"commit", []string{"gpgsign", "verbose", "cleanup"}}, {"tag", []string{"gpgsign", "sort"}},
	{"init", []string{"defaultbranch"}}, {"gc", []string{"auto", "autodetach"}}, {"maintenance", []string{"auto"}},
	{"lfs", []string{"repositoryformatversion", "access", "locksverify"}},
}

// usual are harmless values of keys that could name a program, without their subsections.
var usual = []Setting{
	{"submodule.update", "checkout"}, {"submodule.update", "rebase"}, {"submodule.update", "merge"},
	{"submodule.update", "none"}, {"core.fsmonitor", "false"},
	{"filter.clean", "git-lfs clean -- %f"}, {"filter.smudge", "git-lfs smudge -- %f"},
	{"filter.process", "git-lfs filter-process"}, {"filter.required", "true"},
}

// harmless reports whether a run may add or remove a setting.
func (s Setting) harmless() bool {
	section, subsection, name := s.parts()
	if s.NamesRemote() && startsProgram(s.Value) {
		return false
	}
	if slices.Contains(usual, Setting{section + "." + name, s.Value}) && (section != "filter" || subsection == "lfs") {
		return true
	}
	for _, row := range changeable {
		if row.section == section {
			return row.names == nil || slices.Contains(row.names, name)
		}
	}
	return false
}

// NamesRemote reports whether the setting's value is a remote's name or address.
func (s Setting) NamesRemote() bool {
	_, _, name := s.parts()
	return strings.HasSuffix(name, "url") || strings.HasSuffix(name, "remote") || name == "pushdefault"
}

// startsProgram reports whether a remote's address chooses a program for git to start.
func startsProgram(address string) bool {
	helper, _, helped := strings.Cut(address, "::")
	switch {
	case strings.HasPrefix(address, "-"): // an option to ssh
		return true
	case strings.HasPrefix(address, "ext:"): // the rest is a command
		return true
	case strings.Contains(helper, "["): // the colons are an IPv6 address's
		return false
	}
	return helped // git-remote-HELPER
}

// RefusedChange returns a key that makes the change from old to now unsafe, or "".
// Order counts, since the last value of a key wins.
func RefusedChange(old, now []Setting) string {
	old = slices.DeleteFunc(slices.Clone(old), Setting.harmless)
	now = slices.DeleteFunc(slices.Clone(now), Setting.harmless)
	for i := range max(len(old), len(now)) {
		switch {
		case i >= len(now): // removed from the end
			return old[i].Key
		case i >= len(old): // added at the end
			return now[i].Key
		case old[i] == now[i]:
		case slices.Contains(old, now[i]): // a later one has moved up into its place
			return old[i].Key
		default:
			return now[i].Key
		}
	}
	return ""
}

// Parse has git itself read a config file, so that nothing is read differently.
func (git Git) Parse(content []byte) (settings []Setting, err error) {
	out, err := git("/", bytes.NewReader(content), "config", "--file", "-", "--list", "--null", "--no-includes")
	if err != nil {
		return nil, fmt.Errorf("git cannot read it: %w", err)
	}
	for entry := range strings.SplitSeq(string(out), "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		if key != "" {
			settings = append(settings, Setting{key, value})
		}
	}
	return settings, nil
}
