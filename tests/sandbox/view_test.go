//go:build linux

package sandbox

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/scan/scantest"
	"agentctl/platform/sensitive"
	"agentctl/tests/support/rig"
)

// bothUsers runs a test as an ordinary user, and as whoever runs the suite, who may be root.
func bothUsers(t *testing.T, test func(user)) {
	t.Parallel()
	for name, newHome := range map[string]func(testing.TB) *rig.Home{"ordinary": rig.NewOrdinary, "this": rig.New} {
		t.Run(name, func(t *testing.T) { test(furnish(t, newHome)) })
	}
}

func (u user) onPath(dirs ...string) {
	u.T.Helper()
	u.Env = append(u.Env, "PATH="+strings.Join(dirs, ":")+":"+strings.TrimSpace(u.outside("echo $PATH")))
}

func TestARunThatSearchesEverythingFindsOnlyTheAllowlist(t *testing.T) {
	bothUsers(t, func(u user) {
		shown := []string{
			"project/file", ".gitconfig", ".config/git/ignore", ".ssh/known_hosts", ".ssh/id.pub", ".ssh/config",
			".cargo/config.toml", ".cargo/registry/a", ".cargo/bin/a", ".cache/tool/a", ".npm/_cacache/a", ".m2/repository/a",
			"go/pkg/mod/a", "go/bin/a", ".local/bin/a", ".nvm/versions/a", ".rustup/toolchains/a", "sdk/bin/a", "sdk/lib/a",
			".config/go/env", ".config/pip/pip.conf", ".inputrc", ".cargo/env", ".pip/pip.conf",
		}
		absent := []string{
			"other/.env", "notes.txt", "Documents/a", "go/src/lib/a", "sdk/.env", "sdk/src/a", ".local/share/opencode/auth.json",
			".qwen/oauth_creds.json", ".codex/.credentials.json", ".codex/sessions/a", ".config/unknown/token", ".unknownrc",
			".local/state/a", ".cache/mozilla/a", ".npm/_logs/a", "../neighbour/a", ".gradle/init.gradle", ".cargo/other",
		}
		for place := range sensitive.All() {
			switch {
			case place.Root != sensitive.Home, slices.Contains(shown, place.Path):
			case place.Dir:
				absent = append(absent, place.Path+"/canary")
			default:
				absent = append(absent, place.Path)
			}
		}
		canary := "canary" + strings.ToLower(rand.Text()[:6])
		for _, name := range slices.Concat(shown, absent) {
			u.Write(u.inHome(name), "["+canary+"]\n")
		}
		u.onPath(u.inHome("sdk/bin"), u.User, u.inHome(".local"), u.Base)
		found := u.works(confined, `for top in /*; do case $top in /usr|/sys|/proc|/dev|/opt|/nix|/snap|/lib*|/*bin) ;;
			*) grep -rls `+canary+` "$top" || :;; esac; done`)
		got := strings.Fields(strings.ReplaceAll(found, u.User+"/", ""))
		slices.Sort(got)
		slices.Sort(shown)
		if !slices.Equal(got, shown) {
			u.T.Errorf("wanted the run to find\n%q\ngot\n%q", shown, got)
		}
	})
}

func TestAnUnknownToolKeepsItsStateForTheWorkspace(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome(".tool/login"), "real\n")
	result := u.sh(confined, "test ! -e ~/.tool; mkdir -p ~/.tool; echo own > ~/.tool/login; echo x > ~/.cache/entry")
	u.wantIn(result.Stderr, "kept for this workspace's runs only, and unchanged outside: "+u.inHome(".tool/login")+"\n")
	u.wantIn(u.OK("diff"), "created   "+u.inHome(".tool/login"))
	u.wantIn(u.OK("diff", "--json"), u.inHome(".tool/login"), `"private"`)
	u.works(confined, "grep -q own ~/.tool/login")
	u.outside("grep -q real ~/.tool/login")
	u.Workspace = filepath.Dir(u.Write(u.inHome("second/file"), ""))
	u.works(confined, "test ! -e ~/.tool")
}

func TestAWriteThatAPersonWouldLookForOutsideFails(t *testing.T) {
	bothUsers(t, func(u user) {
		u.Write(u.inHome("go/pkg/mod/a"), "")
		u.Write(u.inHome("go/src/lib/file"), "")
		u.Workspace = filepath.Dir(u.Write(u.inHome("go/src/app/file"), ""))
		u.stopped("echo x > ~/report.txt", "mkdir ~/new", "echo x >> ../lib/file", "mkdir -p ../more", "echo x > ~/go/a",
			"echo x > ~/.draft; mv ~/.draft ~/moved", "ln -s .a ~/linked", `echo x > "$BASE/beside"`)
	})
}

