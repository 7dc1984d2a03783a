package integrate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/level"
)

const claudeFile = ".claude/settings.json"

var everything = Options{Profile: action.Strict, Wrap: true, Servers: Servers{Allow: []string{"docs"}, Deny: []string{"files"}}}

func TestInstallTwiceThenRemoveRestoresEveryByteAndLink(t *testing.T) {
	eachTool(t, func(s *scene) {
		for path := range theirs[s.Harness.Name] {
			target := s.at("dotfiles/" + filepath.Base(path))
			s.write(target, s.read(path))
			s.must(os.Remove(s.at(path)), os.Symlink(target, s.at(path)))
		}
		before := s.snapshot()
		s.install(everything)
		if again := s.install(everything); !again.Empty() {
			s.Fatalf("the second install changes %+v", again.Changes)
		}
		for path := range theirs[s.Harness.Name] {
			if _, err := os.Readlink(s.at(path)); err != nil || s.read(path) == theirs[s.Harness.Name][path] {
				s.Fatalf("%s was not edited through its link: %v", path, err)
			}
		}
		if drift := s.drift(); drift != "" {
			s.Fatal(drift)
		}
		s.remove()
		if s.matches(before); s.Installed() {
			s.Fatal("the receipt stayed")
		}
	})
}

func TestEveryChangeOfProfileComesOutCleanly(t *testing.T) {
	eachTool(t, func(s *scene) {
		before := s.snapshot()
		for _, o := range []Options{{}, everything, {Profile: action.Observe}, {Scope: Project}, {Profile: action.Recommended, Wrap: true}} {
			if s.install(o); s.drift() != "" {
				s.Fatalf("%+v: %s", o, s.drift())
			}
		}
		s.remove()
		s.matches(before)
	})
}

func TestFilesAndDirectoriesThatInstallMadeGoWithIt(t *testing.T) {
	for tool := range theirs {
		s := newScene(t, tool)
		before := s.snapshot()
		s.install(everything)
		s.remove()
		s.matches(before)
	}
}

func TestAnEmptyFileAndADanglingLinkAreKept(t *testing.T) {
	s := newScene(t, "codex")
	s.write(".codex/config.toml", "")
	s.must(os.Symlink("../dotfiles/hooks.json", s.at(".codex/hooks.json")))
	before := s.snapshot()
	if s.install(Options{}); !strings.Contains(s.read("dotfiles/hooks.json"), "agent-hook codex") {
		t.Fatal("the link was not followed")
	}
	s.remove()
	s.matches(before)
}

func TestRemoveKeepsLaterEdits(t *testing.T) {
	s := newScene(t, "claude-code")
	s.write(claudeFile, "{\n  \"model\": \"a\"\n}\n")
	s.install(Options{})
	s.replace(claudeFile, `"a"`, `"b"`)
	s.replace(claudeFile, `"default"`, `"plan"`)
	s.replace(claudeFile, `"Read(~/.netrc)",`, "\"Read(~/.netrc)\",\n      \"WebFetch\",")
	s.remove()
	want := "{\n  \"model\": \"b\",\n  \"permissions\": {\n    \"deny\": [\n      \"WebFetch\"\n    ],\n    \"defaultMode\": \"plan\"\n  }\n}\n"
	if got := s.read(claudeFile); got != want {
		t.Fatalf("got %s", got)
	}
}

func TestAStricterModeOfTheUsersStays(t *testing.T) {
	s := newScene(t, "claude-code")
	s.write(claudeFile, `{"permissions": {"defaultMode": "plan"}}`)
	if s.install(Options{}); !strings.Contains(s.read(claudeFile), `"plan"`) {
		t.Fatal(s.read(claudeFile))
	}
}

func TestDriftIsSeenAndRepairTouchesOnlyOurKeys(t *testing.T) {
	for name, change := range map[string][2]string{
		"permissions.defaultMode": {`"default"`, `"bypassPermissions"`},
		"permissions.deny":        {`"Read(~/.ssh/**)",`, ""},
		"hooks.PreToolUse":        {`"timeout": `, `"timeout": 1`},
	} {
		s := newScene(t, "claude-code")
		s.write(claudeFile, "{\n  \"model\": \"a\"\n}\n")
		s.install(Options{})
		if s.replace(claudeFile, `"a"`, `"b" /* later */`); s.drift() != "" {
			t.Fatalf("the user's own key counts as drift: %s", s.drift())
		}
		if s.replace(claudeFile, change[0], change[1]); !strings.Contains(s.drift(), name) {
			t.Fatalf("%s: the drift is %q", name, s.drift())
		}
		if s.repair(); s.drift() != "" || strings.Count(s.read(claudeFile), "agent-hook") != 2 {
			t.Fatalf("%s: %s\n%s", name, s.drift(), s.read(claudeFile))
		}
		if s.remove(); s.read(claudeFile) != "{\n  \"model\": \"b\" /* later */\n}\n" {
			t.Fatalf("%s: got %s", name, s.read(claudeFile))
		}
	}
}

