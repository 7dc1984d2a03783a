package provider

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"agentctl/broker/rawjson"
)

// uploadSegments name the collections in which a model host stores files.
var uploadSegments = []string{"files", "upload", "uploads", "skills", "datasets", "blobs"}

// agentPaths are where a provider is asked to make, start or schedule an agent of its own.
// Such an agent works beyond the run's sight and life.
var agentPaths = []string{
	"/agents/", "/triggers/", "/routines/", "/assistants/", "/reasoningengines", "/v1/sessions/", "/v1/code/sessions/",
	"/v1/environments/", "/v1/deployments/", "/v1/dreams/", "/v1/tunnels/", "/tasks/",
	"/automations/",
}

// An Endpoint is what one method and path on a model host does.
type Endpoint struct {
	// Upload is set if a request there stores a file with the provider.
	Upload bool
	// StartsAgent is set if it makes, changes or prompts a hosted agent, or a trigger for one.
	StartsAgent bool

	vendor Vendor
	format *format
	model  string // if the path names it
	stored bool   // it reads back what the provider keeps
}

// Locate identifies an endpoint from the request's method and unescaped path.
func Locate(v Vendor, method, urlPath string) Endpoint {
	clean := cleanPath(urlPath)
	e := Endpoint{vendor: v, format: formatAt(clean), model: modelIn(clean), stored: method == http.MethodGet}
	if method == http.MethodGet || method == http.MethodHead || method == http.MethodDelete {
		return e
	}
	for segment := range strings.SplitSeq(clean, "/") {
		collection, _, _ := strings.Cut(segment, ":")
		e.Upload = e.Upload || slices.Contains(uploadSegments, collection)
	}
	e.StartsAgent = matches(clean, agentPaths)
	return e
}

// Recognise identifies a request to a model on a host that is not known to serve one.
// A well-known path is not enough, since other services have /v1/messages too.
func Recognise(urlPath string, body rawjson.Value) (Endpoint, bool) {
	clean := cleanPath(urlPath)
	e := Endpoint{format: formatAt(clean), model: modelIn(clean)}
	if !e.Generates() {
		e.format = &relayed
		return e, formatOfRequest(body) != nil
	}
	return e, slices.ContainsFunc([]string{"model", "messages", "contents", "request"}, func(name string) bool {
		return filled(body.Get(name))
	})
}

func cleanPath(urlPath string) string { return strings.ToLower(path.Clean("/"+urlPath)) + "/" }

func formatAt(clean string) *format {
	for _, f := range formats {
		if matches(clean, f.paths) {
			return f
		}
	}
	return &unknown
}

func matches(clean string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		before, after, _ := strings.Cut(pattern, "*")
		_, rest, found := strings.Cut(clean, before)
		return found && strings.Contains(rest, after)
	})
}

// modelIn finds the model in Bedrock's /model/NAME/VERB, and in Google's /models/NAME:VERB.
func modelIn(clean string) string {
	if _, rest, ok := strings.Cut(clean, "/model/"); ok {
		return path.Dir(strings.TrimSuffix(rest, "/"))
	}
	_, rest, _ := strings.Cut(clean, "/models/")
	if name, _, ok := strings.Cut(rest, ":"); ok {
		return name
	}
	return ""
}

// Generates reports whether the endpoint has a known schema for asking a model.
// Its request bodies must be JSON.
func (e Endpoint) Generates() bool { return e.format != nil && e.format != &unknown }