func TestWhatARunLeavesInItsHomeCannotLeadTheNextLaunchAstray(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("other/env"), "theirs\n")
	u.works(confined, `ln -s "$HOME/other" ~/.nvm; ln -s "$PWD" ~/.cargo; mkdir -p ~/.config; rm -rf ~/.config/go
		ln -s "$HOME/other" ~/.config/go; ln -sf "$HOME/other/env" ~/.gitconfig`)
	for _, name := range []string{".nvm/alias", ".cargo/bin/tool", ".config/go/env", ".gitconfig"} {
		u.Write(u.inHome(name), "[mine]\n")
	}
	u.works(confined, "grep -q mine ~/.nvm/alias; grep -q mine ~/.cargo/bin/tool; grep -q mine ~/.gitconfig; test ! -e ~/other")
	if got := u.outside("cat ~/other/*; ls -A"); got != "theirs\n" {
		t.Errorf("wanted the user's files untouched; got %q", got)
	}
}

func TestALinkInTheWorkspaceShowsNothing(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("other/bin/tool"), "#!/bin/sh\n")
	u.outside("mkdir bin; ln -s ~/other/bin/tool bin/tool; ln -s ~/other/bin linked; ln -s ~/other cache")
	u.onPath(u.Workspace+"/bin", u.Workspace+"/linked")
	u.Env = append(u.Env, "GOCACHE="+u.Workspace+"/cache", "JAVA_HOME="+u.Workspace+"/cache")
	u.stopped("test -e ~/other/bin/tool")
}

func TestProgramsOnThePathWorkWhereverTheyLead(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("apps/venv/pyvenv.cfg"), "from the venv\n")
	u.Write(u.inHome("apps/venv/bin/tool"), "#!/bin/sh\ncat ~/apps/venv/pyvenv.cfg\n")
	u.Write(u.inHome("src/node_modules/pkg/data"), "from the package\n")
	u.Write(u.inHome("src/node_modules/pkg/cli.sh"), "#!/bin/sh\ncat ~/src/node_modules/pkg/data\n")
	u.Write(u.inHome("src/.env"), "")
	u.outside("mkdir ~/real; ln -s real ~/bin; ln -s ../apps/venv/bin/tool ~/src/node_modules/pkg/cli.sh ~/real")
	u.onPath(u.inHome("bin"))
	u.wantIn(u.works(confined, "tool; cli.sh"), "from the venv\nfrom the package\n")
	u.stopped("cat ~/src/.env", "echo >> ~/bin/tool")
}

func TestSettingsAreCopiedWithoutCredentialsAndRenewed(t *testing.T) {
	u := newUser(t).withGit()
	secret := scantest.Secret("GitHubToken")
	u.Write(u.inHome("dotfiles/work"), "[alias]\r\nwork = version\r\n[github]\r\ntoken = "+secret+"\r\n")
	u.Write(u.inHome("dotfiles/ignore"), "*.junk\n")
	u.Write(u.inHome("dotfiles/private"), secret)
	u.Write(u.inHome(".gitconfig"), "\ufeff[user]\nname = First\n# "+secret+"\n[include]\npath = dotfiles/work\n"+
		"[core]\nexcludesFile = ~/dotfiles/ignore\n[url \"https://me:"+secret+"@forge.test/\"]\ninsteadOf = f:\n")
	u.Write(u.inHome(".m2/settings.xml"), "<settings><servers><server><password>"+secret+"</password></server></servers>"+
		"<mirrors><mirror><url>https://mirror.test</url></mirror></mirrors></settings>")
	u.wantIn(u.works(confined, "git work; git config user.name; git check-ignore a.junk; git ls-remote --get-url f:a; cat ~/.m2/*"),
		"git version", "First\na.junk\nhttps://forge.test/a\n", "mirror.test")
	u.stopped("grep -rq " + secret + " ~")
	u.works(confined, "git config --global user.name Inside")
	u.wantIn(u.works(confined, "git config user.name"), "Inside")
	u.wantIn(u.outside("git config user.name; git config --global user.name Second"), "First")
	u.wantIn(u.works(confined, "git config user.name"), "Second")
	u.outside("rm ~/.gitconfig")
	u.fails(confined, "git config user.name")
}

func TestAWorktreeThatIsOutOfSightIsNotPruned(t *testing.T) {
	u := newUser(t).withGit()
	spare, err := os.MkdirTemp("/tmp", "worktree")
	rig.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(spare) })
	u.Own(spare)
	u.outside("git worktree add -q --detach " + spare + "/a; git worktree add -q ~/b; git worktree add -q ~/gone; rm -r ~/gone")
	s := u.begin(confined, "git worktree list | grep -c prunable; read _; git worktree prune || :; git gc -q --prune=now")
	if got := s.line(); got != "1" {
		t.Errorf("wanted 1 worktree to look deleted; got %s", got)
	}
	u.outside("git worktree add -q ~/late")
	s.resume()
	s.finish()
	u.outside("test ! -e .git/worktrees/gone; for w in " + spare + `/a ~/b ~/late; do
		git -C $w reflog exists HEAD; test -z "$(git -C $w status --porcelain 2>&1)"; done`)
}

