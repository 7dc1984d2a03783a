package main

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentctl/broker/harness"
)

func TestOutsideARunACallIsRefusedOnlyIfTheAdministratorMayRequireOne(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"require_run": true}`)
	h, path := harness.Named("claude-code"), filepath.Join(t.TempDir(), "policy.json")
	if got := outsideRun(h, path); got != "" {
		t.Errorf("with no file: got %q, want no refusal", got)
	}
	for text, want := range map[string]bool{
		`{"require_run": true}`: true, "\ufeff{\r\n\"require_run\" :true, }// ours": true, wide: true,
		`{"require_run": true`: true, `{"require_run": "yes"}`: true,
		`{"require_run": false}`: false, "{\n// \"require_run\": true\n}": false, `[]`: false, `{"rules": [`: false,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := outsideRun(h, path); (got != "") != want {
			t.Errorf("%q: got %q, want refused = %v", text, got, want)
		}
	}
}