func TestEachFileThatGoesIsDriftAndIsRepaired(t *testing.T) {
	eachTool(t, func(s *scene) {
		for _, c := range s.install(Options{}).Changes {
			if s.must(os.Remove(c.Path)); !strings.Contains(s.drift(), c.Path) {
				s.Fatalf("without %s the drift is %q", c.Path, s.drift())
			}
			if s.repair(); s.drift() != "" {
				s.Fatal(s.drift())
			}
		}
	})
}

func TestAMovedProgramOrSettingsDirectoryIsDrift(t *testing.T) {
	s := newScene(t, "claude-code")
	s.install(Options{})
	s.write(s.root+"/new bin/agent-hook", "#!")
	s.must(os.Remove(s.program("agent-hook")))
	s.programs = s.root + "/new bin"
	t.Setenv("CLAUDE_CONFIG_DIR", s.at("elsewhere"))
	if drift := s.drift(); !strings.Contains(drift, "program is gone") || !strings.Contains(drift, "now reads") {
		t.Fatalf("the drift is %q", drift)
	}
	if s.repair(); s.drift() != "" || !strings.Contains(s.read("elsewhere/settings.json"), "new bin/agent-hook' claude-code") {
		t.Fatal(s.drift(), s.read("elsewhere/settings.json"))
	}
}

func TestCodexTrustFollowsTheHooksPosition(t *testing.T) {
	s := newScene(t, "codex")
	s.install(Options{})
	s.replace(".codex/hooks.json", `"PreToolUse": [`, `"PreToolUse": [{"hooks": []},`)
	if s.drift() == "" {
		t.Fatal("a hook that Codex no longer trusts reads back")
	}
	s.repair()
	if config := s.read(".codex/config.toml"); !strings.Contains(config, "pre_tool_use:1:0") || strings.Contains(config, "pre_tool_use:0:0") {
		t.Fatal(config)
	}
}

func TestStdioServersAreWrappedAndUnwrappedWithLaterArguments(t *testing.T) {
	s := newScene(t, "claude-code")
	s.write(".claude.json", theirs[s.Harness.Name][".claude.json"])
	if p := s.install(Options{Wrap: true}); !slices.Equal(p.Wraps, []string{"files", "db"}) {
		t.Fatalf("wrapped %q", p.Wraps)
	}
	doc, err := readDocument(s.at(".claude.json"))
	s.must(err)
	want := `{"args":["mcp","wrap","--","npx","-y","files"],"command":"` + s.program("agentctl") + `"}`
	if got := string(doc.Get(settings.Path{"mcpServers", "files"})); got != want {
		t.Fatalf("got %s", got)
	}
	s.replace(".claude.json", `"files"]`, `"files","/data"]`)
	if s.remove(); s.read(".claude.json") != strings.Replace(theirs[s.Harness.Name][".claude.json"], `"files"]`, `"files","/data"]`, 1) {
		t.Fatalf("got %s", s.read(".claude.json"))
	}
}

func TestAServerThatTheUserWrappedStaysWrapped(t *testing.T) {
	s := newScene(t, "gemini")
	s.write(".gemini/settings.json", `{"mcpServers": {"a": {"command": "agentctl", "args": ["mcp", "wrap", "--", "a"]}}}`)
	before := s.snapshot()
	s.install(Options{Wrap: true})
	s.remove()
	s.matches(before)
}

func TestServerListsFollowPolicy(t *testing.T) {
	want := map[string][]string{
		"claude-code": {claudeFile, `"deniedMcpServers":[{"serverName":"files"}]`, `"allowedMcpServers":[{"serverName":"db"},{"serverName":"docs"},{"serverName":"web"}]`},
		"codex":       {".codex/config.toml", `"enabled":false`},
		"gemini":      {".gemini/settings.json", `"mcp":{"allowed":["docs"],"excluded":["files"]}`},
	}
	eachTool(t, func(s *scene) {
		s.install(everything)
		doc, err := readDocument(s.at(want[s.Harness.Name][0]))
		s.must(err)
		for _, text := range want[s.Harness.Name][1:] {
			if !strings.Contains(string(doc.Get(nil)), text) {
				s.Errorf("%s lacks %s", doc.Get(nil), text)
			}
		}
	})
}

