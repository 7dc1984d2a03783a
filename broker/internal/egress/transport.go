package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"agentctl/broker/config"
	"agentctl/broker/netaddr"
)

const (
	idlePerHost    = 256
	idleTimeout    = 90 * time.Second
	maxReplyHeader = 1 << 20
	// pingAfter finds an HTTP/2 connection that died in silence, as when a
	// laptop changes network, before every later request has hung on it.
	pingAfter = 30 * time.Second
)

// UsualPort returns the port that a URL with this scheme need not name.
func UsualPort(scheme string) uint16 {
	if scheme == "http" {
		return 80
	}
	return 443
}

// Each route has connections of its own, so that its extra root vouches for
// nothing else.
type transportKey struct {
	route    *config.Route
	toParent bool // plain HTTP, which a parent proxy expects as a request and not in a tunnel
}

// RoundTrip sends req to t, which req.URL must name. TLS is always verified,
// and a redirect is never followed.
func (n *Network) RoundTrip(t netaddr.Target, req *http.Request) (*http.Response, error) {
	key := transportKey{route: n.Route(t)}
	if req.URL.Scheme == "http" && n.behindParent(t) {
		at, addrs, err := n.locate(req.Context(), t)
		if err != nil {
			return nil, err
		}
		key.toParent = addrs == nil && at == t
		if key.toParent && req.URL.Opaque != "" {
			req.URL.Opaque = "//" + req.URL.Host + req.URL.Opaque // a proxy needs the whole URL
		}
	}
	transport, err := n.transport(key)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(req)
}

func (n *Network) transport(key transportKey) (*http.Transport, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if t := n.transports[key]; t != nil {
		return t, nil
	}
	roots, err := n.trusted(key.route)
	if err != nil {
		return nil, err
	}
	t := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := n.dialFor(ctx, key, address)
			if err != nil {
				return nil, err
			}
			return &batchConn{Conn: patientConn{conn}}, nil
		},
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    dialTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter},
		DisableCompression:     true,
		MaxIdleConnsPerHost:    idlePerHost,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxReplyHeader,
		ExpectContinueTimeout:  time.Second,
		WriteBufferSize:        16 << 10, // one TLS record
	}
	if key.toParent {
		t.Proxy = http.ProxyURL(n.parent)
	}
	n.transports[key] = t
	return t, nil
}

func (n *Network) dialFor(ctx context.Context, key transportKey, address string) (net.Conn, error) {
	if key.toParent {
		return n.dialParent(ctx)
	}
	target, err := netaddr.ParseTarget(address, 0)
	if err != nil {
		return nil, err
	}
	return n.Dial(ctx, target)
}

// A patientConn leaves it to the reader to find that the server has hung up.
// The transport closes a connection when a write fails, and would lose the rest
// of a reply that was sent before the request had been read.
type patientConn struct{ net.Conn }

func (c patientConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return len(p), nil
	}
	return n, err
}

// trusted returns the roots for a route, which may be nil. A nil pool stands
// for the system's roots.
func (n *Network) trusted(route *config.Route) (*x509.CertPool, error) {
	files := []config.CAFile{n.config.CA, ""}
	if route != nil {
		files[1] = route.CA
	}
	if n.roots == "" && files[0] == "" && files[1] == "" {
		return nil, nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	pool.AppendCertsFromPEM([]byte(n.roots))
	for _, file := range files {
		if file == "" {
			continue
		}
		data, err := os.ReadFile(string(file))
		if err != nil {
			return nil, fmt.Errorf(`"ca" in config.json: %w`, err)
		}
		if !pool.AppendCertsFromPEM(bytes.TrimPrefix(data, []byte("\ufeff"))) {
			return nil, fmt.Errorf(`"ca" in config.json: %s holds no PEM certificate`, file)
		}
	}
	return pool, nil
}

// CloseIdle closes the connections that no request is using.
func (n *Network) CloseIdle() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, t := range n.transports {
		t.CloseIdleConnections()
	}
}
