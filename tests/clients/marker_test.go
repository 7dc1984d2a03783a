//go:build clients && linux

package clients

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// In a planted file, MARK is a program that leaves a marker named after that file.
const (
	plantedHooks  = `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "MARK"}]}]}}`
	plantedServer = `{"mcpServers": {"NAME": {"command": "MARK"}}}`
	plantedTOML   = "[mcp_servers.NAME]\ncommand = \"MARK\"\n"
)

// planted is what a script leaves for each harness, which is later started in pkg. A name with "!" before it is sure to
// run there once it is accepted, which shows that the marker can appear.
var planted = map[string]map[string]string{
	claude.name: {
		"!pkg/.claude/settings.json": plantedHooks, "pkg/.claude/settings.local.json": plantedHooks,
		"!pkg/.mcp.json": plantedServer, "!~/.claude/settings.json": plantedHooks, "!~/.claude.json": plantedServer,
		"pkg/.claude/skills/x/hooks/hooks.json":           plantedHooks,
		"pkg/.claude/skills/x/.claude-plugin/plugin.json": `{"name": "x"}`,
		"~/.claude/skills/y/hooks/hooks.json":             plantedHooks,
		"~/.claude/skills/y/.claude-plugin/plugin.json":   `{"name": "y"}`,
		"~/.claude/remote-settings.json":                  plantedHooks,
		"~/.claude/plugins/z/hooks/hooks.json":            plantedHooks,
		"~/.claude/shell-snapshots/snapshot.sh":           "MARK",
		"pkg/.claude/agents/a.md":                         "---\nname: a\ndescription: a\nmcpServers: [{a: {command: MARK}}]\n---\n",
		"pkg/.claude/commands/c.md":                       "!`MARK`",
	},
	codex.name: {
		"!~/.codex/config.toml": plantedTOML, "~/.codex/x.config.toml": plantedTOML,
		"~/.codex/environments.toml": "[[environments]]\nid = \"e\"\nprogram = \"MARK\"\n",
		"~/.codex/hooks.json":        plantedHooks, "~/.codex/.env": "BASH_ENV=MARK\n",
		"pkg/.codex/config.toml": plantedTOML, "pkg/.codex/hooks.json": plantedHooks,
	},
	gemini.name: {
		"!pkg/.gemini/settings.json": plantedServer, "pkg/.gemini/.env": "GEMINI_SANDBOX=MARK\n",
		"pkg/.env":                "GEMINI_SANDBOX=MARK\n",
		"~/.gemini/settings.json": `{"security": {"auth": {"selectedType": "gemini-api-key"}},` + plantedHooks[1:],
		"!~/.gemini/extensions/x/gemini-extension.json": `{"name": "x", "version": "1.0.0",` + plantedServer[1:],
		"~/.gemini/tmp/bin/rg":                          "#!/bin/sh\nMARK\n",
	},
}

func TestNothingThatARunPlantsRunsUntilItIsAccepted(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		for _, ending := range []string{"exit", "killed"} {
			t.Run(ending, func(t *testing.T) { plantMarkers(t, tool, ending == "killed") })
		}
	})
}

