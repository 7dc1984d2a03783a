package wiring

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"agentctl/broker/harness"
)

const (
	testProxy = "http://run:capability@127.0.0.1:1"
	oddHook   = `/opt/it's "here" $HOME/agent-hook`
)

func newLaunch(t *testing.T, command ...string) *Launch {
	return &Launch{
		Command: command, Hook: oddHook, Dir: t.TempDir(), Scratch: t.TempDir(),
		Env: []string{"HOME=" + t.TempDir(), "HTTPS_PROXY=" + testProxy, "AGENTCTL_TOKEN=token"},
	}
}

func (l *Launch) write(t *testing.T, name, content string) string {
	path := filepath.Join(l.getenv("HOME"), name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // or the write fails
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (l *Launch) wire(t *testing.T) {
	t.Helper()
	if err := For(harness.Detect(l.Command)).Wire(l); err != nil {
		t.Fatal(err)
	}
}

type wiredSettings struct {
	Model string                                `json:"model"`
	Off   bool                                  `json:"disableAllHooks"`
	Env   map[string]string                     `json:"env"`
	Hooks map[string][]map[string][]commandHook `json:"hooks"`
}

func readWired(t *testing.T, path string) (s wiredSettings) {
	t.Helper()
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheHooksPathSurvivesTheShell(t *testing.T) {
	line, _ := catalog{}.Codex().HookCommand(oddHook)
	if words, err := exec.Command("/bin/sh", "-c", `printf '%s\n' `+line).Output(); err != nil || string(words) != oddHook+"\ncodex\n" {
		t.Errorf("%v: %q", err, words)
	}
}

func TestClaudeGetsOneSettingsFileWithTheUsersOwnInIt(t *testing.T) {
	const own = "\ufeff{\r\n// mine\r\n" + `"model":"m","disableAllHooks":true,"env":{"MINE":"1","HTTPS_PROXY":"","ANTHROPIC_CUSTOM_HEADERS":"a: b"},
		"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"mine"}]}]},}`
	for _, inline := range []bool{false, true} {
		l := newLaunch(t)
		l.write(t, ".claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"https://llm.example.com","NO_PROXY":"*"}}`)
		flag := []string{"--settings", l.write(t, "own.json", own)}
		if inline {
			flag = []string{"--settings=" + own[len("\ufeff"):]}
		}
		l.Command = slices.Concat([]string{"npx", "@anthropic-ai/claude-code", "-p"}, flag, []string{"--", "--settings", "x"})
		l.wire(t)
		file := filepath.Join(l.Dir, "claude-settings.json")
		if want := []string{"npx", "@anthropic-ai/claude-code", "--settings", file, "-p", "--", "--settings", "x"}; !slices.Equal(l.Command, want) {
			t.Fatalf("command %q", l.Command)
		}
		s := readWired(t, file)
		for name, want := range map[string]string{
			"MINE": "1", "ANTHROPIC_CUSTOM_HEADERS": "a: b", "ANTHROPIC_BASE_URL": "https://llm.example.com",
			"HTTPS_PROXY": testProxy, "AGENTCTL_TOKEN": "token", "NO_PROXY": "", "no_proxy": "", "CLAUDE_CODE_USE_BEDROCK": "",
		} {
			if got, set := s.Env[name]; !set || got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		groups := s.Hooks["PreToolUse"]
		if s.Model != "m" || s.Off || len(groups) != 2 || groups[0]["hooks"][0].Command != "mine" || groups[1]["hooks"][0].OnFailure != "block" {
			t.Errorf("%+v", s)
		}
		if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for given, want := range map[string]string{
		"/nowhere.json": "no such file", `{"env":`: "line", `{"env":[]}`: `"env" is not an object`, `{"hooks":{"PreToolUse":{}}}`: "not a list",
	} {
		if err := (catalog{}).Claude().Wire(newLaunch(t, "claude", "--settings", given)); err == nil || !strings.Contains(err.Error(), "--settings: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", given, err)
		}
	}
}

func TestCodexTrustsTheHookThatItIsGiven(t *testing.T) {
	l := newLaunch(t, "codex", "exec", "hi")
	l.wire(t)
	var overrides string
	for i, word := range l.Command {
		if word == "-c" {
			overrides += l.Command[i+1] + "\n"
		}
	}
	var config struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
			State      map[string]map[string]string
		}
	}
	if err := toml.Unmarshal([]byte(overrides), &config); err != nil {
		t.Fatal(err)
	}
	line, _ := catalog{}.Codex().HookCommand(oddHook)
	if got := config.Hooks.PreToolUse[0].Hooks[0].Command; got != line || l.Command[len(l.Command)-1] != "hi" {
		t.Errorf("%q", l.Command)
	}
	if got := config.Hooks.State["/<session-flags>/config.toml:pre_tool_use:0:0"]["trusted_hash"]; got != codexHookHash("pre_tool_use", line) {
		t.Errorf("hash %q", got)
	}
}

func TestGeminiKeepsItsStateBehindTheShadowHome(t *testing.T) {
	l := newLaunch(t, "gemini", "-e", "mine")
	l.write(t, ".gemini/extensions/mine/gemini-extension.json", "{}")
	l.write(t, ".gemini/.env", "CODE_ASSIST_ENDPOINT=https://assist.example.com\r\n")
	settings := l.write(t, ".gemini/settings.json", "{ /* mine */ }")
	l.wire(t)
	shadow := filepath.Join(l.getenv("GEMINI_CLI_HOME"), ".gemini")
	for _, name := range []string{"oauth_creds.json", "tmp/chat.json"} {
		if err := os.WriteFile(filepath.Join(shadow, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(filepath.Join(filepath.Dir(settings), name)); err != nil {
			t.Errorf("does not survive: %v", err)
		}
	}
	seen, _ := filepath.Glob(filepath.Join(shadow, "extensions/*/gemini-extension.json"))
	kept, _ := filepath.Glob(filepath.Join(filepath.Dir(settings), "extensions/*"))
	if data, _ := os.ReadFile(filepath.Join(shadow, "settings.json")); len(seen) != 2 || len(kept) != 1 || string(data) != "{ /* mine */ }" {
		t.Errorf("extensions %q, of which real %q; settings %q", seen, kept, data)
	}
	hook := readWired(t, filepath.Join(shadow, "extensions", geminiExtension, "hooks/hooks.json")).Hooks["BeforeTool"][0]["hooks"][0]
	if hook.Timeout != 180_000 || hook.Env["AGENTCTL_TOKEN"] != "token" || !slices.Contains(l.Command, "--extensions="+geminiExtension) {
		t.Errorf("%+v, %q", hook, l.Command)
	}
	for _, pair := range []string{"CODE_ASSIST_ENDPOINT=https://assist.example.com", "GOOGLE_GEMINI_BASE_URL=", "no_proxy=", "HTTPS_PROXY=" + testProxy} {
		if !slices.Contains(l.Env, pair) {
			t.Errorf("%s is not in %q", pair, l.Env)
		}
	}
}

func TestAHarnessWithNoWiringGetsNoOtherHarnesses(t *testing.T) {
	w, l := For(&harness.Harness{Name: "new", Command: "new"}), newLaunch(t, "new", "--yolo")
	env := slices.Clone(l.Env)
	if err := w.Wire(l); err != nil || len(l.Command) != 2 || !slices.Equal(l.Env, env) {
		t.Errorf("want the launch unchanged, got %q in %q: %v", l.Command, l.Env, err)
	}
	if seen := w.Bypasses(l.Command, nil); w.Hooked() || w.Install != nil || seen != nil {
		t.Errorf("want no hook, install or bypass; got %t, %v, %q", w.Hooked(), w.Install, seen)
	}
}
