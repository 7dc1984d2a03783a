package scan

import (
	"unicode/utf8"

	"agentctl/broker/rawjson"
	"agentctl/broker/scan/internal/formats"
)

// The detectors read raw bytes through char, which sees through JSON escapes at
// any depth: \n, \\n and \\\\n are each one line feed. So one detector serves
// plain text, a JSON body, and JSON within a JSON string, with nothing decoded
// beforehand, and the spans that it reports are spans of the original.

const endOfText rune = -1

const maxBackslashes = 16 // five levels of JSON; even, so that a longer run is cut between escapes

// char returns the character at i and the position after it. A byte above 127
// is a character of its own; an escape may decode to any rune.
func char(text []byte, i int) (rune, int) {
	switch {
	case i >= len(text):
		return endOfText, i
	case text[i] != '\\':
		return rune(text[i]), i + 1
	}
	return escapedChar(text, i)
}

func escapedChar(text []byte, i int) (rune, int) {
	n := backslashes(text, i)
	last := i + n - 1
	r, size := rawjson.Escape(text[last:])
	switch {
	case size == 0, // no escape follows
		r == '\\' && size == 2,          // the run goes on past the limit
		text[last+1] == '"' && n%2 == 0, // the quote ends a string
		text[last+1] == '/' && n > 3:    // no encoder escapes a slash so deeply
		return '\\', i + n
	case r == utf8.RuneError && size == 6: // within nested JSON, the halves of a pair are further apart
		if more := backslashes(text, last+6); more > 1 && last+more+11 <= len(text) {
			var pair [12]byte
			copy(pair[:6], text[last:])
			copy(pair[6:], text[last+5+more:])
			if r, size := rawjson.Escape(pair[:]); size == len(pair) {
				return r, last + more + 11
			}
		}
	}
	return r, last + size
}

func backslashes(text []byte, i int) int {
	n := 0
	for n < maxBackslashes && i+n < len(text) && text[i+n] == '\\' {
		n++
	}
	return n
}

// charBefore returns the character that ends at i, and its start.
func charBefore(text []byte, i int) (rune, int) {
	if i == 0 {
		return endOfText, 0
	}
	if i >= 6 && text[i-2] != '\\' && text[i-6] != '\\' {
		return rune(text[i-1]), i - 1
	}
	for _, size := range [...]int{2, 6} {
		if i >= size && text[i-size] == '\\' {
			start := runStart(text, i-size)
			if r, next := char(text, start); next == i {
				return r, start
			}
		}
	}
	return rune(text[i-1]), i - 1
}

// runStart returns the start of the run of backslashes that reaches up to i.
func runStart(text []byte, i int) int {
	for floor := max(0, i-maxBackslashes+1); i > floor && text[i-1] == '\\'; {
		i--
	}
	return i
}

// escapeStart returns the start of the JSON escape that i is inside, or i.
func escapeStart(text []byte, i int) int {
	for at := i - 1; at >= max(0, i-5); at-- {
		if text[at] != '\\' {
			continue
		}
		first := at
		for first > 0 && text[first-1] == '\\' {
			first--
		}
		if _, size := rawjson.Escape(text[at:]); (at-first)%2 == 0 && at+size > i {
			return at
		}
		break
	}
	return i
}

// startsWord reports whether a token can start at i: no letter or digit is
// before it, other than the end of an escape or of a terminal's colour code.
func startsWord(text []byte, i int) bool {
	r, at := charBefore(text, i)
	if r == '\\' {
		return text[i] != '\\'
	}
	return !alphanumeric.has(r) || endsByteEscape(text[:i]) || ((r == 'm' || r == 'K') && startsColour(text[:at]))
}

// endsByteEscape reports whether text ends with %XX or \xXX.
func endsByteEscape(text []byte) bool {
	n := len(text)
	if n < 3 || !isHex(text[n-2]) || !isHex(text[n-1]) {
		return false
	}
	return text[n-3] == '%' || (n >= 4 && text[n-4] == '\\' && text[n-3] == 'x')
}

// startsColour reports whether text ends with all of a colour code but its last
// letter. The escape character may be itself, or be spelt \u001b, \x1b or \033.
func startsColour(text []byte) bool {
	at := len(text)
	for floor := max(0, at-16); at > floor && (isDigit(text[at-1]) || text[at-1] == ';'); {
		at--
	}
	return at >= 2 && text[at-1] == '[' && (text[at-2] == escape || lower(text[at-2]) == 'b' || text[at-2] == '3')
}

// skipLiteral returns the position after literal if it is at i, and otherwise -1.
func skipLiteral(text []byte, i int, literal string) int {
	for _, want := range []byte(literal) {
		if i < len(text) && text[i] == want {
			i++
			continue
		}
		var r rune
		r, i = char(text, i)
		if r != rune(want) {
			return -1
		}
	}
	return i
}

// skipFolded is skipLiteral in any letter case. The literal is in lower case.
func skipFolded(text []byte, i int, literal string) int {
	for _, want := range []byte(literal) {
		if i < len(text) && text[i] == want {
			i++
			continue
		}
		var r rune
		r, i = char(text, i)
		if lower(r) != rune(want) {
			return -1
		}
	}
	return i
}

// appendChars appends the characters of text[start:end].
func appendChars(dst, text []byte, start, end int) []byte {
	for start < end {
		if text[start] != '\\' {
			dst = append(dst, text[start])
			start++
			continue
		}
		var r rune
		r, start = escapedChar(text, start)
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// A class is a set of ASCII characters.
type class [256]bool

var (
	digits       = classOf("0-9")
	capitals     = classOf("A-Z")
	alphanumeric = classOf("0-9A-Za-z")
	blanks       = classOf(" \t")
)

func classOf(spec string) *class { return (*class)(formats.Class(spec)) }

func (c *class) has(r rune) bool { return uint32(r) < 128 && c[r] }

// skip steps over at most limit characters of the class, and returns the new
// position and their number.
func (c *class) skip(text []byte, i, limit int) (end, n int) {
	if i < len(text) && !c[text[i]] && text[i] != '\\' {
		return i, 0
	}
	for {
		rest := text[i:min(len(text), i+limit-n)]
		plain := 0
		for plain < len(rest) && c[rest[plain]] {
			plain++
		}
		i, n = i+plain, n+plain
		if plain == len(rest) || rest[plain] != '\\' {
			return i, n
		}
		r, next := escapedChar(text, i)
		if !c.has(r) {
			return i, n
		}
		i, n = next, n+1
	}
}

// skipBack is skip towards the start of the text.
func (c *class) skipBack(text []byte, i, limit int) (start, n int) {
	for ; n < limit; n++ {
		// Only a byte that a backslash stands two or six before can end an escape.
		if i >= 6 && text[i-2] != '\\' && text[i-6] != '\\' {
			if !c[text[i-1]] {
				break
			}
			i--
			continue
		}
		r, previous := charBefore(text, i)
		if !c.has(r) {
			break
		}
		i = previous
	}
	return i, n
}

var (
	letters   = classOf("A-Za-z")
	hexDigits = classOf("0-9A-Fa-f")
)

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return letters[c] }
func isHex(c byte) bool    { return hexDigits[c] }

// lower returns an ASCII letter in lower case, and any other character as it is.
func lower[C byte | rune](c C) C {
	if 'A' <= c && c <= 'Z' {
		return c + ('a' - 'A')
	}
	return c
}
