package scan

import (
	"bytes"
	"slices"
	"strings"
)

// A secrecy is what a name says about its value.
type secrecy uint8

const (
	notSecret    secrecy = iota
	maybeKey             // a "key" of some sort: only a long value of mixed case counts
	randomSecret         // any random value counts
	chosenSecret         // a value that a person chose counts too
	pinSecret            // only a few digits count
	phraseSecret         // only a wallet's words count
)

// A keyword is a word that makes a name secret-like. One that starts with an
// underscore is too short to count anywhere else.
type keyword struct {
	word    string
	secrecy secrecy
}

// keywords is the one list of secret-like names. Some lack their start, as contraseña and rootpw
// do, because the filter would stop wherever another word starts in the same way. Those that are notSecret in
// text still mark a variable of the environment, where a mistake costs less.
var keywords = []keyword{
	{"password", chosenSecret}, {"passwd", chosenSecret}, {"passphrase", chosenSecret}, {"passcode", chosenSecret},
	{"pass", chosenSecret}, {"pwd", chosenSecret}, {"_pw", chosenSecret}, {"identified by", chosenSecret},
	{"secret", randomSecret}, {"token", randomSecret}, {"credential", randomSecret}, {"creds", randomSecret},
	{"_pat", randomSecret}, {"authorization", randomSecret}, {"auth", randomSecret},
	{"bearer", randomSecret}, {"_salt", randomSecret},
	{"passwort", chosenSecret}, {"nnwort", chosenSecret}, {"senha", chosenSecret}, {"ootpw", chosenSecret},
	{"indpw", chosenSecret}, {"psk", chosenSecret}, {"pepper", randomSecret}, {"authtok", chosenSecret},
	{"keymaterial", chosenSecret}, {"aseña", chosenSecret}, {"mot de passe", chosenSecret}, {"пароль", chosenSecret},
	{"terauth", chosenSecret}, {"密码", chosenSecret},
	{"ncrypt", maybeKey}, {"_cookie", randomSecret}, {"seed", phraseSecret},
	{"key", maybeKey}, {"_pin", pinSecret}, {"mnemonic", phraseSecret}, {"phrase", phraseSecret},
	{"secrets", notSecret}, {"credentials", notSecret}, {"dsn", notSecret}, {"cookie", notSecret}, {"jwt", notSecret},
	{"webhook", notSecret},
}

// NamesCredential reports whether the name of a variable of the environment says that it holds a credential.
func NamesCredential(variable string) bool {
	switch {
	case variable == "PWD", strings.HasPrefix(variable, "GIT_CONFIG_KEY_"):
		return false
	case variable == "BW_SESSION", variable == "OTEL_EXPORTER_OTLP_HEADERS", strings.HasPrefix(variable, "OP_SESSION_"):
		return true
	}
	words := strings.FieldsFunc(strings.ToLower(variable), func(r rune) bool { return !alphanumeric.has(r) })
	if len(words) == 0 || aboutSuffixes[words[len(words)-1]] {
		return false
	}
	return slices.ContainsFunc(words, isSecretWord)
}

// isSecretWord reports whether word is a keyword, or ends with one as PGPASSWORD and APIKEY do.
func isSecretWord(word string) bool {
	const unmistakable = 5 // letters
	return slices.ContainsFunc(keywords, func(k keyword) bool {
		before, found := strings.CutSuffix(word, strings.TrimPrefix(k.word, "_"))
		switch {
		case !found:
			return false
		case before == "", len(k.word) >= unmistakable && k.word[0] != '_':
			return true
		}
		return k.secrecy == maybeKey && endsWithQualifier([]byte(before))
	})
}

// secretQualifiers end the word before a "key" that is a secret.
var secretQualifiers = wordSet(`api access secret private priv signing sign encryption encrypt enc decryption
	crypto master app application client consumer license licence auth service account admin session shared subscription
	functions hmac aes jwt ssh deploy server write storage webhook integration routing role pass security token
	validation unseal recovery root sdk ingest activation cipher stream merchant developer preshared`)

