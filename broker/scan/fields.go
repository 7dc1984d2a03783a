package scan

import "bytes"

// Many formats give a name and its value as two fields of one record, on one
// line or on several, and some say in a third that the value is a secret. What
// stands between the fields is skipped unread, so a margin such as grep's makes
// no difference.

const recordReach = 400

var (
	// labelWords introduce the name of a record.
	labelWords = wordSet("name key keyname parameterkey parametername variable output id")
	// valueWords introduce its value.
	valueWords = wordSet("value default parametervalue defaultvalue currentvalue string")
	labelGap   = classOf("\"' :=>")
	fieldChars = classOf("A-Za-z_")
)

// hasRecord reports whether the name in text[start:end] is that of a record: it
// follows a label, as in `name: X` and `<key>X</key>`, or it opens a block.
func (f *finder) hasRecord(text []byte, start, end int) bool {
	after, _ := quotes.skip(text, end, 1)
	if colon := skipLiteral(text, after, ":"); colon >= 0 {
		after, _ = blanks.skip(text, colon, 1)
		r, _ := char(text, after)
		return r == '{' || r == '\n' || r == '\r'
	}
	start, _ = placeChars.skipBack(text, start, maxUser)
	labelEnd, gap := labelGap.skipBack(text, start, 6)
	labelStart, _ := fieldChars.skipBack(text, labelEnd, 16)
	return gap > 0 && labelWords.has(f.chars(text, labelStart, labelEnd))
}

// placeChars are those of a name in a tree, such as /prod/db/password.
var placeChars = classOf("0-9A-Za-z_./:-")

// fields calls visit with each word in text[from:to] that an operator follows,
// and the word's end, until it returns false or the record ends.
func (f *finder) fields(text []byte, from, to int, visit func(word []byte, end int) bool) {
	for i := from; i < min(to, len(text)); {
		end, n := fieldChars.skip(text, i, maxNamePart)
		if n == 0 {
			var r rune
			r, i = char(text, i)
			if r == '}' && isBrace(text, i-1) {
				return
			}
			continue
		}
		before, _ := charBefore(text, i)
		after, _ := quotes.skip(text, end, 1)
		after, _ = blanks.skip(text, after, 16)
		r, _ := char(text, after)
		isField := (r == '>' && before == '<') || ((r == ':' || r == '=') && before != '/' && before != '.')
		if isField && !visit(f.chars(text, i, end), end) {
			return
		}
		i = end
	}
}

// recordValue reads the value of the record whose name ends at i.
func (f *finder) recordValue(text []byte, i int) (a assignment, ok bool) {
	opening, _ := labelGap.skip(text, i, 4)
	r, _ := char(text, opening)
	indented := skipLiteral(text, i, ":") >= 0 && r != '{'
	f.fields(text, i, i+recordReach, func(word []byte, end int) bool {
		if valueWords.has(word) {
			a, ok = readAssignment(text, end)
			return false
		}
		// A block of YAML has no bracket to end it, so only its own fields may come first.
		return !labelWords.has(word) && (!indented || recordWords.has(word))
	})
	return a, ok
}

var recordWords = wordSet("type description noecho sensitive secure required minlength maxlength")

// recordStart returns the position after the brace that opens the record that i is in.
func recordStart(text []byte, i, reach int) int {
	floor := max(0, i-reach)
	for i > floor && !isBrace(text, i-1) {
		i--
	}
	return i
}

// isBrace reports whether a record starts or ends at i. A brace in a value seldom has what follows one of those.
func isBrace(text []byte, i int) bool {
	if text[i] != '{' && text[i] != '}' {
		return false
	}
	r, _ := char(text, i+1)
	return r <= ' ' || (text[i] == '{' && r == '"') || (text[i] == '}' && (r == ',' || r == ']' || r == '}'))
}

// detectFlag finds the value of what Terraform marks as sensitive, or of a cookie that a browser keeps from scripts.
func detectFlag(f *finder, text []byte, at int) {
	if end := max(skipLiteral(text, at, "nsitive"), skipLiteral(text, at, "tpOnly")); end >= 0 {
		if i, gap := labelGap.skip(text, end, 24); gap > 0 && skipLiteral(text, i, "true") >= 0 {
			f.findMarked(text, at)
		}
	}
}

