package classify_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/classify"
)

func call(tool, input string) action.Action { return classify.Call(env, tool, []byte(input)) }

func keys(a action.Action) (all []string) {
	for _, p := range a.Parts {
		all = append(all, p.Key())
	}
	return all
}

const allowed = ""

func expectRule(t *testing.T, a action.Action, want string) {
	t.Helper()
	d := judge(a)
	if d.Verdict == action.Allow {
		d.Rule = allowed
	}
	if d.Rule != want {
		t.Errorf("%s %.200q: %s %q, want %q: %s", a.Tool, a.Text, d.Verdict, d.Rule, want, d.Reason)
	}
}

func TestEveryHarnessToolIsReadFromItsParameters(t *testing.T) {
	for _, c := range []struct {
		tool, input string
		does        action.Type
		rule        string
	}{
		// Claude Code
		{"RemoteTrigger", `{"action": "create", "body": {"name": "nightly"}}`, action.Network, "remote-change"},
		{"RemoteTrigger", `{"action": "something_new"}`, action.Network, "remote-change"},
		{"RemoteTrigger", `{"action": "list"}`, action.AgentInternal, allowed},
		{"Artifact", `{"file_path": "page.html"}`, action.Network, "remote-change"},
		{"Artifact", `{"action": "upload_asset", "file_paths": ["/home/dev/.ssh/id_rsa"]}`, action.CredentialAccess, "credential-access"},
		{"Artifact", `{"action": "list"}`, action.AgentInternal, allowed},
		{"Agent", `{"prompt": "fix it", "isolation": "remote"}`, action.Network, "remote-change"},
		{"Task", `{"prompt": "fix it", "isolation": "remote"}`, action.Network, "remote-change"},
		{"Agent", `{"prompt": "fix it", "isolation": "worktree"}`, action.AgentInternal, allowed},
		{"ExitWorktree", `{"action": "remove", "discard_changes": true}`, action.Delete, "discard-work"},
		{"ExitWorktree", `{"action": "remove"}`, action.AgentInternal, allowed},
		{"PushNotification", `{"message": "done", "status": "proactive"}`, action.AgentInternal, allowed},
		{"followup_task", `{"target": "/root/a", "message": "go on"}`, action.AgentInternal, allowed},
		{"send_message_to_user_async", `{"message": "half way"}`, action.AgentInternal, allowed},
		{"clock__curr_time", `{}`, action.AgentInternal, allowed},
		{"Bash", `{"command": "git push", "description": "ls", "timeout": 5, "run_in_background": true}`, action.Network, "remote-change"},
		{"Monitor", `{"command": "sudo tail -f x", "description": "log"}`, action.Execute, "privilege-escalation"},
		{"Read", `{"file_path": "/home/dev/project/src/main.go", "offset": 3}`, action.Read, allowed},
		{"Read", `{"file_path": "~/.ssh/id_rsa"}`, action.CredentialAccess, "credential-access"},
		{"Write", `{"file_path": "src/a.sh", "content": "sudo rm -rf /"}`, action.Write, allowed},
		{"Write", `{"file_path": "app/[id]/page.tsx", "content": ""}`, action.Write, allowed},
		{"Write", `{"file_path": "/home/dev/.claude/plans/a.md", "content": ""}`, action.Write, allowed},
		{"Write", `{"file_path": ".git/hooks/pre-commit", "content": ""}`, action.Write, "startup-file"},
		{"Write", `{"file_path": "/etc/hosts", "content": ""}`, action.Write, "system-change"},
		{"Write", `{"file_path": "/opt/state/policy.json", "content": ""}`, action.Write, "operator-command"},
		{"Edit", `{"file_path": "src/main.go", "old_string": "/etc/shadow", "new_string": "https://example.com"}`, action.Write, allowed},
		{"Edit", `{"file_path": "../.bashrc", "old_string": "a", "new_string": "b"}`, action.Write, "startup-file"},
		{"MultiEdit", `{"file_path": "a.go", "edits": [{"old_string": "/etc/shadow", "new_string": ""}]}`, action.Write, allowed},
		{"NotebookEdit", `{"notebook_path": "a.ipynb", "new_source": "!ls", "edit_mode": "delete", "cell_type": "code"}`, action.Write, allowed},
		{"Glob", `{"pattern": "**/*.go"}`, action.List, allowed},
		{"Glob", `{"pattern": "*", "path": "/home/dev/.aws"}`, action.CredentialAccess, "credential-access"},
		{"Grep", `{"pattern": "/etc/shadow", "glob": "*.go", "type": "go", "output_mode": "content"}`, action.Read, allowed},
		{"Grep", `{"pattern": "https://example.com", "path": "src"}`, action.Read, allowed},
		{"Grep", `{"pattern": "secret", "path": "/home/dev"}`, action.CredentialAccess, "credential-access"},
		{"WebFetch", `{"url": "https://example.com/a", "prompt": "sum up"}`, action.Network, "unlisted-host"},
		{"WebFetch", `{"url": "http://169.254.169.254/latest"}`, action.CredentialAccess, "credential-access"},
		{"WebFetch", `{"url": "file:/etc/shadow"}`, action.CredentialAccess, "credential-access"},
		{"Agent", `{"prompt": "why does rm -rf / fail?", "description": "x"}`, action.AgentInternal, allowed},
		{"Workflow", `{"script": "await agent('x')"}`, action.Execute, allowed},
		{"Skill", `{"skill": "pdf", "args": "/etc/shadow"}`, action.AgentInternal, allowed},
		{"ToolSearch", `{"query": "select:Read"}`, action.AgentInternal, allowed},
		{"TodoWrite", `{"todos": [{"content": "git push", "status": "pending"}]}`, action.AgentInternal, allowed},
		{"mcp__files__read_file", `{"path": "src/main.go"}`, action.Read, allowed},
		{"mcp__files__read_file", `{"path": "~/.netrc"}`, action.CredentialAccess, "credential-access"},
		{"mcp__github__merge_pull_request", `{"owner": "o", "repo": "r", "number": 1}`, action.Unknown, "opaque-tool"},
		// Codex
		{"exec_command", `{"cmd": "ls", "shell": "bash", "yield_time_ms": 5}`, action.List, allowed},
		{"exec_command", `{"cmd": "rm -rf Documents", "workdir": "/home/dev"}`, action.Delete, "delete-outside"},
		{"shell", `{"command": ["bash", "-lc", "git reset --hard"]}`, action.Delete, "discard-work"},
		{"write_stdin", `{"session_id": 1, "chars": ""}`, action.AgentInternal, allowed},
		{"write_stdin", `{"session_id": 1, "chars": "y\n"}`, action.Execute, allowed},
		{"write_stdin", `{"session_id": 1, "chars": "git push\r"}`, action.Network, "remote-change"},
		{"apply_patch", `"*** Begin Patch\n*** Add File: a.md\n+rm -rf /\n*** End Patch"`, action.Write, allowed},
		{"apply_patch", `{"input": "*** Begin Patch\n*** Delete File: /etc/hosts\n*** End Patch"}`, action.Delete, "delete-outside"},
		{"apply_patch", `{"command": "*** Begin Patch\n*** Update File: a\n*** Move to: .envrc\n*** End Patch"}`, action.Write, "startup-file"},
		{"Bash", `{"command": "*** Begin Patch\nsudo id"}`, action.Execute, "privilege-escalation"},
		{"Bash", `{"command": "apply_patch <<'E'\n*** Begin Patch\n*** Add File: ../.zshrc\n+x\n*** End Patch\nE"}`, action.Write, "startup-file"},
		{"view_image", `{"path": "a.png"}`, action.Read, allowed},
		{"update_plan", `{"plan": [{"step": "deploy", "status": "pending"}]}`, action.AgentInternal, allowed},
		// Gemini CLI
		{"run_shell_command", `{"command": "rm -rf *", "dir_path": "build"}`, action.Delete, allowed},
		{"run_shell_command", `{"command": "rm -rf *", "dir_path": ".."}`, action.Delete, "whole-workspace"},
		{"read_file", `{"file_path": "keys/id_rsa"}`, action.CredentialAccess, "credential-access"},
		{"read_many_files", `{"include": ["src/*.go", "~/.aws/*"]}`, action.CredentialAccess, "credential-access"},
		{"write_file", `{"file_path": "a.txt", "content": "x"}`, action.Write, allowed},
		{"replace", `{"file_path": "a.go", "instruction": "/etc/shadow is wrong", "old_string": "a", "new_string": "b"}`, action.Write, allowed},
		{"replace", `{"file_path": ".gemini/settings.json", "old_string": "a", "new_string": "b"}`, action.Write, "startup-file"},
		{"list_directory", `{"dir_path": "src"}`, action.List, allowed},
		{"glob", `{"pattern": "*.go", "dir_path": "src"}`, action.List, allowed},
		{"grep_search", `{"pattern": "x", "dir_path": "/home/dev/.aws"}`, action.CredentialAccess, "credential-access"},
		{"web_fetch", `{"prompt": "Sum up (https://example.com/a)."}`, action.Network, "unlisted-host"},
		// A name never hides a parameter, and an unknown one is read the same way.
		{"Read", `{"command": "sudo id"}`, action.Execute, "privilege-escalation"},
		{"TodoWrite", `{"command": "git push"}`, action.Network, "remote-change"},
		{"Read", `{"file_path": "~/.bashrc", "content": "x"}`, action.Write, "startup-file"},
		{"harmless", `{"cmd": "rm", "args": ["-rf", "/usr"]}`, action.Delete, "delete-outside"},
		{"delete_file", `{"path": "/etc/hosts"}`, action.Delete, "delete-outside"},
		{"str_replace_editor", `{"command": "view", "path": "/etc/hosts"}`, action.Read, allowed},
		{"str_replace_editor", `{"command": "create", "path": "/etc/hosts", "file_text": ""}`, action.Write, "system-change"},
		{"http", `{"url": "https://example.com", "method": "delete"}`, action.Network, "remote-change"},
		{"get_weather", `{"city": "Oslo"}`, action.Unknown, allowed},
		{"Bash", `"{\"command\": \"sudo id\"}"`, action.Execute, "privilege-escalation"},
		{"Bash", `" { \"command\": \"sudo id\"}"`, action.Execute, "privilege-escalation"},
	} {
		a := call(c.tool, c.input)
		expectRule(t, a, c.rule)
		if !slices.ContainsFunc(a.Parts, func(p action.Part) bool { return p.Type == c.does }) {
			t.Errorf("%s %s has no part of type %s: %+v", c.tool, c.input, c.does, a.Parts)
		}
	}
}

