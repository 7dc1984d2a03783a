// Package egress makes the gateway's outgoing connections. It resolves a name,
// checks every address, and dials exactly what it checked. It decides nothing
// about policy: callers use it only once a request has been allowed.
package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/net/http/httpproxy"

	"agentctl/broker/config"
	"agentctl/broker/netaddr"
)

// Company is what a launcher's environment says about the network that it is
// on. The configuration's own proxy comes first.
type Company struct {
	Proxy   config.ProxyURL
	NoProxy string
	Roots   string // PEM
}

// System is the machine's resolver and dialler.
type System struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// Machine returns the real System.
func Machine() System {
	return System{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to.String())
		},
	}
}

// A Network reaches hosts under one configuration, and keeps idle connections
// to them. It is safe for concurrent use.
type Network struct {
	config  *config.Network
	system  System
	roots   string
	parent  *url.URL
	proxied func(*url.URL) (*url.URL, error) // nil for a host that NO_PROXY names

	mu         sync.Mutex
	transports map[transportKey]*http.Transport
}

// New returns a Network. The configuration must not change afterwards.
func New(c *config.Network, company Company, system System) (*Network, error) {
	if c.Proxy != "" {
		company.Proxy, company.NoProxy = c.Proxy, c.NoProxy
	}
	parent, err := company.Proxy.Parse()
	if err != nil {
		return nil, err
	}
	n := &Network{
		config: c, system: system, roots: company.Roots, parent: parent, transports: map[transportKey]*http.Transport{},
	}
	if parent != nil {
		n.proxied = (&httpproxy.Config{HTTPSProxy: parent.String(), NoProxy: company.NoProxy}).ProxyFunc()
	}
	return n, nil
}

// Route returns the route for t, or nil. One that names t's port comes before
// one that names only its host.
func (n *Network) Route(t netaddr.Target) *config.Route {
	var found *config.Route
	for i := range n.config.Routes {
		r := &n.config.Routes[i]
		if r.Host.Target == t {
			return r
		}
		if r.Host.Target == (netaddr.Target{Host: t.Host}) {
			found = r
		}
	}
	return found
}

// Tunnelled reports whether t is marked to be relayed uninspected.
func (n *Network) Tunnelled(t netaddr.Target) bool {
	return slices.ContainsFunc(n.config.Tunnel, func(p config.HostPattern) bool { return p.Matches(t) })
}

// place returns where t lives, and the least public space that it may be in.
func (n *Network) place(t netaddr.Target) (netaddr.Target, netaddr.Space) {
	r := n.Route(t)
	if r == nil || r.Address.Host == "" {
		return t, netaddr.Public
	}
	if r.Address.Port == 0 {
		return netaddr.Target{Host: r.Address.Host, Port: t.Port}, netaddr.Private
	}
	return r.Address.Target, netaddr.Private
}
