package netaddr

import (
	"net/url"
	"strings"
)

// EditQuery shows edit each parameter, unescaped, and takes from it the new
// value and whether to keep it. What is not changed keeps its spelling.
func EditQuery(query string, edit func(name, value string) (string, bool)) string {
	if query == "" {
		return ""
	}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		name, raw, _ := strings.Cut(pair, "=")
		value := UnescapeQuery(raw)
		switch edited, keep := edit(UnescapeQuery(name), value); {
		case !keep:
		case edited == value:
			kept = append(kept, pair)
		default:
			kept = append(kept, name+"="+url.QueryEscape(edited))
		}
	}
	return strings.Join(kept, "&")
}

// UnescapeQuery returns s itself if its escapes are not valid.
func UnescapeQuery(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}
