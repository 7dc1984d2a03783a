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
)

// A keyword is a word that makes a name secret-like.
type keyword struct {
	word    string
	secrecy secrecy
}

var keywords = []keyword{
	{"password", chosenSecret}, {"passwd", chosenSecret}, {"passphrase", chosenSecret}, {"passcode", chosenSecret}, {"pass", chosenSecret}, {"pwd", chosenSecret}, {"_pw", chosenSecret},
	{"identified by", chosenSecret},
	{"secret", randomSecret}, {"token", randomSecret}, {"credential", randomSecret}, {"creds", randomSecret}, {"_pat", randomSecret}, {"_psk", randomSecret},
	{"authorization", randomSecret}, {"auth", randomSecret}, {"bearer", randomSecret}, {"_salt", randomSecret},
	{"key", maybeKey},
}

// secretQualifiers end the word before a "key" that is a secret.
var secretQualifiers = strings.Fields(`api access secret private priv signing sign encryption encrypt enc decryption crypto master
	app application client consumer license licence auth service account admin session shared subscription functions
	hmac aes jwt ssh deploy server write storage webhook integration routing role pass security token`)

// publicQualifiers are the words before a keyword whose value is no secret.
var publicQualifiers = strings.Fields(`public pub publishable cache idempotency foreign partition sort object row dedup site host
	page next continuation cursor pagination sync cancel cancellation resume change git gpg websocket old by com sur render first second resource`)

// publicSuffixes are the words after a keyword that make the value a fact about
// the secret, such as TOKEN_URL.
var publicSuffixes = strings.Fields(`id ids sid url uri endpoint host domain path file filename dir name names type kind format
	hash hashed digest sha checksum fingerprint thumbprint arn ref version length len size count index prefix suffix pattern regex regexp re
	chars alphabet charset field label header param env var error message text address algorithm alg method mode usage code
	user username email public pub time at expiry expires ttl timeout provider scope scopes class uuid guid`)

func nameTriggers() []trigger {
	var triggers []trigger
	for _, k := range keywords {
		triggers = append(triggers, trigger{literal: k.word, detect: k.detect})
	}
	return triggers
}

var nameChars = classOf("0-9A-Za-z_.-")

const maxNamePart = 40 // characters of a name that are read on each side of its keyword

// detect finds a value that is assigned to a name with the keyword in it.
func (k keyword) detect(f *finder, text []byte, at int) {
	wordEnd := skipFolded(text, at, k.word)
	if wordEnd < 0 {
		return
	}
	r, next := char(text, wordEnd)
	if last, _ := charBefore(text, wordEnd); r == 's' || r == 'S' && capitals.has(last) {
		r, _ = char(text, next)
	} else if capitals.has(r) && capitals.has(last) {
		return // AUTHOR
	}
	if r >= 'a' && r <= 'z' {
		return // keyboard
	}
	nameEnd, _ := nameChars.skip(text, wordEnd, maxNamePart)
	if !mayBeAssigned(text, nameEnd) {
		return
	}
	a, ok := readAssignment(text, nameEnd)
	if !ok {
		return
	}
	end := a.valueEnd(f, text)
	if end-a.start < minPassword {
		return
	}
	nameStart, _ := nameChars.skipBack(text, at, maxNamePart)
	if r, previous := charBefore(text, at); r == ' ' { // "API key" and "page token"
		nameStart, _ = alphanumeric.skipBack(text, previous, maxNamePart-1)
	}
	var before, after [maxNamePart]byte
	n := name{appendChars(before[:0], text, nameStart, at), appendChars(after[:0], text, wordEnd, nameEnd)}
	if value, s := f.chars(text, a.start, end), n.secrecy(k); s != notSecret && a.holdsSecret(s, value) && !isEncodedExample(value) {
		f.report(hit{start: a.start, end: end, kind: n.kind(s, value), rank: rankName, byContext: true})
	}
}

// A name is the parts before and after its keyword.
type name struct{ before, after []byte }

func (n name) secrecy(k keyword) secrecy {
	if bytes.IndexByte(n.after, '.') >= 0 && !bytes.HasSuffix(n.after, []byte("value")) || isOneOf(lastWord(n.after), publicSuffixes) {
		return notSecret
	}
	if k.word == "pass" && len(n.after) > 0 && isLetter(n.after[0]) {
		return notSecret // PassThrough
	}
	qualifier := lastWord(n.before)
	switch {
	case isOneOf(qualifier, publicQualifiers) && k.secrecy != chosenSecret, k.word == "pass" && isOneOf(qualifier, publicQualifiers),
		hasSuffixFold(n.before, "publickey"):
		return notSecret
	case k.secrecy != maybeKey:
		return k.secrecy
	case slices.ContainsFunc(secretQualifiers, func(q string) bool { return hasSuffixFold(qualifier, q) }),
		len(qualifier) > 0 && isUpper(qualifier[len(qualifier)-1]) && len(n.after) == 0 && bytes.HasSuffix(n.before, []byte("_")): // STRIPE_KEY
		return randomSecret
	}
	return maybeKey
}

func (n name) kind(s secrecy, value []byte) string {
	const awsSecretLength = 40
	switch {
	case s == chosenSecret:
		return "Password"
	case len(value) == awsSecretLength && (containsFold(n.before, "aws") || containsFold(n.before, "access") && containsFold(n.before, "secret") ||
		containsFold(n.after, "access")):
		return "AWSSecretKey"
	}
	return "Secret"
}

// lastWord returns the last word of a name in snake, kebab or camel case.
func lastWord(name []byte) []byte {
	name = bytes.TrimRight(name, " _.-0123456789")
	i := len(name)
	for i > 0 && isLetter(name[i-1]) {
		if i--; isUpper(name[i]) && (i+1 < len(name) && isLower(name[i+1]) || i > 0 && isLower(name[i-1])) {
			break
		}
	}
	return name[i:]
}

func isOneOf(word []byte, list []string) bool {
	return slices.ContainsFunc(list, func(w string) bool { return len(w) == len(word) && hasSuffixFold(word, w) })
}

func hasSuffixFold(s []byte, suffix string) bool {
	return len(s) >= len(suffix) && s[len(s)-1]|0x20 == suffix[len(suffix)-1]|0x20 && skipFolded(s, len(s)-len(suffix), suffix) >= 0
}

func containsFold(s []byte, part string) bool {
	for i := range len(s) - len(part) + 1 {
		if s[i]|0x20 == part[0]|0x20 && skipFolded(s, i, part) >= 0 {
			return true
		}
	}
	return false
}
