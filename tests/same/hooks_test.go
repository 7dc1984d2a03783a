//go:build same && linux

package same

import "testing"

// approving stands for the user's yes to the one question that installing hooks raises.
const approving = `
echo '[{"id": "yes", "match": {"mark": "runs_later"}, "decision": "allow"}]' >"$AGENTCTL_HOME/policy.json"
`

// A manager's configure makes a hook that writes the file checked, and its install puts that in place.
type manager struct{ name, needs, configure, install string }

func TestHooks(t *testing.T) {
	t.Parallel()
	for _, m := range []manager{
		{"husky", "git node", "mkdir .husky; echo 'date -d @0 >checked' >.husky/pre-commit", "husky"},
		{
			"lefthook", "git",
			`printf 'output: false\npre-commit:\n  commands:\n    a:\n      run: date -d @0 >checked\n' >lefthook.yml`,
			"lefthook install -f",
		},
		{
			"precommit", "git pre-commit",
			`echo 'repos: [{repo: local, hooks: [{id: a, name: a, language: system, entry: touch checked}]}]' \
				>.pre-commit-config.yaml`,
			"pre-commit install",
		},
	} {
		configured := repository + m.configure + "\ngit add -A; git commit -qm hooks\n"
		const commit = "\necho x >>README.md; git commit -qam change; ls checked"
		jobs := []job{
			gitJob("install", configured+approving, m.install+commit),
			gitJob("again", configured+m.install, m.install+commit), // as every npm install does
			gitJob("rebase", "F=notes.txt"+diverged+m.configure+"\ngit add -A; git commit -qm hooks\n"+m.install,
				"git rebase -q main; git checkout -q main; git checkout -q topic"+commit),
		}
		for i := range jobs {
			jobs[i].volatile = append(jobs[i].volatile, ".git/info/lefthook.checksum")
		}
		t.Run(m.name, func(t *testing.T) { compare(t, m.needs, jobs...) })
	}
}

// Files that would run later come and go with git's other work.
func TestTracked(t *testing.T) {
	const settings = `mkdir -p pkg/.claude .githooks; echo '{"hooks": 1}' >pkg/.claude/settings.json; echo a=1 >.envrc
		printf '#!/bin/sh\n' >.githooks/post-commit; chmod +x .githooks/*; git add -Af; git commit -qm settings
		`
	const changed = `echo '{"hooks": 2}' >pkg/.claude/settings.json; echo a=2 >.envrc; echo : >>.githooks/post-commit
		git commit -qam changed
		`
	const teammate = repository + settings + `git clone -q --bare . ~/origin.git; git remote add origin ~/origin.git
		git clone -q ~/origin.git ~/theirs; (cd ~/theirs;` + changed + `git push -q)`
	pull := gitJob("pull", teammate, "git pull -q origin main")
	pull.flags = []string{"--read", "../origin.git"}
	compare(t, "git", pull,
		gitJob("history", repository+settings+changed+"git config core.hooksPath .githooks",
			"git checkout -q HEAD~2; git checkout -q main~"),
		gitJob("worktree", repository+settings, "git worktree add -q -b side .claude/worktrees/side"),
		gitJob("copy", repository+settings, "t=$(mktemp -d); cp -r . $t/b; cp -r $t/b copy; rm -rf $t; git -C copy status -s"),
		gitJob("submodule", repository+settings+`git clone -q . ~/library; (cd ~/library;`+changed+`)
			git submodule -q add ~/library lib; git commit -qm library; git submodule -q deinit lib`,
			"git submodule -q update --init"),
		gitJob("merged", repository+`seq 9 | sed 's/^/a=/' >.envrc; git add -f .envrc; git commit -qm add; git branch topic
			sed -i 1s/a/b/ .envrc; git commit -qam theirs; git checkout -q topic; sed -i 9s/a/c/ .envrc; git commit -qam ours`,
			"git rebase -q main"),
	)
}
