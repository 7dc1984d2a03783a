package scan

import (
	"bytes"
	"slices"
)

// A table is rows under a header, of which one column holds secrets.
type table struct {
	line
	// separator is a comma, a semicolon, a tab or a bar, or a space for columns that are lined up.
	separator      rune
	column, width  int
	secrecy        secrecy
	certainty      certainty
	next           int  // where the next row starts
	margin, signed bool // each line starts with a margin, or with a diff's sign
	strays         int  // the lines since the last row
}

const maxColumns = 64

var (
	separators  = classOf(",;\t| ")
	headerChars = classOf("0-9A-Za-z_./:#+*\",;\t| -")
	// ownerWords name a column that says whose secret it is.
	ownerWords = wordSet("user username login email account name url uri host id service site")
)

// cellChar is char, with the bars of a drawn table as plain ones.
func cellChar(text []byte, i int) (rune, int) {
	r, next := char(text, i)
	if r == '│' || r == '┃' || r == '║' {
		return '|', next
	}
	for _, bar := range [...]string{"│", "┃", "║"} {
		if r == rune(bar[0]) && bytes.HasPrefix(text[i:], []byte(bar)) {
			return '|', i + len(bar)
		}
	}
	return r, next
}

// rowStart steps over what stands before the cells of the line at i.
func (t *table) rowStart(text []byte, i int) int {
	if t.margin {
		i = skipMargin(text, i)
	}
	if t.signed {
		_, i = char(text, i)
	}
	return i
}

// cells appends the spans of the cells of the line at i, without padding or quotes, and returns its end.
func (t *table) cells(spans [][2]int, text []byte, i int) ([][2]int, int) {
	start, end, quoted := -1, 0, false
	for range maxLine * 4 {
		r, next := cellChar(text, i)
		ended := t.endsAt(text, i, r)
		separates := r == t.separator && !quoted
		if r == ' ' && separates {
			separates = start >= 0 && skipLiteral(text, next, " ") >= 0
		}
		switch {
		case ended || separates:
			if start >= 0 {
				spans = append(spans, [2]int{start, end})
			} else if t.separator != ' ' {
				spans = append(spans, [2]int{i, i})
			}
			if ended || len(spans) == maxColumns {
				return spans, i
			}
			start = -1
		case r == '"' && quoted && skipLiteral(text, next, `"`) >= 0: // a doubled quote stands for one
			next = skipLiteral(text, next, `"`)
			end = next
		case r == '"' && (quoted || start < 0):
			quoted = !quoted
			if quoted {
				start, end = next, next
			}
		case r != ' ':
			if start < 0 {
				start = i
			}
			end = next
		}
		i = next
	}
	return spans, i
}

// mayBeHeader is a quick first look at whether text[start:end] is among other
// names: on a line that has nothing else, or in brackets before VALUES.
func mayBeHeader(text []byte, start, end int) bool {
	end, _ = headerChars.skip(text, end, maxLine)
	switch r, next := char(text, end); {
	case r == ')':
		next, _ = spaces.skip(text, next, 16)
		return skipFolded(text, next, "values") >= 0 || skipLiteral(text, next, "FROM stdin") >= 0
	case r != '\n' && r != '\r':
		return r > 127 || r == '`'
	}
	// A comment or a statement has few separators, if any.
	return bytes.ContainsAny(text[lineAt(text, start).start:end], ",;|\"\t\\│") ||
		bytes.Contains(text[max(0, start-2):end], []byte("  "))
}

// header returns the table whose header has a cell at text[start:end], if the line is one.
func (f *finder) header(text []byte, start, end int) (t table, ok bool) {
	isHeader := func(r rune) bool { return r > 127 || headerChars.has(r) }
	// The line's break says how deep in JSON it is, and so which quote could start it.
	for n := 0; ; n++ {
		r, next := cellChar(text, end)
		if r == '\n' || r == '\r' {
			break
		}
		if !isHeader(r) || n == maxLine {
			return t, false
		}
		end = next
	}
	t.depth, t.start = backslashes(text, end), start
	for n := 0; ; n++ {
		r, previous := charBefore(text, t.start)
		if t.endsAt(text, previous, r) {
			break
		}
		if !isHeader(r) || n == maxLine {
			return t, false
		}
		t.start = previous
	}
	first := min(start, skipMargin(text, t.start))
	t.margin, t.signed = first > t.start, text[first] == '+' || text[first] == '-'
	t.start, t.separator = t.rowStart(text, t.start), ' '
	for i := t.start; i < end && t.separator == ' '; {
		var r rune
		r, i = cellChar(text, i)
		if separators.has(r) {
			t.separator = r
		}
	}
	var buffer [maxColumns][2]int
	spans, _ := t.cells(buffer[:0], text, t.start)
	t.column = slices.IndexFunc(spans, func(s [2]int) bool { return s[0] <= start && start < s[1] })
	t.width, t.certainty, t.next = len(spans), hinted, nextLine(text, end)
	rule, _ := blanks.skip(text, t.rowStart(text, max(end, t.next)), 8)
	ruled := skipLiteral(text, rule, "--") >= 0
	for i, span := range spans {
		cell := f.chars(text, span[0], span[1])
		owners, words := ownerWords.count(cell)
		switch {
		case words > 5, len(cell) == 0 && t.separator != '|' && (i == 0 || i == len(spans)-1):
			return t, false // a sentence, or a list in code
		case t.separator == ' ' && !ruled && !bytes.Equal(cell, bytes.ToUpper(cell)):
			return t, false // declarations are lined up too
		case owners == 0, i == t.column, t.separator == ' ':
		case t.separator == '|' || text[span[0]-min(1, span[0])] == ' ': // as manuals and source code have it
			t.certainty = max(t.certainty, setting)
		default:
			t.certainty = property
		}
	}
	return t, t.width >= 2 && t.column >= 0 && t.next >= 0
}

