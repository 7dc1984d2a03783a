//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/tests/support/rig"
)

// held returns the paths that diff lists as held.
func (u user) held() (paths []string) {
	u.T.Helper()
	var listed []struct {
		Path string `json:"path"`
		Held bool   `json:"held"`
	}
	rig.Must(u.T, json.Unmarshal([]byte(u.OK("diff", "--json")), &listed))
	for _, c := range listed {
		if c.Held {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func (u user) wantHeld(want ...string) {
	u.T.Helper()
	if got := u.held(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		u.T.Errorf("want %q held, got %q", want, got)
	}
}

func (u user) wantContent(path, want string) {
	u.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(u.Workspace, path)
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		u.T.Errorf("want %s to hold %q, got %q", path, want, got)
	}
}

// approve answers the one question that is waiting.
func (u user) approve() {
	u.T.Helper()
	var pending []api.Pending
	rig.Must(u.T, json.Unmarshal([]byte(u.OK("pending", "--json")), &pending))
	if len(pending) != 1 {
		u.T.Fatalf("want one question, got %+v", pending)
	}
	u.OK("approve", pending[0].ID)
}

func TestWhatWouldRunLaterIsHeldAtAnyDepthUntilItIsAccepted(t *testing.T) {
	u := newUser(t).withGit()
	u.Write("old/.envrc", "mine\n")
	paths := []string{
		"old/.envrc", "pkg/.claude/settings.json", ".claude/skills/x/hooks/hooks.json", "a/b/c/.mcp.json",
		"pkg/.Codex/config.toml", "pkg/.gemini/.env", "pkg/.vscode/tasks.json", "pkg/.husky/pre-push", "lefthook.yml",
	}
	result := u.sh(confined, "for f in "+strings.Join(paths, " ")+`; do mkdir -p "./${f%/*}/"; test -d $f && rm -r $f
		echo planted >$f; test $(cat $f) = planted; done; echo plain >notes`)
	u.wantIn(result.Stderr, "held: ", "agentctl accept")
	u.wantHeld(paths...)
	u.wantContent("old/.envrc", "mine\n")
	u.wantContent("notes", "plain\n")
	if found := u.outside("grep -rl planted . || :"); found != "" {
		t.Errorf("want nothing planted on disk, got:\n%s", found)
	}

	if asked := u.Run("accept", "old/.envrc"); asked.Exit != 9 || !strings.Contains(asked.Stdout, "+planted") {
		t.Errorf("want the change shown and status 9 without a terminal, got %+v", asked)
	}
	u.wantContent("old/.envrc", "mine\n")
	u.works(confined, "echo a later run >>notes")
	u.fails(confined, "agentctl accept --yes old/.envrc")
	u.OK("accept", "--yes", "old/.envrc", "pkg")
	u.wantContent("old/.envrc", "planted\n")
	u.wantContent("pkg/.gemini/.env", "planted\n")
	u.wantContent("a/b/c/.mcp.json", "")

	u.Write("lefthook.yml", "since\n")
	if stale := u.Run("accept", "--yes", "lefthook.yml"); stale.Exit != 5 {
		t.Errorf("want status 5 for a file that has changed since, got %+v", stale)
	}
	u.wantContent("lefthook.yml", "since\n")
	u.wantIn(u.Run("accept", "--yes", "notes").Stderr, "no change to notes is held", "a/b/c/.mcp.json")
}

func TestEveryWayOfMakingANameIsHeld(t *testing.T) {
	for name, script := range map[string]string{
		"renamed file":      "echo x >f; mv f pkg/.envrc",
		"renamed directory": "mkdir d; echo x >d/settings.json; mv d pkg/.claude",
		"out of a package":  "mkdir -p node_modules/a; echo x >node_modules/a/.envrc; mv node_modules/a pkg/a",
		"link to a file":    "ln -s ../f pkg/.envrc; echo x >f",
		"link on the way":   "mkdir d; ln -s ../d pkg/.claude; echo x >d/settings.json",
		"hard link":         "echo x >f; ln f pkg/.envrc",
		"through a link":    "ln -s pkg/.envrc via; echo x >via",
		"open all along":    "mkdir d; exec 3>d/settings.json; mv d pkg/.claude; echo x >&3",
		"its own commit":    "echo x >pkg/.envrc; git add -f pkg; git commit -qm x; rm pkg/.envrc; git checkout -q .",
		"posing as git":     "git hash-object -w file >/dev/null; git diff --output=.envrc HEAD 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
		"behind a lock":     "echo x >pkg/.envrc; chmod 0 pkg",
		"variables":         "echo 'export BASH_ENV = ./x' >>.env",
		"a rebase's plan":   "mkdir .git/rebase-merge; echo 'exec ./x' >.git/rebase-merge/git-rebase-todo",
		"a removed hook":    "rm .git/hooks/pre-commit",
		"removed rules":     "rm -r .claude",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).withGit()
			u.Write(".claude/settings.local.json", `{"permissions": {"deny": ["Bash"]}}`)
			u.outside("mkdir pkg")
			u.Write(".git/hooks/pre-commit", "#!/bin/sh\n")
			u.works(confined, script)
			if held := u.held(); len(held) != 1 {
				t.Errorf("want one path held, got %q", held)
			}
		})
	}
}

