//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/tests/support/gitserver"
	"agentctl/tests/support/rig"
)

const (
	untouched = "heads/main first"
	devRule   = `{"id": "dev", "match": {"ref": "refs/heads/dev/*"}, "decision": "allow"}`
)

// withTools puts more of the machine's programs on the user's PATH.
func (u user) withTools(names ...string) user {
	for _, name := range names {
		program, err := exec.LookPath(name)
		if err != nil {
			rig.Lacks(u.T, name, err)
		}
		rig.Must(u.T, os.Symlink(program, u.Base+"/tools/"+name))
	}
	return u
}

// overBoth runs a test with the name of a remote over HTTPS, and of one over SSH.
func overBoth(t *testing.T, test func(u user, server *gitserver.Server, remote string)) {
	t.Parallel()
	for name, remote := range map[string]string{"https": "origin", "ssh": "secure"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).withTools("ssh")
			u.Env = append(u.Env, "REMOTE="+remote)
			test(u, gitserver.Start(u.Home), remote)
		})
	}
}

func (u user) wantRefs(server *gitserver.Server, want string) {
	u.T.Helper()
	if got := server.Refs(); got != want {
		u.T.Fatalf("the server has %q, want %q", got, want)
	}
}

func (u user) questions() (pending []api.Pending) {
	u.T.Helper()
	rig.Must(u.T, json.Unmarshal([]byte(u.OK("pending", "--json")), &pending))
	return pending
}

func TestARuleForOneBranchLetsNoSpellingMoveMain(t *testing.T) {
	overBoth(t, func(u user, server *gitserver.Server, _ string) {
		u.Policy("[" + devRule + "]")
		u.OK("policy", "allow-host", "example.com")
		u.OK("policy", "allow-host", "127.0.0.1")
		u.works(confined, "git branch dev/x; git fetch -q $REMOTE; git push -q $REMOTE dev/x")
		const onlyDev = "heads/dev/x second, " + untouched
		u.wantRefs(server, onlyDev)
		u.works(confined, `for spelling in main dev/x:main HEAD:refs/heads/main +dev/x:heads/main --mirror --all :main \
			"dev/x:dev/y main" "refs/heads/*:refs/heads/*"; do
			if git push $REMOTE $spelling 2> errors; then exit 1; fi
			grep -q "remote rejected.* main (agentctl refused .*refs/heads/main in" errors || { cat errors; exit 1; }
		done
		! git -c "remote.$REMOTE.push=refs/heads/dev/x:refs/heads/main" push $REMOTE`)
		u.wantRefs(server, onlyDev)
		u.works(confined, "git push -q $REMOTE :dev/x")
		u.wantRefs(server, untouched)
		u.wantIn(string(u.Chain()), `"ref":"refs/heads/main"`, "delete refs/heads/dev/x", "/team/app")
		story := u.OK("audit", "log", "--story")
		for _, change := range []string{"create", "delete"} {
			if !regexp.MustCompile(`allow .*/team/app.*; ` + change + ` refs/heads/dev/x`).MatchString(story) {
				u.T.Errorf("want the story to tell of the push that was allowed to %s dev/x, got:\n%s", change, story)
			}
		}
		u.OK("audit", "report", "report.html")
		u.wantIn(u.outside("grep -o '. pushed or published\\|[0-9]* denied<' report.html"),
			"1 pushed or published", "10 denied<")
	})
}

func TestALargePushIsRefusedWithItsReasonAndThenApproved(t *testing.T) {
	overBoth(t, func(u user, server *gitserver.Server, _ string) {
		u.outside("head -c 3000000 /dev/urandom > large; git add large; git commit -qm large")
		s := u.begin(confined, "git push $REMOTE main 2>&1 | grep rejected; read _; git push -q $REMOTE main")
		refusal := s.line()
		question := u.Pending()
		u.wantIn(refusal, "agentctl approve "+question.ID)
		u.wantIn(u.OK("pending"), "refs/heads/main", "/team/app")
		u.wantRefs(server, untouched)
		u.OK("approve", question.ID)
		s.resume()
		s.finish()
		u.wantRefs(server, "heads/main large")
	})
}

func TestARuleThatDeniesPushesHoldsForScripts(t *testing.T) {
	overBoth(t, func(u user, server *gitserver.Server, remote string) {
		for _, match := range []string{
			`"command": "git push*"`, `"command": "git push ` + remote + ` main"`, `"mark": "changes_remote"`, `"ref": "*/main"`,
		} {
			u.Policy(`[{"id": "never", "match": {` + match + `}, "decision": "deny"}]`)
			u.wantIn(u.fails(confined, "git push $REMOTE main"), "(rule never)")
		}
		u.wantIn(u.fails(unconfined, "git push $REMOTE main"), "(rule never)")
		u.wantRefs(server, untouched)
	})
}

