package scan

import "bytes"

// A mention is a secret-like name in the text.
type mention struct {
	name
	keyword
	secrecy    secrecy // of the whole name
	start, end int
	phrase     int // the start of the word before it, if only a space parts them, or else start
	capitals   bool
}

// stages may follow a keyword in a name that is still the secret's own.
var stages = wordSet("prod production staging stage dev test qa local old new primary replica admin root value data")

// isOwn reports whether the name is that of the secret itself, as DB_PASSWORD
// is, and not of something to do with it, as PASSWORD_POLICY may be.
func (m *mention) isOwn() bool {
	if len(m.after) > 0 {
		if found, all := stages.count(m.after); found < all {
			return false
		}
	}
	return !m.isVague() && !actions.has(lastWord(m.before))
}

// actions come before a keyword in the name of a page, a button or a message.
var actions = wordSet(`forgot forgotten reset change confirm invalid wrong incorrect enter
	show hide missing update bad`)

// isElement reports whether the name is that of an XML element, as in FileZilla's <Pass>.
func (m *mention) isElement(text []byte) bool {
	return m.start > 0 && text[m.start-1] == '<' && len(m.after) == 0
}

// isOption reports whether the name is that of a command's option.
func (m *mention) isOption() bool { return bytes.HasPrefix(m.before, []byte("-")) }

// leadsValue reports whether the name, which a comma follows, is that of a variable, an option or a property,
// so that the next argument on its line is more likely its value than another name.
func (m *mention) leadsValue(text []byte) bool {
	comma, _ := quotes.skip(text, m.end, 1)
	return skipLiteral(text, comma, ",") >= 0 && (m.capitals || m.isOption() || bytes.HasSuffix(m.before, []byte(".")))
}

// holdsLogin reports whether the name is one for user:password.
func (m *mention) holdsLogin() bool {
	return m.word == "auth" || m.word == "credential" || m.word == "creds"
}

// passQualifiers are the words before "pass" that make it a password.
var passQualifiers = wordSet(`db pg sql mysql postgres mongo redis rabbit rabbitmq smtp mail email imap ftp sftp ssh ldap
	bind admin root user app auth basic proxy wifi vpn store key keystore default require master become sudo login
	passin passout`)

// isVague reports whether the keyword is "pass" with nothing to tell it from a compiler's or a test's.
func (m *mention) isVague() bool {
	if m.word != "pass" || passQualifiers.has(lastWord(m.before)) {
		return false
	}
	return !m.capitals || !bytes.HasSuffix(m.before, []byte("_"))
}

// certainty says how much the layout of an assignment rules out.
func (a *assignment) certainty(text []byte, m *mention, first bool, end int) certainty {
	equals := a.operator == '=' && a.tight
	option := m.isOption()
	next, _ := char(text, end)
	// A line of an INI file or of a server's configuration has no indentation, as code would, and nothing more on it.
	flush := first && next < ' ' && m.start <= skipMargin(text, lineAt(text, m.start).start)+len("+")
	c := hinted
	switch {
	case equals && m.capitals && (first || a.quote != 0):
		c = stated
	case equals && (m.capitals || option || (first && a.quote == 0)):
		c = property
	case m.capitals && skipLiteral(text, m.end, ":-") >= 0: // a shell variable's default
		c = setting
	case a.cell, a.loose && a.quote == '`': // a manual
	case a.operator == ',' && !m.leadsValue(text): // a list of names
	case a.quote == 0 && a.loose && len(m.before) == 0 && isUpper(text[m.start]) && !m.capitals: // a heading
	case a.quote != 0, a.element, flush && a.operator != ':', option, equals && next != ',' && next != ')':
		c = setting
	case a.loose:
	case a.operator == ':' && first && m.capitals:
		c = property
	case a.operator == ':' && first:
		c = setting
	}
	if !m.isOwn() {
		return hinted
	}
	return c
}

