package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/level"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

const call = `{"hook_event_name":"PreToolUse","cwd":"/w","tool_use_id":"id","tool_name":"Bash",
	"tool_input":{"command":"ls","command":"rm"}}`

// A fakeBroker answers every question in one way, and keeps what it was sent.
type fakeBroker struct {
	socket  string
	calls   chan api.Call
	reports chan api.BypassReport
}

// startBroker serves the agent socket of a scratch home, outside any run.
func startBroker(t *testing.T, decision api.CallDecision, failure error) *fakeBroker {
	home, err := os.MkdirTemp("", "hook") // short, for the socket's sake
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	t.Setenv("AGENTCTL_HOME", home)
	for _, name := range []string{dirs.SocketVariable, dirs.TokenVariable, dirs.RunVariable} {
		t.Setenv(name, "")
	}
	if dirs.RunSocket() != "" {
		t.Skip("the tests are inside a run")
	}
	b := &fakeBroker{dirs.Under(home).AgentSocket(), make(chan api.Call, 10), make(chan api.BypassReport, 10)}
	_ = os.MkdirAll(filepath.Dir(b.socket), 0o700) // or Listen fails
	listener, err := net.Listen("unix", b.socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for raw, err := listener.Accept(); err == nil; raw, err = listener.Accept() {
			conn := rpc.New(t.Context(), raw, rpc.Options{})
			api.DecideCall.Serve(conn, func(_ context.Context, c api.Call, _ []*os.File) (api.CallDecision, error) {
				b.calls <- c
				return decision, failure
			})
			api.EvidenceReport.Serve(conn, func(_ context.Context, r api.BypassReport, _ []*os.File) (api.None, error) {
				b.reports <- r
				return api.None{}, nil
			})
			go conn.Serve()
		}
	}()
	return b
}

func hook(t *testing.T, harness, stdin string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if status := run([]string{harness}, strings.NewReader(stdin), &stdout, &stderr); status != 0 || stderr.Len() > 0 {
		t.Errorf("status %d: %s", status, &stderr)
	}
	if stdout.Len() > 0 && !jsontext.Value(stdout.Bytes()).IsValid() {
		t.Errorf("not JSON: %s", &stdout)
	}
	return stdout.String()
}

func TestAnAllowedCallGetsNoAnswer(t *testing.T) {
	b := startBroker(t, api.CallDecision{Verdict: action.Allow}, nil)
	t.Setenv(dirs.SocketVariable, b.socket)
	if out := hook(t, "claude-code", call); out != "" {
		t.Errorf("said %q", out)
	}
	if c := <-b.calls; c.ID != "id" || c.Tool != "Bash" || c.Dir != "/w" || string(c.Input) != `{"command":"ls","command":"rm"}` {
		t.Errorf("asked %+v", c)
	}
}

func TestADenialIsInEachHarnesssOwnWords(t *testing.T) {
	t.Setenv(dirs.SocketVariable, startBroker(t, api.CallDecision{Verdict: action.Deny, Rule: "r", Reason: "a \"b\"\n"}, nil).socket)
	const reason = `"agentctl denied this call, and it did not run. Rule: r. Reason: a \"b\"\n"`
	preToolUse := `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":` + reason + "}}\n"
	for harness, want := range map[string]string{"claude-code": preToolUse, "codex": preToolUse, "gemini": `{"decision":"deny","reason":` + reason + "}\n"} {
		if got := hook(t, harness, call); got != want {
			t.Errorf("%s: %s", harness, got)
		}
	}
}

func TestInsideARunEveryFailureDenies(t *testing.T) {
	allowing := startBroker(t, api.CallDecision{Verdict: action.Allow}, nil).socket
	for _, c := range []struct{ socket, stdin, want string }{
		{allowing, "", "JSON ends too early"},
		{allowing, `{"tool_name":"Bash"}`, "lacks"},
		{allowing, `{"hook_event_name":"PreToolUse","hook_event_name":"SessionStart"}`, "repeated"},
		{allowing, call + strings.Repeat(" ", rpc.MaxMessage), "16 MiB"},
		{allowing + ".gone", call, "not running"},
		{startBroker(t, api.CallDecision{}, api.Errorf(api.Denied, "no such token")).socket, call, "no such token"},
		{startBroker(t, api.CallDecision{Verdict: action.Ask}, nil).socket, call, "denied"},
	} {
		t.Setenv(dirs.SocketVariable, c.socket)
		if got := hook(t, "gemini", c.stdin); !strings.Contains(got, `"deny"`) || !strings.Contains(got, c.want) {
			t.Errorf("want a denial with %q, got %q", c.want, got)
		}
	}
}

func TestAnUnknownHarnessBlocksTheCall(t *testing.T) {
	if status := run([]string{"other"}, strings.NewReader(call), io.Discard, io.Discard); status != 2 {
		t.Errorf("status %d", status)
	}
}

func TestOutsideARunTheLaunchIsReportedAndTheHarnessDecides(t *testing.T) {
	b := startBroker(t, api.CallDecision{}, nil)
	if out := hook(t, "claude-code", `{"hook_event_name":"SessionStart","permission_mode":"bypassPermissions"}`) + hook(t, "codex", call); out != "" {
		t.Errorf("said %q", out)
	}
	first, second := <-b.reports, <-b.reports
	if !slices.Equal(first.Bypasses, []level.Bypass{level.PermissionsOff, level.UnmanagedLaunch}) || second.Tool != "codex" || len(b.calls) > 0 {
		t.Errorf("reported %+v and %+v", first, second)
	}
	os.Remove(b.socket)
	if out := hook(t, "gemini", call); out != "" {
		t.Errorf("with no broker, said %q", out)
	}
}

func TestTheHookGivesUpBeforeItsHarnessDoes(t *testing.T) {
	for _, c := range []struct {
		alive bool
		after time.Duration
		want  string
	}{{false, 2 * patience, "not responding"}, {true, api.HookDeadline, "nobody answered"}} {
		synctest.Test(t, func(t *testing.T) {
			ours, theirs := net.Pipe()
			conn, broker := rpc.New(t.Context(), ours, rpc.Options{}), rpc.New(t.Context(), theirs, rpc.Options{})
			defer broker.Close()
			go conn.Serve()
			if c.alive {
				api.DecideCall.Serve(broker, func(ctx context.Context, _ api.Call, _ []*os.File) (api.CallDecision, error) {
					<-ctx.Done()
					return api.CallDecision{Verdict: action.Allow}, nil
				})
				go broker.Serve()
			} else {
				go func() { _, _ = io.Copy(io.Discard, theirs) }() // as the kernel would for a stopped process
			}
			start := time.Now()
			_, err := ask(conn, api.Call{}, api.BypassReport{})
			if took := time.Since(start); err == nil || !strings.Contains(err.Error(), c.want) || took != c.after || took >= api.HookTimeout {
				t.Errorf("after %v: %v", took, err)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		silent, writer := io.Pipe()
		defer writer.Close()
		if _, err := read(silent); err == nil {
			t.Error("no error")
		}
	})
}
