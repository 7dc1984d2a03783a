package harness

var claude = Harness{
	Name:    "claude-code",
	Title:   "Claude Code",
	Command: "claude",
	Package: "@anthropic-ai/claude-code",
	Keys: []Key{
		{"ANTHROPIC_API_KEY", "anthropic", "api.anthropic.com"},
		{"ANTHROPIC_AUTH_TOKEN", "anthropic", "api.anthropic.com"},
		{"CLAUDE_CODE_OAUTH_TOKEN", "anthropic", "api.anthropic.com"},
	},
	RootsVariable:     "NODE_EXTRA_CA_CERTS",
	WorkspaceVariable: "CLAUDE_PROJECT_DIR",
	TempVariable:      "CLAUDE_CODE_TMPDIR",
	Files: Files{
		Dir:         ".claude",
		Beside:      ".claude.json",
		Variable:    "CLAUDE_CONFIG_DIR",
		Credentials: []string{".credentials.json"},
		Settings: []string{
			"settings.json", "settings.local.json", "hooks/", "plugins/", "agents/", "commands/", "skills/",
			"remote-settings.json", "local/", ".config.json", "scheduled_tasks.json",
		},
		Sessions: []string{"shell-snapshots/", "session-env/"},
		Notes:    []string{"plans/", "projects/", "todos/", "tasks/"},
		Project:  []string{".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks/"},
		Machine:  []string{"etc/claude-code/", "Library/Application Support/ClaudeCode/"},
	},
	Login: Login{
		Provider: "anthropic",
		File:     ".credentials.json",
		Tokens:   []Endpoint{{"platform.claude.com", "/v1/oauth/token"}},
		Pages:    []Endpoint{{"claude.com", "/cai/oauth/authorize"}, {"platform.claude.com", "/oauth/authorize"}},
	},
	Checks: []Endpoint{{"platform.claude.com", "/v1/oauth/hello"}},
	Chores: []Endpoint{
		{"raw.githubusercontent.com", "/anthropics/claude-code/refs/heads/main/CHANGELOG.md"},
		{"downloads.claude.ai", "/model-catalog"},
	},
	Tools: Tools{
		Read:   []string{"Read", "NotebookRead", "LSP"},
		Write:  []string{"Write", "Edit", "MultiEdit", "NotebookEdit"},
		Search: []string{"Grep"},
		List:   []string{"Glob", "LS"},
		Internal: []string{
			"Agent", "Task*", "TodoWrite", "TodoRead", "Skill", "SlashCommand", "ToolSearch", "AskUserQuestion",
			"EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree", "BashOutput", "KillShell", "KillBash",
			"SendMessage", "SendUserMessage", "Team*", "Cron*", "ScheduleWakeup", "Sleep", "StructuredOutput",
			"WebSearch", "ListMcpResourcesTool", "ListAgents",
		},
	},
	Hook:    Hook{DenialStart: preToolUse, DenialEnd: "}}", UncheckedMode: "bypassPermissions"},
	Stream:  Stream{UserAgent: "claude-cli/"},
	Managed: &Managed{Served: "/api/claude_code/settings"},
}