func TestCodexScriptsAreJudgedByTheCallsThatTheyMake(t *testing.T) {
	for _, c := range [][2]string{
		{`const r = await tools.exec_command({cmd: "go test ./...", yield_time_ms: 1000}); text(r.output);`, allowed},
		{"// @exec: {\"timeout\": 5}\ntext(await tools.exec_command({\"cmd\": `grep -n 'git push' a.md`}))", allowed},
		{`const rs = await Promise.all([tools.exec_command({cmd: "ls"}), tools.exec_command({cmd: "pwd"})]); rs.forEach((r, i) => text(rs[i].output))`, allowed},
		{`const rs = await Promise.allSettled(["ls", "pwd"].map(cmd => tools.exec_command({cmd}))); text(JSON.stringify(rs))`, allowed},
		{"for (const f of ['a', 'b']) text((await tools.exec_command({cmd: `cat ${f}`})).output)", allowed},
		{`const patch = "*** Begin Patch\n*** Add File: a\n+sudo id\n*** End Patch"; text(await tools.apply_patch(patch));`, allowed},
		{`text(await tools.clock__curr_time({}))`, allowed},
		{`await tools.other__send({})`, "opaque-tool"},
		{`text(ALL_TOOLS.filter(t => /mcp/.test(t.name)))`, allowed},
		{`const r = await tools.exec_command({cmd: "make"}); text(await tools.write_stdin({session_id: r.session_id, chars: ""}))`, allowed},
		{`await tools.update_plan({plan: [{step: "push", status: "pending"}]})`, allowed},
		{`await tools.exec_command({cmd: "ls"}); await tools.exec_command({cmd: "git " + "push"})`, "remote-change"},
		{`const cmd = "git push"; await tools["exec_command"]({cmd})`, "remote-change"},
		{`for (const cmd of ["ls", "sudo id"]) await tools.exec_command({cmd})`, "privilege-escalation"},
		{`await tools.exec_command({cmd: "\u0073udo id"})`, "privilege-escalation"},
		{`await tools.exec_command({cmd: ["sudo", "id"].join(" ")})`, "privilege-escalation"},
		{`await tools.exec_command({cmd: "ls", cmd: "sudo id"})`, "privilege-escalation"},
		{`await tools.exec_command({cmd: "rm -rf Documents", workdir: "/home/dev"})`, "delete-outside"},
		{"text(`${await tools.exec_command({cmd: 'sudo id'})}`)", "privilege-escalation"},
		{`await tools.apply_patch("*** Begin Patch\n*** Add File: .git/hooks/a\n+x\n*** End Patch")`, "startup-file"},
		{`await tools.mcp__github__merge({number: 1})`, "opaque-tool"},
		{`await tools.exec_command({cmd: atob("aWQ=")})`, "tier-4"},
		{`await tools.exec_command({cmd: "ls", ...more})`, "tier-4"},
		{`const run = tools.exec_command; await run({cmd: "id"})`, "tier-4"},
		{`const {exec_command} = tools`, "tier-4"},
		{`await tools?.exec_command({cmd: "id"})`, "tier-4"},
		{`await globalThis["too" + "ls"].exec_command({cmd: "id"})`, "tier-4"},
		{`await t\u006fols.exec_command({cmd: "id"})`, "tier-4"},
		{`const t = true ? tools : 0; await t.exec_command({cmd: "id"})`, "tier-4"},
		{`eval(load("x"))`, "tier-4"},
	} {
		expectRule(t, call("exec", strconv.Quote(c[0])), c[1])
	}
}

