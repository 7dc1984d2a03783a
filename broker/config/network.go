package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/models"
	"agentctl/broker/netaddr"
)

// Network is the part of the configuration that says how the gateway reaches
// other machines.
type Network struct {
	Routes []Route `json:"routes,omitzero"`
	// Tunnel lists the hosts whose traffic is relayed uninspected, as host,
	// *.domain or host:port. It allows nothing: policy still decides.
	Tunnel []HostPattern `json:"tunnel,omitzero"`
	// Proxy and NoProxy name a company's parent proxy, as HTTPS_PROXY and
	// NO_PROXY do. Without Proxy, each run's launcher supplies both.
	Proxy   ProxyURL `json:"proxy,omitzero"`
	NoProxy string   `json:"no_proxy,omitzero"`
	// CA is a file of roots that are trusted for every host, beside the system's.
	CA CAFile `json:"ca,omitzero"`
}

// A Route is the operator's statement of where one named service lives. It
// allows that host, and is the only way to a loopback or private address.
type Route struct {
	Host RouteHost `json:"host"`
	// Address may be absent. The host is then found as any other is.
	Address RouteAddress `json:"address,omitzero"`
	// CA is an extra root for this route only.
	CA CAFile `json:"ca,omitzero"`
	// Provider marks the host as a model API that speaks this format.
	Provider Provider `json:"provider,omitzero"`
}

func (n *Network) check() error {
	for i, r := range n.Routes {
		at := fmt.Sprint("/routes/", i)
		switch {
		case r.Host.Host == "":
			return At(at+"/host", errors.New("is missing"))
		case slices.ContainsFunc(n.Routes[:i], func(o Route) bool { return o.Host == r.Host }):
			return At(at+"/host", fmt.Errorf("two routes name %s", r.Host.Authority(0)))
		case r.Address.Host == "" && netaddr.SpaceOfHost(r.Host.Host) != netaddr.Public:
			return At(at+"/address", fmt.Errorf("is needed, because %s is not a public host", r.Host.Host))
		}
	}
	return nil
}

// A RouteHost is host, or host:port. Port is 0 when every port is meant.
type RouteHost struct{ netaddr.Target }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *RouteHost) UnmarshalText(text []byte) (err error) {
	h.Target, err = parseRouted(string(text), 0)
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (h RouteHost) MarshalText() ([]byte, error) { return []byte(h.Authority(0)), nil }

// A RouteAddress is host:port, which is spoken to as the client spoke, or the
// same after http:// or https://. Port is 0 when it is the one asked for.
type RouteAddress struct {
	Scheme string
	netaddr.Target
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *RouteAddress) UnmarshalText(text []byte) (err error) {
	scheme, rest, found := strings.Cut(string(text), "://")
	if !found {
		scheme, rest = "", scheme
	}
	a.Scheme = strings.ToLower(scheme)
	port, known := map[string]uint16{"": 0, "http": 80, "https": 443}[a.Scheme]
	if !known {
		return fmt.Errorf("%q is not host:port, http://host:port or https://host:port", text)
	}
	a.Target, err = parseRouted(strings.TrimSuffix(rest, "/"), port)
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (a RouteAddress) MarshalText() ([]byte, error) {
	return []byte(strings.TrimPrefix(a.Scheme+"://", "://") + a.Authority(0)), nil
}

func parseRouted(s string, usual uint16) (netaddr.Target, error) {
	t, err := netaddr.ParseTarget(strings.TrimSpace(s), usual)
	if err == nil && netaddr.SpaceOfHost(t.Host) == netaddr.Forbidden {
		err = fmt.Errorf("%s is a link-local or cloud metadata address, which no route may name", t.Host)
	}
	return t, err
}

// A HostPattern is a host or *.domain, with or without a port.
type HostPattern struct {
	netaddr.Target
	Subdomains bool
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *HostPattern) UnmarshalText(text []byte) (err error) {
	var rest string
	rest, p.Subdomains = strings.CutPrefix(strings.TrimSpace(string(text)), "*.")
	p.Target, err = netaddr.ParseTarget(rest, 0)
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (p HostPattern) MarshalText() ([]byte, error) {
	if p.Subdomains {
		return []byte("*." + p.Authority(0)), nil
	}
	return []byte(p.Authority(0)), nil
}

// Matches reports whether the pattern covers t.
func (p HostPattern) Matches(t netaddr.Target) bool {
	if p.Port != 0 && p.Port != t.Port {
		return false
	}
	if p.Subdomains {
		return strings.HasSuffix(t.Host, "."+p.Host)
	}
	return t.Host == p.Host
}

// A ProxyURL is the address of an HTTP proxy, perhaps with a user and password.
type ProxyURL string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *ProxyURL) UnmarshalText(text []byte) error {
	*p = ProxyURL(text)
	_, err := p.Parse()
	return err
}

// Parse returns nil for an empty p. Its error never repeats the password.
func (p ProxyURL) Parse() (*url.URL, error) {
	s := strings.TrimSpace(string(p))
	if s == "" {
		return nil, nil
	}
	if !strings.Contains(s, "://") {
		s = "http://" + s
	}
	u, err := url.Parse(s)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("the parent proxy is not an http:// or https:// URL")
	}
	return u, nil
}

// A CAFile is the absolute path of a file of PEM certificates.
type CAFile string

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *CAFile) UnmarshalText(text []byte) error {
	*f = CAFile(text)
	if len(text) > 0 && !filepath.IsAbs(string(text)) {
		return fmt.Errorf("%q is not an absolute path", text)
	}
	return nil
}

// A Provider names the wire format of a model API.
type Provider string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Provider) UnmarshalText(text []byte) error {
	*p = Provider(strings.ToLower(string(text)))
	if *p != "" && models.Named(string(*p)).Name == "" {
		return fmt.Errorf("%q is not anthropic, openai, gemini or another provider that agentctl knows", text)
	}
	return nil
}
