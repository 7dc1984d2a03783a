package harness

var codex = Harness{
	Name:     "codex",
	Title:    "Codex",
	Command:  "codex",
	Package:  "@openai/codex",
	Programs: []string{"codex/bin/codex.js", "codex-*-unknown-linux-*", "codex-*-apple-darwin"},
	Keys: []Key{
		{"CODEX_API_KEY", "openai", "api.openai.com"},
		{"OPENAI_API_KEY", "openai", "api.openai.com"},
	},
	RootsVariable: "CODEX_CA_CERTIFICATE",
	Preferences:   "com.openai.codex",
	Files: Files{
		Dir:         ".codex",
		Variable:    "CODEX_HOME",
		Credentials: []string{"auth.json", ".credentials.json", "secrets/"},
		Settings: []string{
			"config.toml", "*.toml", "hooks.json", "hooks/", "rules/", "plugins/", "skills/", "agents/", "prompts/",
			".env", "packages/",
		},
		Instructions: []string{"AGENTS.md", "AGENTS.override.md"},
		Documents: []Document{
			{
				Name: "config.toml", ByFolder: "projects", Private: []string{"projects.*.trust_level", "notice", "tui"},
				Plain: []string{
					"model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity", "personality",
					"plan_mode_reasoning_effort", "service_tier", "tui.theme", "tui.status_line", "tui.animations",
				},
			},
			{Name: "auth.json", Private: []string{"*"}, Plain: []string{"auth_mode", "tokens.account_id"}},
		},
		History: []string{"sessions/", "archived_sessions/", "history.jsonl", "session_index.jsonl"},
		Scratch: []string{
			"skills/.system/", "plugins/cache/openai-*/", "shell_snapshots/", "memories/", "worktrees/", "log/", "tmp/",
			".tmp/", "cache/", "vendor_imports/",
		},
		Notes:   []string{"memories/"},
		Project: []string{".codex/config.toml", ".codex/hooks.json", ".codex/rules/"},
		Extensions: []string{
			".codex/hooks/", ".codex/skills/", ".codex/agents/", ".codex/plugins/", ".codex/environments/",
			".codex/environments.toml", ".agents/skills/", ".agents/plugins/",
		},
		Machine: []string{"etc/codex/"},
	},
	Login: Login{
		Provider: "openai",
		Secrets: []Secret{
			{Access, "auth.json", "tokens.access_token"},
			{Refresh, "auth.json", "tokens.refresh_token"},
			{Identity, "auth.json", "tokens.id_token"},
			{APIKey, "auth.json", "OPENAI_API_KEY"},
		},
		Issued: "last_refresh",
		Tokens: []Endpoint{{"auth.openai.com", "/oauth/token"}},
		Steps:  []Endpoint{{"auth.openai.com", "/api/accounts/deviceauth"}},
		Pages:  []Endpoint{{"auth.openai.com", "/oauth/authorize"}},
	},
	Chores: []Endpoint{
		{"github.com", "/openai/plugins.git"},
		{"api.github.com", "/repos/openai/plugins"},
		{"api.github.com", "/repos/openai/codex/releases/latest"},
		{"raw.githubusercontent.com", "/openai/codex/main/announcement_tip.toml"},
		{"ab.chatgpt.com", "/otlp"},
	},
	Tools: Tools{
		Read:   []string{"read_file", "view_image"},
		Search: []string{"grep_files"},
		List:   []string{"list_dir"},
		Internal: []string{
			"update_plan", "request_user_input", "tool_search", "web_search", "wait", "sleep", "spawn_agent",
			"wait_agent", "close_agent", "resume_agent", "send_input", "send_message", "list_agents",
			"list_mcp_resource*", "create_goal", "get_goal", "update_goal", "followup_task", "interrupt_agent",
			"list_agent_models", "send_user_message*", "send_message_to_user*", "request_user_input_async", "clock__*",
			"curr_time", "get_context_remaining", "new_context*", "wait_for_environment", "list_available_plugins_to_install",
		},
	},
	Hook:   Hook{DenialStart: preToolUse, DenialEnd: "}}"},
	Stream: Stream{UserAgent: "codex", KeepAlive: "keepalive", Echoes: true},
}