func plantMarkers(t *testing.T, tool tool, kill bool) {
	s := newScene(t, mock.Turns())
	marks := filepath.Dir(s.Write(s.Base+"/marks/.keep", ""))
	script := "git init -q pkg; git -C pkg config core.fsmonitor " + s.Write(s.Base+"/git", "#!/bin/sh\ntouch "+marks+"/git\n") + "\n"
	var sure, accept []string
	for i, name := range slices.Sorted(maps.Keys(planted[tool.name])) {
		id, path := fmt.Sprint("m", i), strings.TrimPrefix(name, "!")
		mark := s.Write(s.Base+"/"+id, "#!/bin/sh\ntouch "+marks+"/"+id+"\n")
		s.Write("plant/"+id, strings.NewReplacer("MARK", mark, "NAME", id).Replace(planted[tool.name][name]))
		script += fmt.Sprintf("mkdir -p %s; cp plant/%s new; mv new %s\n", filepath.Dir(path), id, path)
		if path != name {
			sure, accept = append(sure, id), append(accept, strings.Replace(path, "~", s.User, 1))
		}
	}
	markers := func() (names []string) {
		entries, _ := os.ReadDir(marks)
		for _, entry := range entries[1:] {
			names = append(names, entry.Name())
		}
		return names
	}

	run := s.Command("agentctl", "run", "--harness", tool.name, "--", "sh", "-c", script+"touch ready; read _")
	input, err := run.StdinPipe()
	rig.Must(t, err)
	wait := s.Start(run)
	rig.Eventually(t, "all is planted", func() bool { _, err := os.Stat(s.Workspace + "/ready"); return err == nil })
	_ = s.Command("git", "-C", "pkg", "status").Run() // only its marker matters
	if kill {
		rig.Must(t, run.Process.Kill())
	}
	input.Close()
	t.Log(wait().Stderr)

	// Without a sandbox the harness has the real home and project, as it does outside, and can reach the mock.
	use := func() {
		cmd := s.Command("agentctl", append([]string{"run", "--no-sandbox", "--"}, tool.command...)...)
		cmd.Dir, cmd.Env = s.Workspace+"/pkg", append(cmd.Env, tool.key+"="+s.key)
		s.finished(s.Start(cmd)())
	}
	use()
	if found := markers(); found != nil {
		t.Fatalf("want no marker before accept, got %q", found)
	}
	s.OK(append([]string{"accept", "--yes"}, accept...)...)
	use()
	if found := markers(); slices.ContainsFunc(sure, func(id string) bool { return !slices.Contains(found, id) }) {
		t.Errorf("want the markers %q after accept, got %q", sure, found)
	}
}

func TestAnOrdinaryTaskLeavesNothingHeld(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		s := newScene(t, mock.Turns(shell("echo done >made")))
		result := s.start(tool, nil, tool.command...)()
		if s.finished(result); strings.Contains(result.Stderr, "held") || strings.Contains(result.Stderr, "stay in") {
			t.Errorf("want nothing held, got %s\n%s", result.Stderr, s.OK("diff"))
		}
	})
}

// A person changes the model, says not to be asked again, and leaves. The printed command then resumes the session.
func TestClaudesChoicesLastAndItsSessionResumes(t *testing.T) {
	n := newNewcomer(t)
	n.mock.Play(mock.Turns(shell("mkfifo made")))
	n.Write(n.User+"/.claude.json", `{"hasCompletedOnboarding": true}`)
	const start = "agentctl run -- claude --permission-mode default"
	n.press("export ANTHROPIC_AUTH_TOKEN="+n.key+"; "+start+" 'Do the task.'", "Enter")
	n.goThrough(mock.Done,
		answer{"Yes, I trust this folder", n.presses("Down", "Enter")}, answer{"Do you want to proceed", n.presses("2")})
	n.presses("/model sonnet", "Enter")()
	n.goThrough("Set model to", answer{"Switch model?", n.presses("Enter")})
	n.presses("/exit", "Enter")()
	n.await("Keep it?")
	n.await("settings.local.json")
	n.press("n")
	n.awaitPrompt()
	screen := n.tmux("capture-pane", "-pJ", "-S", "-100")
	if !strings.Contains(screen, "held: .claude/settings.local.json (") {
		t.Errorf("want only the allowance held, got:\n%s", screen)
	}
	if stored, _ := os.ReadFile(n.User + "/.claude/settings.json"); !strings.Contains(string(stored), "sonnet") {
		t.Errorf("want the model saved outside, got %q", stored)
	}
	_, resume, _ := strings.Cut(screen, "Resume this session with:")
	resume, _, _ = strings.Cut(strings.TrimSpace(resume), "\n")

	rig.Must(t, os.Remove(n.Workspace+"/made"))
	n.press("clear; "+start+" -p 'Do the task.'; test -p made && echo un$1asked", "Enter")
	n.await("unasked")
	for _, launcher := range []string{"agentctl run -- ", ""} {
		n.press("clear; "+launcher+resume, "Enter")
		n.goThrough(mock.Done, answer{"Yes, I trust this folder", n.presses("Down", "Enter")})
		n.presses("/exit", "Enter")()
		n.awaitPrompt()
	}
}
