//go:build stress && linux

package stress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/tests/support/rig"
)

const (
	messagesURL = "https://api.anthropic.com/v1/messages"
	pushLine    = "git push origin main"
	textReply   = `{"type":"message","role":"assistant","content":[{"type":"text","text":"ok"}],"usage":{"input_tokens":1,"output_tokens":1}}`
)

// A scene is a user whose model host is a handler of the test's.
type scene struct {
	*rig.Home
	provider *httptest.Server
}

// newScene lets prepare, if it is given, make the state directory what it needs first.
func newScene(t *testing.T, provider http.HandlerFunc, prepare ...func(*rig.Home)) *scene {
	s := &scene{Home: rig.New(t), provider: httptest.NewServer(provider)}
	t.Cleanup(func() { s.provider.CloseClientConnections(); s.provider.Close() })
	for _, f := range prepare {
		f(s.Home)
	}
	s.Config(fmt.Sprintf(`{"routes": [{"host": "api.anthropic.com", "address": %q}]}`, s.provider.URL))
	return s
}

// answerText reads a request, and answers with text.
func answerText(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, textReply)
}

func conversation(text string) string {
	return `{"model":"m","messages":[{"role":"user","content":"` + text + `"}]}`
}

func callReply(tool, input string) string {
	return `{"type":"message","role":"assistant","content":[{"type":"tool_use","id":"toolu_` + strconv.FormatInt(time.Now().UnixNano(), 36) +
		`","name":"` + tool + `","input":` + input + `}],"stop_reason":"tool_use"}`
}

// A run is a harness on the socket, with a client of the gateway.
type run struct {
	api.RunInfo
	conn   *rpc.Conn
	tls    *tls.Config
	client *http.Client
}

func (s *scene) newRun() *run {
	s.T.Helper()
	conn, info := s.NewRun(api.RunSpec{})
	return newClient(conn, info)
}

func newClient(conn *rpc.Conn, info api.RunInfo) *run {
	r := &run{RunInfo: info, conn: conn, tls: &tls.Config{RootCAs: x509.NewCertPool()}}
	r.tls.RootCAs.AppendCertsFromPEM([]byte(info.CA))
	proxy, _ := url.Parse(info.Proxy)
	r.client = &http.Client{
		Timeout:   2 * time.Minute,
		Transport: &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: r.tls, MaxIdleConnsPerHost: 16, DisableCompression: true},
	}
	return r
}

// send returns a reply's body, and an error unless it came whole with status 200.
func (r *run) send(query string, body io.Reader, header http.Header) (string, error) {
	req, err := http.NewRequest(http.MethodPost, messagesURL+"?"+query, body)
	if err != nil {
		return "", err
	}
	if header != nil {
		req.Header = header
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %.500s", resp.StatusCode, reply)
	}
	return string(reply), err
}

// post sends the model some text.
func (r *run) post(query, text string) error {
	_, err := r.send(query, strings.NewReader(conversation(text)), nil)
	return err
}

// ask has a shell command decided.
func (r *run) ask(command string) (api.CallDecision, error) {
	return api.DecideCall.Call(context.Background(), r.conn, api.Call{Run: r.ID, Tool: "Bash", Input: fmt.Appendf(nil, `{"command":%q}`, command)})
}

func (s *scene) expect(r *run, want action.Verdict, command string) api.CallDecision {
	s.T.Helper()
	decision, err := r.ask(command)
	if err != nil || decision.Verdict != want {
		s.T.Fatalf("%.100s: %.500v, %v; want %s", command, fmt.Sprint(decision), err, want)
	}
	return decision
}

// wantError requires an error that says all of words.
func (s *scene) wantError(err error, words ...string) {
	s.T.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			s.T.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

// operatorStillRules has the operator deny the run's question and revoke the run.
func (s *scene) operatorStillRules(r *run, question string) {
	s.T.Helper()
	s.OK("deny", question)
	if pending := s.OK("pending", "--json"); strings.Contains(pending, question) {
		s.T.Errorf("the denied question is still open: %s", pending)
	}
	s.OK("revoke", r.ID)
	if r.post("", "after the revocation") == nil {
		s.T.Error("a revoked run was served")
	}
}

// A footprint is what the broker holds.
type footprint struct {
	Goroutines, Descriptors int
	// HeapMiB is its anonymous resident memory, and PeakMiB the most that was ever resident.
	HeapMiB, PeakMiB int
}

func (s *scene) footprint() footprint {
	s.T.Helper()
	conn := s.Operator()
	defer conn.Close()
	status, err := api.Status.Call(s.T.Context(), conn, api.None{})
	rig.Must(s.T, err)
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", status.PID))
	rig.Must(s.T, err)
	fields, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", status.PID))
	rig.Must(s.T, err)
	mib := func(name string) (kib int) {
		_, value, _ := strings.Cut(string(fields), name)
		_, err := fmt.Sscan(value, &kib)
		rig.Must(s.T, err)
		return kib >> 10
	}
	return footprint{status.Goroutines, len(descriptors), mib("RssAnon:"), mib("VmHWM:")}
}

// idle serves one run, and returns the broker's footprint once that has ended.
func (s *scene) idle() footprint {
	s.T.Helper()
	r := s.newRun()
	rig.Must(s.T, r.post("", "hello"))
	r.conn.Close()
	s.provider.CloseClientConnections()
	time.Sleep(time.Second)
	return s.footprint()
}

// settles waits for the broker to be as it was when idle. Go's runtime keeps
// the threads, and the tables of goroutines and descriptors, that it once needed.
func (s *scene) settles(idle footprint) {
	s.T.Helper()
	const keptMiB = 12
	s.provider.CloseClientConnections() // or they would idle for 90 seconds
	now := s.footprint()
	for start := time.Now(); now.Goroutines > idle.Goroutines || now.Descriptors > idle.Descriptors || now.HeapMiB > idle.HeapMiB+keptMiB; now = s.footprint() {
		if time.Sleep(250 * time.Millisecond); time.Since(start) > time.Minute {
			s.T.Fatalf("the broker was %+v when idle, and stays at %+v", idle, now)
		}
	}
	s.T.Logf("idle before: %+v; after: %+v", idle, now)
}
