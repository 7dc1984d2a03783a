package wiring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/broker/harness"
)

func TestUnderSeatbeltAHarnessMakesNoSandboxOfItsOwn(t *testing.T) {
	for command, want := range map[string]string{
		`claude --settings {"sandbox":{"enabled":true}}`: `"sandbox":{"enabled":false}`,
		"codex":                                       `-c sandbox_mode="danger-full-access"`,
		"codex exec -s workspace-write hi":            "exec -s danger-full-access hi",
		"codex --sandbox=workspace-write":             "--sandbox=danger-full-access",
		"codex exec -- -s read-only":                  "-- -s read-only",
		"codex -c sandbox_mode=workspace-write hello": "-c sandbox_mode=danger-full-access hello",
		"gemini --sandbox":                            "GEMINI_SANDBOX=false",
		"qwen":                                        "QWEN_SANDBOX=false",
	} {
		for _, seatbelt := range []bool{true, false} {
			l := newLaunch(t, strings.Fields(command)...)
			l.Seatbelt = seatbelt
			l.wire(t)
			given, _ := os.ReadFile(filepath.Join(l.Dir, "claude-settings.json"))
			got := strings.Join(append(l.Command, l.Env...), " ") + string(given)
			if strings.Contains(got, want) != (seatbelt || strings.Contains(command, want)) {
				t.Errorf("%s: wanted %s only under Seatbelt; with %v, got %s", command, want, seatbelt, got)
			}
		}
	}
}

func TestAReadOnlySandboxIsNotSilentlyDropped(t *testing.T) {
	for command, config := range map[string]string{"codex -s read-only": "", "codex": `sandbox_mode = "read-only"`} {
		l := newLaunch(t, strings.Fields(command)...)
		l.Seatbelt = true
		l.write(t, ".codex/config.toml", config)
		if err := For(harness.Detect(l.Command)).Wire(l); err == nil {
			t.Errorf("%s with %q: wanted a refusal; got %q", command, config, l.Command)
		}
	}
}
