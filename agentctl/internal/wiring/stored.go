package wiring

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/models"
)

// readSettings returns an empty document for a file that is missing or unsound, which the harness itself reports.
func readSettings(file string) *settings.Document {
	data, _ := os.ReadFile(file)
	doc, err := settings.Parse(file, data)
	if err != nil {
		doc, _ = settings.Parse(file, nil)
	}
	return doc
}

// eachText calls found for each text at a dotted key, with the name that its "*" stood for.
func eachText(doc *settings.Document, key string, found func(name, text string)) {
	pattern := strings.Split(key, ".")
	for _, path := range doc.Expand(pattern) {
		if text := settings.As[string](doc, path); text != "" {
			found(path[slices.Index(pattern, "*")], text)
		}
	}
}

// providerNamed returns agentctl's name for a provider that a harness's settings name.
func providerNamed(name string) string {
	return cmp.Or(map[string]string{"google": models.Gemini, "github-copilot": models.Copilot}[name], name)
}

// store takes a key that the user has stored for a provider, so that its variable gets a stand-in.
func (m *Models) store(name, key string) {
	m.Vars[harness.StoredKeyVariable(name)] = key
	m.Keys = append(m.Keys, harness.Key{Variable: harness.StoredKeyVariable(name), Provider: providerNamed(name)})
}

// readProviders finds the providers that the harness's documents set up.
func (m *Models) readProviders(l *Launch, files *harness.Files) {
	for _, d := range files.Documents {
		if d.Providers.Key == "" {
			continue
		}
		doc := readSettings(filepath.Join(l.state, d.Name))
		eachText(doc, d.Providers.URL, func(name, address string) {
			if variable, _ := harness.Referent(address); variable != "" {
				address = l.getenv(variable)
			}
			m.Hosts = append(m.Hosts, api.ModelHost{Provider: providerNamed(name), URL: address})
		})
		eachText(doc, d.Providers.Key, func(name, key string) {
			if variable, literal := harness.Referent(key); literal {
				m.store(name, key)
			} else if variable != "" {
				m.Keys = append(m.Keys, harness.Key{Variable: variable, Provider: providerNamed(name)})
			}
		})
	}
}
