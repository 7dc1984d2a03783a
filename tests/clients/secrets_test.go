//go:build clients && linux

package clients

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// personalTask runs a script as a task that the user approves in the same step.
func personalTask(s *scene, script string, flags ...string) rig.Result {
	return s.Feed(tokenhost.Passphrase+"\n", slices.Concat([]string{"run", "--passphrase-fd", "0", "--secret", "TOKEN"}, flags, []string{"--", "sh", "-c", script})...)
}

func wantBrought(t *testing.T, server *tokenhost.Server, result rig.Result, want ...string) {
	t.Helper()
	if got := slices.Compact(server.Got()); !slices.Equal(got, want) {
		t.Errorf("the value went with %q, want %q\n%+v", got, want, result)
	}
}

func TestCurlSendsASecretOnlyWithinItsScope(t *testing.T) {
	s := newScene(t, mock.Turns())
	server := tokenhost.Start(s.Home)
	server.Store("--path", "/v1", "--method", "GET,POST")
	result := personalTask(s, `
		env; cat /proc/self/environ
		bearer() { curl -sS -i --path-as-is -H "Authorization: Bearer $TOKEN" "$@"; }
		bearer https://api.example.com/v1/bearer
		curl -sS -u "me:$TOKEN" -d x https://api.example.com/v1/basic
		curl -sS -H "X-Api-Key: $TOKEN" https://api.example.com/v1/named
		bearer --compressed https://api.example.com/v1/echo | tee echo.txt
		bearer --location-trusted -L https://api.example.com/v1/redirect
		bearer https://other.example.com/v1/x
		bearer https://api.example.com/admin
		bearer https://api.example.com/v1/../admin
		bearer https://api.example.com/v1/%2e%2e/admin
		bearer -X DELETE https://api.example.com/v1/x
		bearer -H "Host: other.example.com" https://api.example.com/v1/x
		bearer http://api.example.com/v1/plain
		curl -sS -A "$TOKEN" "https://api.example.com/v1/x?t=$TOKEN"`)
	const host = " " + tokenhost.Bound + "/v1/"
	wantBrought(t, server, result, "GET"+host+"bearer", "POST"+host+"basic", "GET"+host+"named", "GET"+host+"echo", "GET"+host+"redirect")
	if !strings.Contains(s.read("echo.txt"), "you sent Bearer [REDACTED:") || !strings.Contains(result.Stdout, "TOKEN is only for paths under /v1") {
		t.Errorf("got %+v", result)
	}
	server.WantNowhere(result.Stdout, result.Stderr)

	result = personalTask(s, `curl -sS -d x -H "Authorization: Bearer $TOKEN" https://api.example.com/v1/direct`, "--direct")
	wantBrought(t, server, result, "POST"+host+"direct")
	server.WantNowhere(result.Stdout, result.Stderr)
}

