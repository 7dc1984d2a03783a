package wiring

import (
	"path/filepath"

	"agentctl/broker/harness"
	"agentctl/broker/models"
)

// Pi wires pi.
func (catalog) Pi() *Wiring { return &Wiring{Harness: harness.Named("pi"), models: piModels} }

// piModels moves each stored key to its provider's usual variable, which pi reads when it has no stored one.
func piModels(l *Launch, _ int, found *Models) {
	eachText(readSettings(filepath.Join(l.state, "auth.json")), "*.key", func(name, key string) {
		if variable, literal := harness.Referent(key); !literal {
			key = l.getenv(variable)
		}
		if usual := models.Named(providerNamed(name)).Keys; len(usual) > 0 && key != "" {
			found.Vars[usual[0]] = key
		}
	})
}
