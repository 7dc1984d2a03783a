package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/core"
	"agentctl/tests/support/rig"
)

func TestModelTrafficIsKnownByItsShapeOnAnyAllowedHost(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	secret := newSecret()
	long := conversation(strings.Repeat("a word ", maxScannedFirst/6) + secret)
	for address, body := range map[string]io.Reader{
		"https://allowed.example/api/v1/messages": unsized(long),
		"https://allowed.example/generate":        strings.NewReader(long),
		"https://allowed.example/m/converse":      strings.NewReader(`{"inferenceConfig":{},"messages":[{"role":"user","content":[{"text":"` + secret + `"}]}]}`),
	} {
		got := l.passed(l.send(http.MethodPost, address, body, "Content-Type", "application/json"))
		if !strings.Contains(got.body, l.placeholder(secret)) {
			t.Errorf("%s: got %.100q, want the secret redacted", address, got.body)
		}
	}
	rig.Eventually(t, "the tokens are recorded", func() bool { return len(l.records(audit.EventUsage)) == 3 })

	// The shape earns nothing: the host is still judged, and gets no secret where redaction does not reach.
	l.stopped(l.post("https://other.example/v1/messages", conversation("hi")), "rule unlisted-host")
	l.stopped(l.post("https://allowed.example/v1/messages", conversation("hi"), "X-Api-Key", secret), "rule secret-in-request")
	l.stopped(l.post("https://allowed.example/v1/messages", `{"to":"a phone","text":"`+secret+`"}`), "rule secret-in-request")
	l.passed(l.post("https://allowed.example/v1/messages", "to=a+phone"))

	l.handle(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, toolReply("git reset --hard")) })
	if got := l.post("https://allowed.example/anything", conversation("hi")).body; strings.Contains(got, `"tool_use"`) {
		t.Errorf("got %s, want the call withheld", got)
	}
}

func TestAHostThatALaunchNamedIsAModelHostForThatRunAlone(t *testing.T) {
	l := newLab(t, api.RunSpec{Models: []api.ModelHost{
		{Provider: "openai", URL: "https://inside.example"}, {Provider: "bedrock", URL: "https://bedrock-runtime.eu-west-1.amazonaws.com"},
		{Provider: "openai", URL: "http://169.254.169.254"},
	}})
	l.passed(l.post("https://inside.example/v1/chat/completions", conversation("hi")))
	l.passed(l.post("https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse", "{}"))
	l.stopped(l.post("https://bedrock-runtime.us-west-2.amazonaws.com/model/m/converse", "{}"), "rule unlisted-host")
	l.stopped(l.post("https://inside.example:8443/v1/chat/completions", conversation("hi")), "rule unlisted-host")
	if len(l.run.Models) != 2 {
		t.Errorf("got %+v, want no route to a metadata address", l.run.Models)
	}

	other := l.newRun(api.RunSpec{}, core.Origin{})
	l.client = l.newClient(l.newRun(l.run.Spec, core.Origin{Parent: other}), false)
	l.stopped(l.post("https://inside.example/v1/chat/completions", conversation("hi")), "rule unlisted-host")
}

func TestMakingATriggerOrAHostedAgentAsks(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.stopped(l.post("https://api.anthropic.com/v1/code/triggers", "{}"), "rule remote-change")
	l.stopped(l.post("https://generativelanguage.googleapis.com/v1beta/interactions", `{"agent":"a","input":"go"}`), "rule remote-change")
	l.passed(l.post("https://generativelanguage.googleapis.com/v1beta/interactions", `{"model":"m","input":"go"}`))
	l.passed(l.get("https://api.anthropic.com/v1/code/triggers"))
}

func TestAPieceOfAResumableUploadIsScannedAndNeverChanged(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.rules(`{"id": "files", "match": {"mark": ["uploads"]}, "decision": "allow"}`)
	const address = "https://generativelanguage.googleapis.com/upload/v1beta/files?upload_id=AJRbA5Vq3kR8xT2mZ7pL0nYc9dWf4hGs6uEi1oKb&upload_protocol=resumable"
	headers := []string{"Content-Type", "application/json", "X-Goog-Upload-Command", "upload, finalize"}
	if got := l.passed(l.post(address, "\xff\xfenot JSON", headers...)); got.body != "\xff\xfenot JSON" || !strings.HasSuffix(address, got.URL.RawQuery) {
		t.Errorf("got %q at %s, want it unchanged", got.body, got.URL)
	}
	l.stopped(l.post(address, "a "+newSecret(), headers...), "rule secret-in-request")
}

func TestCopilotsShortLivedTokenIsTheRunsOwnIfItsKeyWas(t *testing.T) {
	l := newLab(t, api.RunSpec{Given: []string{"mine"}})
	const chat, exchange = "https://api.githubcopilot.com/chat/completions", "https://api.github.com/copilot_internal/v2/token"
	l.stopped(l.get(exchange, "Authorization", "token theirs"), "rule unknown-key")
	l.stopped(l.post(chat, conversation("hi"), "Authorization", "Bearer tid=1;exp=2"), "rule unknown-key")
	l.handle(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"token":"tid=1;exp=2"}`) })
	l.get(exchange, "Authorization", "token mine")
	l.handle(nil)
	l.passed(l.post(chat, conversation("hi"), "Authorization", "Bearer tid=1;exp=2"))
	l.stopped(l.post("https://api.githubcopilot.com/mcp/", "{}", "Authorization", "Bearer mine"), "rule unlisted-host")
}
