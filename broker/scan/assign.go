package scan

import (
	"bytes"
	"strings"
)

// An assignment is what stands between a name and its value.
type assignment struct {
	start    int  // of the value
	quote    rune // that opened it, or 0
	depth    int  // the number of backslashes before that quote
	operator rune // its first character, or 0
	// tight is set for NAME=value and name: value, where a bare value is text.
	// After "name = " it is more often an expression.
	tight bool
	// loose is set where nothing says that this is an assignment but the order,
	// as in "--token value" or "the key is value".
	loose bool
	// element is set for the text of an XML element.
	element bool
	// cell is set if the name and the value are cells of one row.
	cell bool
	// doubtful is set for NAME==value and NAME=>value, which only on a line of their own are assignments.
	doubtful bool
	// inCode is set if a bare value is followed by punctuation.
	inCode bool
	// inCommand is set if it is an argument, as of env, so that a bare value ends at a blank.
	inCommand bool
}

var (
	quotes      = classOf("\"'`")
	nameClosers = classOf("\"'`]*")
	typeChars   = classOf("0-9A-Za-z_&[]?.")
	// plainChars are those of a bare value wherever it stands.
	plainChars = classOf("0-9A-Za-z_.+/=~@%$!*^#:-")
)

// operators lists what may stand between a name and its value, longest first.
var operators = [...]struct {
	text       string
	needsQuote bool
}{
	{"===", true}, {"==", true}, {"!==", true}, {"!=", true}, {"=>", false}, {"=", false}, {":=", false}, {":-", false},
	{":", false},
	{"?=", false}, {"||=", true}, {"||", true}, {"??", true}, {"<-", true}, {",", true}, {"(", true}, {">", false},
}

var operatorStarts = classOf("=!:?|<,(>")

// nameReach is how far before its value a name can start, if it has no escapes.
const nameReach = 512

// schemes may stand before the secret in a header's value.
var schemes = [...]string{"bearer ", "basic ", "token ", "bot ", "apikey ", "api-key ", "key ", "oauth ", "ssws ",
	"splunk ", "negotiate "}

// mayBeAssigned is a quick first look at what follows a name: most are followed
// by no operator, or by one and a word that is too short to be random.
func mayBeAssigned(text []byte, i int, chosen bool) bool {
	if len(text)-i <= MinValue {
		return false
	}
	switch c := text[i]; c {
	case ')', ';', '/', '}', '{':
		return false
	case '[':
		return skipSize(text, i) > i
	case '(':
		return text[i+1] != ')'
	case '=':
		n := 1
		for n <= minPassword && i+n+1 < len(text) && alphanumeric[text[i+n]] {
			n++
		}
		return chosen || n <= 2 || n > minPassword || text[i+n] > ' '
	}
	return true
}

// readAssignment reads from the end of a name to the start of its value.
func readAssignment(text []byte, i int) (a assignment, ok bool) {
	i, closers := nameClosers.skip(text, skipSize(text, i), 3)
	i, gap := blanks.skip(text, i, 40)
	if gap == 1 && i+1 < len(text) && isDigit(text[i]) && text[i+1] == ':' { // Key 1: value
		i, gap = i+1, 0
	}
	needsQuote := false
	if r, next := cellChar(text, i); isCellBreak(text, r, next) {
		i, _ = blanks.skip(text, next, 40)
		a.cell, a.loose = true, true
	} else if operatorStarts.has(r) {
		a.operator = r
		end := -1
		for k := 0; k < len(operators) && end < 0; k++ {
			if rune(operators[k].text[0]) == r {
				end, needsQuote = skipLiteral(text, i, operators[k].text), operators[k].needsQuote
			}
		}
		if third, _ := char(text, max(0, end)); r == '=' && isUpper(text[i-1]) && third > ' ' && !quotes.has(third) {
			_, next := char(text, i)
			a.doubtful, end, needsQuote = next < end, next, false
		}
		if end < 0 || (r == ',' && closers == 0) {
			return a, false
		}
		var after int
		i, after = blanks.skip(text, max(end, skipLiteral(text, end, "** ")), 40) // Markdown's **Name:** value
		a.tight = gap == 0 && (r != '=' || after == 0)
		a.loose = r == ',' || r == '('
		a.element = r == '>'
		if a.element {
			i = max(i, skipLiteral(text, i, "<![CDATA["))
		}
		if a.element && elementEnd(text, i) < 0 {
			return a, false
		}
		if r == ':' {
			i = skipType(text, i)
		}
		i, needsQuote = skipLineBreak(text, i, needsQuote)
	} else {
		if gap == 0 {
			return a, false
		}
		i = skipClause(text, i)
		typed := i
		if closers == 0 { // after a quote, that would be the next attribute of an element
			typed = skipType(text, i)
		}
		i, a.loose = typed, typed == i
	}
	a.open(text, i)
	return a, a.quote != 0 || !needsQuote
}

