// Package provider knows the wire formats of model APIs. It reads requests,
// holds the tool calls in a reply until a callback has decided them, and writes
// refusals that clients understand. It makes no decision and no connection.
package provider

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// A Vendor is a family of model APIs, spelled as a route's "provider" key spells it.
type Vendor string

// The vendors.
const (
	Anthropic Vendor = "anthropic"
	OpenAI    Vendor = "openai"
	Gemini    Vendor = "gemini"
	Cohere    Vendor = "cohere"
)

// hosts are the built-in model hosts. A vendor's first row is its public API.
var hosts = []struct {
	name   string
	vendor Vendor
}{
	{"api.anthropic.com", Anthropic},
	{"api.openai.com", OpenAI},
	{"chatgpt.com", OpenAI},
	{"generativelanguage.googleapis.com", Gemini},
	{"cloudcode-pa.googleapis.com", Gemini},
	{"api.cohere.com", Cohere},
	{"api.cohere.ai", Cohere},
}

// ForHost returns the vendor of a built-in model host, or "". The name must
// already be in lower case, without a port or a final dot.
func ForHost(host string) Vendor {
	for _, h := range hosts {
		if h.name == host {
			return h.vendor
		}
	}
	return ""
}

// Host is the name of the vendor's public API, or "" if v is not a vendor.
func (v Vendor) Host() string {
	for _, h := range hosts {
		if h.vendor == v {
			return h.name
		}
	}
	return ""
}

// A format is one schema of requests and replies.
type format int

const (
	other format = iota // no schema is known, so a reply that holds a call is refused
	messages
	chat
	responses
	generate
	ollama
	cohere // known, but its calls are refused too
)

// formats maps a run of path segments to the schema served there. The vendor
// plays no part: compatible servers speak several schemas on one host.
var formats = []struct {
	segments string
	format   format
}{
	{"/chat/completions/", chat},
	{"/responses/", responses},
	{":generatecontent/", generate},
	{":streamgeneratecontent/", generate},
	{":counttokens/", generate},
	{"/cachedcontents/", generate},
	{"/v1/messages/", messages},
	{"/api/chat/", ollama},
	{"/v1/chat/", cohere},
	{"/v2/chat/", cohere},
}

// uploadSegments name the collections in which a model host stores files.
var uploadSegments = []string{"files", "upload", "uploads", "skills", "datasets", "blobs"}

// An Endpoint is what one method and path on a model host does.
type Endpoint struct {
	// Upload is set if a request there stores a file with the provider.
	Upload bool

	vendor Vendor
	format format
}

// Locate identifies an endpoint from the request's method and unescaped path.
func Locate(v Vendor, method, urlPath string) Endpoint {
	clean := strings.ToLower(path.Clean("/"+urlPath)) + "/"
	e := Endpoint{vendor: v}
	for _, f := range formats {
		if strings.Contains(clean, f.segments) {
			e.format = f.format
			break
		}
	}
	if method != http.MethodGet && method != http.MethodHead && method != http.MethodDelete {
		for segment := range strings.SplitSeq(clean, "/") {
			collection, _, _ := strings.Cut(segment, ":")
			e.Upload = e.Upload || slices.Contains(uploadSegments, collection)
		}
	}
	return e
}

// Generates reports whether the endpoint has a known schema for asking a model.
// Its request bodies must be JSON.
func (e Endpoint) Generates() bool { return e.format != other }
