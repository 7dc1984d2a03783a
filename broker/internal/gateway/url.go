package gateway

import (
	"net/url"
	"strings"
)

// rawPath returns a path as the client spelled it.
func rawPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

// setRawPath has u sent with exactly this path, whose escapes must be valid.
func setRawPath(u *url.URL, raw string) {
	u.Path, _ = url.PathUnescape(raw)
	u.RawPath, u.Opaque = raw, ""
	if u.EscapedPath() != raw && !strings.HasPrefix(raw, "//") {
		u.Opaque = raw // it holds a character that net/url would escape
	}
}

// cutSegment splits "/a/b/c" into "a" and "/b/c".
func cutSegment(path string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return first, "/" + rest
}
