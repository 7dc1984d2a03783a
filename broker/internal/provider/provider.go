// Package provider knows the wire formats of model APIs. It reads requests,
// holds the tool calls in a reply until a callback has decided them, and writes
// refusals that clients understand. It makes no decision and no connection.
package provider

import "slices"

// A Vendor is a family of model APIs, spelled as a route's "provider" key spells it.
type Vendor string

// The vendors that other packages name.
const (
	Anthropic Vendor = "anthropic"
	OpenAI    Vendor = "openai"
	Gemini    Vendor = "gemini"
	Cohere    Vendor = "cohere"
)

// A row is all that is particular to one vendor.
type row struct {
	vendor Vendor
	// hosts are always model hosts. The first is the vendor's public API.
	hosts []string
	// native is the format whose errors its clients expect on a path that has none.
	native *format
}

var rows = []row{
	{vendor: Anthropic, hosts: []string{"api.anthropic.com"}, native: &messages},
	{vendor: OpenAI, hosts: []string{"api.openai.com", "chatgpt.com"}, native: &chat},
	{
		vendor: Gemini, hosts: []string{
			"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com",
		}, native: &generate,
	},
	{vendor: Cohere, hosts: []string{"api.cohere.com", "api.cohere.ai"}, native: &cohere},
}

// formats are tried in order. The vendor plays no part: compatible servers speak several on one host.
var formats = []*format{&chat, &responses, &generate, &messages, &ollama, &cohere}

// A format is one schema of requests and replies.
type format struct {
	// paths are runs of path segments, in lower case, at which it is served.
	paths []string
	// request walks the body of a request.
	request func(w *walk, body value)
	// dialect follows one reply.
	dialect func(*Gate) dialect
	// arrays is set if a reply that is a JSON array is a stream of its elements.
	arrays bool
	// noComments is set if its clients fail on a comment among server-sent events.
	noComments bool
	// ping gives the type of the event that resets a client's idle timer, or "". It may be nil.
	ping   func(client) string
	errors errorShape
}

// row returns the vendor's row, or the zero row.
func (v Vendor) row() row {
	if i := slices.IndexFunc(rows, func(r row) bool { return r.vendor == v }); i >= 0 {
		return rows[i]
	}
	return row{}
}

// ForHost returns the vendor of a built-in model host, or "". The name must
// already be in lower case, without a port or a final dot.
func ForHost(host string) Vendor {
	for _, r := range rows {
		if slices.Contains(r.hosts, host) {
			return r.vendor
		}
	}
	return ""
}

// Host is the name of the vendor's public API, or "" if it has none.
func (v Vendor) Host() string {
	if hosts := v.row().hosts; len(hosts) > 0 {
		return hosts[0]
	}
	return ""
}
