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
	config, hash := codexConfig(l), CodexHookHash("pre_tool_use", hook)
	state := fmt.Sprintf(`{"/<session-flags>/config.toml:pre_tool_use:0:0"={trusted_hash=%q}`, hash)
	for _, installed := range trustedAs(config, hash) {
		state += fmt.Sprintf(",%s={enabled=false}", encode(installed))
	}
	l.Command = slices.Insert(l.Command, program+1,
		"-c", "features.hooks=true", "-c", "hooks.PreToolUse=[{hooks=["+handler+"]}]", "-c", "hooks.state="+state+"}",
		"-c", "mcp_servers="+routedServers(l, config))
	return nil
}

// codexConfig is the user's configuration. Codex itself reports one that it cannot read.
func codexConfig(l *Launch) *settings.Document {
	file := filepath.Join(cmp.Or(l.getenv("CODEX_HOME"), filepath.Join(l.getenv("HOME"), ".codex")), "config.toml")
	data, _ := os.ReadFile(file)
	if doc, err := settings.Parse(file, data); err == nil {
		return doc
	}
	return new(settings.Document)
}

// trustedAs lists the hooks that are trusted with that hash. They are installed
// copies of ours. Codex would run each, and one approval lets a call pass the
// hook only once.
func trustedAs(config *settings.Document, hash string) []string {
	state := settings.Path{"hooks", "state"}
	return slices.DeleteFunc(config.Keys(state), func(key string) bool {
		return settings.As[string](config, state.Join(key, "trusted_hash")) != hash || strings.HasPrefix(key, "/<session-flags>")
	})
}

// routedServers has each stdio MCP server inherit the run's routing. Codex gives
// a server few variables besides those that its entry lists.
func routedServers(l *Launch, config *settings.Document) string {
	var servers []string
	for _, name := range config.Keys(settings.Path{"mcp_servers"}) {
		server := settings.Path{"mcp_servers", name}
		listed := settings.As[[]string](config, server.Join("env_vars"))
		// A list with tables in it is for a remote server, and stays as it is.
		if config.Get(server.Join("command")) != nil && (listed != nil || config.Get(server.Join("env_vars")) == nil) {
			servers = append(servers, fmt.Sprintf("%s={env_vars=%s}", encode(name), encode(append(listed, l.inherited()...))))
		}
	}
	return "{" + strings.Join(servers, ",") + "}"
}

// CodexHookHash is the trusted_hash of a command hook that has no matcher and
// the timeout api.HookTimeout. Codex skips a hook unless hooks.state holds its
// hash under the key FILE:EVENT:GROUP:HANDLER. event is spelled as in that key.
func CodexHookHash(event, command string) string {
	identity := fmt.Sprintf(`{"event_name":%s,"hooks":[{"async":false,"command":%s,"timeout":%.0f,"type":"command"}]}`,
		encode(event), encode(command), api.HookTimeout.Seconds())
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}
