package launch

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

func TestNamesThatMarkACredential(t *testing.T) {
	for names, want := range map[string]bool{
		"GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD db_pass SENTRY_DSN npm_config__authToken MYSQL_PWD OP_SESSION_my": true,
		"PATH PWD SSH_AUTH_SOCK KEYBOARD GIT_AUTHOR_NAME GIT_ASKPASS PASSWORD_STORE_DIR API_KEY_FILE GIT_CONFIG_KEY_0 XAUTHORITY":          false,
		"MAX_THINKING_TOKENS CLAUDE_CODE_MAX_OUTPUT_TOKENS GOPRIVATE GNOME_KEYRING_CONTROL":                                                false,
	} {
		for name := range strings.FieldsSeq(names) {
			if namedAsSecret(name, "some value") != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestNPMKeepsItsSettingsAndLosesItsLogins(t *testing.T) {
	const npmrc = "registry = https://me:SECRET@npm.example.com/\nignore-scripts\n//npm.example.com/:_authToken=SECRET\n_auth=SECRET\n" +
		"; _authToken=SECRET\n\nsave-exact=\"true\" ; was SECRET\nhttps-proxy=http://me:SECRET@proxy\nkey=SECRET\n@corp:registry=https://corp.example.com"
	const want = "registry=https://npm.example.com/\nignore-scripts=true\nsave-exact=true\n@corp:registry=https://corp.example.com\n"
	for _, saved := range []string{npmrc, "\ufeff" + strings.ReplaceAll(npmrc, "\n", "\r\n"), strings.ReplaceAll(npmrc, "\n", "\r")} {
		if got := withoutNPMLogins(saved); got != want {
			t.Errorf("%q gave %q", saved, got)
		}
	}
}

func FuzzNPMSettings(f *testing.F) {
	f.Add("a=b\r\n ;c", " \t")
	f.Fuzz(func(t *testing.T, before, indent string) {
		const token = "made-up-token"
		got := withoutNPMLogins(before + "\n" + strings.Repeat(" ", len(indent)) + "//host/:_authToken=" + token)
		if strings.Contains(got, token) && !strings.Contains(before, "made") {
			t.Errorf("the login is in %q", got)
		}
	})
}

var (
	everydaySettings = []setting{
		{"branch.a.b.merge", "refs/heads/a"}, {"branch.main.remote", "origin"}, {"user.name", "A"}, {"core.autocrlf", "input"},
		{"remote.origin.url", "git@forge.test:a/b"}, {"remote.six.url", "https://[2001:db8::1]/a"},
	}
	programSettings = []setting{
		{"core.pager", "a"}, {"core.pager", "b"}, {"core.fsmonitor", "a"}, {"alias.st", "!a"}, {"include.path", "a"}, {"core.worktree", "/"},
		{"remote.origin.uploadpack", "a"}, {"remote.origin.url", "ext::a"}, {"remote.origin.url", "ext::a ["}, {"remote.origin.url", "helper::a["},
		{"branch.main.remote", "-oa"}, {"submodule.a.update", "!a"}, {"diff.a.textconv", "a"}, {"merge.a.driver", "a"}, {"next.release", "a"},
	}
)

func TestGitsSettingsChangeOnlyIfThoseThatNameProgramsDoNot(t *testing.T) {
	for _, s := range programSettings {
		if refusedChange(nil, []setting{s}) != s.key {
			t.Errorf("%v can be added", s)
		}
	}
	settings := rapid.SliceOfN(rapid.SampledFrom(slices.Concat(everydaySettings, everydaySettings, programSettings)), 0, 4)
	programsOf := func(all []setting) []setting {
		return slices.DeleteFunc(slices.Clone(all), func(s setting) bool { return slices.Contains(everydaySettings, s) })
	}
	rapid.Check(t, func(t *rapid.T) {
		old, now := settings.Draw(t, "old"), settings.Draw(t, "now")
		if rapid.Bool().Draw(t, "reordered") {
			now = rapid.Permutation(old).Draw(t, "order")
		}
		if key := refusedChange(old, now); (key == "") != slices.Equal(programsOf(old), programsOf(now)) {
			t.Fatalf("refused %q", key)
		}
	})
}

func TestAHarnesssStateMergesWithoutItsPrograms(t *testing.T) {
	members := rapid.MapOf(rapid.SampledFrom([]string{"mcpServers", "hooks", "login", "count"}), rapid.IntRange(1, 3))
	rapid.Check(t, func(t *rapid.T) {
		// The same members stand at the top of the file and in a project.
		file := func(m map[string]int) (o object) {
			data, _ := json.Marshal(m)
			_ = json.Unmarshal(data, &o)
			o["projects"] = encode(object{"/p": data})
			return o
		}
		original, changed, current := members.Draw(t, "original"), members.Draw(t, "changed"), members.Draw(t, "current")
		want := maps.Clone(current)
		for _, name := range []string{"login", "count"} {
			if original[name] != changed[name] {
				want[name] = changed[name]
			}
		}
		maps.DeleteFunc(want, func(_ string, value int) bool { return value == 0 })
		merged := mergeState(file(original), file(changed), file(current))
		project := merged.child("projects")["/p"]
		delete(merged, "projects")
		for _, text := range [][]byte{encode(merged), project} {
			var got map[string]int
			if err := json.Unmarshal(text, &got); err != nil || !maps.Equal(got, want) {
				t.Fatalf("got %s, want %v", text, want)
			}
		}
	})
}
