package toolenv

import (
	"strings"
	"testing"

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
