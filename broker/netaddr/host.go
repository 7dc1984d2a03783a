// Package netaddr gives each host one spelling, and says what kind of place an
// IP address is. It resolves and dials nothing.
package netaddr

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const maxHostLength = 253

// A Target is a host in its one spelling, and a port.
type Target struct {
	Host string
	Port uint16
}

// String returns host:port, with an IPv6 address in brackets.
func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// Authority is String without the port when that is the usual one.
func (t Target) Authority(usual uint16) string {
	switch {
	case t.Port != usual:
		return t.String()
	case strings.Contains(t.Host, ":"):
		return "[" + t.Host + "]"
	}
	return t.Host
}

// ParseTarget reads host or host:port. A missing port is the usual one.
func ParseTarget(s string, usual uint16) (Target, error) {
	name, port := s, usual
	if i := strings.LastIndexByte(s, ':'); i > 0 && (s[i-1] == ']' || strings.Count(s, ":") == 1) {
		n, err := strconv.ParseUint(s[i+1:], 10, 16)
		if err != nil || n == 0 {
			return Target{}, fmt.Errorf("%q is not a host, or a host and port", s)
		}
		name, port = s[:i], uint16(n)
	}
	host, err := ParseHost(name)
	return Target{host, port}, err
}

// ParseHost returns the one spelling of a host: a name in lower case without a
// final dot, or an IP address as netip prints it. The numeric forms that C
// resolvers accept, such as 0x7f.1 and 2130706433, become dotted addresses.
func ParseHost(s string) (string, error) {
	if strings.Contains(s, ":") {
		ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(s, "["), "]"))
		if err != nil || ip.Zone() != "" {
			return "", fmt.Errorf("%q is not a host name or address", s)
		}
		return ip.Unmap().String(), nil
	}
	if !isName(strings.TrimSuffix(s, ".")) {
		return "", fmt.Errorf("%q is not a host name or address", s)
	}
	name := strings.ToLower(strings.TrimSuffix(s, "."))
	if !isNumber(name[strings.LastIndexByte(name, '.')+1:]) {
		return name, nil
	}
	ip, ok := parseNumeric(name)
	if !ok {
		return "", fmt.Errorf("%q is not an IPv4 address", s)
	}
	return ip.String(), nil
}

func isName(s string) bool {
	last := byte('.')
	for i := range len(s) {
		c := s[i]
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		inner := (c == '.' || c == '-') && last != '.'
		if !letter && !inner && c != '_' && (c < '0' || c > '9') {
			return false
		}
		last = c
	}
	return last != '.' && len(s) <= maxHostLength
}

func isNumber(label string) bool {
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// parseNumeric reads one to four numbers as inet_aton does: the last fills all
// the bytes that remain.
func parseNumeric(name string) (netip.Addr, bool) {
	labels := strings.Split(name, ".")
	if len(labels) > 4 {
		return netip.Addr{}, false
	}
	var v uint64
	for i, label := range labels {
		bits := 8
		if i == len(labels)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(label, 0, bits)
		if err != nil || !isNumber(label) {
			return netip.Addr{}, false
		}
		v = v<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(v >> 24), byte(v >> 16), byte(v >> 8), byte(v)}), true
}
