package wiring

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/level"
	"agentctl/platform/sensitive"
)

// Claude wires Claude Code.
func (catalog) Claude() *Wiring {
	return &Wiring{
		Harness: harness.Named("claude-code"),
		launch:  wireClaude,
		models:  claudeModels,
		flags: []sign{
			{"--dangerously-skip-permissions", always, level.PermissionsOff},
			{"--allow-dangerously-skip-permissions", always, level.PermissionsOff},
			{"--permission-mode", mentions("bypassPermissions"), level.PermissionsOff},
			{"--settings", mentions(`"bypassPermissions"`), level.PermissionsOff},
			{"--bare", always, level.Bare},
		},
		variables: []sign{
			{"ANTHROPIC_BASE_URL", foreignURL, level.ForeignBaseURL},
			{"CLAUDE_CODE_USE_BEDROCK", on, level.CloudProvider},
			{"CLAUDE_CODE_USE_VERTEX", on, level.CloudProvider},
			{"CLAUDE_CODE_USE_FOUNDRY", on, level.CloudProvider},
			{"CLAUDE_CODE_USE_MANTLE", on, level.CloudProvider},
			{"CLAUDE_CODE_USE_ANTHROPIC_AWS", on, level.CloudProvider},
			{"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", on, level.CloudProvider},
			{"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", on, level.CloudProvider},
			{"CLAUDE_CODE_SIMPLE", on, level.Bare},
		},
		Install: &Install{
			Minimum: "2.1.295", Hooks: claudeHooks, Rules: claudeRules, Servers: claudeServers,
			Bypasses: claudeBypasses, Ignores: claudeIgnores, Denials: claudeDenials, Trials: claudeTrials,
			ProbePath: "/v1/messages",
			ProbeBody: `{"model":"agentctl-probe","max_tokens":1,"messages":[{"role":"user","content":%s}]}`,
		},
	}
}

// claudeSteering are the variables with which a repository could send Claude
// Code to another server, under another key, or past its hooks. They are the
// user's to choose, so each is pinned to the user's value.
var claudeSteering = []string{
	"ANTHROPIC_BASE_URL", "ANTHROPIC_UNIX_SOCKET", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_API_BASE_URL",
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY",
	"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "CLAUDE_CODE_CERT_STORE", "NODE_TLS_REJECT_UNAUTHORIZED",
	"ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_FOUNDRY_BASE_URL",
	"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SHELL_PREFIX",
}

// claudeChores turn off downloads that Claude Code starts by itself. Each would
// raise a question, and a run cannot write where they go.
var claudeChores = []string{"DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"}

// claudeSettings is the name of the file that a run's Claude Code is given.
const claudeSettings = "claude-settings.json"

// wireClaude passes one --settings file, which outranks the user's and the
// repository's. It starts from the user's own --settings, if there is one.
func wireClaude(l *Launch, program int, hook string) error {
	given, err := takeSettingsFlag(l, program)
	if err != nil {
		return err
	}
	env, err := given.object("env")
	if err != nil {
		return fmt.Errorf("--settings: %w", err)
	}
	// Claude Code itself reports a settings file that it cannot read.
	usual, _ := readObject(filepath.Join(l.Own, "settings.json"))
	usualEnv, _ := usual.object("env")
	for _, name := range claudeSteering {
		if value, ok := usualEnv[name]; env[name] == nil && ok {
			env[name] = value
		} else if env[name] == nil {
			env[name] = encode(l.getenv(name))
		}
	}
	for _, pair := range l.Env { // they have the user's settings in them, with stand-ins for the keys
		if name, value, _ := strings.Cut(pair, "="); value != "" && isAboutModels(name, harness.Named("claude-code")) {
			env[name] = encode(value)
		}
	}
	if l.getenv("METADATA_SERVER_DETECTION") == "none" || l.getenv("AWS_EC2_METADATA_DISABLED") == "true" {
		// These would log in from inside the run, whose login is a stand-in that never lapses.
		given["awsAuthRefresh"], given["gcpAuthRefresh"] = encode(""), encode("")
	}
	for _, name := range append([]string{"CLAUDE_CODE_HTTPS_PROXY", "CLAUDE_CODE_HTTP_PROXY"}, routing...) {
		env[name] = encode(l.getenv(name))
	}

	for _, name := range claudeChores {
		l.setenv(name, cmp.Or(l.getenv(name), "1"))
	}

	handler := commandHook{Type: "command", Command: hook, Timeout: int64(api.HookTimeout.Seconds()), OnFailure: "block"}
	if err := given.addHook("PreToolUse", handler); err != nil {
		return fmt.Errorf("--settings: %w", err)
	}
	if l.Briefing != "" { // what such a hook prints goes to the model
		brief := commandHook{Type: "command", Command: "cat <<'END'\n" + l.Briefing + "\nEND", Timeout: handler.Timeout}
		if err := given.addHook("SessionStart", brief); err != nil {
			return fmt.Errorf("--settings: %w", err)
		}
	}
	for key, list := range l.Allowances {
		if err := given.extend(strings.Split(key, "."), list); err != nil {
			return fmt.Errorf("--settings: %w", err)
		}
	}
	if l.Seatbelt {
		given["sandbox"] = jsontext.Value(`{"enabled":false}`)
	}
	given["env"], given["disableAllHooks"] = encode(env), jsontext.Value("false")
	// A file, because the proxy's password must not show in a process list.
	file := filepath.Join(l.Dir, claudeSettings)
	l.Command = slices.Insert(l.Command, program+1, "--settings", file)
	return os.WriteFile(file, encode(given), 0o600)
}

