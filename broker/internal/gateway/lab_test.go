package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/ca"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/egress"
	"agentctl/broker/scan/scantest"
	"agentctl/platform/dirs"
)

const (
	messagesURL = "https://api.anthropic.com/v1/messages"
	plainReply  = `{"type":"message","role":"assistant","content":[{"type":"text","text":"ok"}],"usage":{"input_tokens":7,"output_tokens":3}}`
)

// A lab is a broker, a run and a pretend internet. Every name resolves to one
// public address, which the dialler takes to the lab's own servers.
type lab struct {
	*testing.T
	broker  *core.Broker
	gateway *Gateway
	run     *authority.Run
	address string
	client  *http.Client
	root    string // the file of the servers' root

	mu       sync.Mutex
	ports    map[uint16]string
	handler  http.HandlerFunc
	received []received
	resolved []string
}

type received struct {
	*http.Request
	body string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newLab allows allowed.example in full, and docs.example for GET.
func newLab(t *testing.T, spec api.RunSpec) *lab {
	t.Parallel()
	dir := t.TempDir()
	l := &lab{T: t, root: filepath.Join(dir, "root.pem"), ports: map[uint16]string{}}
	issuer := must(ca.Open(filepath.Join(dir, "servers.pem")))
	_ = os.WriteFile(l.root, issuer.PEM(), 0o600)
	for port, protocols := range map[uint16][]string{80: nil, 443: {"h2", "http/1.1"}, 8443: {"http/1.1"}} {
		s := httptest.NewUnstartedServer(http.HandlerFunc(l.serveHTTP))
		if protocols != nil {
			s.Listener = tls.NewListener(s.Listener, &tls.Config{NextProtos: protocols, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				return issuer.Leaf(strings.TrimPrefix(hello.ServerName, "impostor."))
			}})
		}
		s.Start()
		t.Cleanup(s.Close)
		l.ports[port] = s.Listener.Addr().String()
	}

	layout := dirs.Under(filepath.Join(dir, "state"))
	_ = os.MkdirAll(layout.Run, 0o700)
	l.broker = must(core.Open(context.Background(), layout, filepath.Join(dir, "no-admin-policy")))
	t.Cleanup(func() { l.broker.Close() })
	l.configure("")
	l.rules(`{"id": "all", "match": {"host": ["allowed.example", "*.allowed.example"]}, "decision": "allow"},
		{"id": "docs", "match": {"host": ["docs.example"], "method": ["GET"]}, "decision": "allow"}`)
	own := must(ca.Open(filepath.Join(dir, "ca.pem")))
	l.gateway = New(l.broker, egress.System{Resolve: l.resolve, Dial: l.dial}, own, nil)
	l.address = must(l.gateway.Address())
	l.run = l.newRun(spec, core.Origin{})
	l.client = l.newClient(l.run, false)
	return l
}

func (l *lab) configure(members string) {
	_ = os.WriteFile(l.broker.Dirs.ConfigFile(), fmt.Appendf(nil, `{"ca": %q, %s}`, l.root, members), 0o600)
}

func (l *lab) rules(rules string) {
	_ = os.WriteFile(l.broker.Dirs.PolicyFile(), []byte("["+rules+"]"), 0o600)
}

func (l *lab) newRun(spec api.RunSpec, origin core.Origin) *authority.Run {
	spec.Workspace, spec.Home, origin.Context = l.TempDir(), l.TempDir(), l.broker.Context
	return must(l.broker.NewRun(origin, spec))
}

func (l *lab) trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(l.gateway.CA())
	return &tls.Config{RootCAs: roots}
}

func (l *lab) newClient(run *authority.Run, h2 bool) *http.Client {
	proxy := &url.URL{Scheme: "http", User: url.UserPassword(run.ID, run.Capability), Host: l.address}
	return &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: l.trust(), ForceAttemptHTTP2: h2, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       time.Minute,
	}
}

func (l *lab) resolve(_ context.Context, host string) ([]netip.Addr, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resolved = append(l.resolved, host)
	if strings.HasPrefix(host, "inside.") {
		return []netip.Addr{netip.MustParseAddr("10.0.0.5")}, nil
	}
	return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
}

func (l *lab) dial(_ context.Context, to netip.AddrPort) (net.Conn, error) {
	l.mu.Lock()
	address := l.ports[to.Port()]
	l.mu.Unlock()
	if address == "" {
		return nil, fmt.Errorf("nothing listens on %v", to)
	}
	return net.Dial("tcp", address)
}

