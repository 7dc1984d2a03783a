package harness

var pi = Harness{
	Name:          "pi",
	Title:         "pi",
	Command:       "pi",
	Package:       "@earendil-works/pi-coding-agent",
	Programs:      []string{"pi-coding-agent/dist/cli.js", "pi-coding-agent/dist/bundle/cli.js"},
	AnyProvider:   true,
	RootsVariable: "NODE_EXTRA_CA_CERTS",
	Env:           []string{"PI_OFFLINE=1"},
	Files: Files{
		Dir:         ".pi/agent",
		Variable:    "PI_CODING_AGENT_DIR",
		Credentials: []string{"auth.json", "mcp-auth.json"},
		Settings: []string{
			"settings.json", "models.json", "mcp.json", "keybindings.json", "extensions/", "skills/", "prompts/",
			"npm/", "git/", "bin/",
		},
		Instructions: []string{"AGENTS.md", "AGENTS.override.md", "SYSTEM.md", "APPEND_SYSTEM.md"},
		Documents: []Document{
			{Name: "settings.json", Plain: []string{
				"theme", "defaultProvider", "defaultModel", "defaultThinkingLevel", "lastChangelogVersion", "hideThinkingBlock",
			}},
			{Name: "models.json", Providers: Providers{
				Key: "providers.*.apiKey", URL: "providers.*.baseUrl", Reference: "${%s}",
			}},
			{Name: "trust.json", Private: []string{"*"}},
		},
		History:    []string{"sessions/", "themes/"},
		Notes:      []string{"themes/"},
		Project:    []string{".pi/settings.json", ".pi/mcp.json", ".pi/npm/", ".pi/git/"},
		Extensions: []string{".pi/extensions/", ".pi/skills/", ".pi/prompts/"},
	},
	Tools: Tools{
		Read: []string{"read"}, Write: []string{"write", "edit"}, Search: []string{"grep"}, List: []string{"find", "ls"},
	},
}
