//go:build clients && linux

package clients

import (
	"encoding/json"
	"math"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
)

func TestACopyOfSettingsKeepsEmptyTablesAndOrder(t *testing.T) {
	s := newCloudScene(t)
	const rest = `"models": {"m": {}}}}, "permission": {"bash": {"rm *": "allow", "* --force": "deny"}}}`
	file := s.Write(filepath.Join(s.User, ".config/opencode/opencode.json"), "\ufeff// \"apiKey\": \"the-old-key\"\r\n"+
		`{"provider": {"mine": {"options": {"baseURL": "https://llm.example/v1", "apiKey": "`+s.key+`"}, `+rest)
	result := s.run(nil, "--harness", "opencode", "--", "cat", file)
	s.want(result, rest, "{env:STORED_MINE_API_KEY}")
	if strings.Contains(result.Stdout, s.key) || strings.Contains(result.Stdout, "the-old-key") {
		t.Errorf("got %s, want neither key", result.Stdout)
	}
}

func TestALocalModelInSettingsIsGovernedWithoutASandbox(t *testing.T) {
	for name, c := range map[string]struct {
		file, content string
		command       []string
	}{
		"opencode": {
			".config/opencode/opencode.json", `{"model": "mine/m", "provider": {"mine": {"npm": "@ai-sdk/openai-compatible",
			"models": {"m": {}}, "options": {"baseURL": "URL/v1", "apiKey": "none"}}}}`,
			[]string{"opencode", "run", "Do the task."},
		},
		"pi": {
			".pi/agent/models.json", `{"providers": {"mine": {"baseUrl": "URL/v1", "api": "openai-completions",
			"apiKey": "none", "models": [{"id": "m"}]}}}`,
			[]string{"pi", "--provider", "mine", "--model", "m", "-p", "Do the task."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCloudScene(t)
			s.withNode22()
			s.mock.Play(mock.Turns(shell("mkdir denied"), shell("echo went on > after")))
			local := httptest.NewServer(s.mock)
			defer local.Close()
			s.Write(filepath.Join(s.User, c.file), strings.Replace(c.content, `"URL`, `"`+local.URL, 1))
			result := s.run([]string{"OPENSSL_CONF=/dev/null"}, append([]string{"--no-sandbox", "--"}, c.command...)...)
			s.finished(result)
			s.requireDenialWentOn()
			s.want(result, "other servers on this machine are at localhost")
		})
	}
}

// This fails when a newer Claude Code picks a model that the table of prices lacks.
func TestClaudeCodesOwnModelsCostWhatItSays(t *testing.T) {
	s := newCloudScene(t)
	for _, model := range []string{"opus", "sonnet", "haiku", "fable"} {
		s.mock.Play(func(r *mock.Request) mock.Turn {
			var asked struct{ Model string }
			_ = json.Unmarshal(r.Body, &asked) // then there is no price
			return mock.Turn{Text: "Done.", Model: asked.Model}
		})
		result := s.run([]string{"ANTHROPIC_API_KEY=" + s.key}, "--summary", "summary.json", "--",
			"claude", "-p", "Hello.", "--model", model, "--output-format", "json")
		var own struct {
			Dollars float64 `json:"total_cost_usd"`
		}
		var ours struct{ Usage struct{ Dollars float64 } }
		_ = json.Unmarshal([]byte(result.Stdout), &own) // both are compared below
		_ = json.Unmarshal([]byte(s.read("summary.json")), &ours)
		if own.Dollars == 0 || math.Abs(ours.Usage.Dollars/own.Dollars-1) > 0.001 {
			t.Errorf("%s: got $%v, want $%v: %s", model, ours.Usage.Dollars, own.Dollars, result.Stderr)
		}
	}
}
