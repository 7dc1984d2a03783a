package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"agentctl/broker/netaddr"
)

const maxParentReply = 64 << 10

func (n *Network) behindParent(t netaddr.Target) bool {
	if n.parent == nil {
		return false
	}
	u, _ := n.proxied(&url.URL{Scheme: "https", Host: t.String()})
	return u != nil
}

// dialParent connects to the parent proxy, which counts as a route.
func (n *Network) dialParent(ctx context.Context) (net.Conn, error) {
	at, err := netaddr.ParseTarget(n.parent.Host, UsualPort(n.parent.Scheme))
	if err != nil {
		return nil, err
	}
	addrs, space, err := n.resolve(ctx, at.Host)
	if space == netaddr.Forbidden {
		err = &GuardError{at, space}
	}
	if err != nil {
		return nil, err
	}
	return n.race(ctx, addrs, at.Port)
}

func (n *Network) dialThroughParent(ctx context.Context, t netaddr.Target) (net.Conn, error) {
	conn, err := n.dialParent(ctx)
	if err != nil {
		return nil, fmt.Errorf("parent proxy %s: %w", n.parent.Host, err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	tunnel, err := n.connect(conn, t)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("parent proxy %s: %w", n.parent.Host, err)
	}
	return tunnel, nil
}

func (n *Network) connect(conn net.Conn, t netaddr.Target) (net.Conn, error) {
	if n.parent.Scheme == "https" {
		roots, err := n.trusted(nil)
		if err != nil {
			return nil, err
		}
		conn = tls.Client(conn, &tls.Config{ServerName: n.parent.Hostname(), RootCAs: roots})
	}
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{}}
	if user := n.parent.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	// A byte at a time, because what follows the reply belongs to the tunnel.
	resp, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxParentReply)}), req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		return nil, fmt.Errorf("refused %s with status %d", t, resp.StatusCode)
	}
	return conn, nil
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
