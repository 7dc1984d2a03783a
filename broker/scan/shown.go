package scan

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

// Colour codes, base64 and hex dumps hide text from the detectors. Each is
// undone in a copy, which is searched in turn, and its hits are mapped back.

// within returns the hits that start in shown[from:to], which is a copy of part of the text.
func (f *finder) within(shown []byte, from, to int, adjust func(inner *finder)) []hit {
	inner := finders.Get().(*finder)
	defer inner.release()
	inner.knowledge, inner.decoded, inner.uncoloured = f.knowledge, f.decoded, true
	adjust(inner)
	inner.find(shown, from, to)
	sortHits(inner.hits)
	return slices.Clone(inner.hits)
}

const (
	escape        = 0x1b
	colourReach   = 1 << 10       // how far from a colour code a trigger is tried again
	colourContext = MaxSecret / 4 // and how far that can read
)

var colourChars = classOf("0-9;")

// colourResets are the codes that end coloured text. Looking for these alone keeps the filter small.
var colourResets = []string{"\x1b[0m", "\x1b[m", "\x1b[00m", "\x1b[39m", "\x1b[22m", "\x1b[0;1", "\x1b[0;3"}

func isColourReset(text []byte, at int) bool {
	return slices.ContainsFunc(colourResets, func(reset string) bool { return skipLiteral(text, at, reset) >= 0 })
}

