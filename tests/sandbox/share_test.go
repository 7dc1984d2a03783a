//go:build linux

package sandbox

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/tests/support/rig"
)

// A shell is a live run that does one command at a time.
type shell struct {
	*session
	u user
}

func (u user) shell(flags ...string) shell {
	s := shell{u.begin(flags, `echo ready; while read -r line; do
		if out=$(eval "$line" 2>&1); then echo ok $out; else echo failed $out; fi; done`), u}
	s.line()
	u.T.Cleanup(func() { s.finish() })
	return s
}

func (s shell) do(command string) string {
	s.t.Helper()
	_, err := s.in.Write([]byte(command + "\n"))
	rig.Must(s.t, err)
	return s.line()
}

func (s shell) want(outcome string, commands ...string) {
	s.t.Helper()
	for _, command := range commands {
		if got := s.do(command); !strings.HasPrefix(got, outcome) {
			s.t.Errorf("%s: wanted %q; got %q", command, outcome, got)
		}
	}
}

// call has a command decided as a harness's hook would, and then runs it if it is allowed.
func (s shell) call(command string) string {
	s.t.Helper()
	input, err := json.Marshal(map[string]any{"tool_name": "Bash", "tool_input": map[string]string{"command": command}})
	rig.Must(s.t, err)
	s.u.Write("call.json", string(input))
	if denial := s.do("agent-hook claude-code < call.json"); denial != "ok" {
		return denial
	}
	return s.do(command)
}

var questionID = regexp.MustCompile(`agentctl approve (\w+)`)

// asks requires a call to raise one question, which names a share, and returns its ID.
func (s shell) asks(command, share string) string {
	s.t.Helper()
	denial := s.call(command)
	id := questionID.FindStringSubmatch(denial)
	var pending []api.Pending
	rig.Must(s.t, json.Unmarshal([]byte(s.u.OK("pending", "--json")), &pending))
	if id == nil || len(pending) != 1 {
		s.t.Fatalf("%s: wanted one question; got %q and %+v", command, denial, pending)
	}
	s.u.wantIn(denial+s.u.OK("pending"), share)
	return id[1]
}

func TestAPathIsSharedAndTakenBackWhileARunLasts(t *testing.T) {
	bothUsers(t, func(u user) {
		u.Write(u.inHome("lib/file"), "before\n")
		u.Write(u.inHome("lib/docs/page"), "")
		s := u.shell()
		s.want("failed", "cat ../lib/file")
		u.OK("share", "--read", "../lib")
		s.want("ok before", "cat ../lib/file")
		s.want("failed", "echo after > ../lib/file")
		u.OK("share", "--write", "../lib/docs")
		u.OK("share", "--write", "../lib")
		s.want("ok", "echo after > ../lib/file", "touch ../lib/docs/new")
		u.wantIn(u.OK("share"), "read", "write", u.inHome("lib"))
		u.wantIn(u.OK("diff"), "-before", "+after")
		u.OK("share", "--remove", "--write", "../lib")
		s.want("failed", "echo again > ../lib/file")
		s.want("ok", "cat ../lib/file", "touch ../lib/docs/newer")
		u.OK("share", "--remove", "--read", "../lib", "--write", "../lib/docs")
		s.want("failed", "cat ../lib/file", "ls ../lib/docs/page", "touch ../lib/other")
		u.wantIn(string(u.Chain()), `"kind":"share"`, "took back the share")
	})
}

func TestAShareReachesASandboxInsideTheRun(t *testing.T) {
	u := newUser(t)
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		rig.Lacks(t, "bubblewrap", err)
	}
	u.Write(u.inHome("lib/file"), "shared\n")
	s := u.begin(confined, bwrap+" --ro-bind / / sh -c 'echo ready; read _; cat ../lib/file'")
	s.line()
	u.OK("share", "--read", "../lib")
	s.resume()
	u.wantIn(s.finish().Stdout, "shared")
}

