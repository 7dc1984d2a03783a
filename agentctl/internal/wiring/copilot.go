package wiring

import (
	"cmp"
	"path/filepath"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
	"agentctl/broker/harness"
)

// Copilot wires Copilot CLI.
func (catalog) Copilot() *Wiring {
	return &Wiring{Harness: harness.Named("copilot"), models: copilotModels}
}

// copilotModels finds the token that Copilot CLI would use. Its stand-in reaches Copilot, and not the rest of GitHub.
func copilotModels(l *Launch, _ int, found *Models) {
	doc := readSettings(filepath.Join(l.state, "config.json"))
	user := func(key string) string { return settings.As[string](doc, settings.Path{"lastLoggedInUser", key}) }
	stored := settings.As[string](doc, settings.Path{"copilotTokens", user("host") + ":" + user("login")})
	token := cmp.Or(l.getenv("COPILOT_GITHUB_TOKEN"), l.getenv("GH_TOKEN"), l.getenv("GITHUB_TOKEN"), stored)
	if token != "" {
		found.Vars["COPILOT_GITHUB_TOKEN"] = token
	}
	found.Hosts = append(found.Hosts, api.ModelHost{Provider: "copilot-own", URL: l.getenv("COPILOT_PROVIDER_BASE_URL")})
}
