package wiring

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/level"
)

// Codex wires Codex.
func (catalog) Codex() *Wiring {
	return &Wiring{
		Harness: harness.Named("codex"),
		launch:  wireCodex,
		models:  codexModels,
		flags: []sign{
			{"--dangerously-bypass-approvals-and-sandbox", always, level.AutoApprove},
			{"--yolo", always, level.AutoApprove},
			{"--oss", always, level.CloudProvider},
			{"-c", foreignOverride, level.ForeignBaseURL},
			{"--config", foreignOverride, level.ForeignBaseURL},
			{"--disable", mentions("hooks"), level.HooksOff},
			{"-c", hooksOverride, level.HooksOff},
			{"--config", hooksOverride, level.HooksOff},
		},
		Install: &Install{
			Minimum: "0.147.0", Hooks: codexHooks, Rules: codexRules, Bypasses: codexBypasses, Ignores: codexIgnores,
			Servers: serversIn("config.toml", "mcp_servers"), ServerVariables: "env_vars",
			ProbePath: "/v1/responses",
			ProbeBody: `{"model":"agentctl-probe","input":[{"role":"user","content":[{"type":"input_text","text":%s}]}]}`,
		},
	}
}

func hooksOverride(value string) bool {
	key, setting, _ := strings.Cut(strings.ReplaceAll(value, " ", ""), "=")
	if key == "features.hooks" {
		return setting != "true"
	}
	return key == "hooks" || key == "hooks.PreToolUse" || key == "hooks.state"
}

func foreignOverride(value string) bool {
	key, address, _ := strings.Cut(value, "=")
	return strings.HasSuffix(strings.TrimSpace(key), "base_url") && foreignURL(strings.Trim(address, ` "'`))
}

// wireCodex defines the hook in command-line overrides, which outrank every
// file, and marks that one hook as trusted. Codex itself ignores the routing
// keys of a repository's configuration.
func wireCodex(l *Launch, program int, hook string) error {
	aliasLocalServers(l, program)
	// A JSON string is also a TOML string.
	handler := fmt.Sprintf(`{type="command",command=%s,timeout=%.0f}`, encode(hook), api.HookTimeout.Seconds())
	config, hash := codexConfig(l), codexHookHash("pre_tool_use", hook)
	state := fmt.Sprintf(`{"/<session-flags>/config.toml:pre_tool_use:0:0"={trusted_hash=%q}`, hash)
	for _, installed := range trustedAs(config, hash) {
		state += fmt.Sprintf(",%s={enabled=false}", encode(installed))
	}
	l.Command = slices.Insert(l.Command, program+1,
		"-c", "features.hooks=true", "-c", "hooks.PreToolUse=[{hooks=["+handler+"]}]", "-c", "hooks.state="+state+"}",
		"-c", "mcp_servers="+routedServers(l, config))
	if l.Briefing != "" {
		own := settings.As[string](config, settings.Path{"developer_instructions"})
		text := encode(strings.TrimSpace(own + "\n\n" + l.Briefing))
		l.Command = slices.Insert(l.Command, program+1, "-c", "developer_instructions="+string(text))
	}
	if l.Seatbelt {
		return dropCodexSandbox(l, program, config)
	}
	return nil
}

// dropCodexSandbox leaves the confining to the run. That is as tight as workspace-write, but not as read-only.
func dropCodexSandbox(l *Launch, program int, config *settings.Document) error {
	const off = "danger-full-access"
	chosen := settings.As[string](config, settings.Path{"sandbox_mode"})
	for i := program + 1; i < len(l.Command) && l.Command[i] != "--"; i++ {
		name, value, joined := strings.Cut(l.Command[i], "=")
		switch {
		case joined && (name == "--sandbox" || name == "sandbox_mode"):
			chosen, l.Command[i] = value, name+"="+off
		case l.Command[i-1] == "-s", l.Command[i-1] == "--sandbox":
			chosen, l.Command[i] = l.Command[i], off
		}
	}
	if strings.Contains(chosen, "read-only") {
		return api.Errorf(api.Usage, "macOS cannot start Codex's read-only sandbox inside agentctl's").
			WithHint("give Codex --sandbox workspace-write, or keep its sandbox alone: agentctl run --no-sandbox -- codex")
	}
	l.Command = slices.Insert(l.Command, program+1, "-c", `sandbox_mode="`+off+`"`)
	return nil
}

// codexConfig is the user's configuration. Codex itself reports one that it cannot read.
func codexConfig(l *Launch) *settings.Document {
	file := filepath.Join(l.Own, "config.toml")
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
		return settings.As[string](config, state.Join(key, "trusted_hash")) != hash ||
			strings.HasPrefix(key, "/<session-flags>")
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

// codexHookHash is the trusted_hash of a command hook that has no matcher and
// the timeout api.HookTimeout. Codex skips a hook unless hooks.state holds its
// hash under the key FILE:EVENT:GROUP:HANDLER. event is spelled as in that key.
func codexHookHash(event, command string) string {
	identity := fmt.Sprintf(`{"event_name":%s,"hooks":[{"async":false,"command":%s,"timeout":%.0f,"type":"command"}]}`,
		encode(event), encode(command), api.HookTimeout.Seconds())
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}

// codexHooks also records trust in each hook, without which Codex skips it.
// Codex knows a hook by its file and position, and trusts a hash of its content.
func codexHooks(d Draft) {
	file := d.File("hooks.json")
	for _, event := range [][2]string{{"PreToolUse", "pre_tool_use"}, {"SessionStart", "session_start"}} {
		command, position := file.FixedHook(event[0], hookSeconds)
		key := settings.Path{"hooks", "state", fmt.Sprintf("%s:%s:%d:0", file.Name(), event[1], position), "trusted_hash"}
		d.UserFile("config.toml").Set(key, encode(codexHookHash(event[1], command)))
	}
}

func codexRules(d Draft) {
	file := d.File("config.toml")
	file.Mode(settings.Path{"approval_policy"}, "on-request", "untrusted")
	for _, server := range d.ConfiguredServers() {
		if slices.Contains(d.DeniedServers(), server[len(server)-1]) {
			file.Set(server.Join("enabled"), encode(false))
		}
	}
	rules := OwnFileNotice
	for _, command := range forbidden(d.Chosen()) {
		rules += fmt.Sprintf("prefix_rule(pattern = %s, decision = \"forbidden\")\n", encode(strings.Fields(command)))
	}
	d.File("rules/agentctl.rules").Fill(rules)
}

func codexBypasses(s *Survey) {
	for _, f := range s.each("config.toml") {
		f.where(level.HooksOff, "features.hooks", is("false"))
		f.where(level.ForeignBaseURL, "openai_base_url", foreignURL)
		f.where(level.CloudProvider, "model_provider", func(name string) bool { return name != "openai" })
		for _, hook := range f.Expand(settings.Path{"hooks", "state", "*"}) {
			if f.text(hook.Join("enabled")) == "false" && s.Manages(f.file, hook.Join("trusted_hash")) {
				s.saw(level.HooksOff, hook.String()+" in "+f.file)
			}
		}
	}
}

func codexIgnores(data []byte) string {
	var members map[string]jsontext.Value
	if json.Unmarshal(data, &members) != nil {
		return "comments, trailing commas or a byte-order mark"
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if key != "hooks" && key != "description" {
			return fmt.Sprintf("the unknown key %q", key)
		}
	}
	return ""
}
