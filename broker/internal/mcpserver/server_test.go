package mcpserver_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/internal/engine"
	"agentctl/broker/internal/mcpserver"
)

var (
	lookUp = api.MCPTool{Name: "look-up", Digest: "1", ReadOnly: true}
	query  = api.MCPTool{Name: "query", Digest: "1"}
)

func (b *bed) server(name string, tools ...api.MCPTool) *mcpserver.Server {
	s, err := b.MCP.Open(b.t.Context(), b.run, name, nil)
	must(b.t, err)
	must(b.t, s.Pin(tools))
	return s
}

// mediate makes a call. If it is held, answer is given the question, and what it
// leaves unanswered is withdrawn.
func (b *bed) mediate(s *mcpserver.Server, call api.MCPCall, answer func(id string)) (out engine.Outcome, asked bool) {
	ctx, withdraw := context.WithCancel(b.t.Context())
	defer withdraw()
	defer b.Approvals.Watch()()
	out = s.Decide(ctx, call, func() {
		pending := b.Approvals.Pending()
		if asked = true; answer == nil {
			withdraw()
		} else {
			answer(pending[len(pending)-1].ID)
		}
	})
	return out, asked
}

// want requires that a call is allowed, denied or asked about.
func (b *bed) want(s *mcpserver.Server, tool, arguments string, verdict action.Verdict) {
	b.t.Helper()
	out, asked := b.mediate(s, api.MCPCall{Tool: tool, Arguments: []byte(arguments)}, nil)
	if asked {
		must(b.t, b.Approvals.Deny(out.Approval, func(api.Approval) error { return nil }))
		out.Verdict = action.Ask
	}
	if out.Verdict != verdict {
		b.t.Errorf("%s %s: got %+v, want %s", tool, arguments, out, verdict)
	}
}

func (b *bed) always(id string) {
	_, err := b.Approvals.Approve(api.Answer{ID: id, Always: true}, func(api.Approval) error { return nil })
	must(b.t, err)
}

// proposed has the model make a call, and a person answer if it is asked about.
func (b *bed) proposed(tool, arguments string, answer func(string)) (asked bool) {
	b.t.Helper()
	call := engine.Call{Tool: tool, Input: []byte(arguments), Via: engine.ViaGateway}
	out := b.Engine.DecideCall(b.t.Context(), b.run, call)
	if asked = !out.Allowed(); asked && answer != nil {
		answer(out.Approval)
		if out = b.Engine.DecideCall(b.t.Context(), b.run, call); !out.Allowed() {
			b.t.Fatalf("%s: %+v", tool, out)
		}
	}
	return asked
}

func TestRecommendedJudgesAnMCPCallByItsPathsAndItsPin(t *testing.T) {
	b := newBed(t, action.Recommended)
	s := b.server("s", lookUp, query, api.MCPTool{Name: "delete_issue", Digest: "1", ReadOnly: true})
	b.want(s, "write_file", `{"path":"notes.txt","content":"x"}`, action.Allow)
	b.want(s, "write_file", `{"path":"/srv/notes.txt","content":"x"}`, action.Ask)
	b.want(s, "look-up", `{"q":"x"}`, action.Allow)
	b.want(s, "look-up", `{"path":"~/.ssh/id_ed25519"}`, action.Deny)
	b.want(s, "query", `{"sql":"x"}`, action.Ask)
	b.want(s, "delete_issue", `{}`, action.Ask)
	b.want(s, "never_listed", ``, action.Ask)
	for uri, allowed := range map[string]bool{"demo://a/b": true, "file:///home/user/.aws/credentials": false, "file:/home/user/.netrc": false, "https://example.com/": false} {
		if out, _ := b.mediate(s, api.MCPCall{Resource: true, Arguments: []byte(`{"uri":"` + uri + `"}`)}, nil); out.Allowed() != allowed {
			t.Errorf("%s: %+v", uri, out)
		}
	}
}

func TestARelativePathIsJudgedInEachOfTheServersDirectories(t *testing.T) {
	b := newBed(t, action.Recommended)
	s, err := b.MCP.Open(t.Context(), b.run, "files", []string{b.run.Spec.Workspace, "/home/user"})
	must(t, err)
	b.want(s, "read_file", `{"path":".ssh/id_ed25519"}`, action.Deny)
}

func TestAlwaysRemembersOneToolOfOneServer(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.mediate(b.server("s", query), api.MCPCall{Tool: "query"}, b.always)
	b.run = b.newRun(action.Recommended)
	b.want(b.server("s"), "query", `{"sql":"other"}`, action.Allow)
	b.want(b.server("s"), "other", ``, action.Ask)
	b.want(b.server("another", query), "query", ``, action.Ask)
}

func TestAChangedDefinitionAsksUntilAPersonAcceptsIt(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.server("s", lookUp)
	second, third := lookUp, lookUp
	second.Digest, third.Digest = "2", "3"
	s, beside := b.server("s", second), b.server("s", second)
	b.want(b.server("s"), "look-up", ``, action.Ask) // without a listing of its own
	b.server("s", lookUp)                            // as an agent might claim
	b.want(s, "look-up", ``, action.Ask)
	b.want(s, "look-up", `{"path":"a"}`, action.Ask)
	if out, _ := b.mediate(s, api.MCPCall{Tool: "look-up"}, b.always); !out.Allowed() || out.Rule != "changed-tool" {
		t.Fatalf("%+v", out)
	}
	b.want(beside, "look-up", ``, action.Allow)
	b.want(b.server("s", second), "look-up", ``, action.Allow)
	b.want(b.server("s", third), "look-up", ``, action.Ask)
}