// call is a script's line that reports a command as a harness's hook does, and fails unless it is allowed.
func call(command string) string { return fmt.Sprintf("probe call %q", command) }

func TestOneApprovalCoversACallAndOnlyTheRefsThatItShowed(t *testing.T) {
	overBoth(t, func(u user, server *gitserver.Server, remote string) {
		command := "git checkout -qb topic && git push -qu " + remote + " HEAD"
		other := map[string]string{"origin": "secure", "secure": "origin"}[remote]
		s := u.begin(confined, call(command)+" || echo asked; read _; "+call(command)+"; "+command+`; echo pushed; read _
			for push in "$REMOTE HEAD:main" "$REMOTE :topic" "`+other+` +main~:topic"; do
				if git push -q $push; then exit 1; fi
			done`)
		s.line()
		u.OK("approve", u.Pending().ID)
		s.resume()
		s.line()
		if left := u.questions(); len(left) > 0 {
			u.T.Errorf("want one question for the call and its push, got another: %+v", left)
		}
		s.resume()
		if result := s.finish(); result.Exit != 0 {
			u.T.Errorf("want every other push to fail, got %+v", result)
		}
		u.wantRefs(server, untouched+", heads/topic second")
	})
}

func TestARuleAboutTheCommandAllowsOnlyTheRefsThatItNames(t *testing.T) {
	overBoth(t, func(u user, server *gitserver.Server, remote string) {
		push := "git push " + remote + " "
		u.Policy(`[{"match": {"tool": "Bash", "command": "` + push + `dev/*"}, "decision": "allow"}]`)
		u.works(confined, "git branch dev/x; "+call(push+"dev/x")+"; "+push+"dev/x")
		for _, rest := range []string{"dev/x:main", "dev/x main", "dev/x --mirror"} {
			u.fails(confined, call(push+rest))
		}
		// Allowing every call says nothing about pushes.
		u.Policy(`[{"match": {"tool": "Bash"}, "decision": "allow"}]`)
		u.works(confined, call(push+"main")+"; ! "+push+"main")
		u.wantRefs(server, "heads/dev/x second, "+untouched)
	})
}

func TestTheUsersSSHIsLentOnlyForGitAndTheWorkspacesRemotes(t *testing.T) {
	u := newUser(t).withTools("ssh")
	server := gitserver.Start(u.Home)
	u.fails(confined, "cat "+server.Key)
	u.fails(confined, "git ls-remote "+server.SSH+"/../other.git")
	u.fails(confined, "git archive --remote secure main")
	u.fails(confined, "git remote add later "+strings.Replace(server.SSH, "git@", "root@", 1)+"; git fetch later")
	u.fails(confined, "git fetch later")
	u.fails([]string{"--profile", "strict"}, "git fetch secure")
	if n := server.Logins.Load(); n != 0 {
		t.Fatalf("the key was used %d times, want none", n)
	}
	u.wantIn(u.works(confined, "git ls-remote secure; agentctl run -- git fetch secure"), "refs/heads/main")

	u.Write("ssh-here", "#!/bin/sh\necho > \"$BASE/ran\"\n")
	u.outside(`git config core.sshCommand "$PWD/ssh-here"`)
	u.wantIn(u.fails(confined, "git fetch secure"), "the run can change")
	u.outside(`test ! -e "$BASE/ran"`)
}

func TestSSHWithTheRunsOwnKeyCountsAsAPush(t *testing.T) {
	u := newUser(t).withTools("ssh")
	server := gitserver.Start(u.Home)
	u.Config(`{"routes": [{"host": "git.test:2222", "address": "` + server.SSHAddress + `"}]}`)
	u.Policy("[" + devRule + "]")
	u.outside("cp " + server.Key + " key")
	push := `GIT_SSH_COMMAND="ssh -F none -i key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null" git push ` +
		strings.Replace(server.SSH, server.SSHAddress, "git.test:2222", 1) + " main"
	u.wantIn(u.fails(confined, push), "could push any ref")
	u.wantRefs(server, untouched)
	u.Policy(`[{"match": {"host": "git.test", "ref": "*"}, "decision": "allow"}]`)
	u.works(confined, push)
	u.wantRefs(server, "heads/main second")
}

func TestALibrarysPushIsDecidedLikeGits(t *testing.T) {
	u := newUser(t).withTools("ssh")
	server := gitserver.Start(u.Home)
	u.Policy("[" + devRule + "]")
	push := "probe go-git " + gitserver.URL + " refs/heads/main:refs/heads/"
	u.works(confined, push+"dev/x")
	u.wantIn(u.fails(confined, push+"main"), "agentctl refused", "refs/heads/main")
	u.wantRefs(server, "heads/dev/x second, "+untouched)
}
