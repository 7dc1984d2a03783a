//go:build linux

package sandbox

import (
	"strings"
	"testing"
)

func TestEverydayGitWorks(t *testing.T) {
	u := newUser(t).withGit()
	u.outside(`echo {} > .mcp.json; git add .; git commit -qm settings; git clone -q --bare . ~/origin.git; git remote add origin ~/origin.git`)
	result := u.sh([]string{"--write", "../origin.git"}, `
		git fetch -q; git branch -q -u origin/main
		echo two >> file; git stash -q; git stash pop -q; git commit -qam two
		git checkout -qb topic HEAD~; echo x > other; git add other; git commit -qm other; git rebase -q main
		git push -qu origin topic; git branch -m renamed; git checkout -q main; git merge -q renamed; git branch -qD renamed
		git worktree add -q -b side trees/side; (cd trees/side; git commit -q --allow-empty -m side); git worktree remove trees/side
		git checkout -q --track origin/topic; git pull -q; git tag v1; git reset -q --hard HEAD~; git cherry-pick v1 > /dev/null
		git remote add fork https://forge.test/fork; git remote rename fork spare; git remote remove spare
		git config user.name Other; git gc -q; git clean -qfdx; git init -q; git clone -q . /tmp/copy; git sparse-checkout set --no-cone '/*'`)
	if result.Exit != 0 || strings.Count(result.Stderr, "\n") != 1 {
		t.Fatalf("%+v", result)
	}
	if got := u.outside("git fsck --no-dangling; git status --short; git config branch.topic.merge; git config user.name"); got != "refs/heads/topic\nOther\n" {
		t.Errorf("afterwards: %q", got)
	}
}

func TestAUserWhoSignsCommitsCanStillCommit(t *testing.T) {
	u := newUser(t).withGit()
	u.outside("git config --global commit.gpgSign true")
	u.wantIn(u.sh(confined, "git commit --allow-empty -m two").Stderr, "git will not sign")
	u.wantIn(u.outside("git log --oneline"), "two")
	u.works(unconfined, "test $(git config commit.gpgSign) = true")
}

func TestARunCanStartARepository(t *testing.T) {
	u := newUser(t).withGit()
	u.outside("rm -rf .git")
	u.works(confined, "git init -q; git add file; git commit -qm first")
	u.outside("git log; rm -rf .git")
	u.stopped("git init -q; git config core.fsmonitor ./program")
}

func TestGitCannotBeSetToRunAProgram(t *testing.T) {
	u := newUser(t).withGit()
	u.Write("team.gitconfig", "")
	u.Write("scripts/check", "#!/bin/sh\n")
	u.outside("git config include.path ../team.gitconfig; mkdir -p .git/hooks; ln -s ../../scripts/check .git/hooks/pre-push")
	u.wantIn(u.fails(confined, "git config core.pager ./program"), "core.pager", "agentctl approve")
	u.works(confined, "git config --global core.editor ./program") // which is the run's own copy
	u.outside("! grep -q editor ~/.gitconfig")
	u.stopped(
		"git config core.sshCommand ./program", "git config alias.st '!./program'", "git config filter.x.clean ./program",
		"git config core.hooksPath hooks", "git remote add x 'ext::./program'", "git config --add include.path ../more",
		"echo >> .git/config", "echo >> team.gitconfig", "echo >> scripts/check", "echo > .git/config.worktree",
		"echo . > .git/commondir")
}

func TestARunInALinkedWorktreeOrASubdirectoryCanCommit(t *testing.T) {
	u := newUser(t).withGit()
	u.outside("git worktree add -q ~/linked; mkdir ~/linked/sub")
	u.Workspace = u.inHome("linked/sub")
	u.works(confined, "echo two >> ../file; git commit -qam two; git branch -q -u main")
	u.stopped("echo x > ~/project/file", "echo > ~/project/.git/hooks/pre-push", "echo >> ../.git", "git config core.pager x", "touch .envrc")
}

func TestAGitFileThatPointsElsewhereOpensNothing(t *testing.T) {
	u := newUser(t).withGit()
	u.Write(u.inHome("planted/.git"), "gitdir: "+u.Workspace+"/.git\n")
	u.Workspace = u.inHome("planted")
	u.stopped("touch ~/project/.git/written")
}

func TestSubmodulesWorkAndAreProtected(t *testing.T) {
	u := newUser(t).withGit()
	u.outside("git clone -q . ~/library; git -c protocol.file.allow=always submodule -q add ~/library library; git commit -qm library")
	u.works(confined, "git submodule -q update --init; cd library; git checkout -qb topic --track origin/main; git commit -q --allow-empty -m two")
	u.stopped("git -C library config core.fsmonitor ./program", "touch .git/modules/library/hooks/pre-commit")
}
