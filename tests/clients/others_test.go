//go:build clients && linux

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// withNode22 puts a newer Node first on the scene's PATH.
func (s *scene) withNode22() {
	dir := os.Getenv("HOME") + "/harnesses" + node22
	if _, err := os.Stat(dir); err != nil {
		rig.Lacks(s.T, "Node 22, which micromamba installs", err)
	}
	s.Env = append(s.Env, "PATH="+dir+":"+rig.Program("")+":"+os.Getenv("PATH"))
}

// Each harness has its key where its own set-up stores it. KEY stands for the key.
func TestEachOtherHarnessIsGovernedAcrossTheBrokersDeath(t *testing.T) {
	const task = "Do the task."
	for name, c := range map[string]struct {
		host, file, content string
		env, command        []string
	}{
		"codex": {"api.openai.com", "", "", []string{"CODEX_API_KEY=KEY"}, codex.command},
		"gemini": {
			"generativelanguage.googleapis.com", "", "", []string{"GEMINI_API_KEY=KEY"}, gemini.command,
		},
		"opencode": {
			"api.deepseek.com", ".local/share/opencode/auth.json", `{"deepseek": {"type": "api", "key": "KEY"}}`,
			nil, []string{"opencode", "run", task},
		},
		"opencode-own-server": {
			"llm.example", ".config/opencode/opencode.jsonc", `{"model": "my-llm/m", // mine
			"provider": {"my-llm": {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}},
			"options": {"baseURL": "https://llm.example/v1", "apiKey": "KEY"}}}}`,
			nil, []string{"opencode", "run", task},
		},
		"pi": {
			"openrouter.ai", ".pi/agent/auth.json", `{"openrouter": {"type": "api_key", "key": "KEY"}}`,
			nil, []string{"pi", "-p", task},
		},
		"qwen": {
			"llm.example", ".qwen/settings.json", `{"env": {"MY_API_KEY": "KEY"}, "model": {"name": "m"},
			"modelProviders": {"openai": [{"id": "m", "baseUrl": "https://llm.example/v1", "envKey": "MY_API_KEY"}]},
			"security": {"auth": {"selectedType": "openai"}}}`,
			nil, []string{"qwen", "--yolo", task},
		},
		"copilot-own-server": {
			"llm.example", "", "", []string{"COPILOT_PROVIDER_API_KEY=KEY", "COPILOT_PROVIDER_BASE_URL=https://llm.example/v1"},
			[]string{"copilot", "--allow-all", "--model", "m", "-p", task},
		},
		"copilot": {
			"api.githubcopilot.com", ".copilot/config.json", "// Managed automatically.\n" +
				`{"copilotTokens": {"https://github.com:user": "KEY"},
				"lastLoggedInUser": {"host": "https://github.com", "login": "user"}}`,
			nil, []string{"copilot", "--allow-all", "-p", task},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCloudScene(t)
			s.withNode22()
			s.killsBroker = true
			s.mock.Require(func(r *mock.Request) error {
				if !strings.Contains(fmt.Sprint(r.Header), s.key) {
					return fmt.Errorf("got %v, want the real key", r.Header)
				}
				return nil
			})
			s.mock.Serve("/copilot_internal/user", `{"login":"user","copilot_plan":"individual","chat_enabled":true,`+
				`"endpoints":{"api":"https://api.githubcopilot.com"}}`)
			s.mock.Serve("/models/session", `{"selected_model":"gpt-5-mini","available_models":["gpt-5-mini"],"session_token":"t",`+
				`"expires_at":9999999999}`)
			s.mock.Serve("/models", `{"data":[{"id":"gpt-5-mini","name":"M","object":"model","vendor":"OpenAI","version":"1",`+
				`"preview":false,"supported_endpoints":["/chat/completions"],"model_picker_enabled":true,"policy":{"state":"enabled"},`+
				`"capabilities":{"type":"chat","object":"model_capabilities","tokenizer":"o200k_base","family":"gpt-5-mini","supports":{"tool_calls":true,"streaming":true},`+
				`"limits":{"max_context_window_tokens":128000,"max_prompt_tokens":128000,"max_output_tokens":4096}}}]}`)
			if c.file != "" {
				s.stored = s.Write(filepath.Join(s.User, c.file), strings.ReplaceAll(c.content, `"KEY"`, `"`+s.key+`"`))
			}
			for _, pair := range c.env {
				s.Env = append(s.Env, strings.Replace(pair, "=KEY", "="+s.key, 1))
			}
			result := s.requireGovernedAt(c.host, nil, append([]string{"--"}, c.command...)...)
			if strings.Contains(result.Stderr, "held:") || strings.Contains(result.Stderr, "kept for") {
				t.Errorf("got %s, want nothing held or kept", result.Stderr)
			}
		})
	}
}

func TestWhatTheOtherHarnessesWouldRunLaterIsHeld(t *testing.T) {
	s := newScene(t, nil)
	files := []string{
		"opencode.json", "sub/.opencode/plugins/a.js", ".github/hooks/a.json", ".github/extensions/a/extension.mjs",
		".pi/extensions/a.ts", ".pi/settings.json", ".qwen/settings.json", ".qwen/skills/a/SKILL.md",
	}
	s.OK(append([]string{"run", "--", "sh", "-c", `for f; do mkdir -p $(dirname $f); echo '{"hooks":{"a":"b"}}' >$f; done`, "sh", "plain"}, files...)...)
	for _, file := range files {
		if got := s.read(file); got != "" || s.read("plain") == "" {
			t.Errorf("%s holds %q, want it held and the plain file written", file, got)
		}
	}
}
