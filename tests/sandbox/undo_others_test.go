//go:build linux

package sandbox

import (
	"strings"
	"testing"
)

func TestUndoBringsBackTheUsersEditThatARunDiscarded(t *testing.T) {
	u := newUser(t).withGit()
	s := u.begin(confined, `echo run | /usr/bin/tee -a file made >/dev/null; echo ready; read x; git checkout -q file; rm made
		mkdir t; cp -p file t/a; echo b >t/b; sleep 0.2; touch -d 2001-01-01 t/b; sleep 0.2; rm -r t`)
	s.line()
	u.outside("echo own >>file; echo own >>made")
	s.resume()
	s.finish()
	u.wantIn(u.OK("diff"), "deleted   made", "modified  file")
	u.undone(0)
	u.wantOutside("cat file made; ls", "one\nrun\nown\nrun\nown\nfile\nmade\n")
}

func TestARunThatOnlyLookedHidesNoEarlierOne(t *testing.T) {
	u := newUser(t).withGit()
	u.outside("echo draft >notes")
	u.works(confined, "rm notes")
	if idle := u.sh(confined, "sed -i s/absent/x/ file; git status"); strings.Contains(idle.Stderr, "files:") {
		t.Errorf("wanted no change; got %+v", idle)
	}
	u.undone(0)
	u.wantOutside("cat notes", "draft\n")
	u.wantIn(u.sh(confined, "git update-index --assume-unchanged file").Stderr, "1 in .git")
}

func TestAnUndoIsTakenBackAfterGitHasRewrittenItsIndex(t *testing.T) {
	u := newUser(t).withGit()
	u.works(confined, "echo run >>file; git commit -qam run")
	words := strings.Fields(u.undone(0))
	u.outside("git status")
	u.undone(0, words[len(words)-1])
	u.wantOutside("git log --format=%s; git status --short", "run\none\n")
}

func TestUndoDoesNotMakeAMovedWorkspaceAgain(t *testing.T) {
	u := newUser(t)
	u.outside("mkdir -p ~/old/.git; echo draft >~/old/notes")
	u.wantOutside(`cd ~/old; id=$(agentctl run -- rm notes 2>&1 | sed -n 's/.*agentctl undo r/r/p'); cd; mv old new
		agentctl undo --yes $id >/dev/null 2>&1 || echo $?; test ! -e old
		mv new old; agentctl undo --yes $id >/dev/null; cat old/notes`, "5\ndraft\n")
}

func TestTheCommandInANoticeGetsTheLossBack(t *testing.T) {
	const (
		staged  = "sleep 0.05; echo edit >>file; git add file"
		stashed = "echo edit >>file; git stash -q"
		state   = "cat file notes dir/* 2>&1 || :; git stash list; git diff --cached"
	)
	for name, c := range map[string]struct {
		own, run string
		lost     bool
	}{
		"steps in quick succession": {"echo draft >notes", "probe call ls; rm notes; probe call ls; echo x >notes", true},
		"a reset of staged edits":   {staged, "git reset -q --hard", true},
		"a dropped stash":           {stashed, "git stash drop -q", true},
		"a popped stash":            {stashed, "git stash pop -q", false},
		"a stash of the run's":      {stashed, "echo x >>file; git stash -q; probe call ls; git stash drop -q", false},
		"staged edits, stashed":     {staged, "git stash -q", false},
		"staged edits, added to":    {staged, "sleep 0.05; echo more >>file; git add file", false},
		"a committed file, removed": {":", "git rm -q file", false},
		"an edit, then a rename":    {"mkdir dir; echo draft >dir/a", "echo more >>dir/a; mv dir other", false},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).withGit()
			u.outside(c.own)
			before := u.outside(state)
			result := u.sh(confined, c.run)
			_, command, told := strings.Cut(result.Stderr, "to get it back: agentctl undo ")
			if told != c.lost || result.Exit != 0 {
				t.Fatalf("wanted a loss to be told: %v; got %+v", c.lost, result)
			}
			if told {
				command, _, _ = strings.Cut(command, "\n")
				u.undone(0, append(strings.Fields(command), "--force")...)
				u.wantOutside(state, before)
			}
		})
	}
}
