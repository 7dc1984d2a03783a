package harness

var codex = Harness{
	Name:    "codex",
	Title:   "Codex",
	Command: "codex",
	Package: "@openai/codex",
	Keys: []Key{
		{"CODEX_API_KEY", "openai", "api.openai.com"},
		{"OPENAI_API_KEY", "openai", "api.openai.com"},
	},
	RootsVariable: "CODEX_CA_CERTIFICATE",
	Files: Files{
		Dir:         ".codex",
		Variable:    "CODEX_HOME",
		Credentials: []string{"auth.json", ".credentials.json"},
		Settings:    []string{"config.toml", "hooks.json", "rules/", "plugins/", ".env", "packages/"},
		Trust:       "config.toml",
		Notes:       []string{"memories/"},
		Project:     []string{".codex/config.toml", ".codex/hooks.json", ".codex/rules/"},
		Machine:     []string{"etc/codex/"},
	},
	Login: Login{
		Provider: "openai",
		File:     "auth.json",
		Tokens:   []Endpoint{{"auth.openai.com", "/oauth/token"}},
		Steps:    []Endpoint{{"auth.openai.com", "/api/accounts/deviceauth"}},
		Pages:    []Endpoint{{"auth.openai.com", "/oauth/authorize"}},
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
			"list_mcp_resource*", "create_goal", "get_goal", "update_goal",
		},
	},
	Hook:   Hook{DenialStart: preToolUse, DenialEnd: "}}"},
	Stream: Stream{UserAgent: "codex", KeepAlive: "keepalive", Echoes: true},
}
