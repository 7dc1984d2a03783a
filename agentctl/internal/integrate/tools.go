package integrate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentctl/agentctl/internal/harness"
	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/level"
	"agentctl/platform/sensitive"
)

// A tool is what is particular to one harness's settings.
type tool struct {
	// minimum is the oldest version whose hooks and settings work as they are used here.
	minimum string
	// dir holds its settings, in the home directory and in a project.
	dir string
	// variableIsHome says that HomeVariable names dir's parent, not dir itself.
	variableIsHome bool
	// hooks adds the hook, and rules adds what restricts the tool, which Observe leaves out.
	hooks, rules func(*draft)
	// servers lists the tables of MCP servers for a project, or for the user.
	servers func(in *Integration, project string) []table
	// serverVariables is the key that lists what a server inherits, if it does not inherit everything.
	serverVariables string
	// bypasses looks through the settings that the tool would load here.
	bypasses func(*Integration) []level.Sighting
	// ignores says why the tool would silently pass over a JSON file that we can
	// edit, or returns "". It is nil for a tool that complains instead.
	ignores func(data []byte) string
	// trust is the variable that names the certificates it trusts.
	trust string
	// probe is the model request that verify sends, with %s for the text.
	probePath, probeBody string
}

// A table is an object in a settings file. A key of "*" stands for every key.
type table struct {
	file string
	path settings.Path
}

func toolNamed(name string) tool {
	switch name {
	case level.ClaudeCode:
		return tool{
			minimum: "2.1.295", dir: ".claude", trust: "NODE_EXTRA_CA_CERTS",
			hooks: claudeHooks, rules: claudeRules, servers: claudeServers, bypasses: claudeBypasses, ignores: claudeIgnores,
			probePath: "/v1/messages",
			probeBody: `{"model":"agentctl-probe","max_tokens":1,"messages":[{"role":"user","content":%s}]}`,
		}
	case level.Codex:
		return tool{
			minimum: "0.147.0", dir: ".codex", trust: "SSL_CERT_FILE", serverVariables: "env_vars",
			hooks: codexHooks, rules: codexRules, servers: serversIn("config.toml", "mcp_servers"), bypasses: codexBypasses, ignores: codexIgnores,
			probePath: "/v1/responses",
			probeBody: `{"model":"agentctl-probe","input":[{"role":"user","content":[{"type":"input_text","text":%s}]}]}`,
		}
	}
	return tool{
		minimum: "0.26.0", dir: ".gemini", variableIsHome: true, trust: "NODE_EXTRA_CA_CERTS",
		hooks: geminiHooks, rules: geminiRules, servers: serversIn("settings.json", "mcpServers"), bypasses: geminiBypasses,
		probePath: "/v1beta/models/agentctl-probe:generateContent",
		probeBody: `{"contents":[{"role":"user","parts":[{"text":%s}]}]}`,
	}
}

func serversIn(file, key string) func(*Integration, string) []table {
	return func(in *Integration, project string) []table {
		return []table{{filepath.Join(in.stateDir(project), file), settings.Path{key}}}
	}
}

const hookSeconds = int(api.HookTimeout / time.Second)

// forbidden lists the commands that a tool's own rules refuse. They matter most
// outside a run, where nothing else stands between an agent and its own limits.
func forbidden(profile action.Profile) []string {
	commands := []string{
		"agentctl approve", "agentctl passphrase", "agentctl unlock", "agentctl secret import", "agentctl mcp enroll",
		"agentctl policy set", "agentctl policy allow-host", "agentctl integrations install", "agentctl integrations remove",
	}
	if profile == action.Strict {
		commands = append(commands, "sudo", "su", "doas")
	}
	return commands
}

func claudeHooks(d *draft) {
	file := d.settingsFile("settings.json")
	d.hook(file, "PreToolUse", hookSeconds)
	d.hook(file, "SessionStart", 0)
}

// claudeDenials are in the user's settings and in the managed ones alike.
func claudeDenials(profile action.Profile) []string {
	rules := []string{
		"Read(~/.ssh/**)", "Read(~/.gnupg/**)", "Read(~/.aws/**)", "Read(~/.config/gcloud/**)", "Read(~/.kube/**)",
		"Read(~/.netrc)", "Read(~/.git-credentials)", "Read(~/.config/gh/hosts.yml)",
	}
	for place := range sensitive.All() {
		if place.Class == sensitive.Own && place.Root == sensitive.Home {
			rules = append(rules, "Read(~/"+place.Path+"/**)", "Edit(~/"+place.Path+"/**)")
		}
	}
	for _, command := range forbidden(profile) {
		rules = append(rules, "Bash("+command+":*)")
	}
	return rules
}

