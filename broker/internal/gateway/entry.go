package gateway

import (
	"net/http"
	"net/url"
	"runtime"
	"strings"

	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/grant"
	"agentctl/broker/internal/provider"
	"agentctl/broker/netaddr"
	"agentctl/platform/loopback"
)

const capabilityHeader = "X-Agentctl-Capability"

// serveHTTP works out who is asking for which server. From there on, every
// entry shares one pipeline.
func (g *Gateway) serveHTTP(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connKey{}).(*clientConn)
	switch {
	case conn.inside != nil:
		g.newExchange(conn, *conn.inside, w, r).serve()
	case r.Method == http.MethodConnect, r.URL.IsAbs() && !namesGateway(conn, r.URL):
		g.serveProxy(conn, w, r)
	default:
		g.serveBaseURL(conn, w, r)
	}
}

// namesGateway is true for a base URL that a client sent through its proxy.
func namesGateway(conn *clientConn, u *url.URL) bool {
	return strings.Replace(u.Host, "localhost:", "127.0.0.1:", 1) == conn.LocalAddr().String()
}

func (g *Gateway) serveProxy(conn *clientConn, w http.ResponseWriter, r *http.Request) {
	run := g.authenticate(conn, grant.CredentialsIn(r.Header.Get("Proxy-Authorization"))...)
	if r.Header["Proxy-Authorization"] == nil {
		run = conn.private()
	}
	if run == nil {
		// git waits for this challenge, and then tries again on the same socket.
		w.Header().Set("Proxy-Authenticate", `Basic realm="agentctl"`)
		http.Error(w, "agentctl: this proxy needs the capability of a live run, which is in HTTPS_PROXY",
			http.StatusProxyAuthRequired)
		return
	}
	scheme := r.URL.Scheme
	target, err := netaddr.ParseTarget(r.URL.Host, egress.UsualPort(scheme))
	switch {
	case err != nil:
		http.Error(w, "agentctl: "+err.Error(), http.StatusBadRequest)
	case r.Method == http.MethodConnect && r.Header.Get(loopback.EntryHeader) == loopback.Ask:
		g.newExchange(conn, destination{run, target, "http"}, w, r).offerPort()
	case r.Method == http.MethodConnect:
		g.newExchange(conn, destination{run, target, "https"}, w, r).connect()
	case scheme == "http", scheme == "https":
		g.newExchange(conn, destination{run, target, scheme}, w, r).serve()
	default:
		http.Error(w, "agentctl: only http and https URLs are proxied", http.StatusBadRequest)
	}
}

// serveBaseURL serves /VENDOR/PATH and /CAPABILITY/VENDOR/PATH.
func (g *Gateway) serveBaseURL(conn *clientConn, w http.ResponseWriter, r *http.Request) {
	var inPath string
	name, rest := cutSegment(rawPath(r.URL))
	if provider.Vendor(name).Host() == "" {
		inPath = name
		name, rest = cutSegment(rest)
	}
	vendor := provider.Vendor(name)
	if vendor.Host() == "" {
		http.Error(w, "agentctl: the base URLs are /anthropic, /openai and /gemini", http.StatusNotFound)
		return
	}
	run := g.takeCapability(conn, r, inPath)
	if run == nil && inPath == "" {
		run = conn.private()
	}
	if run == nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="agentctl"`)
		w.Header().Set("X-Should-Retry", "false")
		http.Error(w, "agentctl: a base URL needs the capability of a live run, as in /CAPABILITY/"+name,
			http.StatusUnauthorized)
		return
	}
	r.Host = vendor.Host()
	setRawPath(r.URL, rest)
	g.newExchange(conn, destination{run, netaddr.Target{Host: r.Host, Port: 443}, "https"}, w, r).serve()
}

// takeCapability finds the run that a base-URL request names, wherever the SDK
// let its user put the capability, and removes it from every such place.
func (g *Gateway) takeCapability(conn *clientConn, r *http.Request, inPath string) *authority.Run {
	run := g.authenticate(conn, inPath)
	names := func(value string) bool {
		named := g.authenticate(conn, grant.CredentialsIn(value)...)
		if run == nil {
			run = named
		}
		return named != nil
	}
	for _, name := range append([]string{"Proxy-Authorization", capabilityHeader}, grant.KeyHeaders...) {
		if names(r.Header.Get(name)) {
			r.Header.Del(name)
		}
	}
	r.URL.RawQuery = netaddr.EditQuery(r.URL.RawQuery, func(name, value string) (string, bool) {
		mayName := name == grant.KeyParameter || name == "agentctl_capability"
		return value, !mayName || !names(value)
	})
	return run
}

// private returns the run that needs no password on this connection: one whose
// listener is in a network that only its own sandbox is in. On macOS there is none.
func (c *clientConn) private() *authority.Run {
	if runtime.GOOS != "linux" || c.entry == nil || !c.entry.Confined || !c.entry.Alive() {
		return nil
	}
	return c.entry
}

// authenticate returns the live run whose capability is among the candidates.
func (g *Gateway) authenticate(conn *clientConn, candidates ...string) *authority.Run {
	for _, capability := range candidates {
		if run, ok := g.broker.Runs.Lookup(capability, conn.entry); ok {
			conn.bind(run)
			return run
		}
	}
	return nil
}