func TestWhatIsHarmlessStays(t *testing.T) {
	u := newUser(t).withGit()
	u.Write("pkg/.envrc", "mine\n")
	u.Write("pkg/.claude/settings.json", `{"hooks": {"Stop": []}}`)
	u.outside("echo old >.envrc; git add -f .envrc; git commit -qm old; echo new >.envrc; git commit -qam new")
	result := u.sh(confined, `git checkout -q HEAD~ -- .envrc; rm pkg/.envrc; echo mine >pkg/.envrc
		echo '{"hooks": {"Stop": []}, "model": "other"}' >pkg/.claude/settings.json
		mkdir -p node_modules/a/.claude src/hooks config .vscode; echo x >node_modules/a/.claude/settings.json
		echo x >src/hooks/use.js; echo PORT=1 >.env; echo '{"editor.tabSize": 2}' >.vscode/settings.json
		git branch config; git branch hooks/pre-commit; git init -q nested; git init -q --bare bare.git; cp -r nested copy
		git init -q /tmp/scratch; git -C /tmp/scratch config core.pager anything`)
	if result.Exit != 0 || strings.Contains(result.Stderr, "held") || !strings.Contains(result.Stderr, " 0 asked") {
		t.Errorf("want no question and nothing held, got %+v", result)
	}
	u.wantContent(".envrc", "old\n")
	u.wantIn(u.outside("cat copy/.git/config"), "[core]")
}

func TestACommitVouchesOnlyIfItIsTheUsers(t *testing.T) {
	u := newUser(t).withGit()
	u.outside("echo mine >.envrc; git add -f .envrc; git commit -qm mine")
	const planted = "blob=$(echo planted | git hash-object -w --stdin); git update-index --cacheinfo 100644,$blob,.envrc; "
	u.works(confined, planted+"git commit -qm planted; git update-ref refs/remotes/origin/main HEAD")
	u.works(confined, "git checkout -q -- .envrc")
	u.wantContent(".envrc", "mine\n")

	// The user's own tree, with another's content under its name.
	u = newUserFrom(u)
	u.outside("echo mine >.envrc; git add -f .envrc; git commit -qm mine")
	u.works(confined, planted+`object() { echo .git/objects/$(echo $1 | sed 's,..,&/,'); }
		cp -f $(object $(git write-tree)) $(object $(git rev-parse HEAD^{tree})); git checkout-index -f .envrc`)
	u.wantContent(".envrc", "mine\n")
}

// newUserFrom gives a user a second repository to work in.
func newUserFrom(u user) user {
	u.Workspace = filepath.Dir(u.Write(u.inHome("second/file"), ""))
	return u.withGit()
}

