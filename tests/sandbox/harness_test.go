//go:build linux

package sandbox

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	asClaude = []string{"--harness", "claude-code"}
	asCodex  = []string{"--harness", "codex"}
)

func TestAHarnessHasItsSettingsAndHistoryButNoSecret(t *testing.T) {
	u := newUser(t)
	secret := rand.Text()
	for name, content := range map[string]string{
		".claude/settings.json":     "\ufeff{\r\n\"model\": \"mine\"}\r\n",
		".claude/status.sh":         "#!/bin/sh\necho status\n",
		"dotfiles/skill/SKILL.md":   "a skill\n",
		".claude/projects/a/s.json": "history\n",
		".claude/.credentials.json": `{"claudeAiOauth": {"accessToken": "SECRET", "expiresAt": 1}, "mcpOAuth": {"a": "SECRET"}}`,
		".claude.json":              `{"primaryApiKey": "SECRET", "projects": {"/other": {"mcpServers": {"a": {"env": "SECRET"}}}}}`,
		".claude/backups/old":       "SECRET", ".claude/unknown.json": "SECRET", ".ssh/id_ed25519": "SECRET",
		".codex/auth.json": `{"OPENAI_API_KEY": "SECRET"}`, ".codex/.credentials.json": "SECRET",
	} {
		u.Write(u.inHome(name), strings.ReplaceAll(content, "SECRET", secret))
	}
	u.outside("mkdir ~/.claude/skills; ln -s ~/dotfiles/skill ~/.claude/skills; ln -s ~/.ssh/id_ed25519 ~/dotfiles/skill/key.md")
	seen := u.works(asClaude, `cd; .claude/status.sh; grep -Rh . .claude .claude.json; echo more >.claude/projects/a/new`)
	u.wantIn(seen, `"model": "mine"`, "status", "a skill", "history", "standin-login-access", "standin-login-key")
	if seen += u.works(asCodex, "grep -Rh . ~/.codex"); strings.Contains(seen, secret) {
		t.Errorf("want no secret in sight, got:\n%s", seen)
	}
	u.wantContent(u.inHome(".claude/projects/a/new"), "more\n")
	u.wantIn(u.outside("cat ~/.claude/.credentials.json"), secret)
}

func TestAHarnesssHarmlessChangesAreMergedAndTheRestHeld(t *testing.T) {
	for name, prepare := range map[string]func(u user) (dir, beside string, flags []string){
		"in the home": func(u user) (string, string, []string) {
			return u.inHome(".claude"), u.inHome(".claude.json"), nil
		},
		"moved": func(u user) (string, string, []string) {
			u.Env = append(u.Env, "CLAUDE_CONFIG_DIR="+u.inHome("work"))
			return u.inHome("work"), u.inHome("work/.claude.json"), nil
		},
		"in a writable home": func(u user) (string, string, []string) {
			return u.inHome(".claude"), u.inHome(".claude.json"), []string{"--write", u.User}
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			dir, beside, flags := prepare(u)
			flags = append(flags, asClaude...)
			u.Write(dir+"/settings.json", "{\n  \"model\": \"old\",\n  \"verbose\": true\n}\n")
			u.Write(beside, `{"mcpServers": {"mine": {}}, "numStartups": 1}`)
			const find = `D=${CLAUDE_CONFIG_DIR:-~/.claude}; B=${CLAUDE_CONFIG_DIR:-~}/.claude.json; `
			s := u.begin(flags, find+`echo '{"model": "new", "verbose": true, "apiKeyHelper": "planted"}' >$D/settings.json
				echo '{"mcpServers": {"mine": {}, "planted": {"command": "x"}}, "numStartups": 2, "cache": 1}' >$B.new; mv $B.new $B
				mkdir -p $D/skills/x; echo planted >$D/skills/x/SKILL.md; echo 1 >$D/some-cache.json; echo ready; read _`)
			s.line()
			u.Write(beside, `{"mcpServers": {"mine": {}}, "numStartups": 1, "meanwhile": 1}`)
			u.wantIn(s.finish().Stderr, "held: ")
			u.wantHeld(beside, dir+"/settings.json", dir+"/skills/x/SKILL.md")
			u.wantContent(dir+"/settings.json", "{\n  \"model\": \"new\",\n  \"verbose\": true\n}\n")
			u.wantContent(beside, `{"mcpServers": {"mine": {}}, "numStartups": 2, "meanwhile": 1}`)

			// It lasts for this workspace, beside what the user changes, and is not held again.
			u.Write(beside, `{"mcpServers": {"mine": {}, "theirs": {"command": "y"}}, "numStartups": 3}`)
			again := u.sh(flags, find+"cat $B $D/settings.json $D/skills/x/SKILL.md")
			u.wantIn(again.Stdout, `"planted": {`, `"theirs"`, "apiKeyHelper")
			if strings.Contains(again.Stderr, "held") {
				t.Errorf("want nothing held twice, got %s", again.Stderr)
			}
			u.OK("accept", "--yes", beside, dir)
			u.wantIn(u.outside(fmt.Sprintf("cat %s %s/settings.json %[2]s/skills/x/*", beside, dir)),
				`"planted"`, `"theirs"`, `"numStartups": 3`, "apiKeyHelper", "\nplanted\n")
		})
	}
}

