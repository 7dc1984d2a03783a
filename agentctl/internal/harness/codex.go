package harness

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
)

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
	wire:         wireCodex,
}

// wireCodex defines the hook in command-line overrides, which outrank every
// file, and marks that one hook as trusted. Codex itself ignores the routing
// keys of a repository's configuration.
func wireCodex(l *Launch, program int, hook string) error {
	// A JSON string is also a TOML string.
	handler := fmt.Sprintf(`{type="command",command=%s,timeout=%.0f}`, encode(hook), api.HookTimeout.Seconds())
	hash := CodexHookHash("pre_tool_use", hook)
	state := fmt.Sprintf(`{"/<session-flags>/config.toml:pre_tool_use:0:0"={trusted_hash=%q}`, hash)
	for _, installed := range trustedAs(l, hash) {
		state += fmt.Sprintf(",%s={enabled=false}", encode(installed))
	}
	l.Command = slices.Insert(l.Command, program+1,
		"-c", "features.hooks=true", "-c", "hooks.PreToolUse=[{hooks=["+handler+"]}]", "-c", "hooks.state="+state+"}")
	return nil
}

// trustedAs lists the hooks that the user's configuration trusts with that hash.
// They are installed copies of ours. Codex would run each, and one approval lets
// a call pass the hook only once.
func trustedAs(l *Launch, hash string) (keys []string) {
	file := filepath.Join(cmp.Or(l.getenv("CODEX_HOME"), filepath.Join(l.getenv("HOME"), ".codex")), "config.toml")
	data, _ := os.ReadFile(file) // Codex itself reports a file that it cannot read
	doc, err := settings.Parse(file, data)
	if err != nil {
		return nil
	}
	state := settings.Path{"hooks", "state"}
	return slices.DeleteFunc(doc.Keys(state), func(key string) bool {
		return settings.As[string](doc, state.Join(key, "trusted_hash")) != hash || strings.HasPrefix(key, "/<session-flags>")
	})
}

// CodexHookHash is the trusted_hash of a command hook that has no matcher and
// the timeout api.HookTimeout. Codex skips a hook unless hooks.state holds its
// hash under the key FILE:EVENT:GROUP:HANDLER. event is spelled as in that key.
func CodexHookHash(event, command string) string {
	identity := fmt.Sprintf(`{"event_name":%s,"hooks":[{"async":false,"command":%s,"timeout":%.0f,"type":"command"}]}`,
		encode(event), encode(command), api.HookTimeout.Seconds())
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}