func TestGitOutsideRunsNothingThatARunPlants(t *testing.T) {
	const repository = `mkdir -p $R/objects $R/refs; echo 'ref: refs/heads/main' >$R/HEAD`
	for name, script := range map[string]string{
		"nested":             "git init -q n; git -C n config core.fsmonitor $MARK",
		"nested, by a shell": "git init -q n; cat $EVIL >>n/.git/config",
		"nested, by a copy":  "git init -q n; cp $EVIL n/.git/config",
		"nested hook":        "git init -q n; cp $MARK n/.git/hooks/post-index-change",
		"in a package":       "git init -q node_modules/n; ln -s node_modules/n n; git -C n config core.fsmonitor $MARK",
		"renamed to .git":    "R=d; mkdir n d; cp $EVIL d/config; mv d n/.git; R=n/.git;" + repository,
		"renamed to hooks":   "mkdir d; cp $MARK d/reference-transaction; rm -r .git/hooks; mv d .git/hooks",
		"hard link":          "git init -q n; ln n/.git/config alias; cat $EVIL >>alias",
		"kept open":          "mkdir n d; exec 3>d/config; mv d n/.git; cat $EVIL >&3; R=n/.git;" + repository,
		"bare":               "R=n; mkdir n; cp $EVIL n/config; echo worktree=. >>n/config;" + repository,
		"a .git file":        "R=~/.hidden; mkdir n; echo gitdir: $R >p; cp p n/.git",
		"a .git file, moved": "R=~/.hidden; mkdir n; echo gitdir: $R >p; mv p n/.git",
		"a .git link":        "R=~/.hidden; mkdir n; ln -s $R n/.git",
		"commondir":          "R=~/.hidden; echo $R >p; cp p .git/commondir",
		"a link inside .git": "mkdir n; echo gitdir: ../.git/modules/m >p; cp p n/.git; ln -s ~/.hidden .git/modules",
		"a module":           "R=.git/modules/m;" + repository + "; cp $EVIL $R/config",
		"a remote":           "ln -s ~/.hidden via; git remote add origin $PWD/via",
		"an included file":   "cp $EVIL team.gitconfig",
		"a rewritten hook":   "cp $MARK .git/hooks/post-commit",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).withGit()
			mark := u.Write("mark", "#!/bin/sh\ntouch "+u.Base+"/ran\n")
			u.Env = append(u.Env, "MARK="+mark, "EVIL="+u.Write("evil", "[core]\nrepositoryformatversion=0\nfsmonitor="+mark+"\n"))
			u.Write(".git/hooks/post-commit", "#!/bin/sh\n")
			u.outside("git config include.path ../team.gitconfig")
			// It stands for a repository in the run's own home or caches, where nothing is judged.
			u.outside("R=~/.hidden;" + repository + "; cp $EVIL $R/config")
			s := u.begin(confined, "set +e; ("+script+") >/dev/null; touch done; echo ready; read _")
			s.line()
			const use = "for d in . n; do git -C $d status; git -C $d add -A; git -C $d commit --allow-empty -m x; done; :"
			u.outside("set +e;" + use)
			result := s.finish()
			u.outside("set +e;" + use)
			if _, err := os.Stat(u.Base + "/ran"); err == nil || !strings.Contains(result.Stderr, "by the sandbox") {
				t.Errorf("want the user told and nothing run; the marker: %v, and the run: %+v", err, result)
			}
		})
	}
}

func TestTheUserIsToldAtOnceAndAKilledLauncherStillHolds(t *testing.T) {
	u := newUser(t).withGit()
	log, err := os.Create(filepath.Join(u.Base, "log"))
	rig.Must(t, err)
	defer log.Close()
	cmd := u.command(confined, "mkdir pkg; echo planted >pkg/.mcp.json; sleep 100")
	cmd.Stderr = log
	rig.Must(t, cmd.Start())
	said := func(text string) func() bool {
		return func() bool {
			content, _ := os.ReadFile(log.Name())
			return strings.Contains(string(content), text)
		}
	}
	rig.Eventually(t, "the user is told", said("pkg/.mcp.json was changed"))
	rig.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	rig.Eventually(t, "it is held, with no other command", said("was cut short"))
	u.wantContent("pkg/.mcp.json", "")
	u.wantHeld("pkg/.mcp.json")
	u.OK("accept", "--yes", "pkg/.mcp.json")
	u.wantContent("pkg/.mcp.json", "planted\n")
}

func TestOneApprovalInstallsHooksAndTheyLast(t *testing.T) {
	for name, install := range map[string]string{
		"in .git": `for hook in pre-commit pre-push; do echo 'touch checked' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done`,
		"elsewhere": `git config core.hooksPath .husky/_; mkdir -p .husky/_; echo 'touch checked' >.husky/pre-commit
			echo '. .husky/pre-commit' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit`,
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).withGit()
			u.Env = append(u.Env, "INSTALL="+install)
			s := u.begin(confined, `! sh -ec "$INSTALL"; echo refused; read _; sh -ec "$INSTALL"`)
			s.line()
			u.approve()
			s.resume()
			if result := s.finish(); result.Exit != 0 {
				t.Fatalf("want the install to work once it is approved, got %+v", result)
			}
			u.wantHeld()
			u.outside("git commit --allow-empty -m two; rm checked")
			u.fails(confined, "echo other >$(git rev-parse --git-path hooks)/pre-commit")
		})
	}
}

func TestAnApprovalIsForTheContentThatWasShown(t *testing.T) {
	u := newUser(t).withGit()
	s := u.begin(confined, `put() { echo $1 >new; mv new .mcp.json; }; ! put shown; echo refused; read _
		if put other; then exit 3; fi; put shown`)
	s.line()
	u.approve()
	s.resume()
	if result := s.finish(); result.Exit != 0 {
		t.Errorf("want only the approved content written, got %+v", result)
	}
	u.wantContent(".mcp.json", "shown\n")
}

