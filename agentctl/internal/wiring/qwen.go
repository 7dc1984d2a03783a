package wiring

import (
	"cmp"
	"maps"
	"path/filepath"

	"github.com/joho/godotenv"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
	"agentctl/broker/harness"
)

// Qwen wires Qwen Code.
func (catalog) Qwen() *Wiring {
	return &Wiring{Harness: harness.Named("qwen"), models: qwenModels, sandboxVariable: "QWEN_SANDBOX"}
}

// qwenModels reads the settings, and the user's .env, which outranks them. Neither changes a variable that is set.
func qwenModels(l *Launch, _ int, found *Models) {
	doc := readSettings(filepath.Join(l.state, "settings.json"))
	auth := func(key string) string { return settings.As[string](doc, settings.Path{"security", "auth", key}) }
	found.Vars["OPENAI_API_KEY"] = auth("apiKey")
	eachText(doc, "env.*", func(name, value string) { found.Vars[name] = value })
	usual, _ := godotenv.Read(filepath.Join(l.state, ".env")) // most users have none
	maps.Copy(found.Vars, usual)
	maps.DeleteFunc(found.Vars, func(name, value string) bool { return value == "" || l.getenv(name) != "" })

	found.Hosts = append(found.Hosts, api.ModelHost{Provider: "openai", URL: auth("baseUrl")})
	for _, path := range doc.Expand(settings.Path{"modelProviders", "*"}) {
		for _, model := range settings.As[[]struct {
			URL      string `json:"baseUrl"`
			Variable string `json:"envKey"`
		}](doc, path) {
			provider := path[1]
			if model.URL != "" { // a key goes only to the servers that are listed with it
				provider = cmp.Or(model.Variable, provider)
			}
			found.Hosts = append(found.Hosts, api.ModelHost{Provider: provider, URL: model.URL})
			found.Keys = append(found.Keys, harness.Key{Variable: model.Variable, Provider: provider})
		}
	}
}