// publicQualifiers are the words before a keyword whose value is no secret.
var publicQualifiers = wordSet(`public pub publishable cache idempotency foreign partition sort object row
	dedup site host page next continuation cursor pagination sync cancel cancellation resume change git gpg websocket
	old by com sur render first second resource authenticity csrf xsrf boarding season shadow`)

// aboutWords end a name whose value says where a secret is or how it is used, such as TOKEN_FILE.
const aboutWords = `file path dir sock helper type mode method limit ttl ms name provider endpoint
	store`

var aboutSuffixes = wordSet(aboutWords)

// publicSuffixes adds those that are as a rule a fact about the secret, such as TOKEN_URL.
var publicSuffixes = wordSet(aboutWords + ` id ids sid url uri host domain filename names kind
	format hash hashed digest sha checksum fingerprint thumbprint arn ref version length len size count index prefix
	suffix pattern regex regexp re chars alphabet charset field label header param env var error message text address
	algorithm alg usage code user username email public pub time at expiry expires timeout scope scopes class uuid
	guid encrypted
	ciphertext enc selector locator xpath placeholder hint title description policy encoder strategy rule rules`)

func nameTriggers() []trigger {
	var triggers []trigger
	for _, k := range keywords {
		if k.secrecy != notSecret {
			triggers = append(triggers, trigger{literal: k.word, detect: k.detect})
		}
	}
	// These are too short to be looked for without what follows them.
	for _, k := range []keyword{{"pw", chosenSecret}, {"pin", pinSecret}} {
		literal := k.word + ": "
		triggers = append(triggers, trigger{literal: literal, detect: func(f *finder, text []byte, at int) {
			if skipFolded(text, at, literal) >= 0 && startsWord(text, at) {
				k.detect(f, text, at)
			}
		}})
	}
	return triggers
}

var nameChars = classOf("0-9A-Za-z_.-")

const maxNamePart = 40 // characters of a name that are read on each side of its keyword

// codeFollows are the signs after a key or a token that give it no value.
var codeFollows = classOf(")/{}")

// endsInWord reports whether the keyword that ends at i is only the start of a word, other than its plural.
func endsInWord(text []byte, i int) bool {
	r, next := char(text, i)
	if !letters.has(r) {
		return false
	}
	last, _ := charBefore(text, i)
	switch {
	case r == 's', r == 'S' && capitals.has(last):
		plural := r
		r, _ = char(text, next)
		if plural == 'S' && capitals.has(r) {
			return true // PWSALT
		}
	case capitals.has(r) && capitals.has(last):
		return true // AUTHOR
	}
	return r >= 'a' && r <= 'z' // keyboard
}

// detect finds a value that is given under a name with the keyword in it.
func (k keyword) detect(f *finder, text []byte, at int) {
	wordEnd := skipFolded(text, at, k.word)
	if wordEnd < 0 || endsInWord(text, wordEnd) {
		return
	}
	nameEnd, _ := nameChars.skip(text, wordEnd, maxNamePart)
	if k.secrecy != chosenSecret && (nameEnd == len(text) || codeFollows[text[nameEnd]]) {
		return
	}
	if nameEnd > wordEnd && isMember(f.chars(text, wordEnd, nameEnd)) {
		return
	}
	last, _ := charBefore(text, wordEnd)
	// Source code is full of keys and tokens, so those get a closer look only if a long value follows.
	closely := capitals.has(last) || (k.secrecy != maybeKey && k.word != "token" && k.word != "auth")
	var a assignment
	var end int
	assigned := mayBeAssigned(text, nameEnd, closely)
	if assigned {
		a, assigned = readAssignment(text, nameEnd)
	}
	if assigned {
		end = a.valueEnd(f, text)
		assigned = (closely || end-a.start >= minPassword) && !a.isPlainCode(text, end, k.secrecy, capitals.has(last))
	}
	listed := mayBeListed(text, nameEnd) && (closely || isQualified(text, at, nameEnd))
	nearby := (k.secrecy == chosenSecret || k.word == "creds" || k.word == "credential") && mayBeNearby(text, nameEnd)
	if !assigned && !listed && !nearby {
		return
	}
	m := mention{keyword: k, end: nameEnd, capitals: capitals.has(last)}
	m.start, _ = nameChars.skipBack(text, at, maxNamePart)
	record, column := listed && f.hasRecord(text, m.start, nameEnd), listed && mayBeHeader(text, m.start, nameEnd)
	if !assigned && !record && !column && !nearby {
		return
	}
	if f.findAfterUser(text, m.start, m.end) {
		return // a name such as oauth2, whose value ends at the host
	}
	m.read(text, at, wordEnd)
	if m.secrecy == notSecret || isInARN(text, m.start) {
		return
	}
	if assigned && f.findValue(text, &m, a, end) {
		if next := skipLiteral(text, f.hits[len(f.hits)-1].end-f.origin, `" -> `); next >= 0 {
			f.findNearby(text, next) // the new value, in Terraform's plan
		}
		return
	}
	if nearby && (m.isOwn() || m.isElement(text) || string(m.after) == "s") {
		f.findNearby(text, nameEnd)
	}
	if record {
		if a, ok := f.recordValue(text, nameEnd); ok && f.findValue(text, &m, a, a.valueEnd(f, text)) {
			return
		}
	}
	if column {
		f.findColumn(text, &m)
	}
}

