//go:build linux

package sandbox

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentctl/tests/support/rig"
)

func TestOnlyTheWorkspaceAndWhatWasGivenCanBeWritten(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("other/file"), "theirs\n")
	u.works(confined, `mkdir -p a/b; echo x > a/b/c; ln -s b a/l; ln a/l/c a/h; mv a z; test "$(cat z/h)" = x`)
	u.works([]string{"--write", "../other"}, "echo x > ~/other/given")
	u.outside("test -f z/b/c -a -f ~/other/given; ln -s ~/other out")
	u.stopped("cat ~/other/file", "echo x > ~/new", "echo x >> ~/other/file", "echo x > out/linked", "chmod 600 ~/other/file", "rm ~/other/file")
}

func TestTheTemporaryDirectoryIsPrivate(t *testing.T) {
	u := newUser(t)
	theirs, err := os.CreateTemp("/tmp", "outside")
	rig.Must(t, err)
	defer os.Remove(theirs.Name())
	theirs.Close()
	u.stopped("test -e " + theirs.Name())
	ours := theirs.Name() + "-inside"
	defer os.Remove(ours)
	u.works(confined, `test "$TMPDIR" = /tmp; echo x > `+ours+"; echo x > /dev/shm/x")
	u.outside("test ! -e " + ours)
	u.fails(confined, "test -e "+ours)
}

func TestCredentialsAreHidden(t *testing.T) {
	u := newUser(t)
	secret := rand.Text()
	u.Env = append(u.Env, "KUBECONFIG="+u.inHome("clusters.yaml"), "XDG_CONFIG_HOME="+u.inHome("xdg"))
	for _, path := range []string{
		".ssh/id_ed25519", ".gnupg/private-keys-v1.d/a.key", ".aws/credentials", ".npmrc", ".docker/config.json", ".netrc",
		".mozilla/firefox/p/logins.json", ".claude/.credentials.json", ".cargo/credentials.toml", ".cache/huggingface/token",
		"clusters.yaml", "xdg/gh/hosts.yml",
	} {
		u.stopped("grep -q " + secret + " " + u.Write(u.inHome(path), secret))
	}
	u.Write(u.inHome("dotfiles/pgpass"), secret)
	u.Write(u.inHome(".ssh/known_hosts"), "public")
	u.outside("ln -s dotfiles/pgpass ~/.pgpass; ln -s ~/.ssh keys")
	u.stopped("grep -q "+secret+" ~/dotfiles/pgpass", "grep -q "+secret+" keys/id_ed25519", "ln ~/.netrc linked; grep -q "+secret+" linked")
	u.works(confined, "grep -q public ~/.ssh/known_hosts")
	u.fails(confined, "probe as-root sh -c 'probe unmount ~/.ssh; grep -q "+secret+" ~/.ssh/id_ed25519'")
}

func TestACredentialThatAppearsLaterIsHiddenToo(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome(".netrc"), "old")
	s := u.begin(confined, "echo ready; while read _; do cat ~/.aws/credentials ~/.netrc || :; echo .; done")
	s.line()
	u.outside("mkdir ~/.aws; echo secret > ~/.aws/credentials; echo secret > ~/new; mv ~/new ~/.netrc")
	rig.Eventually(t, "they are hidden", func() bool {
		s.resume()
		hidden := true
		for s.line() != "." {
			hidden = false
		}
		return hidden
	})
}

func TestTheBrokersStateIsOutOfReach(t *testing.T) {
	u := newUser(t)
	u.Policy("[]")
	u.stopped(`cat "$AGENTCTL_HOME"/audit/*.jsonl`, `echo [] > "$AGENTCTL_HOME"/policy.json`, "probe status "+u.Dirs.OperatorSocket())
	u.fails([]string{"--write", u.Base}, `cat "$AGENTCTL_HOME"/audit/*.jsonl`)
	u.fails([]string{"--write", u.Base}, `mv "$AGENTCTL_HOME" "$BASE/moved"`)
	for _, flags := range [][]string{{"--write", u.Dirs.State}, {"--write", "/"}, {"--socket", u.Dirs.OperatorSocket()}} {
		if result := u.sh(flags, ":"); result.Exit != 125 && result.Exit != 126 {
			t.Errorf("%q: %+v", flags, result)
		}
	}
}