func TestCredentialsStayHiddenInAShareUnlessItNamesThem(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{".config/tool/settings", ".config/gcloud/key", ".config/gh/hosts.yml", ".aws/config", "a/b"} {
		u.Write(u.inHome(name), "text\n")
	}
	flags := []string{"--read", u.inHome(".config"), "--read", u.Base}
	live := u.shell()
	u.OK(append([]string{"share"}, flags...)...)
	for _, s := range []shell{live, u.shell(flags...)} {
		s.want("ok", "grep -q text ~/.config/tool/settings", "grep -q text ~/a/b", "touch made ~/.own")
		s.want("failed", "grep -r text ~/.config/gcloud", "grep text ~/.config/gh/hosts.yml", "cat ~/.aws/config",
			`cat "$AGENTCTL_HOME"/audit/*.jsonl`)
	}
	u.OK("share", "--read", u.inHome(".config/gcloud"), "--read", u.inHome(".aws/config"))
	live.want("ok text text", "cat ~/.config/gcloud/key ~/.aws/config")
}

func TestACallThatNamesAPathOutOfSightRaisesOneQuestion(t *testing.T) {
	u := newUser(t).withGit()
	u.Write(u.inHome("src/lib/deep/file"), "text\n")
	u.Write(u.inHome("sibling/old"), "")
	u.Write(u.inHome("Downloads/a.txt"), "text\n")
	u.Write(u.inHome("Downloads/b.txt"), "")
	u.outside("git init -q ~/src/lib; ln -s src ~/code")
	s := u.shell()
	for _, c := range []struct{ command, share, then string }{
		{"cat ~/code/lib/deep/file", "read " + u.inHome("src/lib"), "test -e ~/src/lib/.git"},
		{"cat ~/Downloads/a.txt", "read " + u.inHome("Downloads/a.txt"), "test ! -e ~/Downloads/b.txt"},
		{"echo hi > ~/sibling/x", "write " + u.inHome("sibling"), "test -e ~/sibling/old"},
		{"echo hi > ~/report.txt", "write " + u.inHome("report.txt"), "! touch ~/other.txt"},
		{"git worktree add -q ../feature", "write " + u.inHome("feature"), "git -C ../feature commit -qm x --allow-empty"},
		{"mkdir ~/new && touch ~/new/a", "write " + u.inHome("new"), "! mkdir ~/new"},
		{"rm ~/src/lib/deep/file", "write " + u.inHome("src/lib"), "test ! -e ~/src/lib/deep/file"},
	} {
		u.OK("approve", s.asks(c.command, c.share))
		if got := s.call(c.command); !strings.HasPrefix(got, "ok") {
			t.Errorf("%s: wanted it to work once approved; got %q", c.command, got)
		}
		s.want("ok", c.then)
	}
	u.outside("grep -q hi ~/sibling/x; grep -q hi ~/report.txt; test -e ~/feature/file -a -e ~/new/a")
	for _, command := range []string{"ls ..", "cat /etc/passwd", "touch /tmp/a", "cat ~/.gitconfig", "cat ~/missing"} {
		if got := s.call(command); strings.Contains(got, "agentctl") {
			t.Errorf("%s: wanted no question; got %q", command, got)
		}
	}
}

func TestADeniedQuestionSharesNothing(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("lib/file"), "")
	s := u.shell()
	u.OK("deny", s.asks("cat ../lib/file", "lib/file"))
	s.want("failed", "cat ../lib/file", "agentctl share --read ~/.gitconfig")
	u.Policy(`[{"id": "no-shares", "match": {"kind": "share"}, "decision": "deny"}]`)
	u.wantIn(s.call("head ../lib/file"), "no-shares")
	for _, args := range [][]string{{"share", "--read", "../lib"}, {"run", "--read", "../lib", "--", "sh", "-c", "touch ran"}} {
		if result := u.Run(args...); result.Exit == 0 || (args[0] == "run" && result.Exit != 126) {
			t.Errorf("%q: wanted a refusal; got %+v", args, result)
		}
	}
	s.want("failed", "cat ../lib/file", "cat ran")
	s.finish()
	u.wantIn(u.Run("share", "--always", "--read", "../lib").Stderr, "no-shares")
}

func TestNeitherABroadRuleNorObserveSharesUnasked(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("lib/file"), "")
	for _, match := range []string{`{"tool": "Bash"}`, `{"action_type": ["read", "write"]}`, `{"scope": "system"}`} {
		u.Policy(`[{"match": ` + match + `, "decision": "allow"}]`)
		s := u.shell()
		s.asks("echo x > ../lib/file", "write "+u.inHome("lib"))
		s.finish()
		u.OK("service", "stop")
	}
	u.Policy("[]")
	u.wantIn(u.shell("--profile", "observe-only").call("cat ../lib/file"), "No such file")
}

