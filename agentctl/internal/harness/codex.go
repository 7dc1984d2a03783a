package harness

var codex = Harness{
	Name:    "codex",
	Title:   "Codex",
	Command: "codex",
	Package: "@openai/codex",
	Keys: []Key{
		{"CODEX_API_KEY", "api.openai.com"},
		{"OPENAI_API_KEY", "api.openai.com"},
	},
	State:        []string{".codex/"},
	HomeVariable: "CODEX_HOME",
	LoginHosts:   []string{"auth.openai.com"},
	wire:         func(*Launch) error { return nil },
}