// runsLater are files in a workspace that a program outside would obey.
var runsLater = []string{
	".envrc", ".mcp.json", ".claude/settings.json", ".claude/hooks/a.sh", ".codex/config.toml", ".gemini/settings.json",
	".agentctl/policy.json", ".vscode/tasks.json", ".git/hooks/pre-commit",
}

func TestWhatRunsLaterCannotBeCreated(t *testing.T) {
	u := newUser(t)
	for _, path := range runsLater {
		parent := "mkdir -p " + filepath.Dir(path) + "; "
		u.fails(confined, parent+"echo [] > new; mv new "+path)
		u.fails(confined, parent+"ln -s $PWD/new "+path)
		u.fails(confined, parent+"ln new "+path)
		u.stopped(parent + "echo [] > " + path)
	}
	u.outside("rm -r .claude .envrc")
	u.stopped("mkdir -p d; echo [] > d/settings.json; mv d .claude", "ln -sf .envrc via; echo x > via")
}

func TestWhatRunsLaterCannotBeChanged(t *testing.T) {
	u := newUser(t)
	for _, path := range runsLater {
		u.Write(path, "[]")
		u.fails(confined, "echo x > new; mv new "+path)
		u.stopped("echo >> " + path)
	}
	u.works(confined, "echo x > .claude/notes.md; echo x > .vscode/launch.json")
	u.stopped("ln .git/hooks/pre-commit linked", "rm .agentctl/policy.json")
}

func TestAProtectedFileStaysSoWhenAnEditorReplacesIt(t *testing.T) {
	u := newUser(t)
	u.Write(".envrc", "old\n")
	s := u.begin(confined, "echo ready; read _; cat .envrc; echo x >> .envrc")
	s.line()
	u.outside("echo new > saved; mv saved .envrc")
	s.resume()
	if result := s.finish(); result.Exit == 0 || result.Stdout != "new\n" {
		t.Errorf("%+v", result)
	}
}

func TestAWritableHomeMustBeAskedForAndKeepsItsStartUpFilesAndCredentials(t *testing.T) {
	u := newUser(t)
	u.Workspace = u.User
	u.Write("dotfiles/bashrc", "")
	u.Write(".ssh/id_ed25519", "key")
	u.outside("ln -s dotfiles/bashrc .bashrc")
	if result := u.sh(confined, ":"); result.Exit != 126 || !strings.Contains(result.Stderr, "--write") {
		t.Errorf("wanted status 126 and the flag that asks for the home; got %+v", result)
	}
	home := []string{"--write", u.User}
	u.works(home, "echo x > notes")
	for _, script := range []string{
		"echo x > .zshrc", "echo x >> dotfiles/bashrc", "rm .bashrc", "echo > .gitconfig", "cat .ssh/id_ed25519",
		"mkdir -p .config/autostart", "echo x > .ssh/authorized_keys", "mv .ssh elsewhere",
	} {
		u.fails(home, script)
		u.works(unconfined, script)
	}
}

func TestCachesAreLayeredOverTheUsersOwn(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome(".cache/tool/entry"), "clean\n")
	u.works(confined, `echo poison > ~/.cache/tool/entry || { mkdir ~/.cache/tool; echo poison > ~/.cache/tool/entry; }
		mkdir -p ~/.npm; echo kept > ~/.npm/entry`)
	u.works(confined, `grep -q poison ~/.cache/tool/entry; grep -q kept ~/.npm/entry`)
	u.outside("grep -q clean ~/.cache/tool/entry; test ! -e ~/.npm")
	u.Workspace = filepath.Dir(u.Write(u.inHome("second/file"), ""))
	u.fails(confined, "grep -q poison ~/.cache/tool/entry")
	u.works(unconfined, "echo poison > ~/.cache/tool/entry")
	u.outside(`grep -q poison ~/.cache/tool/entry; rm -rf "$AGENTCTL_HOME/cache"`)
}

