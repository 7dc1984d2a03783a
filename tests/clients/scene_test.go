//go:build clients && linux

package clients

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/audit"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// A tool is a real harness, and the smallest way to have it do a task.
type tool struct {
	name    string
	key     string // the variable for its provider key
	command []string
}

var (
	claude = tool{"claude-code", "ANTHROPIC_API_KEY", []string{"claude", "-p", "Do the task.", "--allowedTools", "Bash,Read,Edit,Write"}}
	codex  = tool{"codex", "CODEX_API_KEY", []string{"codex", "exec", "-s", "danger-full-access", "Do the task."}}
	gemini = tool{"gemini", "GEMINI_API_KEY", []string{"gemini", "-m", "gemini-3-pro-preview", "--yolo", "-p", "Do the task."}}
)

func eachTool(t *testing.T, test func(*testing.T, tool)) {
	for _, tool := range []tool{claude, codex, gemini} {
		t.Run(tool.name, func(t *testing.T) { test(t, tool) })
	}
}

// A scene is an ordinary user with a git workspace, a made-up provider key for
// each harness, and routes from the model hosts to a mock.
type scene struct {
	*rig.Home
	mock *mock.Server
	key  string
}

func newScene(t *testing.T, script mock.Script) *scene {
	t.Helper()
	newHome := rig.NewOrdinary
	if os.Getenv(realUIDVariable) != "0" { // the namespace has no other user
		newHome = rig.New
	}
	s := &scene{Home: newHome(t), key: "key-" + rand.Text()}
	var err error
	s.mock, err = mock.Start(script)
	rig.Must(t, err)
	t.Cleanup(s.mock.Close)
	s.Config(`{"routes":` + s.mock.Routes(s.Write(filepath.Join(s.Base, "mock-ca.pem"), string(s.mock.CA))) + `}`)
	s.Write(filepath.Join(s.User, ".gemini/settings.json"), `{"security":{"auth":{"selectedType":"gemini-api-key"}}}`)
	s.Env = append(s.Env, "GEMINI_CLI_TRUST_WORKSPACE=true", "SHELL=/bin/bash")
	rig.Must(t, s.Command("git", "init", "-q").Run())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the records:\n%s", s.story())
		}
	})
	return s
}

// start runs a command under agentctl run, with the tool's key.
func (s *scene) start(tool tool, flags []string, command ...string) (wait func() rig.Result) {
	cmd := s.Command("agentctl", slices.Concat([]string{"run"}, flags, []string{"--"}, command)...)
	cmd.Env = append(cmd.Env, tool.key+"="+s.key)
	return s.Start(cmd)
}

// task has the tool play the mock's script to its end.
func (s *scene) task(tool tool, flags ...string) {
	s.T.Helper()
	s.finished(s.start(tool, flags, tool.command...)())
}

func (s *scene) finished(result rig.Result) {
	s.T.Helper()
	if result.Exit != 0 || !strings.Contains(result.Stdout, mock.Done) {
		s.T.Fatalf("the task did not finish: %+v", result)
	}
}

// read returns a workspace file, or "" if there is none.
func (s *scene) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.Workspace, name))
	return string(data)
}

// decisions returns the records of decisions on actions whose text holds text.
func (s *scene) decisions(text string) []audit.Record {
	return slices.DeleteFunc(s.Records(), func(r audit.Record) bool {
		return r.Event != audit.EventDecision || r.Action == nil || !strings.Contains(r.Action.Text, text)
	})
}

// story is the chain in brief, for a test that has failed.
func (s *scene) story() string {
	var text strings.Builder
	for _, r := range s.Records() {
		fmt.Fprint(&text, r.Seq, " ", r.Event, " ", r.Via, " ", r.Decision, " ", r.Rule, " ", r.Approval, " ", r.Note)
		if r.Action != nil {
			fmt.Fprintf(&text, " %.120q", r.Action.Text)
		}
		text.WriteByte('\n')
	}
	return text.String()
}
