package gateway

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// methodOverrides are the headers by which some servers let a GET act as any method.
var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// fetches reports whether a request only reads. body is its whole decoded
// body, or nil if that is not at hand.
func fetches(r *http.Request, body []byte) bool {
	if isWebSocket(r) || slices.ContainsFunc(methodOverrides, func(name string) bool { return r.Header[name] != nil }) {
		return false
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return r.ContentLength == 0
	}
	p := r.URL.Path
	if r.Method != http.MethodPost || r.URL.RawQuery != "" || p != path.Clean(p) || strings.ContainsAny(p, ";?#%\\") {
		return false
	}
	switch {
	case strings.HasSuffix(p, "/git-upload-pack"):
		return r.Header.Get("Content-Type") == "application/x-git-upload-pack-request"
	case strings.HasSuffix(p, "/info/lfs/objects/batch"):
		var batch struct {
			Operation string `json:"operation"`
		}
		return json.Unmarshal(body, &batch, json.MatchCaseInsensitiveNames(true)) == nil && batch.Operation == "download"
	case p == "/graphql", p == "/api/graphql":
		return strings.Contains(r.Header.Get("Content-Type"), "/json") && isGraphQLQuery(body)
	}
	return false
}

// isGraphQLQuery errs towards no: a query that so much as mentions a mutation
// is not taken for one.
func isGraphQLQuery(body []byte) bool {
	var request struct {
		Query         string         `json:"query"`
		OperationName jsontext.Value `json:"operationName"`
		Variables     jsontext.Value `json:"variables"`
	}
	if json.Unmarshal(body, &request, json.RejectUnknownMembers(true)) != nil {
		return false
	}
	return request.Query != "" && !strings.Contains(request.Query, "mutation") &&
		!strings.Contains(request.Query, "subscription")
}