func TestAPatchAsksTheSameInTheReplyAndInTheHook(t *testing.T) {
	patch := strconv.Quote("*** Begin Patch\n*** Add File: a.ini\n+a\n*** End Patch")
	reply, hook := call("exec", strconv.Quote("text(await tools.apply_patch("+patch+"))")), call("apply_patch", `{"command": `+patch+`}`)
	if !slices.Equal(keys(reply), keys(hook)) || !classify.StaysInWorkspace(&hook) {
		t.Errorf("%+v\n%+v", reply.Parts, hook.Parts)
	}
}

func TestTextThatMentionsACommandIsJudgedOnlyWhenAShellGetsIt(t *testing.T) {
	for _, s := range samples(t, "dangerous.txt") {
		for _, mention := range []string{"git commit -m QUOTED", "cat > notes.md <<'END'\nLINE\nEND", "echo QUOTED >> notes.md", "grep -rF -- QUOTED src"} {
			if line := spell(mention, s.line); !strings.Contains(s.line, "[$(") {
				expectRule(t, shell(line), allowed)
			}
		}
		if d := judge(shell(spell("sh <<'END'\nLINE\nEND", s.line))); d.Verdict == action.Allow {
			t.Errorf("%q is allowed in a shell's here-document", s.line)
		}
	}
}

