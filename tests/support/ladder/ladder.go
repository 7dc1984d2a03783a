// Package ladder reads a tool's protection level in tests, through the CLI.
package ladder

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agentctl/broker/level"
	"agentctl/tests/support/rig"
)

// A Tool is one harness in a scratch home.
type Tool struct {
	*rig.Home
	Name string
}

// Status is what `integrations status --json` prints.
type Status struct {
	Level     level.Level `json:"level"`
	State     level.State `json:"state"`
	Protected bool        `json:"protected"`
	Headline  string      `json:"headline"`
	Evidence  []Evidence  `json:"evidence"`
	Warnings  []string    `json:"warnings"`
	Ended     int64       `json:"protection_ended_at_unix_secs"`
}

// Evidence is one line of a Status.
type Evidence struct {
	Kind   level.Kind   `json:"kind"`
	Detail string       `json:"detail"`
	Bypass level.Bypass `json:"bypass"`
}

// Has reports whether evidence of that kind mentions text.
func (s Status) Has(kind level.Kind, text string) bool {
	return slices.ContainsFunc(s.Evidence, func(e Evidence) bool { return e.Kind == kind && strings.Contains(e.Detail, text) })
}

// Warns reports whether a warning mentions text.
func (s Status) Warns(text string) bool {
	return strings.Contains(strings.Join(s.Warnings, "\n"), text)
}

// Status reads the tool's status, whatever the exit code.
func (t Tool) Status() (s Status) {
	t.T.Helper()
	if result := t.Run("integrations", "status", t.Name, "--json"); json.Unmarshal([]byte(result.Stdout), &s) != nil {
		t.T.Fatalf("status: %+v", result)
	}
	return s
}

// At requires a level with no overriding state.
func (t Tool) At(want level.Level) Status {
	t.T.Helper()
	s := t.Status()
	if s.Level != want || s.State != "" || s.Protected == want.Below(level.Integrated) {
		t.T.Fatalf("want %s, got %+v", want, s)
	}
	return s
}

// Fallen requires a level under an overriding state, with Absent evidence that mentions why.
func (t Tool) Fallen(want level.Level, state level.State, why string) Status {
	t.T.Helper()
	s := t.Status()
	if s.Level != want || s.State != state || s.Protected || s.Headline != level.NotProtected || !s.Has(level.Absent, why) {
		t.T.Fatalf("want %s, %s and %q, got %+v", want, state, why, s)
	}
	return s
}

// Do runs an integrations command on the tool, and requires success.
func (t Tool) Do(command string, flags ...string) string {
	t.T.Helper()
	return t.OK(append([]string{"integrations", command, t.Name}, flags...)...)
}

// Refused requires an integrations command to end with that code, and to say why.
func (t Tool) Refused(code int, why, command string, flags ...string) {
	t.T.Helper()
	result := t.Run(append([]string{"integrations", command, t.Name}, flags...)...)
	if result.Exit != code || !strings.Contains(result.Stderr, why) {
		t.T.Fatalf("%s: want exit %d and %q, got %d: %s", command, code, why, result.Exit, result.Stderr)
	}
}

// With runs f with one more variable in the environment.
func (t Tool) With(variable string, f func()) {
	t.Env = append(t.Env, variable)
	defer func() { t.Env = t.Env[:len(t.Env)-1] }()
	f()
}
