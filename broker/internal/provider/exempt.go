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
	w := walk{opaque: func(s value) { spans = append(spans, s.Span) }}
	e.format.request(&w, body)
	if w.err != nil {
		return nil
	}
	slices.SortFunc(spans, func(a, b rawjson.Span) int { return cmp.Compare(a.Start, b.Start) })
	return spans
}

// isToken reports whether text has only the characters of base64, in either alphabet.
func isToken(text []byte) bool {
	for _, c := range text {
		if !inToken[c] {
			return false
		}
	}
	return true
}

var inToken = func() (table [256]bool) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_=") {
		table[c] = true
	}
	return table
}()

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
	return startsAsMedia(head) && isToken(text)
}

func startsAsMedia(head []byte) bool {
	kind := http.DetectContentType(head)
	switch family, _, _ := strings.Cut(kind, "/"); {
	case family == "image", family == "audio", family == "video":
		return true
	case kind == "application/pdf", kind == "application/ogg":
		return true
	}
	return len(head) >= 8 && string(head[4:8]) == "ftyp" // HEIC, QuickTime and their kin, which net/http does not know
}
