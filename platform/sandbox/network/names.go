// Package network makes a Linux sandbox's empty network look like a whole one. It
// runs in the keeper. It answers DNS with addresses of its own making, and takes
// each connection to such an address, or to any other outside, to the gateway.
// It resolves nothing and decides nothing.
package network

import (
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// Nameserver is where DNS is answered. It is also where a C library looks if it has no settings.
const Nameserver = "127.0.0.1"

// madeUp is reserved for benchmarks, so no real host is in it. Its first address is the sandbox's own.
var madeUp = netip.MustParsePrefix("198.18.0.0/15")

func ownAddress() netip.Addr { return madeUp.Addr().Next() }

// names gives each name an address for the life of the sandbox. It is safe for concurrent use.
type names struct {
	hostname string

	mu        sync.Mutex
	last      netip.Addr
	addresses map[string]netip.Addr
	byAddress map[netip.Addr]string
}

func newNames(hostname string) *names {
	return &names{
		hostname: strings.ToLower(hostname), last: ownAddress(),
		addresses: map[string]netip.Addr{}, byAddress: map[netip.Addr]string{},
	}
}

// address reports false once the addresses have run out.
func (n *names) address(name string) (netip.Addr, bool) {
	if name == n.hostname || strings.HasSuffix("."+name, ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known := n.addresses[name]; !known && madeUp.Contains(n.last.Next()) {
		n.last = n.last.Next()
		n.addresses[name], n.byAddress[n.last] = n.last, name
	}
	address, ok := n.addresses[name]
	return address, ok
}

// host is the name that was given an address, or else the address itself.
func (n *names) host(address netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name, ok := n.byAddress[address]; ok {
		return name
	}
	return address.WithZone("").String()
}

// isHostName is strict, because the name goes into a request to the gateway.
func isHostName(name string) bool {
	if name == "" || strings.HasSuffix("."+name, ".invalid") || strings.HasSuffix(name, ".arpa") {
		return false
	}
	return strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// answer returns the reply to a query, or nil if it is none.
func (n *names) answer(query []byte) []byte {
	const (
		lifetime = 3600 // in seconds
		https    = dnsmessage.Type(65)
	)
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	q, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{q},
	}
	name := strings.ToLower(strings.TrimSuffix(q.Name.String(), "."))
	switch {
	case !isHostName(name):
		reply.RCode = dnsmessage.RCodeNameError
	case q.Type == dnsmessage.TypeAAAA, q.Type == https: // there is none, so the client uses the A record
	case q.Type != dnsmessage.TypeA: // an empty answer would pass for the truth
		reply.RCode = dnsmessage.RCodeRefused
	default:
		address, ok := n.address(name)
		if !ok {
			reply.RCode = dnsmessage.RCodeServerFailure
			break
		}
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: lifetime},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	packed, _ := reply.Pack() // a name that cannot be written back gets no reply
	return packed
}