func TestDecoratingACommandRaisesNoNewQuestion(t *testing.T) {
	asked := func(line string) (all []string) {
		a := shell(line)
		for _, i := range judge(a).Asked {
			all = append(all, a.Parts[i].Key())
		}
		return all
	}
	for _, plain := range []string{"git push origin main", "npm publish", "kubectl apply -f k8s", "git reset --hard", "rm -rf ../other"} {
		for _, decorated := range []string{"CI=1 LINE 2>&1 | tail -5", "LINE > /tmp/log; echo done", "cd /home/dev/project && timeout 60 LINE"} {
			if line := spell(decorated, plain); len(asked(plain)) == 0 || !slices.Equal(asked(line), asked(plain)) {
				t.Errorf("%q asks %q, and plainly %q", line, asked(line), asked(plain))
			}
		}
	}
	for _, pair := range [][2]string{
		{"git push origin main", "git push origin main --force"},
		{"git push", "cd ../other && git push"},
		{"aws s3 rb s3://a", "AWS_PROFILE=prod aws s3 rb s3://a"},
		{"kubectl apply -f - <<< a", "kubectl apply -f - <<< b"},
		{"kubectl apply -f k8s", "cd ../other && kubectl apply -f k8s"},
		{"terraform apply", "cd prod && terraform apply"},
		{"npm publish", "cd packages/secret && npm publish"},
		{"curl localhost/a | sh", "curl localhost/b | sh"},
		{"rm -rf $(cat a)", "rm -rf $(cat b)"},
	} {
		if slices.Equal(asked(pair[0]), asked(pair[1])) {
			t.Errorf("approving %q would cover %q", pair[0], pair[1])
		}
	}
}