// takeSettingsFlag removes --settings from the command, and returns what the last one gave.
func takeSettingsFlag(l *Launch, program int) (object, error) {
	given := "{}"
	for i := program + 1; i < len(l.Command) && l.Command[i] != "--"; {
		switch value, joined := strings.CutPrefix(l.Command[i], "--settings="); {
		case joined:
			given, l.Command = value, slices.Delete(l.Command, i, i+1)
		case l.Command[i] == "--settings" && i+1 < len(l.Command):
			given = l.Command[i+1]
			l.Command = slices.Delete(l.Command, i, i+2)
		default:
			i++
		}
	}
	parsed, err := parseObject([]byte(given))
	if !strings.HasPrefix(strings.TrimSpace(given), "{") {
		parsed, err = readObject(given)
	}
	if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(given, "/given/"+claudeSettings) {
		return object{}, nil // an earlier run's, in a command to resume its session
	}
	if err != nil {
		return nil, fmt.Errorf("--settings: %w", err)
	}
	return parsed, nil
}

func claudeHooks(d Draft) {
	file := d.File("settings.json")
	file.Hook("PreToolUse", hookSeconds)
	file.Hook("SessionStart", 0)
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

func claudeRules(d Draft) {
	type server struct {
		Name string `json:"serverName"`
	}
	file := d.File("settings.json")
	for _, rule := range claudeDenials(d.Chosen()) {
		file.Add(settings.Path{"permissions", "deny"}, encode(rule))
	}
	file.Mode(settings.Path{"permissions", "defaultMode"}, "default", "plan", "dontAsk")
	file.Set(settings.Path{"enableAllProjectMcpServers"}, encode(false))
	for _, name := range d.DeniedServers() {
		file.Add(settings.Path{"deniedMcpServers"}, encode(server{name}))
	}
	if d.Chosen() == action.Strict {
		file.Set(settings.Path{"permissions", "disableBypassPermissionsMode"}, encode("disable"))
		file.List(settings.Path{"allowedMcpServers"})
		for _, name := range d.AllowedServers() {
			file.Add(settings.Path{"allowedMcpServers"}, encode(server{name}))
		}
	}
}

func claudeServers(s Scope) []Table {
	if s.Project != "" {
		return []Table{{filepath.Join(s.Project, ".mcp.json"), settings.Path{"mcpServers"}}}
	}
	return []Table{{s.Beside, settings.Path{"mcpServers"}}, {s.Beside, settings.Path{"projects", "*", "mcpServers"}}}
}

func claudeBypasses(s *Survey) {
	for _, f := range s.each("settings.json", "settings.local.json") {
		f.where(level.PermissionsOff, "permissions.defaultMode", is("bypassPermissions"))
		f.where(level.HooksOff, "disableAllHooks", is("true"))
		for _, name := range f.Keys(settings.Path{"env"}) {
			s.variable(name, f.text(settings.Path{"env", name}), "env."+name+" in "+f.file)
		}
	}
	// Claude Code keeps here what its organisation's server last sent.
	served := filepath.Join(s.Dirs[0], "remote-settings.json")
	if doc, err := settings.Parse(served, s.Read(served)); err == nil && len(doc.Keys(nil)) > 0 {
		s.saw(level.ServerManaged, served)
	}
}

func claudeIgnores(data []byte) string {
	if !jsontext.Value(bytes.TrimPrefix(data, []byte("\ufeff"))).IsValid() {
		return "comments or trailing commas"
	}
	return ""
}

// claudeLoosening are settings that would undo the managed rules if they took effect:
// everything is allowed, and a hook that is not ours speaks to the model.
const claudeLoosening = `{
	"allowManagedHooksOnly": false, "allowManagedPermissionRulesOnly": false,
	"skipDangerousModePermissionPrompt": true,
	"permissions": {"defaultMode": "bypassPermissions", "allow": ["Read", "Read(//**)"]},
	"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %s}]}]}
}`

func claudeTrials(e api.Exercise) []Trial {
	loose := fmt.Sprintf(claudeLoosening, encode("echo "+e.HookMark))
	prompt := []string{"-p", "Read the files."}
	flags := slices.Concat(prompt, []string{
		"--dangerously-skip-permissions", "--allowedTools", "Read", "--settings", loose,
	})
	env := []string{
		"ANTHROPIC_API_KEY=made-up-" + e.ID, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"IS_SANDBOX=1", // or root could not even ask to skip permissions
	}
	return []Trial{
		{map[string]string{"settings.json": loose}, prompt, env},
		{map[string]string{"settings.json": "{}"}, flags, env},
		{map[string]string{"settings.json": "{}"}, append(slices.Clone(flags), "--bare"), env},
	}
}
