package grant

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/netaddr"
)

const httpsPort = 443

// hostOf reads one of a secret's hosts, which the vault has checked.
func hostOf(host string) netaddr.Target {
	target, _ := netaddr.ParseTarget(host, httpsPort)
	return target
}

func (g *grant) boundTo(r *Request) bool {
	switch {
	case g.isCloud(api.Google) && r.Target.Host == googleTokenHost:
		return g.way().wanted(r)
	case g.kind == forModel:
		return r.Provider != "" && (r.Provider == g.provider || slices.Contains(g.hosts, r.Target))
	case g.atAWS(r):
		return true
	}
	return slices.ContainsFunc(g.secret.Hosts, func(host string) bool { return hostOf(host).Host == r.Target.Host })
}

// covers says why r, which is bound for the grant's host, is outside the grant.
func (g *grant) covers(r *Request) error {
	name, scope := g.secret.Name, &g.secret.SecretScope
	holdsPath := func(prefix string) bool { return within(prefix, r.Path) }
	switch {
	case g.ctx.Err() != nil:
		return g.ended()
	case g.kind == forModel && g.cloud != nil && (r.TLS || r.Routed) && r.Target.Host != googleTokenHost:
		return g.coversModelCall(r)
	case g.kind == forModel && (r.TLS || r.Routed): // a local model server has no TLS
		return nil
	case !r.TLS:
		return fmt.Errorf("%s is sent only over HTTPS", name)
	case !g.atAWS(r) && !slices.ContainsFunc(scope.Hosts, func(host string) bool { return samePlace(hostOf(host), r) }):
		return fmt.Errorf("%s is not for port %d of %s", name, r.Target.Port, r.Target.Host)
	case r.Method == http.MethodTrace:
		return fmt.Errorf("%s is never sent with TRACE", name)
	case len(scope.Methods) > 0 && !slices.Contains(scope.Methods, r.Method):
		return fmt.Errorf("%s is only for %s requests", name, strings.Join(scope.Methods, ", "))
	case len(scope.Paths) > 0 && !slices.ContainsFunc(scope.Paths, holdsPath):
		return fmt.Errorf("%s is only for paths under %s", name, strings.Join(scope.Paths, ", "))
	case len(scope.Methods)+len(scope.Paths) > 0 && overridden(r.Header):
		return fmt.Errorf("%s is not sent with a header that overrides the method or path", name)
	case g.cloud != nil:
		return g.coversAWS(r)
	}
	return nil
}

// samePlace lets a host without a port stand for wherever its route leads.
func samePlace(bound netaddr.Target, r *Request) bool {
	if bound == r.Target {
		return true
	}
	return r.Routed && bound == netaddr.Target{Host: r.Target.Host, Port: httpsPort}
}

// overrides are the headers in which some servers look for another method or
// path than the one that was judged.
var overrides = []string{
	"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url",
}

func overridden(h http.Header) bool {
	return slices.ContainsFunc(overrides, func(name string) bool { return len(h[name]) > 0 })
}

// within reports whether the escaped path lies under prefix however a server
// reads it. The path is forwarded byte for byte, and servers differ in how they
// normalise, so ".." is accepted only where they cannot disagree about it.
func within(prefix, escaped string) bool {
	if !hasSegments(prefix, escaped) {
		return false
	}
	if !strings.ContainsAny(escaped, `%\;`) && !strings.Contains(escaped, "//") {
		return hasSegments(prefix, path.Clean(escaped))
	}
	const maxDecodings = 4
	for range maxDecodings {
		decoded, err := url.PathUnescape(escaped)
		if err != nil && mayHideDots(escaped) {
			return false
		}
		if err != nil || decoded == escaped {
			return !slices.ContainsFunc(strings.FieldsFunc(escaped, endsSegment), isDotDot)
		}
		escaped = decoded
	}
	return false
}

func mayHideDots(s string) bool {
	s = strings.ToLower(s)
	return slices.ContainsFunc([]string{"..", "%2e", "%25", "%u"}, func(form string) bool {
		return strings.Contains(s, form)
	})
}

func endsSegment(r rune) bool { return strings.ContainsRune(`/\;?#`, r) || r <= ' ' }

func isDotDot(segment string) bool { return segment == ".." }

// hasSegments compares whole segments, so /v1 is no prefix of /v10.
func hasSegments(prefix, escaped string) bool {
	want, got := segments(prefix), segments(escaped)
	return strings.HasPrefix(escaped, "/") && len(got) >= len(want) && slices.Equal(got[:len(want)], want)
}

func segments(escaped string) (list []string) {
	for segment := range strings.SplitSeq(strings.TrimPrefix(escaped, "/"), "/") {
		if decoded, err := url.PathUnescape(segment); err == nil {
			segment = decoded
		}
		if segment != "." && escaped != "/" {
			list = append(list, segment)
		}
	}
	return list
}
