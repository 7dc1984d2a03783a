package provider

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// uploadSegments name the collections in which a model host stores files.
var uploadSegments = []string{"files", "upload", "uploads", "skills", "datasets", "blobs"}

// An Endpoint is what one method and path on a model host does.
type Endpoint struct {
	// Upload is set if a request there stores a file with the provider.
	Upload bool

	vendor Vendor
	format *format
}

// Locate identifies an endpoint from the request's method and unescaped path.
func Locate(v Vendor, method, urlPath string) Endpoint {
	clean := strings.ToLower(path.Clean("/"+urlPath)) + "/"
	e := Endpoint{vendor: v, format: &unknown}
	for _, f := range formats {
		if slices.ContainsFunc(f.paths, func(segments string) bool { return strings.Contains(clean, segments) }) {
			e.format = f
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
func (e Endpoint) Generates() bool { return e.format != nil && e.format != &unknown }
