package harness

var gemini = Harness{
	Name:     "gemini",
	Title:    "Gemini CLI",
	Command:  "gemini",
	Package:  "@google/gemini-cli",
	Programs: []string{"gemini-cli/bundle/gemini.js", "gemini-cli/dist/index.js"},
	Keys: []Key{
		{"GEMINI_API_KEY", "gemini", "generativelanguage.googleapis.com"},
		{"GOOGLE_API_KEY", "gemini", "generativelanguage.googleapis.com"},
	},
	RootsVariable:     "NODE_EXTRA_CA_CERTS",
	WorkspaceVariable: "GEMINI_PROJECT_DIR",
	Files: Files{
		Dir:            ".gemini",
		Variable:       "GEMINI_CLI_HOME",
		VariableIsHome: true,
		Credentials: []string{
			"oauth_creds.json", "mcp-oauth-tokens.json", "a2a-oauth-tokens.json", "gemini-credentials.json",
		},
		Settings: []string{
			"settings.json", "extensions/", "policies/", "commands/", "agents/", "skills/", "hooks/", "keybindings.json",
			".env",
		},
		Instructions: []string{"GEMINI.md"},
		Documents: []Document{
			{Name: "settings.json", Plain: []string{
				"model.name", "ui", "general.vimMode", "general.previewFeatures", "ide.hasSeenNudge",
				"security.auth.selectedType",
			}},
			{Name: "oauth_creds.json", Plain: []string{"token_type", "scope"}},
			{Name: "google_accounts.json", Plain: []string{"active", "old"}},
			{Name: "projects.json", ByFolder: "projects", Private: []string{"*"}},
			{Name: "trustedFolders.json", Private: []string{"*"}},
			{Name: "trusted_hooks.json", Private: []string{"*"}},
			{Name: "state.json", Private: []string{"*"}},
		},
		History: []string{"tmp/"},
		Scratch: []string{"tmp/bin/", "bin/", "history/", "antigravity*/", "cli-browser-profile/"},
		Notes:   []string{"tmp/"},
		Project: []string{".gemini/settings.json", ".gemini/extensions/", ".gemini/policies/", ".gemini/.env"},
		Extensions: []string{
			".gemini/commands/", ".gemini/agents/", ".gemini/skills/", ".gemini/hooks/", ".gemini/sandbox.bashrc",
			".gemini/sandbox.Dockerfile", ".gemini/sandbox.venv/", ".agents/skills/",
		},
		Variables: []string{
			"GEMINI_CLI_*", "GEMINI_SANDBOX*", "SANDBOX_*", "BUILD_SANDBOX", "NODE_OPTIONS", "BASH_ENV", "LD_*", "DYLD_*",
			"GIT_CONFIG*", "GIT_*_COMMAND", "GIT_EXTERNAL_DIFF", "GIT_DIR", "GOOGLE_*_BASE_URL", "CODE_ASSIST_ENDPOINT",
			"BROWSER", "EDITOR", "VISUAL",
		},
		Machine: []string{"etc/gemini-cli/", "Library/Application Support/GeminiCli/"},
	},
	Login: Login{
		Provider: "gemini",
		Secrets: []Secret{
			{Access, "oauth_creds.json", "access_token"},
			{Refresh, "oauth_creds.json", "refresh_token"},
			{Identity, "oauth_creds.json", "id_token"},
		},
		Expires: "expiry_date",
		Tokens:  []Endpoint{{"oauth2.googleapis.com", "/token"}, {"oauth2.googleapis.com", "/tokeninfo"}},
		Steps:   []Endpoint{{"www.googleapis.com", "/oauth2/v2/userinfo"}},
		Env:     []string{"NO_BROWSER=true"},
	},
	Chores: []Endpoint{{"play.googleapis.com", "/log"}},
	Tools: Tools{
		Read:   []string{"read_file"},
		Write:  []string{"write_file", "replace"},
		Search: []string{"grep_search", "search_file_content", "read_many_files"},
		List:   []string{"glob", "list_directory"},
		Internal: []string{
			"write_todos", "save_memory", "google_web_search", "ask_user", "activate_skill", "enter_plan_mode",
			"exit_plan_mode", "get_internal_docs", "invoke_agent", "codebase_investigator", "cli_help", "update_topic",
			"complete_task", "tracker_*", "list_background_processes", "read_background_output",
		},
	},
	Hook:   Hook{DenialStart: `{"decision":"deny","reason":`, DenialEnd: "}"},
	Stream: Stream{UserAgent: "geminicli"},
}
