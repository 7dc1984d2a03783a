package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	{"index", nil}, {"feature", nil}, {"pack", nil}, {"apply", nil}, {"grep", nil}, {"worktree", nil}, {"gitflow", []string{"master", "develop"}},
	{"branch", []string{"remote", "merge", "pushremote", "rebase", "description", "sort", "autosetupmerge", "autosetuprebase", "vscode-merge-base", "gh-merge-base"}},
	{"remote", []string{"url", "pushurl", "fetch", "push", "tagopt", "prune", "prunetags", "pushdefault", "skipfetchall", "followremotehead", "promisor", "partialclonefilter", "gh-resolved"}},
	{"submodule", []string{"url", "active", "branch", "ignore", "recurse", "shallow"}},
	{"core", []string{
		"repositoryformatversion", "filemode", "bare", "logallrefupdates", "symlinks", "ignorecase", "precomposeunicode", "autocrlf",
		"eol", "safecrlf", "quotepath", "abbrev", "whitespace", "commentchar", "sparsecheckout", "sparsecheckoutcone", "untrackedcache",
	}},
	{"extensions", []string{"worktreeconfig", "objectformat", "relativeworktrees"}},
	{"pull", []string{"rebase", "ff"}}, {"fetch", []string{"prune", "prunetags", "parallel"}},
	{"merge", []string{"ff", "conflictstyle", "autostash", "log"}}, {"diff", []string{"algorithm", "renames", "colormoved", "context"}},
	{"commit", []string{"gpgsign", "verbose", "cleanup"}}, {"tag", []string{"gpgsign", "sort"}},
	{"init", []string{"defaultbranch"}}, {"gc", []string{"auto", "autodetach"}}, {"maintenance", []string{"auto"}},
	{"lfs", []string{"repositoryformatversion", "access", "locksverify"}},
}

// harmless reports whether a run may add or remove a setting.
func (s setting) harmless() bool {
	section, _, name := s.parts()
	// ext::COMMAND is a URL, and so is whatever a remote helper takes.
	helper, _, helped := strings.Cut(s.value, "::")
	if namesRemote := strings.HasSuffix(name, "url") || strings.HasSuffix(name, "remote") || name == "pushdefault"; namesRemote &&
		(helped && !strings.Contains(helper, "[") || strings.HasPrefix(s.value, "-") || strings.HasPrefix(s.value, "ext:")) {
		return false
	}
	for _, row := range changeable {
		if row.section == section {
			return row.names == nil || slices.Contains(row.names, name)
		}
	}
	return false
}

// refusedChange returns a key that makes the change from old to now unsafe, or "".
// Order counts, since the last value of a key wins.
func refusedChange(old, now []setting) string {
	old, now = slices.DeleteFunc(slices.Clone(old), setting.harmless), slices.DeleteFunc(slices.Clone(now), setting.harmless)
	for i := range max(len(old), len(now)) {
		switch {
		case i >= len(now) || i < len(old) && old[i] != now[i] && slices.Contains(old, now[i]):
			return old[i].key
		case i >= len(old) || old[i] != now[i]:
			return now[i].key
		}
	}
	return ""
}

// checkConfig accepts a git config file whose changes are all harmless.
func (l *launch) checkConfig(before, content []byte) ([]byte, error) {
	old, err := l.parseConfig(before)
	if err != nil {
		return nil, err
	}
	now, err := l.parseConfig(content)
	if err != nil {
		return nil, err
	}
	if key := refusedChange(old, now); key != "" {
		return nil, fmt.Errorf("a confined run cannot set %s, which could make git start a program; set it yourself outside the run", key)
	}
	return content, l.distrust(old, now)
}

// distrustMark names the empty file that says that an agent added a remote.
func (l *launch) distrustMark(url string) string {
	return filepath.Join(l.dirs.UserState, "agent-remotes", digest(url))
}

// distrust keeps the remotes that a run has added from being learned by the next.
func (l *launch) distrust(old, now []setting) error {
	for _, s := range now {
		if s.isRemoteURL() && !slices.ContainsFunc(old, func(o setting) bool { return o.isRemoteURL() && o.value == s.value }) {
			mark := l.distrustMark(s.value)
			if err := errors.Join(os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, nil, 0o600)); err != nil {
				return err
			}
		}
	}
	return nil
}

// distrustNewRemotes does so afterwards for an unconfined run, whose changes nothing sees.
func (l *launch) distrustNewRemotes() {
	if old := l.repo.settings; !l.inSandbox && l.readRepository() == nil {
		_ = l.distrust(old, l.repo.settings) // such a run could remove the marks anyway
	}
}

// trustedRemotes are the workspace's remotes, as git would reach them.
func (l *launch) trustedRemotes() (urls []string) {
	for _, s := range l.repo.settings {
		if !s.isRemoteURL() || exists(l.distrustMark(s.value)) {
			continue
		}
		url, longest := s.value, 0
		for _, rule := range l.repo.settings {
			section, base, name := rule.parts()
			if rest, ok := strings.CutPrefix(s.value, rule.value); ok && section == "url" && name == "insteadof" && len(rule.value) > longest {
				url, longest = base+rest, len(rule.value)
			}
		}
		urls = append(urls, withoutLogin(url))
	}
	return unique(urls)
}