// skipSize steps over the brackets of a declaration such as C's `key[32] = "..."`.
func skipSize(text []byte, i int) int {
	if i == len(text) || text[i] != '[' {
		return i
	}
	end, _ := digits.skip(text, i+1, 4)
	if skipLiteral(text, end, `] = "`) < 0 {
		return i
	}
	return skipLiteral(text, end, "]")
}

// isCellBreak reports whether r, which next follows, parts two cells: a bar and a
// space, or a comma with neither a space nor a quote.
func isCellBreak(text []byte, r rune, next int) bool {
	after, _ := char(text, next)
	return (r == '|' && after == ' ') || (r == ',' && alphanumeric.has(after))
}

// elementEnd returns the end of the text of an XML element, or -1 if no closing tag follows it on its line.
func elementEnd(text []byte, i int) int {
	for range maxPassword {
		r, next := char(text, i)
		switch {
		case r == '<' && skipLiteral(text, next, "/") >= 0, r == ']' && skipLiteral(text, next, "]></") >= 0:
			return i
		case r < ' ', r == '"', r == '<', r == '>':
			return -1
		}
		i = next
	}
	return -1
}

var (
	clauseStarts = wordSet("is for of to was has on will")
	clauseEnds   = wordSet("is to was be")
)

// skipClause steps over the rest of a sentence's start, as in "the password for the staging server is".
func skipClause(text []byte, i int) int {
	const maxClause = 8
	at := i
	for n := range maxClause {
		end, size := accountChars.skip(text, at, maxNamePart)
		if size == 0 || (n == 0 && !clauseStarts.has(text[at:end])) {
			break
		}
		colon := skipLiteral(text, end, ": ")
		next := max(colon, skipLiteral(text, end, " "))
		if next < 0 {
			break
		}
		if colon >= 0 || clauseEnds.has(text[at:end]) {
			return max(next, skipLiteral(text, next, "now "))
		}
		at = next
	}
	return i
}

// skipType steps over the type and the "=" of a declaration such as `key: str = "..."`.
func skipType(text []byte, i int) int {
	end := max(i, skipLiteral(text, i, "&'static "), skipLiteral(text, i, "As "))
	end, n := typeChars.skip(text, end, 20)
	end = max(end, skipLiteral(text, end, " | None"))
	end, _ = blanks.skip(text, end, 8)
	if r, next := char(text, end); r == '=' && n > 0 {
		next, _ = blanks.skip(text, next, 8)
		if r, _ := char(text, next); quotes.has(r) {
			return next
		}
	}
	return i
}

// skipLineBreak steps to a value that starts on the next line: a quoted one
// that a formatter has wrapped, or a block scalar of YAML.
func skipLineBreak(text []byte, i int, needsQuote bool) (int, bool) {
	r, end := char(text, i)
	block := r == '|' || r == '>'
	switch {
	case block:
		end, _ = dashes.skip(text, end, 1)
	case r != '(':
		end = i
	}
	if r, _ := char(text, end); r != '\n' && r != '\r' {
		return i, needsQuote
	}
	end, _ = spaces.skip(text, skipMargin(text, max(end, nextLine(text, end))), 60)
	return end, !block
}

// open steps over an opening quote, with a prefix such as Python's b, and over a scheme.
func (a *assignment) open(text []byte, i int) {
	at := i
	switch r, next := char(text, i); r {
	case 'b', 'r', 'u', '@', 'N':
		at = next
	case '[':
		at = max(next, skipLiteral(text, next, "]byte("))
	}
	if r, next := char(text, at); quotes.has(r) {
		a.quote, a.depth, i = r, backslashes(text, at), next
		if inner, n := quotes.skip(text, i, 2); n == 2 && skipLiteral(text, i, string([]rune{r, r})) >= 0 {
			i = inner // a tripled quote
		}
	}
	first, _ := char(text, i)
	first = lower(first)
	for _, scheme := range &schemes {
		if first == rune(scheme[0]) {
			if next := skipFolded(text, i, scheme); next >= 0 {
				i = next
				break
			}
		}
	}
	a.start = i
}

