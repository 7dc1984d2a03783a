package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"agentctl/broker/netaddr"
	"agentctl/broker/panics"
	"agentctl/platform/loopback"
)

const (
	handshakeTimeout = 30 * time.Second
	// silenceMeansRaw is how long a client of a raw route may say nothing before
	// it is taken to be waiting for the server to speak first.
	silenceMeansRaw = 100 * time.Millisecond
	// silenceMeansOther is the same for a client with no such route, which is then refused.
	silenceMeansOther = 2 * time.Second
	established       = "HTTP/1.1 200 Connection established\r\n\r\n"
)

// connect serves a CONNECT. One that will be inspected is not decided itself,
// and nothing is resolved or dialled for it: each request inside is decided, so
// that rules see methods and a refusal is a reply that the agent can read.
func (x *exchange) connect() {
	defer x.finish()
	_, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return
	}
	x.answered = x.req.Header.Get(loopback.EntryHeader) == loopback.Direct // its program expects no reply
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	x.conn.unread = slices.Concat(early, x.conn.unread)

	var inspect bool
	err = panics.Catch(func() (err error) {
		inspect, err = x.openConnect()
		return err
	})
	if err == nil && inspect {
		err = x.enter()
	}
	if err != nil {
		x.refuseConnect(err)
	}
	if err != nil || !inspect {
		x.conn.Close()
	}
}

// openConnect relays a tunnel to its end, or reports that the connection is one to inspect.
func (x *exchange) openConnect() (inspect bool, err error) {
	if err := x.locate(); err != nil {
		return false, err
	}
	switch port := x.target.Port; {
	case x.vendor == "" && x.network.Tunnelled(x.target) && x.gateway.broker.Engine.MayTunnel(x.target.Host):
		return x.tunnel(anyProtocol)
	case port == 22 && x.rawRoute():
		return x.tunnel(rawProtocol)
	case port == 22:
		return x.tunnel(sshProtocol)
	}
	x.establish()
	patience, raw := handshakeTimeout, x.rawRoute()
	web := isWebPort(x.target.Port) || (x.route != nil && !raw)
	if raw {
		patience = silenceMeansRaw
	} else if !web {
		patience = silenceMeansOther
	}
	first, err := x.conn.peek(patience)
	switch {
	case err != nil && (web || !errors.Is(err, os.ErrDeadlineExceeded)): // it has gone, or was opened just in case
		return false, nil
	case raw && !x.mustInspect(first):
		return x.tunnel(rawProtocol)
	case bytes.HasPrefix(first, []byte(sshBanner)):
		return x.tunnel(sshProtocol)
	case inspectable(first), isMethod(first):
		return true, nil
	}
	return false, &refusal{status: http.StatusForbidden, rule: "unknown-protocol", reason: fmt.Sprintf(
		`the connection carries neither HTTP nor TLS; to relay it unread, add {"host": %q} to "routes" in config.json`,
		x.target.String())}
}

// mustInspect reports whether a raw route's first bytes are the gateway's to read. A
// shared port's certificate is the user's own affair, so TLS passes there unread.
func (x *exchange) mustInspect(first []byte) bool {
	return inspectable(first) && (!x.sharedPort || !isTLS(first))
}

func isWebPort(port uint16) bool { return port == 80 || port == 443 }

// isMethod is true of a request of which only a little has come.
func isMethod(word []byte) bool {
	return len(word) > 0 && len(bytes.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ ")) == 0
}

func (x *exchange) establish() {
	if !x.answered {
		x.answered = true
		_, _ = io.WriteString(x.conn, established)
	}
}

// rawRoute reports whether the target's route may lead to something other than
// a web server, such as a database.
func (x *exchange) rawRoute() bool {
	r := x.route
	if x.sharedPort {
		return true
	}
	return r != nil && x.vendor == "" && r.CA == "" && r.Address.Scheme == "" && !isWebPort(x.target.Port) &&
		!isWebPort(r.Address.Port)
}

func isTLS(first []byte) bool { return len(first) > 0 && first[0] == 0x16 }

// inspectable reports whether a connection's first bytes begin TLS or HTTP.
func inspectable(first []byte) bool {
	method, rest, _ := bytes.Cut(first, []byte(" "))
	startsRequest := len(method) > 2 && isMethod(method) && bytes.HasPrefix(rest, []byte("/"))
	post := []byte("POST ")
	startsPush := len(first) > 0 && bytes.HasPrefix(post, first) // sent a letter at a time
	return isTLS(first) || startsRequest || startsPush || bytes.Contains(first, []byte(" HTTP/"))
}

// enter hands the inside of the CONNECT to the HTTP server.
func (x *exchange) enter() error {
	inside := x.destination
	x.conn.inside = &inside
	if !isTLS(x.conn.unread) {
		inside.scheme = "http"
		x.gateway.inner.give(x.conn)
		return nil
	}
	ctx, cancel := context.WithTimeout(x.run.Context(), handshakeTimeout)
	defer cancel()
	conn := tls.Server(x.conn, x.gateway.tls)
	err := conn.HandshakeContext(ctx)
	if _, refused := errors.AsType[*refusal](err); refused {
		return err
	}
	if err != nil {
		if !errors.Is(err, io.EOF) && ctx.Err() == nil {
			x.run.Notify(fmt.Sprintf(`a program broke off TLS with the gateway for %s (%v); if it cannot trust agentctl's CA, add the host to "tunnel" in config.json`, x.target.Host, err))
		}
		return x.conn.Close()
	}
	x.gateway.inner.give(conn)
	return nil
}

func (g *Gateway) serverTLS() *tls.Config {
	target := func(hello *tls.ClientHelloInfo) netaddr.Target { return hello.Conn.(*clientConn).inside.target }
	return &tls.Config{
		NextProtos:                  []string{"h2", "http/1.1"},
		DynamicRecordSizingDisabled: true,
		// Unlike GetCertificate, this is also called for a resumed session.
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			return nil, checkServerName(hello.ServerName, target(hello))
		},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return g.authority.Leaf(target(hello).Host)
		},
	}
}

// checkServerName accepts no name at all, which is what a client of an IP address sends.
func checkServerName(name string, target netaddr.Target) error {
	if host, _ := netaddr.ParseHost(name); name != "" && host != target.Host {
		return mismatch("TLS server name", name, target)
	}
	return nil
}
