package netaddr

import (
	"net/netip"
	"strings"
	"sync"

	"code.dny.dev/ssrf"
)

// A Space is the kind of place that an address leads to.
type Space int

// The spaces.
const (
	Public    Space = iota
	Private         // loopback, private, CGNAT and reserved: reached only through a route
	Forbidden       // link-local, multicast and cloud metadata: never reached
)

// metadata lists the cloud metadata services that lie outside link-local space.
var metadata = sync.OnceValue(func() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("100.100.100.200/32"), // Alibaba
		netip.MustParsePrefix("168.63.129.16/32"),   // Azure
		netip.MustParsePrefix("192.0.0.192/32"),     // Oracle
		netip.MustParsePrefix("fd00:ec2::/32"),      // AWS
		netip.MustParsePrefix("fd20:ce::254/128"),   // Google
	}
})

var special = sync.OnceValue(func() *ssrf.Guardian { return ssrf.New() })

// SpaceOf classifies an address. One that wraps an IPv4 address is at least as
// restricted as the address inside.
func SpaceOf(ip netip.Addr) Space {
	ip = ip.WithZone("").Unmap()
	b := ip.As16()
	switch {
	case !ip.IsValid(), ip.IsLinkLocalUnicast(), ip.IsMulticast():
		return Forbidden
	case ssrf.IPv6NAT64Prefix.Contains(ip): // how IPv6-only networks reach the IPv4 internet
		return SpaceOf(netip.AddrFrom4([4]byte(b[12:])))
	case ip.Is6() && b[0] == 0x20 && b[1] == 0x02: // 6to4
		return max(Private, SpaceOf(netip.AddrFrom4([4]byte(b[2:]))))
	case ip.Is6() && b[0] == 0: // IPv4-compatible, translated and local-use NAT64
		return max(Private, SpaceOf(netip.AddrFrom4([4]byte(b[12:]))))
	}
	for _, p := range metadata() {
		if p.Contains(ip) {
			return Forbidden
		}
	}
	if special().SafeAddr(ip) != nil {
		return Private
	}
	return Public
}

// SpaceOfHost classifies what ParseHost returned, as far as that can be done
// without resolving it. Most names are Public until they are resolved.
func SpaceOfHost(host string) Space {
	switch {
	case host == "localhost", strings.HasSuffix(host, ".localhost"):
		return Private
	case host == "metadata.google.internal", host == "metadata.goog":
		return Forbidden
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return SpaceOf(ip)
	}
	return Public
}