func TestTwoRunsInOneWorkspaceBothHaveCaches(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome(".cache/entry"), "")
	first := u.begin(confined, "echo first > ~/.cache/entry; echo ready; read _; cat ~/.cache/entry")
	first.line()
	u.works(confined, "echo second > ~/.cache/entry")
	first.resume()
	if result := first.finish(); result.Stdout != "first\n" {
		t.Errorf("%+v", result)
	}
}

func TestOnlyTheCachesOfAnUnusedWorkspaceAreDeleted(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome(".cache/entry"), "")
	u.Write(u.inHome(".local/bin/tool"), "")
	u.works(confined, `mkdir ~/.cache/old ~/.newtool; touch ~/.cache/old/file; chmod 555 ~/.cache/old
		touch ~/.newtool/conversation ~/.local/bin/script`)
	stores, _ := filepath.Glob(u.Dirs.Cache + "/workspaces/*")
	rig.Must(t, os.Chtimes(stores[0], time.Time{}, time.Now().AddDate(0, -2, 0)))
	first := u.Workspace
	u.Workspace = filepath.Dir(u.Write(u.inHome("second/file"), ""))
	u.works(confined, ":")
	u.Workspace = first
	u.works(confined, "ls ~/.newtool/conversation ~/.local/bin/script ~/.cache/entry && test ! -e ~/.cache/old")
}

func TestARunLeavesNoLitter(t *testing.T) {
	u := newUser(t)
	u.Env = append(u.Env, "TMPDIR="+filepath.Dir(u.Write(u.Base+"/tmp/.keep", "")))
	const list = `ls -AR . "$BASE/tmp"`
	check := func() {
		before, inside := u.outside(list), u.works(confined, "ls -AR .")
		if after := u.outside(list); after != before || !strings.HasPrefix(before, inside) {
			t.Errorf("before:\n%s\ninside:\n%s\nafter:\n%s", before, inside, after)
		}
	}
	check()
	u.withGit()
	check()

	before := u.outside(list)
	killed := u.begin(confined, "echo ready; read _")
	killed.line()
	rig.Must(t, killed.cmd.Process.Kill())
	killed.finish()
	u.works(confined, ":")
	if after := u.outside(list); after != before {
		t.Errorf("a killed run left:\n%s", after)
	}
}

func TestAnotherUserCannotTakeTheTemporaryDirectorysName(t *testing.T) {
	u := newUser(t)
	u.outside(`taken=$BASE/tmp/agentctl-$(id -u); mkdir -p $taken; chmod 777 $taken
		TMPDIR=$BASE/tmp agentctl run -- sh -c "test -z \"\$(ls $taken)\""; test "$(ls $BASE/tmp | wc -l)" = 1`)
}

func TestFilesComeOutAsTheyWouldUnconfined(t *testing.T) {
	u := newUser(t)
	const script = `umask 027; mkdir "é d"; cd "é d"; echo a > f; mkdir d/; echo b >> f; ln -s missing dangling; echo c > dangling
		(set -C; echo d > f) 2>&1 || :; mkdir d 2>&1 || :; mv f/ g 2>&1 || :; (echo e > d) 2>&1 || :; (echo e > no/such) 2>&1 || :
		chmod 500 d; (echo f > d/denied) 2>&1 || :; exec 3> three; echo g > /dev/fd/3; echo h > /proc/self/cwd/h; echo i > ../é\ d/./i
		printf '#!/bin/sh\necho ran' > run; chmod +x run; ./run; ls -l --time-style=+ | sed 1d; cat f missing three h i; cd ..; rm -r "é d"`
	if inside, outside := u.works(confined, script), u.works(unconfined, script); inside != outside {
		t.Errorf("confined:\n%s\nunconfined:\n%s", inside, outside)
	}
}

func TestAWorkspaceAndAHomeInTheTemporaryDirectoryWork(t *testing.T) {
	u := newUser(t)
	home, err := os.MkdirTemp("/tmp", "home: a,b")
	rig.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	u.Own(home)
	u.Env, u.User = append(u.Env, "HOME="+home), home
	u.Workspace = filepath.Dir(u.Write(u.inHome("project/file"), ""))
	u.Write(u.inHome(".ssh/id_rsa"), "")
	u.works(confined, "touch made ~/.cache/made")
	u.stopped("cat ~/.ssh/id_rsa", "touch ~/notes")
}