// detectSecretType finds the value of a record of Postman's type "secret", or of AWS's "SecureString".
func detectSecretType(f *finder, text []byte, at int) {
	if max(skipLiteral(text, at, `secret"`), skipLiteral(text, at, `ureString"`)) < 0 {
		return
	}
	start, _ := letters.skipBack(text, at, len("Sec"))
	if labelEnd, gap := labelGap.skipBack(text, start, 5); gap > 0 && hasSuffixFold(text[:labelEnd], "type") {
		f.findMarked(text, at)
	}
}

// findMarked finds the value of the record that at is in, whatever its name.
func (f *finder) findMarked(text []byte, at int) {
	f.fields(text, recordStart(text, at, recordReach), at+recordReach, func(word []byte, end int) bool {
		return !valueWords.has(word) || !f.findField(text, end, property, "Secret")
	})
}

// findField finds the quoted value of the field whose name ends at i, and reports whether it has one.
func (f *finder) findField(text []byte, i int, c certainty, kind string) bool {
	a, ok := readAssignment(text, i)
	if !ok || a.quote == 0 {
		return false
	}
	if end, ok := a.closingQuote(text, true); ok && c.admits(f.chars(text, a.start, end)) {
		f.reportContext(a.start, end, kind)
	}
	return true
}

// detectRandomPassword finds what Terraform's random_password has made, in its state.
func detectRandomPassword(f *finder, text []byte, at int) {
	const reach = 2048
	end := skipLiteral(text, at, "om_password\"")
	if end < 0 {
		return
	}
	rest := text[end:min(len(text), end+reach)]
	if n := bytes.Index(rest, []byte(`"result`)); n >= 0 && !bytes.Contains(rest[:n], []byte(`"mode`)) {
		f.findField(text, end+n+len(`"result`), stated, "Password")
	}
}

// manifestWords are the fields of a Kubernetes object that may follow its data.
var manifestWords = wordSet("kind metadata type immutable")

// detectKubernetesSecret finds the values of a Secret, whatever their names. Its data may come before its kind.
func detectKubernetesSecret(f *finder, text []byte, at int) {
	const reach = 2048
	if !hasSuffixFold(text[:at], "kin") || nextLine(text, max(at, skipLiteral(text, at, "d: Secret"))) < 0 {
		return
	}
	floor := max(0, at-reach)
	start := floor + bytes.LastIndex(text[floor:at], []byte("apiVersion"))
	if start < floor {
		start = at
	}
	inData := false
	f.fields(text, start+1, at+reach, func(word []byte, end int) bool {
		switch name := string(word); {
		case name == "apiVersion", name == "kind" && end > at+1:
			return false
		case name == "data", name == "stringData", manifestWords.has(word):
			inData = !manifestWords.has(word)
		case inData && skipLiteral(text, end, ": ") >= 0:
			from, to, _ := shellWord(text, end+1)
			if value := f.chars(text, from, to); isToken(value) && !isPointer(value) && !isEncodedExample(value) {
				f.reportContext(from, to, "Secret")
			}
		}
		return true
	})
}

// privateMembers are those of a JSON Web Key that its public half lacks.
var privateMembers = wordSet("d p q dp dq qi k")

func detectWebKey(f *finder, text []byte, at int) {
	const reach = 6 << 10 // an RSA key of 4,096 bits
	if r, _ := char(text, max(at, skipLiteral(text, at, "kty"))); (r != ':' && !quotes.has(r)) || !startsWord(text, at) {
		return
	}
	f.fields(text, recordStart(text, at, reach), at+reach, func(word []byte, end int) bool {
		if privateMembers.has(word) {
			f.findField(text, end, hinted, privateKey)
		}
		return true
	})
}

// detectCodes finds the list that follows the words "recovery codes" or "backup codes".
func detectCodes(f *finder, text []byte, at int) {
	end := max(skipFolded(text, at, "very codes"), skipFolded(text, at, "kup codes"))
	for last := end; end >= 0 && end < min(len(text), last+recordReach); {
		start := end
		end, _ = codeChars.skip(text, start, maxUser)
		if end == start {
			_, end = char(text, start)
			if nextLine(text, start) == end {
				end = skipMargin(text, end)
			}
			continue
		}
		code := f.chars(text, start, end)
		isCode := (isNumber(code) && len(code) <= 10) || (isGenerated(code) && hasNumber(code))
		if isCode && len(code) >= minPassword && len(code) <= 24 && endsLine(text, end) && text[start-1] != '[' {
			f.reportContext(start, end, "Secret")
			last = end
		}
	}
}

var codeChars = classOf("0-9A-Za-z-")
