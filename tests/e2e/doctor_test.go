package e2e

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/tests/support/rig"
)

func TestDoctorNamesEachFaultAndItsFix(t *testing.T) {
	t.Parallel()
	h := rig.NewOrdinary(t)
	h.NeedSandbox()
	programs := filepath.Join(h.User, "bin")
	h.Env = append(h.Env, "PATH="+programs)
	examine := func(exit int, want ...string) {
		t.Helper()
		result := h.Run("doctor", "--json")
		var findings []struct{ Check, Status, Detail, Fix string }
		rig.Must(t, json.Unmarshal([]byte(result.Stdout), &findings, json.MatchCaseInsensitiveNames(true)))
		var lines string
		for _, f := range findings {
			if lines += f.Status + " " + f.Check + ": " + f.Detail + "\n"; f.Status != "ok" && f.Fix == "" {
				t.Errorf("%+v has no fix", f)
			}
		}
		for _, text := range want {
			if result.Exit != exit || !strings.Contains(lines, text) {
				t.Errorf("want status %d and %q, got %d:\n%s", exit, text, result.Exit, lines)
			}
		}
	}
	examine(0, "ok broker", "ok sandbox", "ok CA", "absent keystore", "absent sensor", "ok parent proxy: none", "absent codex", " root: ")

	h.Write(filepath.Join(programs, "claude"), "#!/bin/sh\necho 1.0.0")
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	h.Config(`{"proxy": "http://me:hunter2@` + proxy.Addr().String() + `"}`)
	examine(0, "warn claude-code: 1.0.0 is older", "ok parent proxy: "+proxy.Addr().String())
	proxy.Close()
	examine(1, "fail parent proxy")
	if shown := h.Run("doctor").Stdout; strings.Contains(shown, "hunter2") {
		t.Errorf("the proxy's password is in:\n%s", shown)
	}

	h.Config(`{"rutes": []}`)
	examine(1, "fail settings", `unknown key "rutes"`)
	h.OK("service", "stop")
	examine(1, "fail broker", `unknown key "rutes"`)
}
