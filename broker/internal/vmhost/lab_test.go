package vmhost

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/internal/ca"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/gateway"
	"agentctl/broker/internal/server"
	"agentctl/broker/rpc"
	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
	"agentctl/platform/peer"
	"agentctl/platform/vsock"
	"agentctl/tests/support/rig"
)

// A lab is a host whose vsock ports are Unix sockets, and whose internet is one
// server that says "upstream".
type lab struct {
	*testing.T
	dirs     dirs.Layout
	broker   *core.Broker
	gateway  *gateway.Gateway
	operator *rpc.Conn
	upstream string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	dir := must(os.MkdirTemp("", "vsock")) // short enough for a socket's name
	t.Cleanup(func() { os.RemoveAll(dir) })
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "upstream") }))
	t.Cleanup(upstream.Close)
	l := &lab{T: t, dirs: dirs.Under(dir), upstream: upstream.Listener.Addr().String()}
	rig.Must(t, errors.Join(os.Mkdir(l.dirs.Run, 0o700),
		os.WriteFile(l.dirs.PolicyFile(), []byte(`[{"id": "ok", "match": {"host": ["allowed.example"]}, "decision": "allow"}]`), 0o600)))
	l.start()
	t.Cleanup(func() { l.broker.Close() })
	return l
}

func (l *lab) start() {
	b := must(core.Open(context.Background(), l.dirs, filepath.Join(l.dirs.State, "no-admin-policy")))
	l.gateway = gateway.New(b, egress.System{
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("93.184.215.14")}, nil
		},
		Dial: func(context.Context, netip.AddrPort) (net.Conn, error) { return net.Dial("tcp", l.upstream) },
	}, must(ca.Open(filepath.Join(l.dirs.State, "ca.pem"))), nil)
	srv := server.New(b, server.Parts{Gateway: l.gateway})
	Serve(b, srv, l.gateway, func(port uint32) (net.Listener, error) { return peer.Listen(l.socket(port)) })
	go srv.Serve(must(peer.Listen(l.dirs.OperatorSocket())), server.Operator, nil)
	go srv.Serve(must(peer.Listen(l.dirs.AgentSocket())), server.Agent, nil)
	l.broker, l.operator = b, must(client.Dial(l.Context(), l.dirs.OperatorSocket(), ""))
}

func (l *lab) socket(port uint32) string { return filepath.Join(l.dirs.Run, strconv.Itoa(int(port))) }

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

// enroll enrols a new key, and returns its holder's link.
func (l *lab) enroll(m api.Machine) *vmlink.Link {
	key := newKey()
	m.DID = vmlink.DID(key)
	list := must(api.EnrollMachine.Call(l.Context(), l.operator, api.Enrolment{Machine: m}))
	return &vmlink.Link{
		Key: key, Host: list.Host, Address: vsock.Address{Port: list.Port}, Sockets: filepath.Join(l.dirs.Run, "vm"),
		Dial: func(_ context.Context, a vsock.Address) (net.Conn, error) { return peer.Dial(l.socket(a.Port)) },
	}
}

// run registers a run as agentctl would in the machine.
func (l *lab) run(link *vmlink.Link, spec api.RunSpec) (*rpc.Conn, api.RunInfo) {
	conn := must(link.Agent(l.Context()))
	client.ServeFiles(conn)
	spec.Workspace = l.TempDir()
	return conn, must(api.CreateRun.Call(l.Context(), conn, spec))
}

// open makes a channel without the bridge.
func (l *lab) open(link *vmlink.Link, request vmlink.Request) (*rpc.Conn, error) {
	raw := must(link.Dial(l.Context(), link.Address))
	l.Cleanup(func() { raw.Close() })
	secure, err := vmlink.Open(raw, link.Key, link.Host, request)
	if err != nil {
		return nil, err
	}
	conn := rpc.New(l.Context(), secure, rpc.Options{})
	go conn.Serve()
	return conn, nil
}

func (l *lab) greeted(link *vmlink.Link) *rpc.Conn {
	conn := must(l.open(link, vmlink.Request{Channel: vmlink.AgentChannel}))
	must(api.Hello.Call(l.Context(), conn, api.Greeting{Version: api.Version}))
	return conn
}

// get returns the status of a request through the proxy, or 0.
func get(proxy, target string) int {
	transport := &http.Transport{Proxy: http.ProxyURL(must(url.Parse(proxy))), DisableKeepAlives: true}
	resp, err := (&http.Client{Transport: transport}).Get(target)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func (l *lab) chain() string { return string((&rig.Home{T: l.T, Dirs: l.dirs}).Chain()) }

func (l *lab) denied(what string, err error) {
	l.Helper()
	if !api.Is(err, api.Denied) {
		l.Errorf("%s: got %v", what, err)
	}
}
