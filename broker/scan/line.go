package scan

import "bytes"

// A line is where a position stands in the text as it is shown.
type line struct {
	start int
	// opener is the quote after which the line starts, if it is in a string.
	opener rune
	// depth is the number of backslashes in the line's breaks. A double quote with
	// fewer is no part of the line: it ends the JSON string that the line is in.
	depth int
}

// maxLine bounds how far a line is read in each direction.
const maxLine = 1024

// lineAt returns the line that leads up to i.
func lineAt(text []byte, i int) line {
	floor := max(0, i-nameReach/2)
	for at := i - 1; at >= floor; at-- {
		if !lineMarks[text[at]] {
			continue
		}
		start := runStart(text, at)
		r, next := char(text, start)
		if next <= at { // the backslashes are text, and no part of this character
			start = at
			r, next = char(text, at)
		}
		switch {
		case next > i:
		case r == '\n', r == '\r':
			return line{start: next, depth: backslashes(text, start)}
		case r == '"':
			return line{start: next, opener: r, depth: backslashes(text, start) + 1}
		case quotes.has(r):
			return line{start: next, opener: r, depth: maxBackslashes}
		}
		at = start
	}
	if floor == 0 {
		return line{}
	}
	return line{start: floor, depth: maxBackslashes}
}

var lineMarks = &class{'\n': true, '\r': true, '"': true, '\'': true, '`': true, '\\': true}

// endsAt reports whether the character r, which is at i, is past the line's end.
func (l line) endsAt(text []byte, i int, r rune) bool {
	switch r {
	case endOfText, '\n', '\r':
		return true
	case '"':
		return backslashes(text, i) < l.depth
	}
	return r == l.opener && r != 0
}

// end returns the end of the line, reading from i.
func (l line) end(text []byte, i int) int {
	for range maxLine {
		r, next := char(text, i)
		if l.endsAt(text, i, r) {
			break
		}
		i = next
	}
	return i
}

// nextLine returns the start of the line after the break at end, or -1.
func nextLine(text []byte, end int) int {
	return skipLiteral(text, max(end, skipLiteral(text, end, "\r")), "\n")
}

var fileChars = classOf("0-9A-Za-z_./@+~-")

// skipMargin steps over what a tool has put before the line at i: its number, or grep's file:12: or file-12-.
func skipMargin(text []byte, i int) int {
	start, _ := blanks.skip(text, i, 8)
	if end, n := digits.skip(text, start, 7); n > 0 {
		for _, mark := range [...]string{"\t", "→", ":", "-"} {
			if next := skipLiteral(text, end, mark); next >= 0 {
				return next
			}
		}
	}
	nameEnd, _ := fileChars.skip(text, i, maxUser)
	for at := i + 1; at <= nameEnd && at < len(text); at++ {
		end, n := digits.skip(text, at+1, 7)
		numbered := (text[at] == ':' || text[at] == '-') && n > 0 && end < len(text) && text[end] == text[at]
		if numbered && bytes.ContainsAny(text[i:at], "./") {
			return end + 1
		}
	}
	return i
}

// declarers may stand before a name on the line that sets it.
var declarers = wordSet("export set setx env arg readonly local declare x e")

// isMargin reports whether lead, which is all of a line before a name, is only
// what a tool or a format puts there: indentation, a line number, grep's file
// name, a diff's sign, a list's dash, a comment's mark or a word such as export.
func isMargin(lead []byte) bool {
	lead = bytes.TrimRight(lead, " \t")
	switch {
	case len(lead) == 0, bytes.HasSuffix(lead, []byte("\ufeff")):
		return true
	case bytes.ContainsAny(lead[len(lead)-1:], ":+-#<>|*"):
		return true
	}
	start, _ := alphanumeric.skipBack(lead, len(lead), maxNamePart)
	return declarers.has(lead[start:])
}

// isFirst reports whether nothing but a margin is on the line before i.
func (f *finder) isFirst(text []byte, l line, i int) bool {
	return isMargin(f.chars(text, min(i, skipMargin(text, l.start)), i))
}