// valueEnd returns the end of the value, or its start if it is an expression.
func (a *assignment) valueEnd(f *finder, text []byte) int {
	if a.quote != 0 {
		if end, ok := a.closingQuote(text, false); ok {
			return end
		}
		a.loose = true // the first word of a longer text
	}
	if a.element {
		return elementEnd(text, a.start)
	}
	end := a.bareEnd(text, plainChars)
	if r, _ := char(text, end); a.quote == 0 && r > ' ' && r < 127 && !quotes.has(r) {
		// A password in an env or YAML file may hold any punctuation, and then runs to the end of its line.
		wide := a.bareEnd(text, wideChars)
		if wide > end && endsLine(text, wide) && isPunctuatedPassword(f.chars(text, a.start, wide)) {
			return wide
		}
		a.inCode = true
		if r == '(' || r == '[' || r == '{' {
			return a.start
		}
	}
	return trimEnd(text, a.start, end, ".:")
}

var wideChars = classOf("!#-&(-[]-_a-~")

func endsLine(text []byte, i int) bool {
	r, _ := char(text, i)
	return r <= ' ' || r == '"'
}

// bareEnd returns the end of a value without quotes. It gives up at the fifth
// "=" or ":", which keeps a chain of assignments from being read over and over.
func (a *assignment) bareEnd(text []byte, chars *class) int {
	i := a.start
	for n, signs := 0, 0; n < maxValue; n++ {
		r, next := char(text, i)
		if !chars.has(r) {
			break
		}
		if r == '=' || r == ':' || r == '>' {
			signs++
			if signs == 5 {
				return a.start
			}
		}
		i = next
	}
	return i
}

// closingQuote finds the quote that matches the opening one, on the same line.
func (a *assignment) closingQuote(text []byte, spaced bool) (int, bool) {
	for i, n := a.start, 0; n < maxValue; n++ {
		r, next := char(text, i)
		depth := 0
		if next-i > 1 {
			depth = backslashes(text, i)
		}
		switch {
		case r == a.quote && (r != '"' || depth <= a.depth):
			return i, true
		case r == '"' && a.quote != '"':
			// Perhaps the end of the JSON string that all this is in.
			if after, _ := char(text, next); after <= ' ' || strings.ContainsRune(",:]}", after) {
				return 0, false
			}
		case r == ' ' && spaced && n < maxPassword:
		case r <= ' ' && (a.quote != '"' || depth < 2*(a.depth+1)):
			return 0, false
		}
		i = next
	}
	return 0, false
}

var memberChars = classOf("A-Za-z_.")

// isPlainCode is a quick first look at a value that ends at end. Most are a
// variable or a field, in a place where no password would be without a digit or a sign.
func (a *assignment) isPlainCode(text []byte, end int, s secrecy, capitals bool) bool {
	switch {
	case a.quote != 0, a.element, s == phraseSecret:
		return false
	case a.tight && (capitals || !a.inCode), s == chosenSecret && (!a.inCode || a.tight):
		return false
	}
	wordEnd, _ := memberChars.skip(text, a.start, maxValue)
	r, _ := char(text, wordEnd)
	switch {
	case wordEnd < end, r > 127, wordEnd-a.start < 3 && r > ' ':
		return false
	case r > ' ' && !wordStops.has(r) && r != '?':
		return false
	}
	return wordEnd-a.start < minToken || !isRandom(text[a.start:wordEnd])
}

// isVariable tells password=newPassword2 and {password: utf8Input,} from password=hunter2024.
func (a *assignment) isVariable(value []byte) bool {
	switch {
	case !isIdentifier(value):
		return false
	case containsFold(value, "pass"):
		return a.inCode || isLower(value[0])
	}
	return a.inCode && !isDigit(value[len(value)-1])
}

// holdsSecret judges the value by what its name and its place make likely.
func (a *assignment) holdsSecret(m *mention, value []byte) bool {
	s, bare := m.secrecy, a.quote == 0
	switch {
	case bare && isMemberPath(value), bare && a.inCode && !a.tight && bytes.IndexByte(value, '.') >= 0:
		return false // a field of some object
	case bare && !a.tight && isIdentifier(value) && len(value) < minKey && !isDense(value):
		return false // a variable
	case bytes.IndexByte(value, ' ') >= 0, s == pinSecret, s == phraseSecret:
		return false
	case s == maybeKey:
		return isKey(value)
	case a.loose && isPublicID(value) && !m.isOption():
		return false
	case a.loose:
		return isToken(value) || (s == chosenSecret && isPassword(value) && isGenerated(value))
	case s != chosenSecret:
		return isToken(value)
	case !bare, a.tight && !a.isVariable(value), isScrambled(value), isGenerated(value):
		return isPassword(value) // it is text, not code
	}
	return isToken(value)
}

func isGenerated(value []byte) bool { return isRandom(value) && hasDigit(value) }
