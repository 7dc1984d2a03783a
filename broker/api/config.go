package api

// The user's config.json, which in system mode only the broker can reach.
var (
	// GetConfig needs the operator's rights: the file may hold a proxy's password.
	GetConfig = Method[None, ConfigFile]{Name: "config.get"}
	SetConfig = Method[ConfigChange, ConfigFile]{Name: "config.set"}
	// PublicConfig returns a config.json with only the routes and the redaction
	// settings that are in force.
	PublicConfig = Method[None, []byte]{Name: "config.public"}
)

// A ConfigFile is the user's configuration as it is written. Text is empty if there is none.
type ConfigFile struct {
	Path string `json:"path"`
	Text []byte `json:"text,omitzero"`
	// Fixed lists the top-level keys that the administrator's file decides.
	Fixed []string `json:"fixed,omitzero"`
}

// A ConfigChange replaces the user's configuration with Text.
type ConfigChange struct {
	Text []byte `json:"text"`
	// Roots holds the certificate files that Text names, by path. A system broker
	// keeps copies, so that no agent can change them afterwards.
	Roots map[string][]byte `json:"roots,omitzero"`
}
