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

// editQuery shows edit each parameter, unescaped, and takes from it the new
// value and whether to keep it. What is not changed keeps its spelling.
func editQuery(query string, edit func(name, value string) (string, bool)) string {
	if query == "" {
		return ""
	}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		name, raw, _ := strings.Cut(pair, "=")
		value := unescapeQuery(raw)
		switch edited, keep := edit(unescapeQuery(name), value); {
		case !keep:
		case edited == value:
			kept = append(kept, pair)
		default:
			kept = append(kept, name+"="+url.QueryEscape(edited))
		}
	}
	return strings.Join(kept, "&")
}

func unescapeQuery(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}
