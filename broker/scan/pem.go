package scan

import "bytes"

// A private key is redacted as one block where nothing but white space is
// between its lines. With line numbers, quotes or a diff's signs between them,
// each line gets its own placeholder: those marks are not in the file, and a
// placeholder that held them would put them there when it is restored.

const (
	privateKey = "PrivateKey"
	minKeyLine = 40  // PEM has 64 characters a line, and OpenSSH 70
	maxKeyGap  = 200 // between lines: a file name, a line number, indentation
	maxHeaders = 400 // before the first: Proc-Type and DEK-Info, or PGP's comments
)

var (
	labelChars = classOf("0-9A-Z ")
	dashes     = classOf("-")
	keyChars   = classOf("0-9A-Za-z+/")
	padding    = classOf("=")
	spaces     = classOf(" \t\r\n")
)

// keyMarker reads a private key's BEGIN or END line, given the last dash before that word.
func (f *finder) keyMarker(text []byte, at int, word string) (start, end int, ok bool) {
	labelStart := skipLiteral(text, at, word)
	if labelStart < 0 {
		return 0, 0, false
	}
	labelEnd, _ := labelChars.skip(text, labelStart, 40)
	start, _ = dashes.skipBack(text, at, 4)
	end, n := dashes.skip(text, labelEnd, 5)
	return start, end, n >= 4 && bytes.Contains(f.chars(text, labelStart, labelEnd), []byte("PRIVATE KEY"))
}

func detectKeyStart(f *finder, text []byte, at int) {
	start, bodyStart, ok := f.keyMarker(text, at, "-BEGIN ")
	if !ok {
		return
	}
	first := len(f.hits)
	sign, _ := charBefore(text, start)
	end, clean := f.keyLines(text, bodyStart, sign == '+')
	if len(f.hits) == first || !clean {
		return
	}
	gapEnd, _ := spaces.skip(text, end, maxKeyGap)
	if lastDash, n := dashes.skip(text, gapEnd, 4); n == 4 {
		if _, markerEnd, ok := f.keyMarker(text, lastDash, "-END "); ok {
			end = markerEnd
		}
	}
	f.hits = f.hits[:first]
	f.report(hit{start: start, end: end, kind: privateKey, rank: rankForm, spreads: true})
}

// detectKeyEnd finds a key whose start was cut off, as by tail.
func detectKeyEnd(f *finder, text []byte, at int) {
	markerStart, _, ok := f.keyMarker(text, at, "-END ")
	if !ok {
		return
	}
	first := -1
	for i, gap := markerStart, 0; i > 0 && gap < maxKeyGap+minKeyLine; {
		start, n := base64Chars.skipBack(text, i, MaxSecret)
		switch {
		case n >= minKeyLine:
			first, gap = start, 0
		case n == 0:
			_, start = charBefore(text, i)
			if bytes.HasSuffix(text[:i], []byte("----")) {
				gap = MaxSecret // another marker
			}
		}
		i, gap = start, gap+max(1, n%minKeyLine)
	}
	if sign, _ := charBefore(text, markerStart); first >= 0 {
		f.keyLines(text, first, sign == '+')
	}
}

func detectPuTTYKey(f *finder, text []byte, at int) {
	if i := skipLiteral(text, at, "Private-Lines:"); i >= 0 {
		f.keyLines(text, i, false)
	}
}

// keyLines reports each line of base64 from i on. It returns the end of the
// last, and whether only white space was between them. In a diff's added
// lines, the first "+" is no part of the key.
func (f *finder) keyLines(text []byte, i int, added bool) (end int, clean bool) {
	end, clean = i, !added
	take := func(start, stop int) {
		gapEnd, _ := spaces.skip(text, end, maxHeaders)
		clean, end = clean && gapEnd == start, stop
		f.report(hit{start: start, end: stop, kind: privateKey, rank: rankForm, spreads: true})
	}
	// The last line is shorter. It is the last run on the line after a full one.
	var shortStart, shortEnd, shortLength, breaks int
	var marker, blank bool
	for room := maxHeaders; room > 0; room-- {
		r, next := char(text, i)
		marker = (r == '-' && skipLiteral(text, i, "----") >= 0) || (r == 'P' && skipLiteral(text, i, "Private-") >= 0)
		if marker || r == endOfText {
			break
		}
		if !keyChars.has(r) || (added && r == '+') {
			if r == '\n' && !blank {
				breaks, blank = breaks+1, true
			}
			i = next
			if !added || r != '+' {
				continue
			}
		}
		stop, n := keyChars.skip(text, i, MaxSecret)
		stop, pad := padding.skip(text, stop, 2)
		switch {
		case n >= minKeyLine && (n >= 60 || hasRandomPart(f.chars(text, i, stop))):
			take(i, stop)
			room, breaks, shortLength, blank = maxKeyGap, 0, 0, false
		case n+pad >= 4 && !isLineNumber(text, i, stop):
			blank = false
			if breaks <= 1 {
				shortStart, shortEnd, shortLength = i, stop, n+pad
			}
		}
		i, room = stop, room-min(n, minKeyLine)
	}
	if shortLength == 0 {
		return end, clean
	}
	gap := text[end:shortStart]
	cutOff := shortLength >= 12 && len(gap) < 40 && !bytes.ContainsAny(gap, `"_`) &&
		isRandom(f.chars(text, shortStart, shortEnd))
	followsLine := len(f.hits) > 0 && f.hits[len(f.hits)-1].end == f.origin+end
	endsKey := marker && breaks <= 2 && shortLength%4 == 0 && followsLine
	if cutOff || endsKey {
		take(shortStart, shortEnd)
	}
	return end, clean
}

func isLineNumber(text []byte, start, end int) bool {
	stop, n := digits.skip(text, start, 7)
	r, _ := char(text, end)
	return stop == end && n > 0 && r != '\n' && r != '\r'
}
