package wiring

import (
	"slices"
	"strings"
	"testing"

	"agentctl/broker/harness"
	"agentctl/broker/level"
)

func TestBypassesAreSeenInFlagsAndVariables(t *testing.T) {
	for _, c := range []struct {
		harness, args, env string
		want               level.Bypass
	}{
		{"claude-code", "-p hi --allowedTools Bash", "ANTHROPIC_BASE_URL= CLAUDE_CODE_USE_BEDROCK=0 NODE_TLS_REJECT_UNAUTHORIZED=1", ""},
		{"claude-code", "--permission-mode plan --yolo", "ANTHROPIC_BASE_URL=https://API.anthropic.com:443/", ""},
		{"claude-code", "--dangerously-skip-permissions", "", level.PermissionsOff},
		{"claude-code", "--permission-mode bypassPermissions", "", level.PermissionsOff},
		{"claude-code", "--permission-mode=bypassPermissions", "", level.PermissionsOff},
		{"claude-code", "-p hi --bare", "", level.Bare},
		{"claude-code", "", "ANTHROPIC_BASE_URL=https://api.anthropic.com.example.com", level.ForeignBaseURL},
		{"claude-code", "", "ANTHROPIC_BASE_URL=http://api.anthropic.com", level.ForeignBaseURL},
		{"claude-code", "", "CLAUDE_CODE_USE_VERTEX=true", level.CloudProvider},
		{"codex", `-c openai_base_url="https://example.com/v1"`, "", level.ForeignBaseURL},
		{"codex", `-c model=x -c openai_base_url="https://api.openai.com/v1"`, "CLAUDE_CODE_USE_BEDROCK=1", ""},
		{"gemini", "--yolo", "", level.AutoApprove},
		{"gemini", "", "NODE_TLS_REJECT_UNAUTHORIZED=0", level.TLSOff},
	} {
		got := For(harness.Named(c.harness)).Bypasses(strings.Fields(c.args), strings.Fields(c.env))
		if c.want == "" && got != nil || c.want != "" && !slices.Equal(got, []level.Bypass{c.want}) {
			t.Errorf("%s %s %s: got %q, want %q", c.env, c.harness, c.args, got, c.want)
		}
	}
}
