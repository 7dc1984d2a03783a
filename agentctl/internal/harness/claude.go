package harness

var claude = Harness{
	Name:    "claude-code",
	Title:   "Claude Code",
	Command: "claude",
	Package: "@anthropic-ai/claude-code",
	Keys: []Key{
		{"ANTHROPIC_API_KEY", "api.anthropic.com"},
		{"ANTHROPIC_AUTH_TOKEN", "api.anthropic.com"},
		{"CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com"},
	},
	State:        []string{".claude/", ".claude.json"},
	HomeVariable: "CLAUDE_CONFIG_DIR",
	LoginHosts:   []string{"platform.claude.com"},
	wire:         func(*Launch) error { return nil },
}
