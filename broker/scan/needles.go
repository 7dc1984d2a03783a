package scan

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html"
	"net/url"
	"slices"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"agentctl/broker/rawjson"
)

// MinValue is the length of the shortest value that is found by exact match.
// Anything shorter would match all over ordinary text.
const MinValue = 4

// A needle is an exact value, in the form that plainChar reads.
type needle struct {
	text string
	kind string
	// since is the number of the request from which the value is masked. It is
	// 0 for a value that only the broker has.
	since uint64
}

// needles is a set of exact values, sorted so that it can be walked as a trie.
type needles []*needle

// plainChar appends the bytes of the character at i, seeing through both JSON
// escapes and percent-encoding. It returns the position after it.
func plainChar(dst, text []byte, i int) ([]byte, int) {
	switch c := text[i]; {
	case c == '\\':
		r, next := escapedChar(text, i)
		return utf8.AppendRune(dst, r), next
	case c == '%' && i+2 < len(text) && isHex(text[i+1]) && isHex(text[i+2]):
		var decoded [1]byte
		_, _ = hex.Decode(decoded[:], text[i+1:i+3])
		return append(dst, decoded[0]), i + 3
	default:
		return append(dst, c), i + 1
	}
}

func plainText(text []byte) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); {
		plain, i = plainChar(plain, text, i)
	}
	return string(plain)
}

// add enters value as it is written in text, in JSON and in a URL.
func (n *needles) add(f *filter, value, kind string, since uint64) {
	// A last backslash would be read together with whatever follows the value.
	value = strings.TrimRight(value, `\`)
	if len(value) < MinValue {
		return
	}
	spellings := []string{value}
	if end, _ := nameChars.skip([]byte(value), 0, len(value)); end < len(value) || strings.Contains(value, `\`) {
		query := url.QueryEscape(value)
		spellings = append(spellings, query, strings.ReplaceAll(query, "+", "%20"),
			strings.ReplaceAll(query, "%2F", "/"), url.PathEscape(value))
		const jsonLevels = 3
		for level, escaped, ascii := 0, value, value; level < jsonLevels; level++ {
			escaped, ascii = string(rawjson.AppendEscaped(nil, escaped)),
				escapeNonASCII(string(rawjson.AppendEscaped(nil, ascii)))
			spellings = append(spellings, escaped, ascii)
		}
		slices.Sort(spellings)
		spellings = slices.Compact(spellings)
	}
	f.add(fmt.Sprintf("%%%02X%%%02X", value[0], value[1]), nil, forValues)
	for _, spelling := range spellings {
		f.add(spelling, nil, forValues)
		text := plainText([]byte(spelling))
		at, found := slices.BinarySearchFunc(*n, text,
			func(n *needle, text string) int { return strings.Compare(n.text, text) })
		if !found && len(text) >= MinValue {
			*n = slices.Insert(*n, at, &needle{text, kind, since})
		}
	}
}

func escapeNonASCII(s string) string {
	var b []byte
	for _, r := range s {
		if r < utf8.RuneSelf {
			b = append(b, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			b = fmt.Appendf(b, `\u%04x`, unit)
		}
	}
	return string(b)
}

// addEncoded is add, and also enters value as XML has it, in hex, and in base64:
// alone, and at each of the three alignments that it can have within a longer text.
func (n *needles) addEncoded(f *filter, value, kind string, since uint64) {
	const minEncoded = 6
	n.add(f, value, kind, since)
	n.add(f, html.EscapeString(value), kind, since)
	var forms []string
	for _, format := range []string{"%x", "%X", "% x", "% X"} {
		forms = append(forms, fmt.Sprintf(format, value))
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for shift := range 3 {
			forms = append(forms, encodedCore(encoding, value, shift))
		}
	}
	for _, form := range forms {
		if len(form) >= wrapFrom {
			forms = append(forms, form[wrapFrom-1:]) // for a line that breaks before wrapFrom
		}
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		alone := encoding.EncodeToString([]byte(value))
		forms = append(forms, alone, strings.TrimRight(alone, "="))
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		if len(form) >= minEncoded {
			n.add(f, form, kind, since)
		}
	}
}

// wrapFrom is the number of bytes of a value after which it may be broken over
// lines, as base64(1) does.
const wrapFrom = gramReach

// match calls found with each needle at i, and its end. It reports whether more text could give another.
func (n needles) match(text []byte, i int, found func(n *needle, end int)) (open bool) {
	var buffer [utf8.UTFMax]byte
	for depth, breaks := 0, 0; len(n) > 0; {
		// Every needle between the first and the last has what those two share.
		first, last := n[0].text, n[len(n)-1].text
		for ; depth+1 < len(first) && i < len(text); depth++ {
			if c := text[i]; c != first[depth] || c != last[depth] || c == '\\' || c == '%' {
				break
			}
			i, breaks = i+1, 0
		}
		if i == len(text) {
			return true
		}
		open = open || isCutEscape(text[i:])
		c, next := plainChar(buffer[:0], text, i)
		rest := n.narrow(depth, c)
		switch {
		case len(rest) > 0:
			n, depth, breaks = rest, depth+len(c), 0
			if len(n[0].text) == depth {
				found(n[0], next)
				n = n[1:]
			}
		case depth >= wrapFrom && c[0] == '\r' && breaks == 0:
			breaks = 1
		case depth >= wrapFrom && c[0] == '\n' && breaks < 2:
			breaks = 2
		case depth >= wrapFrom && c[0] == ' ' && breaks == 2: // indentation
		default:
			return open
		}
		i = next
	}
	return open
}

// narrow returns the needles that have c at depth. They all agree before it.
func (n needles) narrow(depth int, c []byte) needles {
	for k, b := range c {
		at := func(i int) int {
			if depth+k >= len(n[i].text) {
				return -1
			}
			return int(n[i].text[depth+k])
		}
		if len(n) > 0 && at(0) == int(b) && at(len(n)-1) == int(b) {
			continue
		}
		n = n[sort.Search(len(n), func(i int) bool { return at(i) >= int(b) }):]
		n = n[:sort.Search(len(n), func(i int) bool { return at(i) > int(b) })]
	}
	return n
}

// isCutEscape reports whether all of rest is the start of an escape.
func isCutEscape(rest []byte) bool {
	switch {
	case rest[0] == '%':
		return len(rest) == 1 || (len(rest) == 2 && isHex(rest[1]))
	case rest[0] != '\\' || len(rest) > 2*(maxBackslashes+5):
		return false
	}
	rest = bytes.TrimLeft(rest, `\`)
	if len(rest) >= 5 && rest[0] == 'u' && lower(rest[1]) == 'd' && bytes.IndexByte([]byte("89abAB"), rest[2]) >= 0 {
		rest = bytes.TrimLeft(rest[5:], `\`) // the second half of a surrogate pair
	}
	return len(rest) == 0 || (rest[0] == 'u' && len(rest) < 5)
}

func (f *finder) visitValues(at int) {
	f.origin = max(0, at-MaxSecret)
	text := f.text[:min(len(f.text), at+MaxSecret)]
	found := func(n *needle, end int) {
		h := hit{start: at - f.origin, end: end - f.origin, kind: n.kind, rank: rankSeen, since: n.since}
		if n.since == 0 {
			h.rank, h.held = rankHeld, true
		}
		f.report(h)
	}
	for _, set := range [...]needles{f.held, f.learned, f.seen} {
		if set.match(text, at, found) && len(text) == len(f.text) {
			f.open = min(f.open, at)
		}
	}
}
