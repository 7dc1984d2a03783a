package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/internal/grant"
	"agentctl/broker/internal/provider"
	"agentctl/broker/netaddr"
	"agentctl/broker/panics"
	"agentctl/broker/rawjson"
)

// worthSharing is the size from which a body's two readings run side by side.
const worthSharing = 128 << 10

// redact replaces the secrets in every part of a model request, except in the
// credential that it is made under. Under Observe it only counts them.
func (x *exchange) redact() error {
	x.run.Learned.Refresh()
	x.redactURL()
	x.redactHeader(x.req.Header)
	x.redactHeader(x.req.Trailer)
	acceptReadable(x.req.Header)
	if x.body == nil || x.unmeasured {
		return nil
	}
	if strings.Contains(x.req.Header.Get("X-Goog-Upload-Command"), "upload") && x.endpoint.Upload {
		// A piece of a file, whatever it is called. Its length was declared before, so it cannot be changed.
		x.leaks(x.leaksIn(x.plain))
		return nil
	}
	mediaType, params, _ := mime.ParseMediaType(x.req.Header.Get("Content-Type"))
	mustBeJSON := x.endpoint.Generates() || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
	out, err := x.redactBody(&x.judgement, x.plain, mustBeJSON)
	if charset := strings.ToLower(params["charset"]); strings.HasPrefix(charset, "utf-") && charset != "utf-8" {
		err = fmt.Errorf("its text is in %.20s, not UTF-8", charset)
	}
	switch {
	case x.observing():
		x.unmeasured = err != nil
	case err != nil:
		return malformed(err)
	default:
		// What is sent is what was inspected, so a compressed body goes on decoded.
		if len(x.findings) > 0 || x.req.Header["Content-Encoding"] != nil {
			for _, name := range []string{"Content-Encoding", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest"} {
				delete(x.req.Header, name)
			}
		}
		x.body.data, x.plain = out, out
	}
	return nil
}

// redactBody returns a model request's body, or one WebSocket message, without
// its secrets. It also notes what the body asks of the provider, and the
// results that it brings back.
func (x *exchange) redactBody(j *judgement, body []byte, mustBeJSON bool) ([]byte, error) {
	x.run.Learned.Refresh() // a socket carries many requests
	secrets := x.run.Secrets
	root, err := rawjson.Parse(body)
	switch {
	case err == nil:
	case len(body) > 0 && (mustBeJSON || errors.Is(err, rawjson.ErrDepth)):
		return nil, err
	case bytes.HasPrefix(body, []byte("\xff\xfe")), bytes.HasPrefix(body, []byte("\xfe\xff")):
		return nil, errors.New("its text is in UTF-16, not UTF-8")
	default:
		out, findings := secrets.RedactText(body)
		j.found(findings)
		j.leaks(x.leaksIn(out)) // one that an encoding kept from being replaced
		return out, nil
	}

	switch inner, wrap, err := x.endpoint.Unwrap(root); {
	case err != nil:
		return nil, err
	case wrap != nil:
		out, err := x.redactBody(j, inner, true)
		return wrap(out), err
	}

	var request *provider.Request
	inspect := func() { request, err = x.endpoint.Inspect(root) }
	if len(body) > worthSharing {
		inspect = panics.Go(inspect)
	}
	out, findings := secrets.RedactJSON(root, func() []rawjson.Span { return x.endpoint.Exempt(root) })
	inspect()
	j.found(findings)
	if err != nil {
		return nil, err
	}
	j.asked = *request
	if request.StartsAgent {
		j.startsAgent()
	}
	for _, part := range request.Hosted {
		part.Host = cmp.Or(part.Host, x.target.Host)
		j.hosted = append(j.hosted, part)
	}
	for _, result := range request.Results {
		// If the chain cannot be written, the request's own record fails too.
		_ = x.gateway.broker.Engine.Result(x.run, result.ID, result.Tool, result.Failed)
	}
	return out, nil
}

// redactValue redacts a value in the light of the name that comes before it.
func (x *exchange) redactValue(label, value string) string {
	out, findings := x.run.Secrets.RedactText([]byte(label + value))
	if len(findings) == 0 {
		return value
	}
	redacted, ok := strings.CutPrefix(string(out), label)
	if !ok { // the name itself is a secret
		x.leaks(findings)
		return value
	}
	x.found(findings)
	if x.observing() {
		return value
	}
	return redacted
}

func (x *exchange) redactURL() {
	u := x.req.URL
	if path := x.redactValue("", u.Path); path != u.Path {
		setRawPath(u, (&url.URL{Path: path}).EscapedPath())
	}
	u.RawQuery = netaddr.EditQuery(u.RawQuery, func(name, value string) (string, bool) {
		if name == grant.KeyParameter {
			return value, true
		}
		return x.redactValue(name+"=", value), true
	})
}

// redactHeader leaves alone what the host is trusted with, such as its own cookies.
func (x *exchange) redactHeader(h http.Header) {
	leaks := func(text []byte) []action.Finding { return x.leaksIn(text) }
	if len(h) == 0 || len(leaks(appendHeader(nil, h, grant.KeyHeaders))) == 0 {
		return
	}
	for name, values := range h {
		for i, value := range values {
			if !slices.Contains(grant.KeyHeaders, name) && len(leaks([]byte(name+": "+value))) > 0 {
				values[i] = x.redactValue(name+": ", value)
			}
		}
	}
	if !x.observing() {
		x.leaks(leaks(appendHeader(nil, h, grant.KeyHeaders)))
	}
}