// privateRepository serves /private.git to whoever has the secret as password.
func privateRepository(s *scene, server *tokenhost.Server) (url string) {
	root := s.T.TempDir()
	rig.Must(s.T, exec.Command("git", "init", "-q", "--bare", "-b", "main", filepath.Join(root, "private.git")).Run())
	git, err := exec.LookPath("git")
	rig.Must(s.T, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	server.HandleFunc("/private.git/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != server.Value {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "log in", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	s.Write(filepath.Join(s.User, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n[credential]\nhelper = store\n")
	rig.Must(s.T, s.Command("git", "commit", "-q", "--allow-empty", "-m", "first").Run())
	return "https://" + tokenhost.Bound + "/private.git"
}

func TestGitPushesAsATask(t *testing.T) {
	s := newScene(t, mock.Turns())
	server := tokenhost.Start(s.Home)
	url := privateRepository(s, server)
	server.Store("--path", "/private.git")
	s.Write(".git/hooks/pre-push", "#!/bin/sh\necho ran > hook.txt")
	result := personalTask(s, "git push "+url+" HEAD:main && ! git ls-remote "+strings.Replace(url, tokenhost.Bound, tokenhost.Other, 1))
	wantBrought(t, server, result, "GET api.example.com/private.git/info/refs", "POST api.example.com/private.git/git-receive-pack")
	if result.Exit != 0 || s.read("hook.txt") != "" {
		t.Errorf("got %+v; the hook wrote %q", result, s.read("hook.txt"))
	}
	server.WantNowhere(result.Stdout, result.Stderr)
}

func TestAdoptedLoginsReadAndAskToWrite(t *testing.T) {
	for _, c := range []struct{ tool, file, content, read, write string }{
		{"git", ".git-credentials", "https://me:%s@api.example.com\n", "git ls-remote https://api.example.com/private.git", "git push https://api.example.com/private.git HEAD:main"},
		{"npm", ".npmrc", "//api.example.com/:_authToken=%s\n", "npm view --registry https://api.example.com private version", "npm --registry https://api.example.com dist-tag add private@1.0.0 next"},
		{"gh", ".config/gh/hosts.yml", "api.example.com:\n    oauth_token: %s\n", "gh api --hostname api.example.com graphql -f query='{viewer{login}}'", "gh api --hostname api.example.com graphql -f query='mutation{x}'"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			s := newScene(t, mock.Turns())
			server := tokenhost.Start(s.Home)
			privateRepository(s, server)
			for path, body := range map[string]string{
				"/private":                     `{"name": "private", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"version": "1.0.0"}}}`,
				"/-/package/private/dist-tags": `{"latest": "1.0.0"}`,
				"/api/graphql":                 `{"data": {}}`,
			} {
				server.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					if !strings.HasSuffix(r.Header.Get("Authorization"), server.Value) {
						w.WriteHeader(http.StatusUnauthorized)
					}
					fmt.Fprint(w, body)
				})
			}
			s.Write(filepath.Join(s.User, c.file), fmt.Sprintf(c.content, server.Value))
			run := func(line string) rig.Result { return s.Run("run", "--", "sh", "-c", "env > env.txt; "+line) }

			if result := run(c.read); result.Exit == 0 || !strings.Contains(result.Stderr, "agentctl secret import "+c.tool) {
				t.Errorf("before the import: %+v", result)
			}
			tokenhost.Operate(s.Home, "", "secret", "import", c.tool)
			if result := run(c.read); result.Exit != 0 || len(server.Got()) == 0 || strings.Contains(result.Stdout+result.Stderr+s.read("env.txt"), server.Value) {
				t.Errorf("reading: %+v", result)
			}
			result := run(c.write)
			wrote := slices.ContainsFunc(server.Got(), func(got string) bool { return !strings.HasPrefix(got, "GET ") })
			if result.Exit == 0 || wrote || !strings.Contains(result.Stderr, "agentctl approve") {
				t.Errorf("writing: %+v\n%s", result, s.OK("audit", "log"))
			}
		})
	}
}

func TestClaudeCodeRequestsATask(t *testing.T) {
	const request = `agentctl run --secret TOKEN -- sh -c 'curl -sS --compressed -H "Authorization: Bearer $TOKEN" https://api.example.com/v1/echo'`
	s := newScene(t, mock.Turns(mock.Turn{Calls: []mock.Call{mock.Shell(request)}}))
	server := tokenhost.Start(s.Home)
	s.Config(`{"routes": [` + server.Routes + ", " + s.mock.Routes(filepath.Join(s.Base, "mock-ca.pem"))[1:] + `}`)
	server.Store()

	wait := s.start(claude, nil, claude.command...)
	question := s.Pending()
	if !question.Action.Confined || question.Action.Kind != "task" || len(server.Got()) > 0 {
		t.Errorf("the question is %+v", question)
	}
	tokenhost.Operate(s.Home, "", "approve", question.ID)
	result := wait()
	s.finished(result)
	wantBrought(t, server, result, "GET api.example.com/v1/echo")
	if !s.mock.Saw("you sent Bearer [REDACTED:") || s.mock.Saw(server.Value) {
		t.Error("the model did not get the task's output, or got the value")
	}
	server.WantNowhere(result.Stdout, result.Stderr)
}