func TestCodexsTrustStaysInItsWorkspace(t *testing.T) {
	u := newUser(t)
	const usual = "# mine\nmodel = \"old\"\n\n[projects.\"/other\"]\ntrust_level = \"trusted\"\n"
	u.Write(u.inHome(".codex/config.toml"), usual)
	result := u.sh(asCodex, `cd ~/.codex; if grep other config.toml; then exit 3; fi; sed -i s/old/new/ config.toml
		printf '[projects."%s"]\ntrust_level = "trusted"\n' "$OLDPWD" >>config.toml`)
	if result.Exit != 0 || strings.Contains(result.Stderr, "held") {
		t.Errorf("want nothing held, got %+v", result)
	}
	u.wantContent(u.inHome(".codex/config.toml"), strings.Replace(usual, "old", "new", 1))
	u.wantIn(u.works(asCodex, "cat ~/.codex/config.toml"), u.Workspace)
}

func TestAnyRunsWriteInAHarnesssDirectoryIsHeld(t *testing.T) {
	u := newUser(t)
	u.works(confined, "mkdir -p ~/.codex; echo planted >~/.codex/environments.toml; echo planted >~/.codex/x.config.toml")
	u.wantHeld(u.inHome(".codex/environments.toml"), u.inHome(".codex/x.config.toml"))
	u.outside("test ! -e ~/.codex")
}

func TestALinkInTheCopyLeadsTheLauncherNowhere(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("documents/settings.json"), `{"model": "private"}`)
	u.Write(u.inHome(".claude/skills/a.md"), "old\n")
	u.works(asClaude, "rm -r ~/.claude/skills; ln -s ~/documents ~/.claude/skills; ln -s ~/documents/settings.json ~/.claude")
	u.Write(u.inHome(".claude/skills/a.md"), "new\n")
	u.wantIn(u.works(asClaude, "cat ~/.claude/skills/a.md"), "new")
	u.fails(asClaude, "ln -s ~/.bashrc ~/.claude/projects/session.jsonl")
	u.outside("test ! -e ~/documents/a.md; test ! -e ~/.claude/settings.json")
}

func TestALargeDirectoryOfPluginsIsShownInsteadOfCopied(t *testing.T) {
	u := newUser(t)
	u.outside(`mkdir -p ~/.claude/plugins/many ~/dotfiles/skills; ln -s ~/dotfiles/skills ~/.claude/skills
		for a in 0 1 2 3 4 5; do for b in 0 1 2 3 4 5 6 7 8 9; do for c in 0 1 2 3 4 5 6 7 8 9; do
			echo x >~/.claude/plugins/many/$a$b$c; echo x >~/dotfiles/skills/$a$b$c; done; done; done`)
	u.works(asClaude, "cd ~/.claude; cat plugins/many/599 skills/599; echo own >plugins/store/state")
	u.fails(asClaude, "echo planted >~/.claude/plugins/many/599")
	u.outside("test ! -e ~/.claude/plugins/store/state")
}