func TestAlwaysIsRememberedForTheWorkspace(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"lib/file", "docs/file", "second/file"} {
		u.Write(u.inHome(name), "")
	}
	u.wantIn(u.Run("share", "--read", "../lib").Stderr, "--always")
	u.OK("share", "--always", "--read", "../lib")
	s := u.shell()
	id := s.asks("ls ../docs", "read "+u.inHome("docs"))
	u.OK("approve", "--always", id)
	s.want("ok", "cat ../docs/file") // before any retry
	s.finish()
	u.OK("service", "stop")
	u.works(confined, "cat ../lib/file ../docs/file")
	u.OK("revoke", id)
	u.fails(confined, "cat ../docs/file")

	project := u.Workspace
	u.Workspace = u.inHome("second")
	u.fails(confined, "cat ../lib/file")
	u.Workspace = project
	u.outside("mv ~/lib ~/moved; ln -s second ~/lib")
	u.wantIn(u.fails(confined, "cat ../second/file"), "is not shared, since it is no longer there")
	u.OK("share", "--remove", "--read", "../lib")
	u.wantIn(u.Run("share").Stderr, "Nothing is shared")
}

func TestASocketThatLeadsOutMakesTheRunUnconfined(t *testing.T) {
	u := newUser(t)
	dir := filepath.Dir(u.Write(u.inHome("run/pid"), ""))
	plain, docker := u.listen("unix", dir+"/db.sock"), u.listen("unix", dir+"/docker.sock")
	s := u.shell()
	s.want("failed", "probe dial unix "+plain)
	u.OK("share", "--socket", plain)
	s.want("ok", "probe dial unix "+plain)
	u.OK("share", "--remove", "--socket", plain)
	s.want("failed", "probe dial unix "+plain)
	u.wantIn(s.finish().Stderr, "agentctl share --socket "+plain)
	u.wantIn(u.sh([]string{"--socket", docker}, ":").Stderr, "counts as unconfined")
	u.Policy(`{"require_confined": true, "rules": []}`)
	u.Write(u.inHome(".aws/credentials"), "")
	for _, flags := range [][]string{{"--socket", docker}, {"--write", u.inHome(".aws")}} {
		if result := u.sh(flags, ":"); result.Exit != 126 {
			t.Errorf("%q: wanted status 126; got %+v", flags, result)
		}
	}
	if !slices.Contains(strings.Split(string(u.Chain()), `"`), string(action.LeadsOut)) {
		t.Error("wanted the chain to say that a share leads out")
	}
}

func TestADependencyIsOfferedAndNotTaken(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"lib/go.mod", "ui/package.json", ".ssh/id_rsa"} {
		u.Write(u.inHome(name), "")
	}
	u.Write("go.work", "\ufeffgo 1.22\r\n\r\nuse (\r\n\t.\r\n\t../lib // shared\r\n\t../missing\r\n)\r\n")
	u.Write("package.json", `{"dependencies": {"ui": "file:../ui", "keys": "file:../.ssh", "all": "link:.."}}`)
	said := u.fails(confined, "cat ../l?b/go.mod || cat ../u?/package.json")
	u.wantIn(said, "go.work names "+u.inHome("lib"), "agentctl share --always --read "+u.inHome("ui"))
	if n := strings.Count(said, "which this run cannot see"); n != 2 {
		t.Errorf("wanted 2 offers; got %d:\n%s", n, said)
	}
}

func TestWhySaysWhatWasRefusedAndHowToAllowIt(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("other dir/file"), "")
	u.Write(u.inHome("notes/file"), "")
	result := u.sh(confined, `set +e; for i in 1 2; do echo x > ../other\ dir/file; done; echo x > /usr/file; echo x > no/such
		probe http GET https://unlisted.test/ ''; agentctl why; cat ~/notes/file`)
	write := "--write '" + u.inHome("other dir") + "'"
	u.wantIn(result.Stdout, "You are in an agentctl sandbox", "agentctl share "+write)
	u.wantIn(result.Stderr, "2 refusals by the sandbox (agentctl why)")
	why := u.OK("why")
	u.wantIn(why, "3 refusals", "agentctl share --always "+write, "--read "+u.inHome("notes"), "allow-host unlisted.test")
	run := strings.Fields(why)[1]
	u.outside(regexp.MustCompile(`agentctl share --always --write .*`).FindString(why))
	u.works(confined, `echo x > ../other\ dir/file`)
	u.wantIn(u.OK("why"), "0 refusals")
	u.wantIn(u.OK("why", run), "3 refusals")
}
