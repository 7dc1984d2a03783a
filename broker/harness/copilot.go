package harness

var copilot = Harness{
	Name:     "copilot",
	Title:    "Copilot CLI",
	Command:  "copilot",
	Package:  "@github/copilot",
	Programs: []string{"@github/copilot/npm-loader.js", "@github/copilot/index.js"},
	Keys: []Key{
		{Variable: "COPILOT_GITHUB_TOKEN", Provider: "copilot"},
		{Variable: "COPILOT_PROVIDER_API_KEY", Provider: "copilot-own"},
		{Variable: "COPILOT_PROVIDER_BEARER_TOKEN", Provider: "copilot-own"},
	},
	RootsVariable: "NODE_EXTRA_CA_CERTS",
	Env:           []string{"COPILOT_AUTO_UPDATE=false"},
	Files: Files{
		Dir:         ".copilot",
		Variable:    "COPILOT_HOME",
		Apart:       []string{".cache/copilot/", ".cache/Microsoft/"},
		Credentials: []string{"providers.json", "mcp-oauth-config/", "mcp-secrets/"},
		Settings: []string{
			"settings.json", "config.json", "mcp-config.json", "lsp-config.json", "agents/", "extensions/", "hooks/",
			"installed-plugins/", "skills/",
		},
		Instructions: []string{"copilot-instructions.md", "instructions/"},
		Documents: []Document{
			{Name: "settings.json", Plain: []string{"model", "effortLevel", "theme", "banner", "beep", "editorMode"}},
			{
				Name: "config.json", Private: []string{"*"}, Held: []string{"installedPlugins"},
				Withheld: []string{"copilotTokens", "copilot_tokens"},
			},
			{Name: "permissions-config.json", ByFolder: "locations", Private: []string{"*"}},
		},
		// A session's directory can hold extensions, so it is no plain history.
		Scratch: []string{"session-state/", "command-history-state/", "logs/", "ide/", "pkg/", "plugin-data/"},
		Notes:   []string{"session-state/"},
		Project: []string{
			".github/copilot/settings.json", ".github/copilot/settings.local.json", ".github/hooks/", ".github/mcp.json",
			".github/lsp.json",
		},
		Extensions: []string{".github/extensions/", ".github/agents/", ".github/skills/"},
	},
	Chores: []Endpoint{
		{"api.github.com", "/repos/github/copilot-cli/releases"},
		// Its built-in MCP server, which a stand-in does not open.
		{"api.githubcopilot.com", "/mcp"}, {"api.individual.githubcopilot.com", "/mcp"},
		{"api.business.githubcopilot.com", "/mcp"}, {"api.enterprise.githubcopilot.com", "/mcp"},
	},
	Tools: Tools{
		Read:   []string{"view"},
		Write:  []string{"create", "edit"},
		Search: []string{"grep", "rg"},
		List:   []string{"glob"},
		Internal: []string{
			"task", "skill", "report_intent", "ask_user", "read_bash", "list_bash", "stop_bash", "read_agent", "write_agent",
			"list_agents", "session_store_sql", "fetch_copilot_cli_documentation",
		},
	},
}