// findColumn finds the secrets below m, if it is in the header of a table.
func (f *finder) findColumn(text []byte, m *mention) {
	if (m.secrecy != chosenSecret && m.secrecy != randomSecret) || !m.isOwn() || f.findInserted(text, m) {
		return
	}
	if t, ok := f.header(text, m.end-1, m.end); ok {
		t.secrecy, t.start, t.next = m.secrecy, 0, f.origin+t.next
		f.readRows(t)
	}
}

// readRows reads a table to its end, even beyond a detector's window. If the
// text ends first, the table is left in f.tables, for a stream to go on with.
func (f *finder) readRows(t table) {
	const maxStrays = 2 // a rule under the header, or a note that runs over several lines
	defer func(origin int) { f.origin = origin }(f.origin)
	f.origin = 0
	var buffer [maxColumns][2]int
	for t.next >= 0 && t.strays <= maxStrays {
		spans, end := t.cells(buffer[:0], f.text, t.rowStart(f.text, t.next))
		if end == len(f.text) && f.unfinished {
			if !slices.Contains(f.tables, t) {
				f.tables = append(f.tables, t)
			}
			return
		}
		t.next = nextLine(f.text, t.end(f.text, end))
		if len(spans) != t.width {
			t.strays++
			continue
		}
		t.strays = 0
		start, end := spans[t.column][0], spans[t.column][1]
		f.findCell(f.text, start, end, t.secrecy, t.certainty)
	}
}

func (f *finder) findCell(text []byte, start, end int, s secrecy, c certainty) {
	value := f.chars(text, start, end)
	switch {
	case len(value) < MinValue, c == hinted && (!hasNumber(value) || bytes.IndexByte(value, ' ') >= 0):
	case s == chosenSecret && c.admits(value) && !isCode(value, max(c, setting)):
		f.report(hit{start: start, end: end, kind: "Password", rank: rankName, spreads: c >= property})
	case bytes.IndexByte(value, ' ') < 0 && isToken(value) && hasDigit(value) && !isPointer(value) && c > hinted:
		f.reportContext(start, end, "Secret")
	}
}

// findInserted finds the secrets of an INSERT or COPY statement, if m is among its columns.
func (f *finder) findInserted(text []byte, m *mention) bool {
	open, _ := columnChars.skipBack(text, m.start, maxLine)
	end, _ := columnChars.skip(text, m.end, maxLine)
	i, _ := spaces.skip(text, max(end, skipLiteral(text, end, ")")), 16)
	if r, _ := charBefore(text, open); r != '(' {
		return false
	}
	column := bytes.Count(text[open:m.start], []byte(","))
	if copied := skipLiteral(text, i, "FROM stdin;"); copied >= 0 && nextLine(text, copied) >= 0 {
		l := line{start: 0, depth: backslashes(text, copied)}
		start := lineAt(text, open).start
		f.readRows(table{
			line: l, separator: '\t', column: column, width: 1 + bytes.Count(text[open:end], []byte(",")),
			secrecy: m.secrecy, certainty: property, margin: skipMargin(text, start) > start,
			next: f.origin + nextLine(text, copied),
		})
	}
	i = skipFolded(text, i, "values")
	for i >= 0 {
		i, _ = rowGap.skip(text, i, 8)
		if next := nextLine(text, i); next >= 0 {
			i, _ = rowGap.skip(text, skipMargin(text, next), 64)
		}
		i = skipLiteral(text, i, "(")
		if i >= 0 {
			i = argument(text, i, column, func(start, end int) { f.findCell(text, start, end, m.secrecy, setting) })
		}
	}
	return true
}

var (
	columnChars = classOf("0-9A-Za-z_`\", ")
	rowGap      = classOf(", \t+")
)

// detectPasswordFile finds the last field of host:port:database:user:password, as .pgpass has it.
func detectPasswordFile(f *finder, text []byte, at int) {
	portEnd, n := portChars.skip(text, max(at, skipLiteral(text, at, ":")), 5)
	if r, _ := charBefore(text, at); n == 0 || (!nameChars.has(r) && r != '*') {
		return
	}
	i := portEnd
	for range 2 {
		i = skipLiteral(text, i, ":")
		if i < 0 {
			return
		}
		start := i
		i, n = accountChars.skip(text, i, 64)
		if n == 0 || isHexText(text[start:i]) { // an IPv6 address, or a fingerprint
			return
		}
	}
	start, l := skipLiteral(text, i, ":"), lineAt(text, at)
	if start < 0 {
		return
	}
	if end := l.end(text, start); property.admits(f.chars(text, start, end)) {
		f.reportContext(start, end, "Password")
	}
}

var (
	portChars    = classOf("0-9*")
	accountChars = classOf("0-9A-Za-z_.@*-")
)

// detectCookieFile finds a cookie in the rows that curl and wget save: domain,
// TRUE or FALSE, path, TRUE or FALSE, expiry, name and value, with tabs between.
func detectCookieFile(f *finder, text []byte, at int) {
	if max(skipLiteral(text, at, "UE\t/"), skipLiteral(text, at, "SE\t/")) < 0 {
		return
	}
	t := table{line: lineAt(text, at), separator: '\t'}
	var buffer [maxColumns][2]int
	spans, _ := t.cells(buffer[:0], text, at)
	if len(spans) != 6 {
		return
	}
	named := isLoginCookie(f.chars(text, spans[4][0], spans[4][1]))
	if value := f.chars(text, spans[5][0], spans[5][1]); isToken(value) && (named || isKey(value)) {
		f.reportContext(spans[5][0], spans[5][1], "SessionCookie")
	}
}
