package scan

import "bytes"

// Sentences, commands and odd formats put a password some way after the word for it.
// With no syntax to go by, only a value with a password's own look is taken.

const nearbyReach = 96

var (
	nearbyBreaks = classOf(" \t\r\n\"'`<>=/:")
	// nearbyEnds are the signs of code, in which a later word has nothing to do with the name.
	nearbyEnds = classOf(";[")
)

// findNearby finds the passwords in the rest of the line after i, or in the next if this one only announces it.
func (f *finder) findNearby(text []byte, i int) {
	limit := min(len(text), i+nearbyReach)
	if colon, _ := announcers.skip(text, i, 5); colon > i && nextLine(text, colon) >= 0 && text[colon-1] != '"' {
		i = skipMargin(text, nextLine(text, colon))
	}
	wide := skipLiteral(text, i, "：")
	for i = max(i, wide); i < limit; {
		before, _ := charBefore(text, i)
		if i == wide {
			before = ':'
		}
		if before == ' ' && text[max(0, i-2)] == ':' { // a generator's, which may have any sign in it
			end := bareWord(text, line{depth: 1}, i, true)
			if value := f.chars(text, i, end); isScrambled(value) && hasDigit(value) && hinted.admits(value) {
				f.report(hit{start: i, end: end, kind: "Password", rank: rankName})
			}
		}
		r, next := char(text, i)
		if (r < ' ' && r != '\t') || nearbyEnds.has(r) {
			return
		}
		end := i
		for c, after := r, next; c > ' ' && !nearbyBreaks.has(c) && end-i < maxUser; c, after = char(text, end) {
			end = after
		}
		after, _ := char(text, end)
		if nearbyBreaks.has(before) && before != '/' && after != '=' && after != '/' {
			stop := trimEnd(text, i, end, ".,;)")
			if isPasswordLike(f.chars(text, i, stop), quotes.has(before) || after < ' ') {
				f.report(hit{start: i, end: stop, kind: "Password", rank: rankName})
			}
		}
		i = max(end, next)
	}
}

var announcers = classOf("\"]:=>")

// mayBeNearby is a quick first look: every password that findNearby takes has a digit.
func mayBeNearby(text []byte, i int) bool {
	lines := 0
	for at := i; at < min(len(text), i+nearbyReach) && lines < 2; at++ {
		switch c := text[at]; {
		case isDigit(c):
			return true
		case nearbyEnds[c]:
			return false
		case c == '\n', c == '\\' && at+1 < len(text) && text[at+1] == 'n':
			lines++
			if at-i > 6 {
				return false
			}
		}
	}
	return false
}

// isPasswordLike reports whether value looks like a password and like little else.
// One that is set apart, by quotes or at a line's end, may be in small letters.
func isPasswordLike(value []byte, apart bool) bool {
	if len(value) < minPassword || !hasDigit(value) || bytes.ContainsAny(value, "(){}[]|\\") || !hinted.admits(value) {
		return false
	}
	known, _ := proseWords.count(value)
	switch {
	case isHexText(value), hasPasswordWord(value) && !hasSign(value), isCode(value, hinted):
		return false
	case hasSign(value):
		return hasBothCases(value) && known == 0
	case hasBothCases(value) && isDense(value):
		return isToken(value) && len(value) <= 64 && (apart || len(value) <= 24)
	case hasBothCases(value):
		return known == 0 && endsInNumber(value)
	}
	return apart && isWorded(value) && endsInNumber(value)
}

// endsInNumber reports whether value is words and then one number, as in Harbour42.
func endsInNumber(value []byte) bool {
	words := bytes.TrimRight(value, "0123456789")
	return !hasDigit(words) && hasNumber(value) && !bytes.ContainsAny(words, "/:")
}

// isWorded reports whether value is words that a person has strung together, none of them a programmer's.
func isWorded(value []byte) bool {
	known, all := proseWords.count(value)
	return known == 0 && alphanumeric[value[0]] && (all >= 3 || (all == 2 && hasDigit(value))) &&
		(bytes.IndexByte(value, '.') < 0 || hasBothCases(value))
}