// findChosen finds a value that a person may have chosen. It reports whether it did.
func (f *finder) findChosen(text []byte, m *mention, a assignment) bool {
	l := lineAt(text, m.start)
	first := f.isFirst(text, l, m.start) || (a.operator == ':' && a.start > m.end+1 && f.isFirst(text, l, m.phrase))
	if first && l.opener != 0 && !a.tight {
		first = false // a sentence in a string
	}
	inQuotes := l.start == m.start && l.opener == a.quote && (a.quote == '\'' || (a.quote == '"' && l.depth == a.depth+1))
	if inQuotes && skipLiteral(text, m.end, "=") >= 0 {
		return false // the quote ends a string, as in "PASSWORD="+value
	}
	a.inCommand = a.operator == '=' && a.tight && followsSetter(text[:m.start])
	end := f.chosenEnd(text, &a, l, first && !a.cell)
	if a.operator == '=' && a.tight && a.quote == 0 && !m.capitals {
		end = fieldEnd(text, a.start, end)
	}
	if end <= a.start || (a.doubtful && !first) {
		return false
	}
	value, c := f.chars(text, a.start, end), a.certainty(text, m, first, end)
	if since, ok := f.words[string(value)]; ok {
		f.report(hit{start: a.start, end: end, kind: m.kind(m.secrecy, value), rank: rankName, since: since})
	}
	if user := bytes.IndexAny(value, ":/"); user > 0 && m.holdsLogin() && m.isLoginPassword(c, value[user+1:]) {
		start, _ := loginChars.skip(text, a.start, user)
		_, start = char(text, start)
		f.findPassword(text, start, end, c)
		return false
	}
	bare := a.quote == 0 && !a.element
	switch {
	case a.quote == '`' && a.operator == '=' && a.tight:
		return false // a command's output
	case bare && c < property && isCode(value, c):
		return false
	case bare && c == hinted && (!m.isOwn() || a.loose) && !standsOut(value):
		return false // a sentence goes on
	case !m.isOwn() && (!hasDigit(value) || (!hasBothCases(value) && !m.capitals && !m.isVague()) || (bare && !first)):
		return false
	}
	isText := !bare || c == stated // and so no variable
	admitted := m.admits(c, value) || (isText && m.isWordAsKey(c, value))
	if !admitted || isEncodedExample(value) || isSealed(text, m.start, value) {
		return false
	}
	f.report(hit{
		start: a.start, end: end, kind: m.kind(m.secrecy, value), rank: rankName,
		spreads: c >= property || isToken(value),
	})
	return true
}

// isLoginPassword reports whether value, after a user's name, is a password.
func (m *mention) isLoginPassword(c certainty, value []byte) bool {
	switch {
	case isPasswordLike(value, true):
		return true
	case bytes.ContainsAny(value, ":/"):
		return false
	case c == stated && m.word == "auth":
		return setting.admits(value) && !isNumber(value)
	}
	return hinted.admits(value) && (isWorded(value) || (c > hinted && isChosen(value)))
}

var formNameChars = classOf("a-z_")

// fieldEnd returns where the next field of a form starts in text[i:end], as in token=x&more=y, or else end.
func fieldEnd(text []byte, i, end int) int {
	for i < end {
		r, next := char(text, i)
		if r == '&' {
			if name, n := formNameChars.skip(text, next, maxNamePart); n >= 3 && skipLiteral(text, name, "=") >= 0 {
				return i
			}
		}
		i = next
	}
	return end
}

// isCode reports whether a value without quotes reads as a variable or a field.
func isCode(value []byte, c certainty) bool {
	end, _ := pathChars.skip(value, 0, len(value))
	_, member, isMember := bytes.Cut(value, []byte("."))
	switch {
	case isDense(value) && len(value) >= minToken, isDigit(value[0]):
		return false
	case end < len(value):
		return bytes.ContainsAny(value[len(value)-1:], ",;{(") || (value[0] == '&' && !hasDigit(value))
	case !isMember && isWorded(value) && (c > hinted || hasDigit(value)):
		return false
	case !hasNumber(value):
		return c == hinted || bytes.ContainsAny(value, "._") || hasHump(value)
	}
	return (isMember && (!hasDigit(member) || hasPasswordWord(member))) || (isLower(value[0]) && isProse(value))
}

// standsOut reports whether value could be a password in the middle of a sentence.
func standsOut(value []byte) bool {
	numbered := hasDigit(value) && (hasNumber(value) || hasSign(value))
	return !bytes.ContainsAny(value, " =,<>") && (numbered || isWorded(value))
}