// listen puts a raw TCP server on a port of the pretend internet.
func (l *lab) listen(port uint16, serve func(net.Conn)) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	l.Cleanup(func() { ln.Close() })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ports[port] = ln.Addr().String()
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
}

// handle has the servers answer with h, which must read the body itself.
func (l *lab) handle(h http.HandlerFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handler = h
}

func (l *lab) serveHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	h := l.handler
	l.mu.Unlock()
	if h != nil {
		h(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	l.mu.Lock()
	l.received = append(l.received, received{r, string(body)})
	l.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, plainReply)
}

// take returns what the servers have received since it was last called.
func (l *lab) take() []received {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.received
	l.received = nil
	return all
}

type reply struct {
	*http.Response
	body string
}

// send makes a request. Headers are names and values in turn.
func (l *lab) send(method, address string, body io.Reader, headers ...string) reply {
	l.Helper()
	req := must(http.NewRequest(method, address, body))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Add(pair[0], pair[1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return l.do(req)
}

func (l *lab) do(req *http.Request) reply {
	l.Helper()
	resp, err := l.client.Do(req)
	if err != nil {
		l.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		l.Fatalf("%s: %v after %.200q", req.URL, err, data)
	}
	return reply{resp, string(data)}
}

func (l *lab) get(address string, headers ...string) reply {
	l.Helper()
	return l.send(http.MethodGet, address, nil, headers...)
}

func (l *lab) post(address, body string, headers ...string) reply {
	l.Helper()
	return l.send(http.MethodPost, address, strings.NewReader(body), headers...)
}

// passed requires that exactly one request got through, and returns it.
func (l *lab) passed(r reply) received {
	l.Helper()
	all := l.take()
	if r.StatusCode != http.StatusOK || len(all) != 1 {
		l.Fatalf("%s: status %d, %d requests arrived: %.300s", r.Request.URL, r.StatusCode, len(all), r.body)
	}
	return all[0]
}

// stopped requires a refusal that says want, a denial on record, and nothing sent.
func (l *lab) stopped(r reply, want string) {
	l.Helper()
	if all := l.take(); r.StatusCode < 400 || len(all) > 0 || !strings.Contains(r.body, want) {
		l.Fatalf("%s: status %d, %d requests arrived, want %q in: %.400s", r.Request.URL, r.StatusCode, len(all), want, r.body)
	}
	if last := l.lastDecision(); last.Claim != audit.Denied {
		l.Fatalf("%s: the last decision is %+v", r.Request.URL, last)
	}
}

func (l *lab) chain() string {
	var all []byte
	for _, name := range must(filepath.Glob(filepath.Join(l.broker.Dirs.AuditDir(), "*.jsonl"))) {
		all = append(all, must(os.ReadFile(name))...)
	}
	return string(all)
}

func (l *lab) records(event audit.Event) (records []audit.Record) {
	for line := range strings.Lines(l.chain()) {
		var r audit.Record
		if json.Unmarshal([]byte(line), &r) == nil && r.Event == event {
			records = append(records, r)
		}
	}
	return records
}

func (l *lab) lastDecision() audit.Record {
	all := append([]audit.Record{{}}, l.records(audit.EventDecision)...)
	return all[len(all)-1]
}

// A rawConn is a client's connection to the gateway, for what net/http will not send.
type rawConn struct {
	net.Conn
	*bufio.Reader
}

func (c rawConn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

func (c rawConn) ask(request string) *http.Response {
	_, _ = io.WriteString(c, request)
	method, _, _ := strings.Cut(request, " ")
	return must(http.ReadResponse(c.Reader, &http.Request{Method: method}))
}

func (l *lab) open() rawConn {
	conn := must(net.Dial("tcp", l.address))
	l.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return rawConn{conn, bufio.NewReader(conn)}
}

func connectRequest(target, capability string) string {
	return fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: %s\r\n\r\n", target, basic("run", capability))
}

func (l *lab) connect(target string) (rawConn, *http.Response) {
	conn := l.open()
	return conn, conn.ask(connectRequest(target, l.run.Capability))
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func newSecret() string { return scantest.Secret("GitHubToken") }

func conversation(text string) string {
	return `{"model":"m","messages":[{"role":"user","content":"` + text + `"}]}`
}

// unsized hides a body's length, so that it is sent in chunks.
func unsized(s string) io.Reader { return io.MultiReader(strings.NewReader(s)) }
