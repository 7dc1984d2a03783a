package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"agentctl/broker/netaddr"
)

const (
	dialTimeout = 30 * time.Second
	// nextAddressAfter is how long one address is tried before the next joins in.
	nextAddressAfter = 250 * time.Millisecond
)

// A GuardError says that a host is at an address that may not be reached.
type GuardError struct {
	Target netaddr.Target
	Space  netaddr.Space
}

func (e *GuardError) Error() string {
	if e.Space == netaddr.Forbidden {
		return e.Target.Host + " is at a link-local or cloud metadata address, which is never reached"
	}
	return fmt.Sprintf(`%s is at a loopback or private address; to reach it, add {"host": %q, "address": %q} to "routes" in config.json`,
		e.Target.Host, e.Target.Authority(443), e.Target.String())
}

// Check refuses a target that is out of bounds on its face, with a
// *GuardError. It resolves nothing.
func (n *Network) Check(t netaddr.Target) error {
	at, limit := n.place(t)
	if space := netaddr.SpaceOfHost(at.Host); space > limit {
		return &GuardError{t, space}
	}
	return nil
}

// Dial connects to t: by its route, through the parent proxy, or directly.
func (n *Network) Dial(ctx context.Context, t netaddr.Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	at, addrs, err := n.locate(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case addrs == nil:
		return n.dialThroughParent(ctx, at)
	}
	return n.race(ctx, addrs, at.Port)
}

// locate returns where t lives and its checked addresses, or no addresses if
// the way there is through the parent proxy.
func (n *Network) locate(ctx context.Context, t netaddr.Target) (netaddr.Target, []netip.Addr, error) {
	at, limit := n.place(t)
	if err := n.Check(t); err != nil {
		return at, nil, err
	}
	addrs, space, err := n.resolve(ctx, at.Host)
	switch {
	case space > limit:
		return at, nil, &GuardError{t, space}
	case space == netaddr.Public && n.behindParent(at):
		// Behind a parent proxy, public names often do not resolve here.
		return at, nil, nil
	}
	return at, addrs, err
}

// resolve returns a host's addresses, and the least public space among them.
func (n *Network) resolve(ctx context.Context, host string) ([]netip.Addr, netaddr.Space, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, netaddr.SpaceOf(ip), nil
	}
	if host == "localhost" { // many hosts files lack ::1, where a server may listen alone
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, netaddr.Private, nil
	}
	addrs, err := n.system.Resolve(ctx, host)
	if err == nil && len(addrs) == 0 {
		err = fmt.Errorf("%s has no address", host)
	}
	space := netaddr.Public
	for _, ip := range addrs {
		space = max(space, netaddr.SpaceOf(ip))
	}
	return addrs, space, err
}

// race returns the first address that answers, so that a dead IPv6 path costs
// a moment and not a timeout.
func (n *Network) race(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won, lost := make(chan net.Conn), make(chan error, len(addrs))
	var failures []error
	for started := 0; len(failures) < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go n.attempt(ctx, netip.AddrPortFrom(addrs[started].Unmap(), port), won, lost)
			started++
			next = time.After(nextAddressAfter)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-lost:
			failures = append(failures, err)
		case <-next:
		}
	}
	return nil, errors.Join(failures...)
}

func (n *Network) attempt(ctx context.Context, to netip.AddrPort, won chan<- net.Conn, lost chan<- error) {
	conn, err := n.system.Dial(ctx, to)
	if err != nil {
		lost <- err
		return
	}
	select {
	case won <- conn:
	case <-ctx.Done():
		conn.Close()
		lost <- ctx.Err()
	}
}