// colourCode returns the span of the colour code whose bracket is at i, if there is one.
func colourCode(text []byte, i int) (start, end int, ok bool) {
	const escaped = `\u001b`
	switch {
	case i > 0 && text[i-1] == escape:
		start = i - 1
	case i >= len(escaped) && bytes.EqualFold(text[i-len(escaped):i], []byte(escaped)):
		// The escape has one backslash, or two or four if it is in nested JSON. Any others are text.
		end = i - len(escaped) + 1
		start = end - 1<<bits.TrailingZeros(uint(end-len(bytes.TrimRight(text[:end], `\`))))
	default:
		return 0, 0, false
	}
	end, _ = colourChars.skip(text, i+1, 40)
	return start, end + 1, end < len(text) && (text[end] == 'm' || text[end] == 'K')
}

// A cut says that a copy lacks so many bytes of the text from a position of the copy on.
type cut struct{ at, missing int }

// uncolour returns text without its colour codes.
func uncolour(text []byte) (plain []byte, cuts []cut) {
	done := 0
	for i := 0; ; i++ {
		n := bytes.IndexByte(text[i:], '[')
		if n < 0 {
			break
		}
		i += n
		if start, end, ok := colourCode(text, i); ok && start >= done {
			plain = append(slices.Grow(plain, len(text)-done), text[done:start]...)
			cuts, done = append(cuts, cut{len(plain), end - len(plain)}), end
		}
	}
	if cuts == nil {
		return text, nil
	}
	return append(plain, text[done:]...), cuts
}

// findUncoloured searches again, without the colour codes from first to last.
func (f *finder) findUncoloured(first, last int) {
	origin := escapeStart(f.text, max(0, first-colourReach-colourContext))
	end := min(len(f.text), last+colourReach+colourContext)
	plain, cuts := uncolour(f.text[origin:end])
	original := func(at int) int {
		if n := sort.Search(len(cuts), func(i int) bool { return cuts[i].at > at }); n > 0 {
			at += cuts[n-1].missing
		}
		return origin + at
	}
	inCopy := func(at int) int { return sort.Search(len(plain), func(i int) bool { return original(i) >= at }) }
	for _, h := range f.within(plain, inCopy(first-colourReach), inCopy(last+colourReach), func(*finder) {}) {
		h.start, h.end = original(h.start), original(h.end-1)+1
		f.hits = append(f.hits, h)
	}
}

// encodedWords give away base64 that is worth decoding, wherever in it they stand.
var encodedWords = strings.Fields(`password Password PASSWORD _PASS= secret Secret SECRET token Token TOKEN _KEY= api_key apiKey
	PRIVATE "auth" WORD= word= word: CRET=`)

// encodedStarts do so at its start, as the marks of the vendors' tokens do.
var encodedStarts = append(strings.Fields(`http:/ https: smtp ftp:// jdbc: Server Bearer`), databaseSchemes...)

// encodedTriggers returns the triggers for base64, given those for tokens.
func encodedTriggers(tokens []trigger) (triggers []trigger) {
	added := map[string]bool{}
	add := func(word string, shift int, starts bool, after *class) {
		literal := encodedCore(base64.StdEncoding, word, shift)
		if len(literal) < 4 || added[literal] {
			return
		}
		added[literal] = true
		triggers = append(triggers, trigger{literal: literal, exactCase: true, solid: true, after: after,
			detect: func(f *finder, text []byte, at int) {
				if !f.decoded && skipLiteral(text, at, literal) >= 0 {
					f.findEncoded(text, at, (shift*8+5)/6, starts)
				}
			}})
	}
	for _, word := range encodedWords {
		for shift := range 3 {
			add(word, shift, false, nil)
		}
	}
	for _, word := range encodedStarts {
		add(word, 0, true, nil)
	}
	for _, t := range tokens {
		// The character after a short mark's four stands for the high bits of a letter or a digit.
		add(t.literal[:min(len(t.literal), 4)], 0, true, afterShortMark)
	}
	return triggers
}

// encodedCore returns the characters of base64 that hold only bits of value, when shift bytes come before it.
func encodedCore(encoding *base64.Encoding, value string, shift int) string {
	first := (shift*8 + 5) / 6
	return encoding.EncodeToString(append(make([]byte, shift), value...))[first:max(first, (shift+len(value))*8/6)]
}

var (
	encodedChars     = classOf("0-9A-Za-z+/_-")
	afterShortMark   = classOf("MNOQ-WY-Za-e")
	standardAlphabet = strings.NewReplacer("-", "+", "_", "/")
)

// isWrapped reports whether a line of n characters is as long as base64 tools make them.
func isWrapped(n int) bool { return n == 76 || n == 64 }

// findEncoded finds the base64 around at, if what it holds has a secret. The
// character at that position is number phase of its group of four.
func (f *finder) findEncoded(text []byte, at, phase int, starts bool) {
	const longest = MaxSecret / 4
	reach := longest
	switch {
	case starts && !startsWord(text, at), !starts && f.origin+at < f.decodedTo:
		return
	case starts:
		reach = maxUser
	}
	start, before := encodedChars.skipBack(text, at, reach)
	switch {
	case starts && before == reach, before < phase: // by chance, in longer base64
		return
	case starts:
		start = at
	default:
		start, _ = encodedChars.skip(text, start, (before-phase)%4)
	}
	for r, lineEnd := charBefore(text, start); r == '\n' && at-start < longest; r, lineEnd = charBefore(text, start) {
		previous, n := encodedChars.skipBack(text, lineEnd, 80)
		if !isWrapped(n) {
			break
		}
		start = previous
	}
	end, n := encodedChars.skip(text, start, 2*longest)
	for next := nextLine(text, end); isWrapped(n) && next >= 0 && end-at < longest; next = nextLine(text, end) {
		var stop int
		stop, n = encodedChars.skip(text, next, 80)
		if n > 0 {
			end = stop
		}
	}
	if !starts {
		f.decodedTo = f.origin + end
	}
	encoded := standardAlphabet.Replace(string(f.chars(text, start, end)))
	decoded, _ := base64.RawStdEncoding.DecodeString(encoded) // a character too many at the end is no matter
	// Exact values are looked for in base64 as it is.
	inner := f.within(decoded, 0, len(decoded), func(inner *finder) { inner.decoded, inner.exact = true, exact{} })
	if len(inner) > 0 {
		end, _ = padding.skip(text, end, 2)
		f.reportContext(start, end, inner[0].kind)
	}
}

// detectDump finds secrets in what xxd, hexdump -C and od -tx1 print, and masks the lines that hold them.
func detectDump(f *finder, text []byte, at int) {
	const width, maxLines = 16, 272 // the next line whose offset ends in 000 is the 256th
	lineStart, n := hexDigits.skipBack(text, at, 5)
	if f.decoded || n < 3 || max(skipLiteral(text, at, "000: "), skipLiteral(text, at, "000  ")) < 0 {
		return
	}
	var decoded []byte
	var lines [][2]int
	l := lineAt(text, lineStart)
	for len(lines) < maxLines && len(decoded) == width*len(lines) && lineStart >= 0 {
		start, _ := hexDigits.skip(text, lineStart, 8)
		start, _ = dumpGap.skip(text, start, 3)
		end := l.end(text, start)
		for i, gap := start, 0; gap < 3 && i+2 <= end && len(decoded) < width*(len(lines)+1); {
			var err error
			if decoded, err = hex.AppendDecode(decoded, text[i:i+2]); err != nil {
				break
			}
			i, gap = blanks.skip(text, i+2, 3)
		}
		lines, lineStart = append(lines, [2]int{start, end}), nextLine(text, end)
	}
	for _, h := range f.within(decoded, 0, len(decoded), func(inner *finder) { inner.decoded = true }) {
		for _, span := range lines[h.start/width : (h.end-1)/width+1] {
			h.start, h.end, h.spreads = span[0], span[1], false
			f.report(h)
		}
	}
}

var dumpGap = classOf(": ")