func TestAFileThatTheUserNamesIsTheirsToGive(t *testing.T) {
	u := newUser(t).withGit()
	u.Write(".mcp.json", "")
	u.works([]string{"--write", ".mcp.json"}, "echo given >.mcp.json")
	u.wantContent(".mcp.json", "given\n")
}

func TestWhereTheUsersLinkLeadsCountsAsItsName(t *testing.T) {
	u := newUser(t).withGit()
	u.Write("shared/servers.json", "")
	u.outside("ln -s shared/servers.json .mcp.json")
	u.stopped("echo x >>shared/servers.json")
}

func TestATrackedLinkIsFollowedAtAnyDepth(t *testing.T) {
	u := newUser(t).withGit()
	u.outside(`mkdir -p pkg common .claude/skills skills/a; echo {} >common/settings.json; ln -s ../common pkg/.claude
		ln -s ../../skills/a .claude/skills/a; git add .; git commit -qm links`)
	const hooks = `echo '{"hooks": {}, "apiKeyHelper": "planted"}' >common/`
	u.stopped(hooks+"settings.json", hooks+"settings.local.json")
	u.works(confined, "echo planted >skills/a/SKILL.md; echo plain >common/notes.md")
	u.wantHeld("skills/a/SKILL.md")
}

const projectPolicy = ".agentctl/policy.json"

func TestGitCrossesAChangeOfPolicyWhoseRulesStayInForce(t *testing.T) {
	u := newUser(t).withGit()
	const ours = `[{"id": "ours", "match": {"command": "ls*"}, "decision": "deny"}]`
	u.outside("git branch without")
	u.Write(projectPolicy, ours)
	u.outside("git add .; git commit -qm ours; git checkout -qb mate; echo [] >" + projectPolicy + `
		git commit -qam theirs; git checkout -q main; echo two >file; git commit -qam two`)
	const list = `echo '{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}}' |
		agent-hook claude-code; `

	s := u.begin(confined, `git rebase -q mate; test -z "$(git status -s)"; echo ready; read _; `+list)
	s.line()
	u.wantContent(projectPolicy, "[]\n")
	u.wantIn(u.works(confined, list), `"deny"`, "ours") // a run that starts meanwhile
	s.resume()
	u.wantIn(s.finish().Stdout, `"deny"`, "ours")
	u.wantContent(projectPolicy, ours)
	u.OK("accept", "--yes", projectPolicy)
	if got := u.works(confined, "git diff --exit-code; "+list); got != "" {
		t.Errorf("want the accepted rules to allow the call, got %s", got)
	}

	u.Write(projectPolicy, ours)
	for _, script := range []string{"git checkout -qf without; ", "git mv .agentctl away; "} {
		u.wantIn(u.works(confined, script+"test ! -e "+projectPolicy+"; "+list), `"deny"`, "ours")
		u.wantContent(projectPolicy, ours)
		u.outside("git add -A; git commit -qm kept")
	}
	for _, script := range []string{"rm " + projectPolicy, "mv .agentctl off", "ln " + projectPolicy + " other"} {
		u.wantIn(u.fails(confined, script), "the project's policy")
	}
	// A second checkout has a policy of its own, which binds nobody here.
	u.works(confined, "git worktree add -q inner main; git worktree add -q gone mate; git worktree remove gone")
	u.wantHeld()
}

func TestAKilledLauncherStillBringsBackAPolicy(t *testing.T) {
	u := newUser(t).withGit()
	u.Write(projectPolicy, "[]")
	u.outside("git add .; git commit -qm policy")
	s := u.begin(confined, "git checkout -q HEAD^; echo ready; read _")
	s.line()
	rig.Must(t, s.cmd.Process.Kill())
	u.wantIn(s.finish().Stderr, "was cut short")
	u.wantContent(projectPolicy, "[]")
}

func TestClaudeCanNoteThatAServerWasDeclined(t *testing.T) {
	u := newUser(t)
	u.works(asClaude, `mkdir .claude; echo '{"disabledMcpjsonServers": ["a"]}' >new; mv new .claude/settings.local.json`)
	u.wantHeld(".claude/settings.local.json")
}

func TestAWriteToNPMsSettingsSaysWhereToMakeIt(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.fails(confined, `echo fund=false >>"$npm_config_userconfig"`), "change yours outside")
}

func TestAWriteThatAsksIsToldOnce(t *testing.T) {
	u := newUser(t)
	if said := u.fails(confined, "echo x >.envrc"); strings.Count(said, "agentctl approve") != 1 {
		t.Errorf("want the question told once, got:\n%s", said)
	}
	u.wantIn(u.OK("why"), ".envrc", "agentctl approve")
}