// read completes a mention whose keyword is text[at:end].
func (m *mention) read(text []byte, at, end int) {
	if bytes.IndexByte(text[m.start:at], '-') > 0 { // grep's file-12- is no part of the name
		m.start = max(m.start, min(at, skipMargin(text, lineAt(text, at).start)))
	}
	if m.start > 0 && text[m.start-1] == '[' { // nor is the end of a colour code
		if _, end, ok := colourCode(text, m.start-1); ok {
			m.start = min(at, end)
		}
	}
	m.phrase = m.start
	if r, previous := charBefore(text, at); r == ' ' { // "API key" and "page token"
		m.phrase, _ = alphanumeric.skipBack(text, previous, maxNamePart-1)
	}
	m.name = name{text[m.phrase:at], text[end:m.end]}
	if bytes.IndexByte(text[m.phrase:m.end], '\\') >= 0 {
		m.name = name{appendChars(nil, text, m.phrase, at), appendChars(nil, text, end, m.end)}
	}
	m.secrecy = m.name.secrecy(m.keyword)
}

// mayBeListed is a quick first look at whether the name that ends at i could be a
// record's or a column's: it ends its line, its quotes, its element or its cell.
func mayBeListed(text []byte, i int) bool {
	r, next := char(text, i)
	after, _ := char(text, next)
	endsLine := after == '\n' || after == '\r'
	switch r {
	case '\n', '\r', '\t', '"', '\'', '`', '<', '|':
		return true
	case ',', ';':
		return !endsLine
	case ')':
		return endsLine || skipFolded(text, next, " v") >= 0 || skipLiteral(text, next, " F") >= 0 // VALUES or FROM
	case ' ':
		return after == ' ' || after == '|' || after > 127 || skipFolded(text, next, "access") >= 0
	case ':':
		return endsLine || skipLiteral(text, next, " {") >= 0
	}
	return false
}

// isQualified reports whether the key, token or auth at i is more than a word of some program's.
func isQualified(text []byte, i, end int) bool {
	r, _ := charBefore(text, i)
	if skipLiteral(text, end, ", ") >= 0 || text[end] == '\n' {
		return r == '_' || r == '-' || r == ',' || isUpper(text[i])
	}
	return nameChars.has(r) || r == '/' || (r != '(' && isUpper(text[i])) || text[i] == 't' || isDigit(text[end-1])
}

// isInARN reports whether the name at i is a field of an AWS resource's name.
func isInARN(text []byte, i int) bool {
	start, _ := placeChars.skipBack(text, i, maxUser)
	return i > 0 && text[i-1] == ':' && bytes.Contains(text[start:i], []byte("arn:"))
}

