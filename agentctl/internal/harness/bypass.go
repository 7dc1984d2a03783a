package harness

import (
	"net/url"
	"slices"
	"strings"

	"agentctl/broker/level"
)

// A sign is a flag or a variable that can weaken a harness.
type sign struct {
	harness string // empty for all
	name    string
	when    func(value string) bool
	bypass  level.Bypass
}

// flagSigns are matched against each argument, with what follows it or its "=".
var flagSigns = []sign{
	{level.ClaudeCode, "--dangerously-skip-permissions", always, level.PermissionsOff},
	{level.ClaudeCode, "--allow-dangerously-skip-permissions", always, level.PermissionsOff},
	{level.ClaudeCode, "--permission-mode", mentions("bypassPermissions"), level.PermissionsOff},
	{level.ClaudeCode, "--settings", mentions(`"bypassPermissions"`), level.PermissionsOff},
	{level.ClaudeCode, "--bare", always, level.Bare},
	{level.Codex, "--dangerously-bypass-approvals-and-sandbox", always, level.AutoApprove},
	{level.Codex, "--yolo", always, level.AutoApprove},
	{level.Codex, "--oss", always, level.CloudProvider},
	{level.Codex, "-c", foreignOverride, level.ForeignBaseURL},
	{level.Codex, "--config", foreignOverride, level.ForeignBaseURL},
	{level.Codex, "--disable", mentions("hooks"), level.HooksOff},
	{level.Codex, "-c", hooksOverride, level.HooksOff},
	{level.Codex, "--config", hooksOverride, level.HooksOff},
	{level.Gemini, "--yolo", always, level.AutoApprove},
	{level.Gemini, "-y", always, level.AutoApprove},
	{level.Gemini, "--approval-mode", mentions("yolo"), level.AutoApprove},
}

var variableSigns = []sign{
	{"", "NODE_TLS_REJECT_UNAUTHORIZED", func(value string) bool { return value == "0" }, level.TLSOff},
	{level.ClaudeCode, "ANTHROPIC_BASE_URL", ForeignURL, level.ForeignBaseURL},
	{level.ClaudeCode, "CLAUDE_CODE_USE_BEDROCK", on, level.CloudProvider},
	{level.ClaudeCode, "CLAUDE_CODE_USE_VERTEX", on, level.CloudProvider},
	{level.ClaudeCode, "CLAUDE_CODE_USE_FOUNDRY", on, level.CloudProvider},
	{level.ClaudeCode, "CLAUDE_CODE_USE_MANTLE", on, level.CloudProvider},
	{level.ClaudeCode, "CLAUDE_CODE_USE_ANTHROPIC_AWS", on, level.CloudProvider},
	{level.ClaudeCode, "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", on, level.CloudProvider},
	{level.ClaudeCode, "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", on, level.CloudProvider},
	{level.ClaudeCode, "CLAUDE_CODE_SIMPLE", on, level.Bare},
	{level.Gemini, "GOOGLE_GEMINI_BASE_URL", ForeignURL, level.ForeignBaseURL},
	{level.Gemini, "GOOGLE_GENAI_USE_VERTEXAI", on, level.CloudProvider},
}

func always(string) bool { return true }

func on(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

func mentions(word string) func(string) bool {
	return func(value string) bool { return strings.Contains(value, word) }
}

func hooksOverride(value string) bool {
	key, setting, _ := strings.Cut(strings.ReplaceAll(value, " ", ""), "=")
	return key == "features.hooks" && setting != "true" || key == "hooks" || key == "hooks.PreToolUse" || key == "hooks.state"
}

func foreignOverride(value string) bool {
	key, address, _ := strings.Cut(value, "=")
	return strings.HasSuffix(strings.TrimSpace(key), "base_url") && ForeignURL(strings.Trim(address, ` "'`))
}

// ForeignURL reports whether a base URL is set, and to something other than a
// harness's own provider over HTTPS.
func ForeignURL(base string) bool {
	u, err := url.Parse(base)
	if err == nil && u.Scheme == "https" {
		for _, h := range All() {
			if strings.EqualFold(strings.TrimSuffix(u.Host, ":443"), h.Keys[0].Host) {
				return false
			}
		}
	}
	return base != ""
}

// Sightings lists the bypasses in a harness's arguments and environment, each
// with the flag or variable that shows it. It never returns a value.
func (h *Harness) Sightings(args, env []string) (found []level.Sighting) {
	look := func(signs []sign, name, value string) {
		for _, s := range signs {
			if s.name == name && (s.harness == "" || s.harness == h.Name) && s.when(value) {
				found = append(found, level.Sighting{Bypass: s.bypass, Where: name})
			}
		}
	}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		look(flagSigns, name, value)
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		look(variableSigns, name, value)
	}
	return found
}

// Bypasses is what a launcher reports of a launch by the named harness.
func Bypasses(name string, args, env []string) (found []level.Bypass) {
	if h := Named(name); h != nil {
		for _, s := range h.Sightings(args, env) {
			found = append(found, s.Bypass)
		}
	}
	return found
}