func TestObserveInstallsOnlyTheHook(t *testing.T) {
	s := newScene(t, "claude-code")
	s.install(Options{Profile: action.Observe})
	doc, err := readDocument(s.at(claudeFile))
	if s.must(err); !slices.Equal(doc.Keys(nil), []string{"hooks"}) || Profile(s.dirs, s.Harness.Name, s.workspace) != action.Observe {
		t.Fatal(s.read(claudeFile))
	}
}

func TestAProjectsInstallAppliesThereAlone(t *testing.T) {
	s := newScene(t, "gemini")
	if s.install(Options{Scope: Project}); !strings.Contains(s.read("project/.gemini/settings.json"), "agent-hook gemini") || s.drift() != "" {
		t.Fatal(s.drift())
	}
	if s.workspace = s.at("other"); s.readBack() != nil {
		t.Fatal("it applies in another project")
	}
}

func TestWhatCannotBeInstalledChangesNothing(t *testing.T) {
	s := newScene(t, "codex")
	s.refused(Options{Managed: true}, api.Unsupported, "no managed settings for Codex")
	s.write(".codex/rules/agentctl.rules", "# mine")
	s.refused(Options{}, api.Usage, "agentctl did not write it")
	s.must(os.Remove(s.at(".codex/rules/agentctl.rules")))
	s.write(".codex/config.toml", "a = [")
	s.refused(Options{}, api.Usage, "config.toml: line 1")
	s.write(".codex/config.toml", "")
	s.must(os.Chmod(s.at(".codex/config.toml"), 0o444))
	s.refused(Options{}, api.Usage, "read-only")
	s.setVersion("0.1.0")
	s.refused(Options{}, api.Incompatible, "below the minimum")
	t.Setenv("PATH", "")
	s.refused(Options{}, api.Unsupported, "not installed")
}

func TestAFileThatChangesAfterThePlanIsNotOverwritten(t *testing.T) {
	s := newScene(t, "claude-code")
	p, err := s.Install(t.Context(), Options{})
	s.must(err)
	s.write(claudeFile, `{"new": 1}`)
	if err := p.Apply(t.Context()); err == nil || s.read(claudeFile) != `{"new": 1}` {
		t.Fatalf("got %v and %s", err, s.read(claudeFile))
	}
}

func TestAReceiptThatWasEditedOrIsNewerIsNotBelieved(t *testing.T) {
	for why, change := range map[string][2]string{"damaged": {`"recommended"`, `"strict"`}, "newer": {`"version": 1`, `"version": 2`}} {
		s := newScene(t, "claude-code")
		s.install(Options{})
		s.replace(s.receiptPath(""), change[0], change[1])
		if _, err := s.Remove(Anywhere); err == nil || !strings.Contains(s.readBack().Invalid, why) {
			t.Errorf("%s: got %v and %+v", why, err, s.readBack())
		}
	}
}

func TestBypassesInSettingsAreSeen(t *testing.T) {
	for _, c := range []struct {
		tool, file, content string
		want                level.Bypass
	}{
		{"claude-code", "project/.claude/settings.local.json", `{"permissions": {"defaultMode": "bypassPermissions"}}`, level.PermissionsOff},
		{"claude-code", claudeFile, `{"disableAllHooks": true}`, level.HooksOff},
		{"claude-code", claudeFile, `{"env": {"ANTHROPIC_BASE_URL": "https://example.com"}}`, level.ForeignBaseURL},
		{"claude-code", "project/" + claudeFile, `{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}`, level.CloudProvider},
		{"claude-code", ".claude/remote-settings.json", `{"model": "a"}`, level.ServerManaged},
		{"codex", ".codex/config.toml", `openai_base_url = "https://example.com"`, level.ForeignBaseURL},
		{"codex", ".codex/config.toml", "[features]\nhooks = false", level.HooksOff},
		{"gemini", ".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`, level.HooksOff},
		{"gemini", ".gemini/.env", "GOOGLE_GENAI_USE_VERTEXAI=true\n", level.CloudProvider},
	} {
		s := newScene(t, c.tool)
		if s.install(Options{}); len(s.survey()) != 0 {
			t.Fatalf("%s: our own settings are a bypass", c.tool)
		}
		s.write(c.file, c.content)
		if got := s.survey(); len(got) != 1 || got[0].Bypass != c.want || !strings.Contains(got[0].Where, c.file) {
			t.Errorf("%s: got %+v", c.content, got)
		}
	}
}
