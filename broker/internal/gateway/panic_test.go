package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"agentctl/broker/api"
)

func TestAPanicWhileInspectingCostsOneRequest(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.passed(l.get("https://allowed.example/"))
	l.run.Files = nil // which the first use of a key reads through
	l.stopped(l.post(messagesURL, conversation("hi"), "X-Api-Key", strings.Repeat("k", 30)), "the broker failed")
	l.passed(l.get("https://allowed.example/"))
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("in a parser") }

func TestAPanicInAGoroutineThatReadsABodyIsAnError(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	x := &exchange{destination: destination{run: l.run}, state: new(runState)}
	sent := (&leakWatch{x: x}).body(&http.Request{Body: io.NopCloser(panicking{})})
	for name, body := range map[string]io.ReadCloser{"request": sent, "reply": readAhead(io.NopCloser(panicking{}))} {
		_, err := io.ReadAll(body)
		if _, refused := asRefusal(err); !refused {
			t.Errorf("reading the %s gave %v, want a refusal", name, err)
		}
		body.Close()
	}
}
