package harness

var gemini = Harness{
	Name:    "gemini",
	Title:   "Gemini CLI",
	Command: "gemini",
	Package: "@google/gemini-cli",
	Keys: []Key{
		{"GEMINI_API_KEY", "generativelanguage.googleapis.com"},
		{"GOOGLE_API_KEY", "generativelanguage.googleapis.com"},
	},
	State:        []string{".gemini/"},
	HomeVariable: "GEMINI_CLI_HOME",
	LoginHosts:   []string{"oauth2.googleapis.com"},
	wire:         func(*Launch) error { return nil },
}