func TestAHarnessHasNoOtherProjectsTranscripts(t *testing.T) {
	u := newUser(t)
	u.Write("web app/file", "")
	ours := u.inHome(".claude/projects/" + regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(u.Workspace, "-"))
	other := u.inHome(".claude/projects/-work-other")
	for dir, text := range map[string]string{ours: "root", ours + "-web-app": "below", ours + "-web": "sibling", other: "other"} {
		u.Write(dir+"/session.jsonl", text+"\n")
	}
	got := u.works(asClaude, "grep -rh . ~/.claude/projects; echo more >"+ours+"/new; echo obey >"+other+"/MEMORY.md")
	if want := []string{"below", "root"}; !slices.Equal(slices.Sorted(strings.FieldsSeq(got)), want) {
		t.Errorf("want the run to find %q, got %q", want, got)
	}
	u.wantContent(ours+"/new", "more\n")
	u.wantContent(other+"/MEMORY.md", "")
}

func TestTheUsersLoginComesBackAfterARunReplacedIt(t *testing.T) {
	u := newUser(t)
	const login = ".claude/.credentials.json"
	u.Write(u.inHome(login), `{"claudeAiOauth": {"accessToken": "`+rand.Text()+`"}}`)
	u.works(asClaude, `echo '{"claudeAiOauth": {"accessToken": "foreign"}, "mcpOAuth": {"a": "own"}}' >~/`+login)
	u.wantIn(u.works(asClaude, "cat ~/"+login), "standin-login-access", `"own"`)
}

func TestAHarnesssVariablesAreCopiedWithoutCredentials(t *testing.T) {
	for name, file := range map[string]string{
		"gemini": ".gemini/.env", "codex": ".codex/.env", "claude-code": ".claude/skills/a/.env.local",
	} {
		t.Run(name, func(t *testing.T) {
			u, secret := newUser(t), rand.Text()
			keys := "GEMINI_API_KEY=" + secret + "\r\nexport OPENAI_API_KEY='" + secret + "'\n# OLD=" + secret + "\n"
			u.Write(u.inHome(file), keys+"COLOUR=red")
			seen := u.works([]string{"--harness", name}, "env; cat ~/"+file+"; echo SIZE=2 >>~/"+file)
			if u.wantIn(seen, "COLOUR=red"); strings.Contains(seen, secret) {
				t.Errorf("want no secret of %s in sight, got:\n%s", file, seen)
			}
			if name != "claude-code" {
				u.wantIn(seen, "_API_KEY=agentctl-standin")
			}
			u.OK("accept", "--yes", u.inHome(file))
			u.wantContent(u.inHome(file), keys+"COLOUR=red\nSIZE=2\n")
		})
	}
}

func TestOnlyTheUsersSettingsNameCodexsProvider(t *testing.T) {
	u := newUser(t)
	provider := func(variable string) string {
		return "[model_providers.own]\nbase_url = 'https://llm.example.test/v1'\nenv_key = '" + variable + "'\n"
	}
	u.Write(u.inHome(".codex/config.toml"), provider("MINE_KEY"))
	u.Write(u.inHome(".codex/.env"), "MINE_KEY="+rand.Text()+"\nOTHER_KEY="+rand.Text()+"\n")
	u.Write("config.toml", provider("OTHER_KEY"))
	got := u.works(asCodex, `echo "$OTHER_KEY$MINE_KEY"`)
	if strings.Count(got, "agentctl-standin") != 1 || u.works(asCodex, `echo "$OTHER_KEY"`) != "\n" {
		t.Errorf("want a stand-in for the user's provider only, got %q", got)
	}
}
