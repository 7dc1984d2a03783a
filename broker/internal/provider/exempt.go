package provider

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"agentctl/broker/rawjson"
)

// Exempt returns, in order, the strings of a request that redaction must leave
// alone: signatures, signed or encrypted reasoning, and real media. A string
// counts only where the schema puts such a thing, and only if it looks the part.
// A request that could be read in two ways has none.
func (e Endpoint) Exempt(body rawjson.Value) []rawjson.Span {
	var spans []rawjson.Span
	w := walk{format: e.format, opaque: func(s value) { spans = append(spans, s.Span) }}
	if w.request(body); w.err != nil {
		return nil
	}
	slices.SortFunc(spans, func(a, b rawjson.Span) int { return cmp.Compare(a.Start, b.Start) })
	return spans
}

// isToken reports whether text has only the characters of base64, in either alphabet.
func isToken(text []byte) bool {
	for _, c := range text {
		if c|0x20-'a' > 'z'-'a' && c-'0' > 9 && c != '+' && c != '/' && c != '=' && c != '-' && c != '_' {
			return false
		}
	}
	return true
}

// isMedia reports whether text is base64, bare or in a data URL, of bytes that
// start as an image, a sound, a video or a PDF does. The declared type is ignored.
func isMedia(text []byte) bool {
	if rest, ok := bytes.CutPrefix(text, []byte("data:")); ok {
		const longestType = 24 // too short to hold a secret beside its slash
		kind, data, _ := bytes.Cut(rest, []byte(";base64,"))
		if len(kind) > longestType {
			return false
		}
		text = data
	}
	const sniffed = 32
	standard := strings.NewReplacer("-", "+", "_", "/").Replace(string(text[:min(len(text), sniffed)]))
	head, _ := base64.StdEncoding.DecodeString(standard) // as much as decodes
	kind := http.DetectContentType(head)
	family, _, _ := strings.Cut(kind, "/")
	media := family == "image" || family == "audio" || family == "video" || kind == "application/pdf" || kind == "application/ogg"
	return (media || bytes.HasPrefix(head[min(len(head), 4):], []byte("ftyp"))) && isToken(text)
}