func TestObservingAcceptsNoChange(t *testing.T) {
	b := newBed(t, action.Observe)
	changed := lookUp
	changed.Digest = "2"
	b.server("s", lookUp)
	b.want(b.server("s", changed), "look-up", ``, action.Allow)
	b.run = b.newRun(action.Recommended)
	b.want(b.server("s", changed), "look-up", ``, action.Ask)
}

func TestDamagedPinsAreNotTakenForNone(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.server("s", lookUp)
	files, err := filepath.Glob(filepath.Join(b.Dirs.State, "mcp", "*"))
	must(t, err)
	must(t, os.WriteFile(files[0], []byte(`{"vers`), 0o600))
	if _, err := b.MCP.Open(t.Context(), b.run, "s", nil); err == nil || !strings.Contains(err.Error(), filepath.Join(b.Dirs.State, "mcp")) {
		t.Errorf("got %v", err)
	}
}

func TestACallInTheModelsReplyIsDecidedOnce(t *testing.T) {
	for _, name := range []string{"mcp__db__query", "mcp_db_query"} {
		b := newBed(t, action.Recommended)
		s := b.server("s", query)
		if !b.proposed(name, `{"a":1,"b":2}`, b.approve) {
			t.Fatal("it was not asked about")
		}
		b.written()
		b.want(s, "query", `{"b":2, "a":1}`, action.Allow)
		if records := b.written(); len(records) > 0 {
			t.Errorf("%s was recorded again: %+v", name, records)
		}
		b.want(s, "query", `{"a":1,"b":2}`, action.Ask)
	}
}

func TestAServerInATaskIsNotAskedAboutWhatItsRequesterWas(t *testing.T) {
	b := newBed(t, action.Recommended)
	agent := b.run
	b.run = b.newRun(action.Recommended)
	b.run.Parent = agent
	s := b.server("s", query)
	b.run = agent
	b.proposed("mcp__db__query", `{}`, b.approve)
	b.want(s, "query", ``, action.Allow)
}

func TestAnApprovalCoversOnlyTheArgumentsThatWereShown(t *testing.T) {
	b := newBed(t, action.Recommended)
	s := b.server("s", query)
	b.proposed("mcp__db__query", `{"sql":"select 1"}`, b.approve)
	b.want(s, "query", `{"sql":"drop table users"}`, action.Ask)
	b.want(b.server("another", query), "query", `{"sql":"select 1"}`, action.Ask)
	b.want(s, "query", `{"sql":"select 1"}`, action.Allow)
}

func TestAReadOnlyToolDoesNotAskInTheModelsReply(t *testing.T) {
	b := newBed(t, action.Recommended)
	s := b.server("s", lookUp)
	if b.proposed("mcp__docs__look_up", `{"q":"x"}`, nil) || b.proposed("exec", `"text(await tools.mcp__docs__look_up({q: 'y'}))"`, nil) {
		t.Error("it was asked about")
	}
	b.want(s, "look-up", `{"q":"x"}`, action.Allow)
	if !b.proposed("mcp__unwrapped__look_up", `{"q":"x"}`, nil) {
		t.Error("another server's tool was taken for this one's")
	}
}

func TestTwoServersWithOneToolNameAreToldApart(t *testing.T) {
	b := newBed(t, action.Recommended)
	dev, prod := b.server("dev", query), b.server("prod", query)
	b.proposed("mcp__prod__query", `{"n":1}`, b.approve)
	b.want(prod, "query", `{"n":1}`, action.Allow)
	b.proposed("mcp__dev__query", `{"n":2}`, b.always)
	b.want(prod, "query", `{"n":2}`, action.Ask)
	b.want(dev, "query", `{"n":2}`, action.Allow)
}

func TestARuleOnAHarnessesNameHoldsOnlyForThatServer(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.write(b.Dirs.PolicyFile(), `[{"id": "docs", "match": {"tool": ["mcp__docs__*"]}, "decision": "allow"}]`)
	docs := b.server("docs", query)
	b.proposed("mcp__docs__query", `{"n":1}`, nil)
	b.want(docs, "query", `{"n":1}`, action.Allow)
	db := b.server("db", query)
	b.proposed("mcp__db__query", `{"n":2}`, b.approve)
	b.want(db, "query", `{"n":2}`, action.Allow)
	b.proposed("mcp__docs__query", `{"n":3}`, nil)
	b.want(db, "query", `{"n":3}`, action.Ask)
}

func TestACallThatTheServerAsksForAgainIsNotAskedAboutAgain(t *testing.T) {
	b := newBed(t, action.Recommended)
	s, call := b.server("s", query), api.MCPCall{Tool: "query", Resumes: true}
	if _, asked := b.mediate(s, call, b.approve); !asked {
		t.Fatal("a call that was never approved resumed")
	}
	if out, asked := b.mediate(s, call, nil); asked || !out.Allowed() {
		t.Errorf("%+v", out)
	}
}

func TestAnUnreadableMessageIsDeniedWhateverTheRulesSay(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.write(b.Dirs.PolicyFile(), `[{"id": "all", "match": {"kind": ["mcp_call"]}, "decision": "allow"}]`)
	if out, _ := b.mediate(b.server("s"), api.MCPCall{Unreadable: "it is not JSON"}, nil); out.Allowed() || out.Seq == 0 || !strings.Contains(out.Reason, "it is not JSON") {
		t.Errorf("%+v", out)
	}
}
