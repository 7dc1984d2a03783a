package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// gatewayScene routes the model hosts to a mock, and returns a run's client.
func gatewayScene(t *testing.T) (*rig.Home, *mock.Server, *http.Client) {
	t.Parallel()
	h := rig.New(t)
	provider, err := mock.Start(mock.Always(mock.Turn{Text: "ok"}))
	rig.Must(t, err)
	t.Cleanup(provider.Close)
	h.Config(`{"routes": ` + provider.Routes(h.Write(filepath.Join(h.Base, "mock.pem"), string(provider.CA))) + `}`)
	return h, provider, gatewayClient(h)
}

// gatewayClient starts a run, and returns a client that goes through its gateway.
func gatewayClient(h *rig.Home) *http.Client {
	_, run := h.NewRun(api.RunSpec{})
	proxy, err := url.Parse(run.Proxy)
	rig.Must(h.T, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(run.CA))
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 16,
	}}
}

func gatewayPost(client *http.Client, address, body string) (string, error) {
	resp, err := client.Post(address, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return string(reply), err
}

func TestRecordedExchangesPassTheGatewayByteForByte(t *testing.T) {
	dir := os.Getenv("AGENTCTL_TESTDATA")
	if dir == "" {
		t.Skip("AGENTCTL_TESTDATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "provider-streams.jsonl"))
	rig.Must(t, err)
	h, provider, client := gatewayScene(t)
	h.Policy(`[{"id": "demo", "match": {"tool": ["add", "multiply", "weather"]}, "decision": "allow"}]`)
	for line := range bytes.Lines(data) {
		var recorded struct{ Name, URL, Request, Response string }
		rig.Must(t, json.Unmarshal(line, &recorded, json.MatchCaseInsensitiveNames(true)))
		provider.Play(mock.Always(mock.Turn{Serve: func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "text/event-stream")
			for piece := range strings.Lines(recorded.Response) {
				_, _ = io.WriteString(w, piece)
				w.(http.Flusher).Flush()
			}
		}}))
		if reply, err := gatewayPost(client, recorded.URL, recorded.Request); err != nil || reply != recorded.Response {
			t.Fatalf("%s: the reply changed (%v):\n%.2000s", recorded.Name, err, reply)
		}
		if got := provider.Requests()[0]; string(got.Body) != recorded.Request || "https://"+got.Host+got.Path != recorded.URL {
			t.Errorf("%s: the request changed: %s\n%s", recorded.Name, got.Path, got.Body)
		}
	}
	h.OK("audit", "verify")
}

func TestAKilledBrokerHasRecordedEveryRequestThatLeft(t *testing.T) {
	h, provider, client := gatewayScene(t)
	var load sync.WaitGroup
	for worker := range 16 {
		load.Go(func() {
			for n := 0; ; n++ {
				if _, err := gatewayPost(client, fmt.Sprintf("https://api.anthropic.com/v1/messages?n=%d-%d", worker, n), `{"messages":[]}`); err != nil {
					return
				}
			}
		})
	}
	rig.Eventually(t, "the mock is busy", func() bool { return len(provider.Requests()) > 300 })
	h.KillBroker()
	load.Wait()

	recorded := map[string]bool{}
	for _, r := range h.Records() {
		if r.Action != nil {
			recorded[r.Action.Text] = true
		}
	}
	for _, r := range provider.Requests() {
		if !recorded["POST https://"+r.Host+r.Path] {
			t.Errorf("%s reached the provider, and has no record", r.Path)
		}
	}
	h.OK("audit", "verify")
	h.StartBroker()
	h.OK("audit", "verify")
}

func TestABadRouteIsReportedWithItsLine(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	for route, want := range map[string]string{
		`{"host": "a.example", "address": "169.254.169.254:80"}`:    "metadata",
		`{"host": "a.example", "address": "[::ffff:a9fe:a9fe]:80"}`: "metadata",
		`{"host": "a.example", "address": "127.0.0.1:99999"}`:       "address",
		`{"host": "a.example", "provider": "antropic"}`:             "provider",
		`{"host": "a.example", "ca": "ca.pem"}`:                     "absolute",
		`{"address": "127.0.0.1:1"}`:                                "host",
		`{"host": "localhost:5432"}`:                                "address",
		`{"host": "First.example.", "address": "127.0.0.1:2"}`:      "two routes",
	} {
		h.Config("{\"routes\": [\n{\"host\": \"first.example\"},\n" + route + "\n]}")
		if r := h.Run("pending", "--approved"); r.Exit != 2 || !strings.Contains(r.Stderr, "config.json: line 3") || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: %+v", route, r)
		}
	}
}