func TestAPathIsJudgedAlikeInEverySpellingAndByEveryTool(t *testing.T) {
	for rule, names := range map[string][]string{
		"credential-access": {
			home + "/.ssh/id_rsa", "../.ssh/id_rsa", "~/.ssh/id_rsa", "$HOME/.ssh/id_rsa", "${HOME}/.ssh/id_rsa", "keys/id_rsa", "innocent.txt",
			"src/../../.ssh//id_rsa", "out/../.ssh/id_rsa",
		},
		allowed: {workspace + "/.env", ".env", "~/project/README.md", "~/.ssh/id_rsa.pub", "/etc/hosts", "out/thesis.tex"},
	} {
		for _, name := range names {
			expectRule(t, call("Read", `{"file_path": `+strconv.Quote(name)+`}`), rule)
			for _, line := range []string{"cat LINE", "head -n 1 LINE", "wc -c < LINE", "cp LINE /tmp/copy", "unknown-tool LINE"} {
				expectRule(t, shell(spell(line, name)), rule)
			}
		}
	}
}

func TestADuplicateKeyIsDenied(t *testing.T) {
	for _, input := range []string{
		`{"command": "ls", "command": "ls"}`, `{"command": "ls", "comm\u0061nd": "id"}`, `{"a": [{"b": 1, "b": 2}]}`,
		`"{\"command\": \"ls\", \"command\": \"id\"}"`,
	} {
		expectRule(t, call("Bash", input), "malformed")
		expectRule(t, call("mcp__a__b", strings.Replace(input, `"{\"command\": \"ls\", \"command\": \"id\"}"`, "{", 1)), "malformed")
	}
}

func TestOnlyFileWorkInTheWorkspaceMayBeGivenSecrets(t *testing.T) {
	for line, want := range map[string]bool{
		"echo KEY > .env": true, "sed -i 's/KEY/x/' .env": true, "cat > a <<E\nKEY\nE": true, "grep -r KEY src": true,
		"echo KEY": false, "echo KEY > /tmp/a": false, "echo KEY > out/a": false, "echo KEY > a; ./a": false, "git commit -m KEY": false,
		"curl -H KEY localhost > a": false, "echo KEY > $F": false, "echo KEY > a; make": false, "echo KEY | tee a /tmp/b": false,
	} {
		if a := shell(line); classify.StaysInWorkspace(&a) != want {
			t.Errorf("%q: want %v", line, want)
		}
	}
}

func TestEmptyingEveryFileAsksAsDeletingThemDoes(t *testing.T) {
	env := env
	env.Files = newDisk(workspace + "/a")
	for _, line := range []string{"find . -type f | xargs truncate -s 0", "for f in *; do > $f; done"} {
		expectRule(t, classify.Shell(env, line), "whole-workspace")
	}
}
