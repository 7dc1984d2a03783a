package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
)

var claude = Harness{
	Name:    "claude-code",
	Title:   "Claude Code",
	Command: "claude",
	Package: "@anthropic-ai/claude-code",
	Keys: []Key{
		{"ANTHROPIC_API_KEY", "api.anthropic.com"},
		{"ANTHROPIC_AUTH_TOKEN", "api.anthropic.com"},
		{"CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com"},
	},
	State:        []string{".claude/", ".claude.json"},
	HomeVariable: "CLAUDE_CONFIG_DIR",
	wire:         wireClaude,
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
	"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SHELL_PREFIX",
}

// claudeChores turn off downloads that Claude Code starts by itself. Each would
// raise a question, and a run cannot write where they go.
var claudeChores = []string{"DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"}

// wireClaude passes one --settings file, which outranks the user's and the
// repository's. It starts from the user's own --settings, if there is one.
func wireClaude(l *Launch, program int, hook string) error {
	settings, err := takeSettingsFlag(l, program)
	if err != nil {
		return err
	}
	env, err := settings.object("env")
	if err != nil {
		return fmt.Errorf("--settings: %w", err)
	}
	// Claude Code itself reports a settings file that it cannot read.
	usual, _ := readObject(filepath.Join(cmp.Or(l.getenv("CLAUDE_CONFIG_DIR"), filepath.Join(l.getenv("HOME"), ".claude")), "settings.json"))
	usualEnv, _ := usual.object("env")
	for _, name := range claudeSteering {
		if value, ok := usualEnv[name]; env[name] == nil && ok {
			env[name] = value
		} else if env[name] == nil {
			env[name] = encode(l.getenv(name))
		}
	}
	for _, name := range append([]string{"CLAUDE_CODE_HTTPS_PROXY", "CLAUDE_CODE_HTTP_PROXY"}, routing...) {
		env[name] = encode(l.getenv(name))
	}

	for _, name := range claudeChores {
		l.setenv(name, cmp.Or(l.getenv(name), "1"))
	}

	handler := commandHook{Type: "command", Command: hook, Timeout: int64(api.HookTimeout.Seconds()), OnFailure: "block"}
	if err := settings.addHook("PreToolUse", handler); err != nil {
		return fmt.Errorf("--settings: %w", err)
	}
	settings["env"], settings["disableAllHooks"] = encode(env), jsontext.Value("false")
	// A file, because the proxy's password must not show in a process list.
	file := filepath.Join(l.Dir, "claude-settings.json")
	l.Command = slices.Insert(l.Command, program+1, "--settings", file)
	return os.WriteFile(file, encode(settings), 0o600)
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
	settings, err := parseObject([]byte(given))
	if !strings.HasPrefix(strings.TrimSpace(given), "{") {
		settings, err = readObject(given)
	}
	if err != nil {
		return nil, fmt.Errorf("--settings: %w", err)
	}
	return settings, nil
}
