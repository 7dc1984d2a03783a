package harness

var qwen = Harness{
	Name:              "qwen",
	Title:             "Qwen Code",
	Command:           "qwen",
	Package:           "@qwen-code/qwen-code",
	Programs:          []string{"qwen-code/cli.js", "qwen-code/cli-entry.js"},
	AnyProvider:       true,
	RootsVariable:     "NODE_EXTRA_CA_CERTS",
	WorkspaceVariable: "QWEN_PROJECT_DIR",
	Env:               []string{"QWEN_USAGE_STATISTICS_ENABLED=false"},
	Files: Files{
		Dir:         ".qwen",
		Variable:    "QWEN_HOME",
		Credentials: []string{"oauth_creds.json", "mcp-oauth-tokens.json", "mcp-oauth-tokens-v2.json", ".env", "channels/"},
		Settings: []string{
			"settings.json", "extensions/", "commands/", "agents/", "skills/", "hooks/", "workflows/", "mods/", "rules/",
			"locales/", "output-styles/",
		},
		Instructions: []string{"QWEN.md", "memories/"},
		Documents: []Document{
			{
				Name: "settings.json", Plain: []string{"model.name", "ui.theme", "general.vimMode", "security.auth.selectedType"},
				Private: []string{"$version"}, Withheld: []string{"env.*KEY*", "env.*TOKEN", "security.auth.apiKey"},
			},
			{Name: "trustedFolders.json", Private: []string{"*"}},
			{Name: "extensions/extension-enablement.json", Private: []string{"*"}},
			{Name: "hookApprovals.json", Private: []string{"*"}},
		},
		History: []string{"projects/"},
		Scratch: []string{
			"tmp/", "debug/", "ide/", "updates/", "file-history/", "plans/", "todos/", "output-language.md",
		},
		Notes:   []string{"plans/", "projects/", "todos/", "tmp/"},
		Project: []string{".qwen/settings.json", ".qwen/extensions/", ".qwen/hooks/", ".qwen/.env", ".lsp.json"},
		Extensions: []string{
			".qwen/commands/", ".qwen/agents/", ".qwen/skills/", ".qwen/workflows/", ".qwen/mods/", ".qwen/sandbox.bashrc",
			".qwen/sandbox.Dockerfile",
		},
		Variables: []string{"QWEN_HOME", "QWEN_CODE_*", "QWEN_SANDBOX*"},
		Machine:   []string{"etc/qwen-code/", "Library/Application Support/QwenCode/"},
	},
	Tools: Tools{
		Read:    []string{"read_file", "zoom_image"},
		Write:   []string{"write_file", "edit", "notebook_edit"},
		Search:  []string{"grep_search"},
		List:    []string{"glob", "list_directory"},
		Forward: []string{"tool_call"},
		Internal: []string{
			"agent", "todo_write", "skill", "ask_user_question", "exit_plan_mode", "web_search", "tool_search", "task_stop",
			"cron_list", "list_agents", "get_context_remaining", "get_goal", "update_goal", "loop_wakeup", "prune_tool_result",
			"report_findings", "enter_worktree", "exit_worktree",
		},
		Acts: []Act{{
			Tool: "exit_worktree", Parameter: "discard_changes", Unless: []string{"", "null", "false"}, Discards: true,
			Does: "removes a worktree with its uncommitted changes and unmerged commits",
		}},
	},
}