// findValue finds the value of an assignment, which ends at end if it is a plain word. It reports whether it did.
func (f *finder) findValue(text []byte, m *mention, a assignment, end int) bool {
	if m.word == "pass" && m.capitals && m.isVague() && a.operator == ':' && a.quote == 0 {
		return false // a test's result
	}
	if a.cell && !f.isFirst(text, lineAt(text, m.phrase), m.phrase) {
		return false
	}
	if m.secrecy != maybeKey && m.word != "authorization" && m.word != "bearer" && f.findChosen(text, m, a) {
		return true
	}
	value := f.chars(text, a.start, max(a.start, end))
	switch {
	case len(value) < minPassword, a.doubtful, !a.holdsSecret(m, value):
		return false
	case string(m.before) == "signing" && len(value) <= 40 && isHexText(value):
		return false // git's name for a GPG key
	case isEncodedExample(value), isSealed(text, m.start, value), isPlaceholder(value), isLookalike(value):
		return false
	case m.secrecy == chosenSecret && isPointer(value), m.isVague() && isIdentifier(value) && !isToken(value):
		return false
	}
	f.report(hit{start: a.start, end: end, kind: m.kind(m.secrecy, value), rank: rankName, spreads: isToken(value)})
	return true
}

// A name is the parts before and after its keyword.
type name struct{ before, after []byte }

// isMember reports whether what follows a keyword makes the name that of a field, as in token.Pos.
func isMember(after []byte) bool {
	return bytes.IndexByte(after, '.') >= 0 && !bytes.HasSuffix(after, []byte("value"))
}

func (n name) secrecy(k keyword) secrecy {
	if isMember(n.after) || publicSuffixes.has(lastWord(n.after)) {
		return notSecret
	}
	if k.word == "pass" && len(n.after) > 0 && isLetter(n.after[0]) {
		return notSecret // PassThrough
	}
	qualifier := lastWord(n.before)
	switch {
	case publicQualifiers.has(qualifier) && (k.secrecy != chosenSecret || k.word == "pass"):
		return notSecret // an old password is still one, but a first pass is not
	case hasSuffixFold(n.before, "publickey"):
		return notSecret
	case k.secrecy != maybeKey:
		return k.secrecy
	case endsWithQualifier(qualifier):
		return randomSecret
	case len(qualifier) == 0 || len(n.after) > 0:
		return maybeKey
	case isUpper(qualifier[len(qualifier)-1]) && bytes.HasSuffix(n.before, []byte("_")):
		return randomSecret // STRIPE_KEY
	}
	return maybeKey
}

func (n name) kind(s secrecy, value []byte) string {
	const awsSecretLength = 40
	switch {
	case s == chosenSecret:
		return "Password"
	case len(value) != awsSecretLength:
	case containsFold(n.before, "aws"), containsFold(n.after, "access"),
		containsFold(n.before, "access") && containsFold(n.before, "secret"):
		return "AWSSecretKey"
	}
	return "Secret"
}

var wordGaps = classOf("0-9 _.-")

// lastWord returns the last word of a name in snake, kebab or camel case.
func lastWord(name []byte) []byte {
	for len(name) > 0 && wordGaps[name[len(name)-1]] {
		name = name[:len(name)-1]
	}
	i := len(name)
	for i > 0 && isLetter(name[i-1]) {
		i--
		beforeLower, afterLower := i+1 < len(name) && isLower(name[i+1]), i > 0 && isLower(name[i-1])
		if isUpper(name[i]) && (beforeLower || afterLower) {
			break
		}
	}
	return name[i:]
}

func endsWithQualifier(word []byte) bool {
	for ; len(word) >= len("api"); word = word[1:] {
		if secretQualifiers.has(word) {
			return true
		}
	}
	return false
}

func hasSuffixFold(s []byte, suffix string) bool {
	return len(s) >= len(suffix) && lower(s[len(s)-1]) == suffix[len(suffix)-1] &&
		skipFolded(s, len(s)-len(suffix), suffix) >= 0
}

func containsFold(s []byte, part string) bool {
	for i := range len(s) - len(part) + 1 {
		if lower(s[i]) == part[0] && skipFolded(s, i, part) >= 0 {
			return true
		}
	}
	return false
}
