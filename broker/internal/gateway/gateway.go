// Package gateway is the way out for a run's traffic. It has two entries, an
// authenticated HTTP proxy and base URLs for SDKs, and one pipeline behind
// both: see steps. Nothing is resolved, dialled or sent before engine.Decide
// has allowed and recorded it, and everything ends with the run.
package gateway

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/ca"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/engine"
)

const (
	maxHeader     = 1 << 20
	headerTimeout = time.Minute
	idleTimeout   = 15 * time.Minute
	// Each HTTP/2 stream has room of its own, so that requests waiting their turn
	// for memory cannot starve the one whose turn it is.
	maxStreams   = 128
	streamWindow = 512 << 10
)

// A Witness is shown what bears on a harness's protection level.
type Witness interface {
	// Rehearse answers in the server's place for a run that verifies an
	// integration. It is given the request exactly as it would have been sent.
	Rehearse(run *authority.Run, out *http.Request, findings []action.Finding, outcome engine.Outcome) *http.Response
	// ServedSettings is told of a run whose harness was sent settings by its server.
	ServedSettings(*authority.Run) error
}

// A Gateway serves every run of one broker.
type Gateway struct {
	witness   Witness
	broker    *core.Broker
	authority *ca.Authority
	networks  networks
	memory    *budget
	runs      authority.Slot[runState]

	server  *http.Server
	tls     *tls.Config
	inner   handover
	address func() (string, error)
}

// runState is what the gateway remembers of one run.
type runState struct {
	// recording is read-locked while a record is being written in the background.
	recording sync.RWMutex
	first     sync.Once
	memory    *budget
	services  services
	issued    issued
}

type connKey struct{}

// New returns a Gateway that reaches other machines through system, and stops
// with the broker.
func New(b *core.Broker, system egress.System, issuer *ca.Authority, witness Witness) *Gateway {
	g := &Gateway{
		witness: witness, broker: b, authority: issuer,
		networks: networks{broker: b, system: system}, memory: newBudget(),
	}
	g.tls = g.serverTLS()
	g.server = &http.Server{
		Handler:           http.HandlerFunc(g.serveHTTP),
		BaseContext:       func(net.Listener) context.Context { return b.Context },
		ConnContext:       withConn,
		MaxHeaderBytes:    maxHeader,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: maxStreams * streamWindow,
		},
	}
	ctx, stop := context.WithCancel(b.Context)
	g.inner = handover{make(chan net.Conn), ctx, stop}
	go g.server.Serve(g.inner) //nolint:errcheck // it ends only with the broker
	context.AfterFunc(b.Context, func() { g.server.Close() })

	g.address = sync.OnceValues(func() (string, error) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		go g.server.Serve(entryListener{Listener: l}) //nolint:errcheck // as above
		return l.Addr().String(), nil
	})
	return g
}

func withConn(ctx context.Context, c net.Conn) context.Context {
	if inner, ok := c.(*tls.Conn); ok {
		c = inner.NetConn()
	}
	return context.WithValue(ctx, connKey{}, c)
}

// Serve serves a run's own listener until the run ends, and closes it.
func (g *Gateway) Serve(l net.Listener, entry *authority.Run) {
	context.AfterFunc(entry.Context(), func() { l.Close() })
	_ = g.server.Serve(entryListener{l, entry})
}

// Address is that of the loopback listener that unconfined runs share.
func (g *Gateway) Address() (string, error) { return g.address() }

// CA is the certificate that runs must trust, in PEM.
func (g *Gateway) CA() []byte { return g.authority.PEM() }
