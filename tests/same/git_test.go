//go:build same && linux

package same

import "testing"

// repository makes the workspace a repository with a real project in its one commit.
const repository = `
git config --global user.name Test; git config --global user.email test@example.test
git config --global init.defaultBranch main; git config --global protocol.file.allow always
cp -r "$TOOLS/godotenv/." .; git init -q; git add -A; git commit -qm start
`

// diverged leaves the branch topic checked out, while main has changed the file $F.
const diverged = repository + `
mkdir -p "$(dirname "$F")"; echo '{}' >"$F"; git add -f "$F"; git commit -qm add; git branch topic
echo '{ }' >"$F"; git commit -qam theirs
git checkout -q topic; echo ours >>README.md; git commit -qam ours
`

const submodule = repository + `
git clone -q . ~/library; git submodule -q add ~/library lib; git commit -qm library
`

// gitJob compares an index by its entries, since the file also holds times and inodes.
func gitJob(name, setup, script string) job {
	return job{
		name: name, setup: setup, script: script, volatile: []string{"**/.git/**/index"},
		check: "git status --short --branch; git ls-files --stage; git worktree list; git fsck",
	}
}

func TestGit(t *testing.T) {
	jobs := []job{
		gitJob("init", repository+"rm -rf .git", "git init; git add -A; git commit -m first"),
		gitJob("commit", repository, `echo x >>README.md; git mv LICENCE COPYING; git rm -q go.mod; chmod +x godotenv.go
			ln -s README.md link; git add -A; git commit -m change; git commit --amend -m better; git tag -a v1 -m one`),
		gitJob("conflict", "F=notes.txt"+diverged+"echo mine >$F; git commit -qam mine",
			"git merge main || git status --short; git checkout --theirs notes.txt; git commit -am merged"),
		gitJob("clean", repository+"echo x >>README.md; mkdir junk; touch junk/a", "git reset --hard; git clean -fdx"),
		gitJob("gc", repository, "git -c pack.threads=1 gc -q --prune=now; git count-objects -v"),
		gitJob("config", repository, `git config pull.rebase true; git remote add up ../up; git branch b
			git branch -u main b; git branch -m b c; git config --local --list`),
		gitJob("clone", repository, "git clone -q --no-hardlinks . copy; git -C copy commit --allow-empty -m more"),
		gitJob("sparse", repository, "git sparse-checkout set cmd; ls; git sparse-checkout disable"),
		gitJob("submodule-add", repository+"git clone -q . .library", "git submodule add $PWD/.library lib; git commit -m lib"),
		gitJob("submodule-commit", submodule, "git -C lib commit --allow-empty -m more; git commit -am bump"),
		gitJob("submodule-move", submodule, "git mv lib moved; git commit -m moved; git submodule status"),
		gitJob("submodule-again", submodule, "git submodule deinit lib; git submodule update --init"),
		gitJob("worktree", repository, `git worktree add -b side .trees/side; git -C .trees/side commit --allow-empty -m side
			git worktree add .trees/gone; git worktree remove .trees/gone`),
		gitJob("worktree-elsewhere", repository+"git worktree add -q ~/side", "git worktree prune -v"),
		gitJob("worktree-in-tmp", repository+`git worktree add -q "$SPARE/side"`, "git worktree prune -v"),
	}
	for _, file := range []struct{ name, path string }{
		{"", "notes.txt"},
		{"-mcp", ".mcp.json"},
		{"-envrc", ".envrc"},
		{"-settings", ".claude/settings.json"},
		{"-husky", ".husky/pre-commit"},
	} {
		setup := "F=" + file.path + diverged
		jobs = append(jobs,
			gitJob("rebase"+file.name, setup, "git rebase main"),
			gitJob("checkout"+file.name, setup, "git checkout main"),
			gitJob("stash"+file.name, setup+"echo >>$F", "git stash; git status --short; git stash pop"))
	}
	compare(t, "git", jobs...)
}
