package harness

var opencode = Harness{
	Name:          "opencode",
	Title:         "OpenCode",
	Command:       "opencode",
	Package:       "opencode-ai",
	Programs:      []string{"opencode.exe", "opencode-ai/bin/.opencode"},
	AnyProvider:   true,
	RootsVariable: "NODE_EXTRA_CA_CERTS",
	Env:           []string{"OPENCODE_DISABLE_AUTOUPDATE=1"},
	Files: Files{
		Dir:      ".config/opencode",
		Variable: "OPENCODE_CONFIG_DIR",
		Apart:    []string{".local/share/opencode/", ".cache/opencode/"},
		Logins:   []string{".local/share/opencode/auth.json", ".local/share/opencode/mcp-auth.json"},
		Settings: []string{
			"opencode.json", "opencode.jsonc", "config.json", "tui.json", "tui.jsonc", "package.json", "plugin/", "plugins/",
			"tool/", "tools/", "agent/", "agents/", "command/", "commands/", "skill/", "skills/", "mode/", "modes/", "themes/",
		},
		Instructions: []string{"AGENTS.md"},
		Documents: []Document{
			opencodeSettings("config.json"), opencodeSettings("opencode.json"), opencodeSettings("opencode.jsonc"),
			{Name: "package.json", Private: []string{"dependencies.@opencode-ai/plugin"}},
		},
		Scratch: []string{"node_modules/", "package-lock.json", "bun.lock"},
		Project: []string{
			"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc", ".opencode/tui.json",
			".opencode/tui.jsonc",
		},
		Extensions: []string{
			".opencode/plugin/", ".opencode/plugins/", ".opencode/tool/", ".opencode/tools/",
			".opencode/agent/", ".opencode/agents/", ".opencode/command/", ".opencode/commands/", ".opencode/skill/",
			".opencode/skills/", ".opencode/mode/", ".opencode/modes/", ".opencode/package.json", "tui.json", "tui.jsonc",
		},
		Machine: []string{"etc/opencode/", "Library/Application Support/opencode/"},
	},
	// At each start it looks in the user's registry for the library that plugins use.
	Chores: []Endpoint{{"models.opencode.ai", "/api.json"}, {AnyHost, "/@opencode-ai/plugin"}},
	Tools: Tools{
		Read:     []string{"read", "lsp"},
		Write:    []string{"write", "edit", "multiedit"},
		Search:   []string{"grep"},
		List:     []string{"glob", "list"},
		Internal: []string{"task", "todowrite", "todoread", "skill", "question", "websearch", "plan_enter", "plan_exit"},
	},
}

func opencodeSettings(name string) Document {
	return Document{
		Name: name, Plain: []string{"theme", "model", "small_model"}, Private: []string{"$schema"},
		Providers: Providers{Key: "provider.*.options.apiKey", URL: "provider.*.options.baseURL", Reference: "{env:%s}"},
	}
}
