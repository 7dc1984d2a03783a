package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"

	"agentctl/broker/connect"
	"agentctl/broker/netaddr"
)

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
	return conn, connect.Ask(conn, t.String(), n.parent.User)
}
