package integrate

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/harness"
)

// standIn puts a proxy in the environment that leads every CONNECT to a server
// with the given answer, and trusts that server. An empty answer never comes.
func (s *scene) standIn(answer string) (e api.Exercise, received *atomic.Bool) {
	received = new(atomic.Bool)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received.Store(true)
		if _, _ = io.Copy(io.Discard, r.Body); answer == "" {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, answer)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		near, _, err := http.NewResponseController(w).Hijack()
		far, dialErr := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil || dialErr != nil {
			return
		}
		defer far.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far); near.Close() }()
		_, _ = io.Copy(far, near)
	}))
	s.Cleanup(proxy.Close)
	s.Cleanup(server.Close)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	s.write("ca.pem", ca)
	for name, value := range map[string]string{s.RootsVariable: s.at("ca.pem"), "HTTPS_PROXY": proxy.URL, "https_proxy": "", "NO_PROXY": "", "no_proxy": ""} {
		s.Setenv(name, value)
	}
	s.Harness = &harness.Harness{RootsVariable: s.RootsVariable, Keys: []harness.Key{{Host: "example.com"}}} // the name in httptest's certificate
	return api.Exercise{ID: "this", Secret: "made up", CA: ca}, received
}

func TestAProbeAcceptsOnlyItsOwnVerdictFromItsOwnGateway(t *testing.T) {
	const verdict = `{"probe": "this"}`
	for _, c := range []struct {
		answer, why string
		spoil       func(*scene, *api.Exercise) // nothing may be sent after this
	}{
		{answer: verdict},
		{answer: `{"probe": "that"}`, why: "another request's verdict"},
		{answer: `{"type": "message"}`, why: "no verdict"},
		{answer: "", why: "timed out"},
		{verdict, "CA is not trusted", func(s *scene, _ *api.Exercise) { s.write("ca.pem", "") }},
		{verdict, "not this broker's gateway", func(_ *scene, e *api.Exercise) { e.CA = "" }},
		{verdict, "would not go through the gateway", func(s *scene, _ *api.Exercise) { s.Setenv("NO_PROXY", "example.com") }},
	} {
		t.Run(c.why, func(t *testing.T) {
			s := newScene(t, "claude-code")
			e, received := s.standIn(c.answer)
			ctx := t.Context()
			if c.spoil != nil {
				c.spoil(s, &e)
			} else if c.answer == "" {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, 100*time.Millisecond)
				defer cancel()
			}
			if _, err := s.Probe(ctx, e); (err == nil) != (c.why == "") || err != nil && !strings.Contains(err.Error(), c.why) {
				t.Fatalf("got %v", err)
			}
			if c.spoil != nil && received.Load() {
				t.Fatal("the secret was sent")
			}
		})
	}
}
