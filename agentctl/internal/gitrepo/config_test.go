package gitrepo

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

var (
	everydaySettings = []Setting{
		{"branch.a.b.merge", "refs/heads/a"}, {"branch.main.remote", "origin"}, {"user.name", "A"}, {"core.autocrlf", "input"},
		{"remote.origin.url", "git@forge.test:a/b"}, {"remote.six.url", "https://[2001:db8::1]/a"},
	}
	programSettings = []Setting{
		{"core.pager", "a"}, {"core.pager", "b"}, {"core.fsmonitor", "a"}, {"alias.st", "!a"}, {"include.path", "a"}, {"core.worktree", "/"},
		{"remote.origin.uploadpack", "a"}, {"remote.origin.url", "ext::a"}, {"remote.origin.url", "ext::a ["}, {"remote.origin.url", "helper::a["},
		{"branch.main.remote", "-oa"}, {"submodule.a.update", "!a"}, {"diff.a.textconv", "a"}, {"merge.a.driver", "a"}, {"next.release", "a"},
	}
)

func TestGitsSettingsChangeOnlyIfThoseThatNameProgramsDoNot(t *testing.T) {
	for _, s := range programSettings {
		if RefusedChange(nil, []Setting{s}) != s.Key {
			t.Errorf("%v can be added", s)
		}
	}
	settings := rapid.SliceOfN(rapid.SampledFrom(slices.Concat(everydaySettings, everydaySettings, programSettings)), 0, 4)
	programsOf := func(all []Setting) []Setting {
		return slices.DeleteFunc(slices.Clone(all), func(s Setting) bool { return slices.Contains(everydaySettings, s) })
	}
	rapid.Check(t, func(t *rapid.T) {
		old, now := settings.Draw(t, "old"), settings.Draw(t, "now")
		if rapid.Bool().Draw(t, "reordered") {
			now = rapid.Permutation(old).Draw(t, "order")
		}
		if key := RefusedChange(old, now); (key == "") != slices.Equal(programsOf(old), programsOf(now)) {
			t.Fatalf("refused %q", key)
		}
	})
}
