package harness

var claude = Harness{
	Name:     "claude-code",
	Title:    "Claude Code",
	Command:  "claude",
	Package:  "@anthropic-ai/claude-code",
	Programs: []string{"claude/versions/[0-9]*", "claude.exe", "claude-code/cli.js", "claude-code/cli-wrapper.cjs"},
	Keys: []Key{
		{"ANTHROPIC_API_KEY", "anthropic", "api.anthropic.com"},
		{"ANTHROPIC_AUTH_TOKEN", "anthropic", "api.anthropic.com"},
		{"CLAUDE_CODE_OAUTH_TOKEN", "anthropic", "api.anthropic.com"},
		{Variable: "AWS_BEARER_TOKEN_BEDROCK", Provider: "bedrock"},
		{Variable: "ANTHROPIC_FOUNDRY_API_KEY", Provider: "foundry"},
		{Variable: "ANTHROPIC_FOUNDRY_AUTH_TOKEN", Provider: "foundry"},
	},
	Clouds: Clouds{
		Bedrock:       []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE"},
		Vertex:        []string{"CLAUDE_CODE_USE_VERTEX"},
		Others:        []string{"CLAUDE_CODE_USE_FOUNDRY"},
		NoAWSLogin:    []string{"CLAUDE_CODE_SKIP_BEDROCK_AUTH", "CLAUDE_CODE_SKIP_MANTLE_AUTH"},
		NoGoogleLogin: []string{"CLAUDE_CODE_SKIP_VERTEX_AUTH"},
	},
	RootsVariable:     "NODE_EXTRA_CA_CERTS",
	WorkspaceVariable: "CLAUDE_PROJECT_DIR",
	TempVariable:      "CLAUDE_CODE_TMPDIR",
	Files: Files{
		Dir:         ".claude",
		Beside:      ".claude.json",
		Variable:    "CLAUDE_CONFIG_DIR",
		Credentials: []string{".credentials.json", "backups/"},
		Settings: []string{
			"settings.json", "settings.local.json", "hooks/", "plugins/", "agents/", "commands/", "skills/", "rules/",
			"workflows/", "output-styles/", "themes/", "keybindings.json", "local/", ".config.json",
			"scheduled_tasks.json", "remote-settings.json",
		},
		Instructions: []string{"CLAUDE.md"},
		Documents: []Document{
			{Name: "settings.json", Plain: claudePreferences, Withheld: []string{
				"env.ANTHROPIC_*_KEY", "env.ANTHROPIC_*_TOKEN", "env.CLAUDE_CODE_OAUTH_TOKEN", "env.AWS_BEARER_TOKEN_BEDROCK",
			}},
			{
				Name: ".claude.json", ByFolder: "projects", Private: []string{"*"},
				Plain: []string{
					"theme", "editorMode", "verbose", "autoCompactEnabled", "numStartups", "firstStartTime",
					"hasCompletedOnboarding", "lastOnboardingVersion", "lastReleaseNotesSeen", "tipsHistory",
					"oauthAccount", "projects.*.lastSessionId",
				},
				Held: []string{
					"mcpServers", "env", "apiKeyHelper", "hooks", "statusLine", "primaryApiKey", "projects.*.mcpServers",
					"projects.*.allowedTools", "projects.*.enabledMcpjsonServers", "projects.*.enableAllProjectMcpServers",
				},
			},
			{Name: ".credentials.json", Private: []string{"*"}, Plain: []string{
				"claudeAiOauth.subscriptionType", "claudeAiOauth.rateLimitTier",
			}},
			{Name: "remote-settings.json", Private: []string{"*"}},
		},
		History: []string{"projects/", "plans/", "todos/", "tasks/", "history.jsonl"},
		ByPath:  "projects",
		Scratch: []string{
			"shell-snapshots/", "session-env/", "sessions/", "file-history/", "debug/", "cache/", "paste-cache/",
			"statsig/", "telemetry/", "downloads/", "ide/", "chrome/", "plugins/store/", "plugins/data/",
			"plugins/synced/", "skills/synced/",
		},
		Notes:   []string{"plans/", "projects/", "todos/", "tasks/"},
		Project: []string{".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks/"},
		Extensions: []string{
			".claude/skills/", ".claude/agents/", ".claude/commands/", ".claude/plugins/", ".claude/workflows/",
			".claude/scheduled_tasks.json", ".claude/launch.json",
		},
		Machine: []string{"etc/claude-code/", "Library/Application Support/ClaudeCode/"},
		Allowances: Document{
			Name:  ".claude/settings.local.json",
			Plain: []string{"permissions.allow", "enabledMcpjsonServers", "disabledMcpjsonServers"},
		},
	},
	Login: Login{
		Provider: "anthropic",
		Secrets: []Secret{
			{Access, ".credentials.json", "claudeAiOauth.accessToken"},
			{Refresh, ".credentials.json", "claudeAiOauth.refreshToken"},
			{APIKey, ".claude.json", "primaryApiKey"},
		},
		Expires:  "claudeAiOauth.expiresAt",
		Scopes:   "claudeAiOauth.scopes",
		Keychain: "Claude Code-credentials",
		Tokens: []Endpoint{
			{"platform.claude.com", "/v1/oauth/token"}, {"api.anthropic.com", "/api/oauth/claude_cli/create_api_key"},
		},
		Pages: []Endpoint{{"claude.com", "/cai/oauth/authorize"}, {"platform.claude.com", "/oauth/authorize"}},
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
			"WebSearch", "ListMcpResourcesTool", "ListAgents", "PushNotification", "ReadNotifications", "ReportFindings",
			"RefreshMcpTools", "Propose*", "RemoteTrigger", "Artifact",
		},
		Acts: []Act{
			{Tool: "RemoteTrigger", Parameter: "action", Unless: []string{"list", "get", "list_runs", "get_run_log"},
				Does: "sets up or starts an agent that runs elsewhere, with none of these rules"},
			{Tool: "Artifact", Parameter: "action", Does: "publishes or changes a page",
				Unless: []string{"list", "list_types", "list_assets", "read", "read_asset", "status", "watch", "unwatch"}},
			{Tool: "Agent", Parameter: "isolation", Unless: []string{"", "null", "worktree"},
				Does: "starts an agent that runs elsewhere, with none of these rules"},
			{Tool: "Task", Parameter: "isolation", Unless: []string{"", "null", "worktree"},
				Does: "starts an agent that runs elsewhere, with none of these rules"},
			{Tool: "ExitWorktree", Parameter: "discard_changes", Unless: []string{"", "null", "false"}, Discards: true,
				Does: "removes a worktree with its uncommitted changes and unmerged commits"},
		},
	},
	Hook:   Hook{DenialStart: preToolUse, DenialEnd: "}}", UncheckedMode: "bypassPermissions"},
	Stream: Stream{UserAgent: "claude-cli/"},
	Editor: &Editor{
		Flag: "--ide", Locks: "ide", PortVariable: "CLAUDE_CODE_SSE_PORT", Header: "X-Claude-Code-Ide-Authorization",
		Tools: []string{"openDiff", "close_tab", "closeAllDiffTabs", "openFile", "getDiagnostics"},
	},
	Managed: &Managed{Served: "/api/claude_code/settings"},
}

var claudePreferences = []string{
	"$schema", "model", "effortLevel", "alwaysThinkingEnabled", "fastMode", "theme", "editorMode", "verbose", "tui",
	"language", "outputStyle", "spinnerTipsEnabled", "showTurnDuration", "prefersReducedMotion", "autoCompactEnabled",
	"promptSuggestionEnabled", "includeCoAuthoredBy", "preferredNotifChannel", "terminalProgressBarEnabled",
}
