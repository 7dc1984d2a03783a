package wiring

import (
	"cmp"
	"path/filepath"

	"agentctl/broker/harness"
)

// OpenCode wires OpenCode.
func (catalog) OpenCode() *Wiring {
	return &Wiring{
		Harness: harness.Named("opencode"),
		launch:  wireOpenCode,
		models: func(l *Launch, _ int, found *Models) {
			eachText(readSettings(openCodeLogins(l)), "*.key", found.store)
		},
	}
}

func openCodeLogins(l *Launch) string {
	return filepath.Join(cmp.Or(l.getenv("XDG_DATA_HOME"), l.getenv("HOME")+"/.local/share"), "opencode", "auth.json")
}

// wireOpenCode gives a confined OpenCode the stand-ins for its stored keys, in place of the file that it cannot read.
func wireOpenCode(l *Launch, _ int, _ string) error {
	logins := object{}
	eachText(readSettings(openCodeLogins(l)), "*.key", func(name, _ string) {
		if standIn := l.getenv(harness.StoredKeyVariable(name)); standIn != "" {
			logins[name] = encode(map[string]string{"type": "api", "key": standIn})
		}
	})
	if len(logins) > 0 && l.Copy != l.Own {
		l.setenv("OPENCODE_AUTH_CONTENT", string(encode(logins)))
	}
	return nil
}