// admits is certainty.admits, for what the name says the value is.
func (m *mention) admits(c certainty, value []byte) bool {
	switch {
	case m.secrecy == pinSecret:
		return m.isOwn() && isNumber(value) && len(value) >= MinValue && len(value) <= minToken &&
			(m.isPrivate() || (len(m.before) == 0 && m.capitals))
	case m.secrecy == phraseSecret:
		return isSeedPhrase(value)
	case m.secrecy == maybeKey, !c.admits(value):
		return false
	case m.isVague() && isIdentifier(value):
		return hasNumber(value)
	case m.secrecy == chosenSecret:
		return true
	case !m.isOwn():
		return false
	case isScrambled(value), isSeedPhrase(value):
		return true
	case m.word == "key" && bytes.HasPrefix(value, []byte("django-insecure-")):
		return true
	case isNumber(value):
		return len(value) >= minPassword && m.isPrivate() &&
			(m.word == "secret" || containsFold(m.before, "secret") || len(value) >= minToken)
	case isHexText(value), bytes.ContainsAny(value, `/:\`):
		return false // under these names, that is as often an ID or the place of a secret
	case m.word == "secret" && c == stated:
		return len(value) >= minPassword && !namesSecret(value)
	case m.word == "key" && !m.isPrivate(), m.word == "auth":
		return false
	case hasDigit(value) && hasBothCases(value) && (hasNumber(value) || hasSign(value) || isWorded(value)):
		return !isProse(value) || hasSign(value)
	case m.word == "secret" && c > hinted && !bytes.ContainsAny(value, "-_. "): // the name of a Secret has parts
		return hasNumber(value) || hasSign(value) || m.isPrivate()
	case containsFold(m.before, "secret"), m.word == "secret" && m.isPrivate():
		return isWorded(value) || (hasNumber(value) && !secretNouns.has(lastWord(value)))
	}
	return isWorded(value)
}

// isWordAsKey reports whether value is a plain word that a person chose as a SECRET_KEY. Under
// secretKey, or with parts, it is more often the name of an entry in some store of secrets.
func (m *mention) isWordAsKey(c certainty, value []byte) bool {
	if m.word != "key" || !hasSuffixFold(m.before, "secret_") || containsFold(m.before, "existing") {
		return false
	}
	return len(value) >= minPassword && !bytes.ContainsAny(value, `-_. /:\`) && !isHexText(value) &&
		min(c, setting).admits(value)
}

// isPrivate reports whether the word before the keyword says that it is a credential, as in JWT_SECRET.
func (m *mention) isPrivate() bool { return secretQualifiers.has(lastWord(m.before)) }

// isSeedPhrase reports whether value is the twelve or more words from which a wallet's keys are made.
func isSeedPhrase(value []byte) bool {
	words := bytes.Fields(value)
	for _, word := range words {
		if end, n := lowerNameChars.skip(word, 0, len(word)); end < len(word) || n < 3 || n > 8 {
			return false
		}
	}
	// The phrases of manuals repeat one word.
	return len(words) >= 12 && bytes.Count(value, words[1]) < 4 && !isProse(value)
}

// isSealed reports whether value is a SealedSecret's ciphertext, which is made to be published.
func isSealed(text []byte, at int, value []byte) bool {
	const reach, shortest = 8 << 10, 300 // RSA's block alone is longer
	if !bytes.HasPrefix(value, []byte("Ag")) {
		return false
	}
	return len(value) >= shortest || bytes.Contains(text[max(0, at-reach):at], []byte("encryptedData"))
}

// commandWords start the command that follows an assignment on its line.
var commandWords = wordSet(`psql mysql npm npx yarn pnpm node python bundle rails rake php docker make go java mvn sh bash
	sudo cargo terraform kubectl knex prisma sequelize typeorm nodemon tsx deno vite vitest pytest python3 uvicorn alembic
	gradle dotnet and or is to in for`)

// followsSetter reports whether lead ends with a program or an option that takes NAME=value, such as cross-env.
func followsSetter(lead []byte) bool {
	ends := func(word string) bool { return bytes.HasSuffix(lead, []byte(word)) }
	return (ends("env ") && !ends(".env ")) || ends(" -e ")
}

// chosenEnd returns the end of all that a person could have typed as the value.
// One that is alone on its line may have any character in it.
func (f *finder) chosenEnd(text []byte, a *assignment, l line, alone bool) int {
	switch {
	case a.quote != 0:
		end, _ := a.closingQuote(text, true)
		return end
	case a.element:
		return elementEnd(text, a.start)
	}
	wordEnd := bareWord(text, l, a.start, alone)
	if !alone {
		return trimEnd(text, a.start, wordEnd, ".:")
	}
	if a.inCommand {
		return wordEnd
	}
	// A comment, or a shell's continuation, may follow.
	end := wordEnd
	for lineEnd, i := l.end(text, end), end; i < lineEnd; {
		start, _ := blanks.skip(text, i, maxLine)
		if r, _ := char(text, start); start == i || start >= lineEnd || r == '#' || r == '\\' || r == '|' {
			break
		}
		i = bareWord(text, l, start, true)
		end = i
	}
	if end == wordEnd {
		return end
	}
	words := bytes.Fields(f.chars(text, a.start, end))
	isSentence := len(words) > 1 && !commandWords.has(words[1]) && !bytes.ContainsAny(bytes.Join(words, nil), "=/$&|;-")
	if isSentence || (a.operator != '=' && !a.loose) || (a.operator == '=' && !a.tight) {
		return end
	}
	return wordEnd
}

// wordStops end a value that shares its line with other text.
var wordStops = classOf("\"'`\\;&,()<>[]{}|")

// bareWord returns the end of the word at i.
func bareWord(text []byte, l line, i int, alone bool) int {
	for range maxPassword {
		r, next := char(text, i)
		if r <= ' ' || l.endsAt(text, i, r) {
			break
		}
		// Chinese and Japanese put no space between words, and typographers' quotes come after them in Unicode.
		if isWide := text[i] >= 0xe0 || r >= 0x800; !alone && (isWide || wordStops.has(r)) {
			break
		}
		i = next
	}
	return i
}
