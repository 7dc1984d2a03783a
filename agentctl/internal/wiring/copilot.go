package wiring

import (
	"path/filepath"
	"strings"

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
	const variable = "COPILOT_GITHUB_TOKEN"
	doc := readSettings(filepath.Join(l.state, "config.json"))
	user := func(key string) string { return settings.As[string](doc, settings.Path{"lastLoggedInUser", key}) }
	stored := settings.As[string](doc, settings.Path{"copilotTokens", user("host") + ":" + user("login")})
	for _, token := range []string{stored, l.getenv("GITHUB_TOKEN"), l.getenv("GH_TOKEN"), l.getenv(variable)} {
		if token != "" && !strings.HasPrefix(token, "ghp_") { // it passes over a classic token
			found.Vars[variable] = token
		}
	}
	found.Hosts = append(found.Hosts, api.ModelHost{Provider: "copilot-own", URL: l.getenv("COPILOT_PROVIDER_BASE_URL")})
}