func claudeRules(d *draft) {
	type server struct {
		Name string `json:"serverName"`
	}
	file := d.settingsFile("settings.json")
	for _, rule := range claudeDenials(d.Profile) {
		file.add(settings.Path{"permissions", "deny"}, settings.Encode(rule))
	}
	d.mode(file, settings.Path{"permissions", "defaultMode"}, "default", "plan", "dontAsk")
	file.set(settings.Path{"enableAllProjectMcpServers"}, settings.Encode(false))
	for _, name := range d.Servers.Deny {
		file.add(settings.Path{"deniedMcpServers"}, settings.Encode(server{name}))
	}
	if d.Profile == action.Strict {
		file.set(settings.Path{"permissions", "disableBypassPermissionsMode"}, settings.Encode("disable"))
		file.list(settings.Path{"allowedMcpServers"})
		for _, name := range d.allowedServers() {
			file.add(settings.Path{"allowedMcpServers"}, settings.Encode(server{name}))
		}
	}
}

func claudeServers(in *Integration, project string) []table {
	if project != "" {
		return []table{{filepath.Join(project, ".mcp.json"), settings.Path{"mcpServers"}}}
	}
	file := filepath.Join(in.home, ".claude.json")
	if os.Getenv(in.HomeVariable) != "" {
		file = filepath.Join(in.stateDir(""), ".claude.json")
	}
	return []table{{file, settings.Path{"mcpServers"}}, {file, settings.Path{"projects", "*", "mcpServers"}}}
}

// codexHooks also records trust in each hook, without which Codex skips it.
// Codex knows a hook by its file and position, and trusts a hash of its content.
func codexHooks(d *draft) {
	file := d.settingsFile("hooks.json")
	for _, event := range [][2]string{{"PreToolUse", "pre_tool_use"}, {"SessionStart", "session_start"}} {
		hook := d.hook(file, event[0], hookSeconds)
		hook.Position = d.position(file, hook)
		key := fmt.Sprintf("%s:%s:%d:0", file.Path, event[1], hook.Position-1)
		d.file(filepath.Join(d.stateDir(""), "config.toml")).set(settings.Path{"hooks", "state", key, "trusted_hash"},
			settings.Encode(harness.CodexHookHash(event[1], hook.Command)))
	}
}

const ownFileNotice = "# Written by `agentctl integrations install`. Put your own rules in another file.\n"

func codexRules(d *draft) {
	file := d.settingsFile("config.toml")
	d.mode(file, settings.Path{"approval_policy"}, "on-request", "untrusted")
	for _, s := range d.configuredServers(d.Project) {
		if slices.Contains(d.Servers.Deny, s.name()) {
			file.set(s.path.Join("enabled"), settings.Encode(false))
		}
	}
	rules := d.settingsFile("rules/agentctl.rules")
	rules.Whole = ownFileNotice
	for _, command := range forbidden(d.Profile) {
		rules.Whole += fmt.Sprintf("prefix_rule(pattern = %s, decision = \"forbidden\")\n", settings.Encode(strings.Fields(command)))
	}
}

func geminiHooks(d *draft) {
	file := d.settingsFile("settings.json")
	d.hook(file, "BeforeTool", hookSeconds*1000)
	d.hook(file, "SessionStart", 0)
}

func geminiRules(d *draft) {
	file := d.settingsFile("settings.json")
	d.mode(file, settings.Path{"general", "defaultApprovalMode"}, "default", "plan")
	for _, name := range d.Servers.Deny {
		file.add(settings.Path{"mcp", "excluded"}, settings.Encode(name))
	}
	if d.Profile == action.Strict {
		file.set(settings.Path{"security", "disableYoloMode"}, settings.Encode(true))
		for _, name := range d.allowedServers() {
			file.add(settings.Path{"mcp", "allowed"}, settings.Encode(name))
		}
	}
	d.settingsFile("policies/agentctl.toml").Whole = fmt.Sprintf(
		"%s[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = %s\ndecision = \"deny\"\npriority = 900\n",
		ownFileNotice, settings.Encode(forbidden(d.Profile)))
}
