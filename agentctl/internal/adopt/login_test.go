package adopt

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// found lists a tool's logins in a home that holds just one file, with no
// program on the PATH to ask.
func found(t *testing.T, tool, file, content string) (list []string) {
	home := t.TempDir()
	for _, name := range []string{"PATH", "XDG_CONFIG_HOME", "GH_CONFIG_DIR", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("FROM_ENV", "three")
	file = filepath.Join(home, file)
	_ = os.MkdirAll(filepath.Dir(file), 0o700) // the write fails too
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	named, _ := ToolNamed(tool)
	for _, s := range named.Find(t.Context(), nil) {
		list = append(list, fmt.Sprintf("%s %s%s %s:%s", s.Name, s.Hosts[0], s.Paths, s.User, s.Value))
	}
	return list
}

func TestLoginsAreReadFromEachToolsFile(t *testing.T) {
	for _, c := range []struct {
		tool, file, content string
		want                []string
	}{
		{
			"gh", ".config/gh/hosts.yml",
			"github.com:\n    users:\n        old:\n            oauth_token: other\n    oauth_token: one\n    user: me\ngit.example.com:\r\n  oauth_token: \"two\"\r\n",
			[]string{"GH_ENTERPRISE_TOKEN git.example.com[] :two", "GH_TOKEN api.github.com[] :one"},
		},
		{
			"git", ".git-credentials",
			"https://me:o%2Fne@a.example.com:8443\nhttps://two:x-oauth-basic@b.example.com\nhttp://me:plain@c.example.com\n",
			[]string{"GIT_LOGIN_A_EXAMPLE_COM_8443 a.example.com:8443[] me:o/ne", "GIT_LOGIN_B_EXAMPLE_COM b.example.com[] :two"},
		},
		{
			"npm", ".npmrc",
			"; note\nregistry=https://a.example.com/\n//a.example.com/:_authToken = one ; mine\n//b.example.com/npm/:_auth=\"" +
				base64.StdEncoding.EncodeToString([]byte("me:two")) + "\"\n//c.example.com/:_authToken=${FROM_ENV}\n#//d.example.com/:_authToken=x\n",
			[]string{"NPM_LOGIN_A_EXAMPLE_COM a.example.com[] :one", "NPM_LOGIN_B_EXAMPLE_COM_NPM b.example.com[/npm] me:two", "NPM_LOGIN_C_EXAMPLE_COM c.example.com[] :three"},
		},
	} {
		if got := found(t, c.tool, c.file, c.content); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.tool, got, c.want)
		}
	}
}
