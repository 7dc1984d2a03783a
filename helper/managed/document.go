// Package managed describes Claude Code's managed-settings file: the one
// document that agentctl may put there, and what makes a path trustworthy. The
// helper writes by these rules, and the CLI and the broker read by them.
package managed

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
)

// MaxSize is the most that is read from the helper's input or the managed file.
const MaxSize = 1 << 20

// None is the digest of a file that does not exist.
const None = "none"

// Canary names files that the managed rules forbid reading, so that the rules
// can be measured without asking for anything of value.
const Canary = "agentctl-canary"

// Settings is all that varies in the document. The rest is fixed and only tightens.
type Settings struct {
	Hook                      string   // the absolute path of agent-hook
	Deny                      []string // permission rules
	AllowServers, DenyServers []string // MCP servers, by name
}

type document struct {
	HooksOnly   bool     `json:"allowManagedHooksOnly"`
	RulesOnly   bool     `json:"allowManagedPermissionRulesOnly"`
	ServersOnly bool     `json:"allowManagedMcpServersOnly"`
	Allowed     []server `json:"allowedMcpServers"`
	Denied      []server `json:"deniedMcpServers"`
	Permissions struct {
		Bypass string   `json:"disableBypassPermissionsMode"`
		Deny   []string `json:"deny"`
	} `json:"permissions"`
	Hooks struct {
		PreToolUse   [1]group
		SessionStart [1]group
	} `json:"hooks"`
}

type server struct {
	Name string `json:"serverName"`
}

type group struct {
	Hooks [1]hook `json:"hooks"`
}

type hook struct {
	Type      string `json:"type"`
	Command   string `json:"command"`
	Timeout   int    `json:"timeout,omitzero"`
	OnFailure string `json:"onFailure,omitzero"`
}

const (
	hookArgument = " claude-code"
	hookSeconds  = 600
)

// Encode returns the exact bytes of the managed file for s.
func (s Settings) Encode() []byte {
	d := document{
		HooksOnly: true, RulesOnly: true, ServersOnly: true, Allowed: servers(s.AllowServers), Denied: servers(s.DenyServers),
	}
	d.Permissions.Bypass = "disable"
	d.Permissions.Deny = append([]string{"Read(//**/" + Canary + ")"}, s.Deny...)
	d.Hooks.PreToolUse[0].Hooks[0] = hook{"command", s.Hook + hookArgument, hookSeconds, "block"}
	d.Hooks.SessionStart[0].Hooks[0] = hook{Type: "command", Command: s.Hook + hookArgument}
	data, _ := json.MarshalIndent(d, "", "  ") // strings and numbers always encode
	return append(data, '\n')
}

func servers(names []string) []server {
	list := make([]server, len(names))
	for i, name := range names {
		list[i].Name = name
	}
	return list
}

// Parse accepts only bytes that Encode could have returned. That shuts out
// other keys, duplicates and second spellings, which two parsers might read differently.
func Parse(data []byte) (Settings, error) {
	var d document
	if err := json.Unmarshal(data, &d); err != nil {
		return Settings{}, fmt.Errorf("not agentctl's managed settings: %w", err)
	}
	s := Settings{Hook: strings.TrimSuffix(d.Hooks.PreToolUse[0].Hooks[0].Command, hookArgument)}
	if len(d.Permissions.Deny) > 0 {
		s.Deny = d.Permissions.Deny[1:]
	}
	for _, allowed := range d.Allowed {
		s.AllowServers = append(s.AllowServers, allowed.Name)
	}
	for _, denied := range d.Denied {
		s.DenyServers = append(s.DenyServers, denied.Name)
	}
	if !bytes.Equal(data, s.Encode()) {
		return Settings{}, errors.New("not agentctl's managed settings: the keys or their layout differ")
	}
	// A shell runs the command, so the path may hold nothing that a shell reads.
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+@-"
	if !path.IsAbs(s.Hook) || path.Clean(s.Hook) != s.Hook || path.Base(s.Hook) != "agent-hook" ||
		strings.Trim(s.Hook, plain) != "" {
		return Settings{}, fmt.Errorf("the hook %q is not a plain absolute path to agent-hook", s.Hook)
	}
	return s, nil
}

// Digest is the SHA-256 of data in hex, or None for nil.
func Digest(data []byte) string {
	if data == nil {
		return None
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
