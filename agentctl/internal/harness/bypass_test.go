package harness

import (
	"slices"
	"strings"
	"testing"

	"agentctl/broker/level"
)

func TestBypassesAreSeenInFlagsAndVariables(t *testing.T) {
	for _, c := range []struct {
		harness, args, env string
		want               level.Bypass
	}{
		{level.ClaudeCode, "-p hi --allowedTools Bash", "ANTHROPIC_BASE_URL= CLAUDE_CODE_USE_BEDROCK=0 NODE_TLS_REJECT_UNAUTHORIZED=1", ""},
		{level.ClaudeCode, "--permission-mode plan --yolo", "ANTHROPIC_BASE_URL=https://API.anthropic.com:443/", ""},
		{level.ClaudeCode, "--dangerously-skip-permissions", "", level.PermissionsOff},
		{level.ClaudeCode, "--permission-mode bypassPermissions", "", level.PermissionsOff},
		{level.ClaudeCode, "--permission-mode=bypassPermissions", "", level.PermissionsOff},
		{level.ClaudeCode, "-p hi --bare", "", level.Bare},
		{level.ClaudeCode, "", "ANTHROPIC_BASE_URL=https://api.anthropic.com.example.com", level.ForeignBaseURL},
		{level.ClaudeCode, "", "ANTHROPIC_BASE_URL=http://api.anthropic.com", level.ForeignBaseURL},
		{level.ClaudeCode, "", "CLAUDE_CODE_USE_VERTEX=true", level.CloudProvider},
		{level.Codex, `-c openai_base_url="https://example.com/v1"`, "", level.ForeignBaseURL},
		{level.Codex, `-c model=x -c openai_base_url="https://api.openai.com/v1"`, "CLAUDE_CODE_USE_BEDROCK=1", ""},
		{level.Gemini, "--yolo", "", level.AutoApprove},
		{level.Gemini, "", "NODE_TLS_REJECT_UNAUTHORIZED=0", level.TLSOff},
	} {
		got := Bypasses(c.harness, strings.Fields(c.args), strings.Fields(c.env))
		if c.want == "" && got != nil || c.want != "" && !slices.Equal(got, []level.Bypass{c.want}) {
			t.Errorf("%s %s %s: got %q, want %q", c.env, c.harness, c.args, got, c.want)
		}
	}
}
