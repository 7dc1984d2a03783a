// Package provider knows the wire formats of model APIs. It reads requests,
// holds the tool calls in a reply until a callback has decided them, and writes
// refusals that clients understand. It makes no decision and no connection.
package provider

import "agentctl/broker/models"

// A Vendor is a family of model APIs, spelled as a route's "provider" key spells it.
type Vendor string

// The vendors that other packages name.
const (
	Anthropic Vendor = "anthropic"
	OpenAI    Vendor = "openai"
	Gemini    Vendor = models.Gemini
	Cohere    Vendor = "cohere"
)

// formats are tried in order. The vendor plays no part: compatible servers speak several on one host.
var formats = []*format{
	&converse, &relayed, &chat, &responses, &generate, &messages, &interactions, &ollama, &cohere,
}

// A format is one schema of requests and replies.
type format struct {
	// paths are runs of path segments, in lower case, at which it is served. * stands for any text.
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

// ForHost returns the vendor of a built-in model host, or "". The name must
// already be in lower case, without a port or a final dot.
func ForHost(host string) Vendor { return Vendor(models.At(host, "")) }

// Host is the name of the vendor's public API, or "" if it has none.
func (v Vendor) Host() string {
	if hosts := models.Named(string(v)).Hosts; len(hosts) > 0 {
		return hosts[0]
	}
	return ""
}
