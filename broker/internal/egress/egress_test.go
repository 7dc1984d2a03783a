package egress

import (
	"bufio"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/config"
	"agentctl/broker/netaddr"
)

// world is a resolver and a dialler that touch no network.
type world struct {
	serve func(net.Conn)

	mu      sync.Mutex
	dialled []string
}

func (w *world) resolve(_ context.Context, host string) (addrs []netip.Addr, err error) {
	for s := range strings.FieldsSeq(map[string]string{
		"public.example": "93.184.216.34", "inside.example": "10.0.0.5", "mixed.example": "93.184.216.34 127.0.0.1",
		"mapped.example": "::ffff:192.168.0.1", "cloud.example": "169.254.169.254", "proxy.example": "10.0.0.8",
		"dual.example": "2606:4700::1 93.184.216.34",
	}[host]) {
		addrs = append(addrs, netip.MustParseAddr(s))
	}
	return addrs, nil
}

func (w *world) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if to.Addr().Is6() { // a path that drops packets
		<-ctx.Done()
		return nil, ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dialled = append(w.dialled, to.String())
	near, far := net.Pipe()
	if w.serve != nil {
		go w.serve(far)
	}
	return near, nil
}

func newNetwork(t *testing.T, settings string, system System) *Network {
	t.Helper()
	var c config.Network
	if err := json.Unmarshal([]byte(settings), &c); err != nil {
		t.Fatal(err)
	}
	n, err := New(&c, Company{}, system)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.CloseIdle)
	return n
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	const settings = `{"routes": [
		{"host": "db.test:5432", "address": "127.0.0.1:15432"}, {"host": "mirror.test", "address": "inside.example"},
		{"host": "moved.test", "address": "cloud.example:80"}, {"host": "inside.example", "provider": "openai"}]}`
	for target, want := range map[string]string{
		"public.example:443": "93.184.216.34:443", "dual.example:443": "93.184.216.34:443",
		"db.test:5432": "127.0.0.1:15432", "mirror.test:8443": "10.0.0.5:8443",
		"inside.example:443": "", "mixed.example:443": "", "mapped.example:443": "", "cloud.example:80": "",
		"moved.test:80": "", "127.0.0.1:15432": "", "0x7f.1:80": "", "localhost:80": "",
	} {
		w := new(world)
		at, _ := netaddr.ParseTarget(target, 0)
		_, err := newNetwork(t, settings, System{w.resolve, w.dial}).Dial(t.Context(), at)
		_, guarded := errors.AsType[*GuardError](err)
		if got := strings.Join(w.dialled, " "); got != want || guarded != (want == "") {
			t.Errorf("%s: dialled %q with error %v; want %q", target, got, err, want)
		}
	}
}

func TestTheGuardHoldsBehindAParentProxy(t *testing.T) {
	var asked []string
	w := &world{serve: func(c net.Conn) {
		if req, err := http.ReadRequest(bufio.NewReader(c)); err == nil {
			asked = append(asked, req.Method+" "+req.RequestURI+" "+req.Header.Get("Proxy-Authorization"))
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhello")
		}
		c.Close()
	}}
	n := newNetwork(t, `{"proxy": "u:p@proxy.example:3128", "no_proxy": "public.example"}`, System{w.resolve, w.dial})

	conn, err := n.Dial(t.Context(), netaddr.Target{Host: "unknown.example", Port: 443})
	if err != nil {
		t.Fatal(err)
	}
	if first, _ := io.ReadAll(conn); string(first) != "hello" {
		t.Errorf("the tunnel began with %q", first)
	}
	for host, refused := range map[string]bool{"unknown.example": false, "inside.example": true, "10.0.0.1": true} {
		req, _ := http.NewRequest(http.MethodGet, "http://"+host+"/x", nil)
		if _, err := n.RoundTrip(netaddr.Target{Host: host, Port: 80}, req); refused != (err != nil) {
			t.Errorf("GET %s: %v", host, err)
		}
	}
	if _, err := n.Dial(t.Context(), netaddr.Target{Host: "inside.example", Port: 443}); err == nil {
		t.Error("a private name was handed to the parent")
	}
	_, _ = n.Dial(t.Context(), netaddr.Target{Host: "public.example", Port: 443})

	if want := []string{"CONNECT unknown.example:443 Basic dTpw", "GET http://unknown.example/x Basic dTpw"}; !slices.Equal(asked, want) {
		t.Errorf("the parent was asked %q", asked)
	}
	if want := []string{"10.0.0.8:3128", "10.0.0.8:3128", "93.184.216.34:443"}; !slices.Equal(w.dialled, want) {
		t.Errorf("dialled %q", w.dialled)
	}
}

func TestARoutesRootVouchesForThatRouteOnly(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler()) // its certificate names *.example.com
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	root := filepath.Join(t.TempDir(), "root.pem")
	if err := os.WriteFile(root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	fill := strings.NewReplacer("ADDRESS", server.Listener.Addr().String(), "ROOT", root).Replace
	const routes = `"routes": [{"host": "a.example.com", "address": "ADDRESS", "ca": "ROOT"},
		{"host": "b.example.com", "address": "ADDRESS"}, {"host": "other.test", "address": "ADDRESS", "ca": "ROOT"}]`

	for settings, verified := range map[string][]string{
		`{` + routes + `}`:               {"a.example.com"},
		`{"ca": "ROOT", ` + routes + `}`: {"a.example.com", "b.example.com"},
	} {
		n := newNetwork(t, fill(settings), Machine())
		for _, host := range []string{"a.example.com", "b.example.com", "other.test"} {
			req, _ := http.NewRequest(http.MethodGet, "https://"+host, nil)
			if _, err := n.RoundTrip(netaddr.Target{Host: host, Port: 443}, req); (err == nil) != slices.Contains(verified, host) {
				t.Errorf("%s with %.12s: %v", host, settings, err)
			}
		}
	}
}