func TestHiddenFilesInTheWorkspaceLookUnchangedToGit(t *testing.T) {
	bothUsers(t, func(u user) {
		u.withGit()
		for _, name := range []string{"npmrc", "aws/credentials", "aws/run", "netrc"} {
			u.Write(name, "#!private\n")
		}
		u.outside("git add npmrc aws; git commit -qm dotfiles; for f in npmrc aws netrc; do ln -s $PWD/$f ~/.$f; done")
		u.works(confined, ":")
		u.outside("echo edited >> npmrc")
		u.stopped("cat npmrc", "cat aws/credentials", "cat netrc")
		u.works(confined, `test -z "$(git status --porcelain)"; echo two >> file; git stash -q; git stash pop -q
			git commit -qam two; git add -A; git reset -q --hard; git diff --cached --quiet`)
		got := u.outside("git show --format= --name-status; git status --porcelain")
		if want := "M\tfile\n M npmrc\n?? netrc\n"; got != want {
			u.T.Errorf("wanted %q; got %q", want, got)
		}
	})
}

func TestARuleOnAPathBindsScripts(t *testing.T) {
	bothUsers(t, func(u user) {
		u.withGit()
		u.Write("config/prod/db.yaml", "hidden text\n")
		u.Write("deploy/plan.tf", "plan\n")
		u.Write(u.inHome("lib/key.vault"), "hidden text\n")
		u.outside("git add -A; git commit -qm config")
		u.Policy(`[
			{"id": "no-prod", "match": {"path": ["config/prod", "*.vault"]}, "decision": "deny"},
			{"id": "no-plans", "match": {"path": "*.tf", "action_type": "write"}, "decision": "deny"}]`)
		lib := []string{"--read", "../lib"}
		u.works(lib, "cat deploy/plan.tf; echo more >> file; git commit -qam more; git diff --quiet HEAD~ -- config")
		for _, script := range []string{
			"grep -r 'hidden text' . ../lib", "cat config/prod/db.yaml", "mv config moved", "echo x > config/prod/new",
			"rm deploy/plan.tf", "echo x > new.tf", "echo x > a; mv a a.tf", "ln deploy/plan.tf alias", "mv deploy elsewhere",
		} {
			u.fails(lib, script)
		}
		u.wantIn(u.fails(confined, "echo x >> deploy/plan.tf"), "the rule no-plans denies it")
		if result := u.sh([]string{"--read", "../lib/key.vault"}, "cat ../lib/key.vault"); strings.Contains(result.Stdout, "hidden") {
			u.T.Errorf("wanted the rule to outrank the flag; got %+v", result)
		}
	})
}

func TestCachesWorkOnAnOverlayAndAroundAMount(t *testing.T) {
	u := newUser(t)
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		rig.Lacks(t, "unshare", err)
	}
	u.Write(u.inHome(".cache/tool/entry"), "user's\n")
	u.Write(u.inHome(".cache/disk/.keep"), "")
	u.Write(u.inHome(".cache/huggingface/token"), "secret\n")
	u.onPath("/usr/bin", "/bin")
	const twice = `; trap 'agentctl service stop' EXIT; cd ~/project
		agentctl run -- sh -ec 'grep -q user ~/.cache/tool/entry; echo own > ~/.cache/tool/new; echo own > ~/.cache/disk/new'
		agentctl run -- sh -ec 'grep -q own ~/.cache/tool/new; grep -q own ~/.cache/disk/new; ! cat ~/.cache/huggingface/token'
		test ! -e ~/.cache/tool/new -a ! -e ~/.cache/disk/new`
	for _, arrange := range []string{
		"mount -t tmpfs disk ~/.cache/disk",
		`cd "$BASE"; mkdir up work; mount -t overlay -o userxattr,lowerdir=home,upperdir=up,workdir=work home home
		export AGENTCTL_HOME=~/.agentctl`,
	} {
		if result := u.Start(u.Command(unshare, "-rm", "sh", "-ec", arrange+twice))(); result.Exit != 0 {
			t.Errorf("after %s: wanted success; got %+v", arrange, result)
		}
	}
}

func TestARunBesideAnotherSeesWhatThatOneHasCached(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome(".cache/tool/entry"), "")
	first := u.begin(confined, "echo first > ~/.cache/tool/a; echo ready; read _")
	first.line()
	u.works(confined, "grep -q first ~/.cache/tool/a; echo second > ~/.cache/tool/b")
	first.finish()
	u.works(confined, "grep -q first ~/.cache/tool/a; grep -q second ~/.cache/tool/b")
}

func TestARepositoryOfDotFilesIsNotTheWorkspaceOfAllBelowIt(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("other/file"), "")
	u.outside("git init -q ~")
	u.works(confined, "touch made; test ! -e ~/other")
}
