package scan

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
)

// The shortest values that count under each kind of name.
const (
	minPassword = 8
	minToken    = 12
	minKey      = 20
)

// isPassword accepts what a generator makes, and what a person chooses under
// the usual rules: letters with a digit or a sign.
func isPassword(value []byte) bool {
	if len(value) < minPassword || !isLiteral(value) || isExample(value) {
		return false
	}
	signed := bytes.ContainsAny(value, "!@#%^&*") && !bytes.ContainsAny(value, ".(")
	chosen := len(value) <= 64 && slices.ContainsFunc(value, isLetter) && (hasDigit(value) || signed)
	switch {
	case isScrambled(value):
		return true
	case chosen, len(value) >= minToken && isRandom(value):
		return !isWords(value)
	}
	return false
}

func isToken(value []byte) bool {
	if isScrambled(value) && isLiteral(value) {
		return true
	}
	if len(value) < minToken || !isRandom(value) || !isLiteral(value) || isWords(value) {
		return false
	}
	// A short name of letters alone looks random too often.
	odd, pairs := surprises(value[:min(len(value), 64)])
	return hasDigit(value) || (len(value) >= 16 && odd*100 >= pairs*36)
}

// isKey is for names that often hold something else: a hash or a UUID does not count.
func isKey(value []byte) bool {
	if len(value) < minKey || len(value) > 128 || isHexText(value) || bytes.ContainsAny(value, ".:") {
		return false
	}
	return hasDigit(value) && hasBothCases(value) && isToken(value)
}

func hasBothCases(value []byte) bool {
	return slices.ContainsFunc(value, isUpper) && slices.ContainsFunc(value, isLower)
}

// isPublicID reports whether value has the form of a UUID.
func isPublicID(value []byte) bool { return len(value) == 36 && value[8] == '-' && isHexText(value) }

// notLiterals are parts of values that are a template, a pattern, an address or a digest.
var notLiterals = []string{"${", "{{", "://", "REDACTED", "...", "***", "(?", "%s", "#{", `\x`, `\U00`, "(?:", "[a-z", "[A-Z",
	"[0-9", `\(`, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"}

var notLiteralStarts = []string{
	"sha1-", "sha256-", "sha384-", "sha512-", "sha256:", "h1:", "arn:", "urn:", "ENC[", "pk_live_", "pk_test_",
	"./", "../", "/usr/", "/etc/", "/run/", "/var/", "/home/", "--", "~/", "$2a$", "$2b$", "$2y$", "$argon2",
	"MFkwEwYH", "MIIBIjAN", "AAAAB3Nza", "AAAAC3Nza",
	"z6Mk",          // a did:key
	"PBKDF2", "cn=", // an algorithm, and a name in LDAP
	"LS0tLS1CRUdJTiBDRVJU", "LS0tLS1CRUdJTiBQVUJM", // a certificate or a public key in base64
}

// isLiteral reports whether value could be a secret itself, and does not just point to one.
func isLiteral(value []byte) bool {
	if isReference(value) || isFiller(value) {
		return false
	}
	if !hasDigit(value) && slices.ContainsFunc(value, func(c byte) bool { return c > 127 }) {
		return false // a word of another language
	}
	if len(value) <= len("0x0123456789abcdef") && bytes.HasPrefix(value, []byte("0x")) && isHexText(value[2:]) {
		return false
	}
	for _, start := range notLiteralStarts {
		if value[0] == start[0] && bytes.HasPrefix(value, []byte(start)) {
			return false
		}
	}
	for i, c := range value {
		if alphanumeric[c] && c != 'R' && c != 'A' {
			continue
		}
		for _, part := range notLiterals {
			// A generated password holds one of the two-byte parts now and then.
			if c == part[0] && bytes.HasPrefix(value[i:], []byte(part)) &&
				(len(part) > 2 || !isDense(value) || bytes.Count(value, []byte(part)) > 1) {
				return false
			}
		}
	}
	return true
}

// isDense is a stricter isRandom, for values that have some mark of code.
func isDense(value []byte) bool {
	odd, pairs := surprises(value[:min(len(value), 128)])
	return isScrambled(value) || (odd >= 4 && odd*100 >= pairs*45 && hasBothCases(value))
}

// isScrambled reports whether value is what a generator makes from the whole
// keyboard: both cases, several signs, and no word. Such a value has too few
// neighbouring letters for isRandom.
func isScrambled(value []byte) bool {
	if len(value) < minToken || len(value) > 80 || !bytes.ContainsAny(value, "!@#$%^&*~?|<>;") {
		return false
	}
	var lower, upper, signs, word int
	for i, c := range value {
		switch {
		case isLower(c):
			lower++
		case isUpper(c):
			upper++
		case !isDigit(c):
			signs++
		}
		word++
		if i == 0 || !isLetter(c) || !isLetter(value[i-1]) || isLower(c) != isLower(value[i-1]) {
			word = 1
		}
		if word > 5 {
			return false
		}
	}
	odd, pairs := surprises(value)
	return odd*100 >= pairs*25 && lower >= 2 && upper >= 2 && signs >= 2 && distinct(value)*4 >= min(len(value), 32)*3
}

// isReference reports whether value is a variable or a blank to fill in.
func isReference(value []byte) bool {
	first, last := value[0], value[len(value)-1]
	if interpolates(value) {
		return true
	}
	switch first {
	case '$', '%', '#', ':':
		bracketed := len(value) > 1 && (value[1] == '{' || value[1] == '(') && strings.IndexByte("})s", last) >= 0
		return bracketed || (first != '#' && !isDense(value))
	case '{':
		return last == '}' && !isScrambled(value)
	case '[':
		return last == ']' && !isScrambled(value)
	case '<':
		return last == '>' && !isScrambled(value)
	}
	return bytes.Contains(value, []byte(placeholderStart))
}

// interpolates reports whether value holds a ${variable}.
func interpolates(value []byte) bool {
	_, rest, _ := bytes.Cut(value, []byte("${"))
	end, n := nameChars.skip(rest, 0, len(rest))
	return n >= 2 && end < len(rest) && (rest[end] == '}' || rest[end] == ':')
}

// exampleWords are what documentation writes in the place of a password.
var exampleWords = strings.Fields(`password passwd pass pwd secret token key changeme change me it example your my
	the some here user username foo bar baz test dummy sample placeholder redacted hidden x oauth basic api access
	personal db admin root postgres mysql guest port p@ssword 1234 not real fake`)

// isExample reports whether value is made of example words alone.
func isExample(value []byte) bool { return isMadeOf(value, exampleWords, defaultWords) }

func isMadeOf(value []byte, lists ...[]string) bool {
	for value = bytes.Trim(value, "_- "); len(value) > 0; value = bytes.TrimLeft(value, "_- ") {
		longest := 0
		for _, list := range lists {
			for _, w := range list {
				if len(w) > longest && lower(value[0]) == w[0] && skipFolded(value, 0, w) >= 0 {
					longest = len(w)
				}
			}
		}
		if longest == 0 {
			return false
		}
		value = value[longest:]
	}
	return true
}

// isEncodedExample reports whether value is an example password in base64,
// alone or after a user's name, as the manuals of Kubernetes and npm have them.
func isEncodedExample(value []byte) bool {
	var buffer [48]byte
	if len(value)%4 != 0 || len(value) > base64.StdEncoding.EncodedLen(len(buffer)) {
		return false
	}
	n, err := base64.StdEncoding.Decode(buffer[:], value)
	password := buffer[bytes.IndexByte(buffer[:n], ':')+1 : n]
	return err == nil && len(password) >= minPassword && isExample(password)
}

// isWords reports whether value is a path or a name of several short parts,
// such as "x509-sha256-v2" or "/etc/ssl/k8s.pem".
func isWords(value []byte) bool {
	parts, start := 0, 0
	for i := 0; i <= len(value); i++ {
		if i < len(value) && alphanumeric[value[i]] {
			continue
		}
		if i < len(value) && strings.IndexByte("_-./:", value[i]) < 0 {
			return false
		}
		if odd, pairs := surprises(value[start:i]); odd > 2 && odd*100 >= pairs*28 {
			return false
		}
		parts, start = parts+1, i+1
	}
	return (parts >= 3 && !isDense(value)) || (parts == 2 && !hasDigit(value))
}

// isIdentifier reports whether value could be the name of a variable.
func isIdentifier(value []byte) bool {
	end, _ := nameChars.skip(value, 0, len(value))
	return end == len(value) && !isDigit(value[0])
}

// isMemberPath reports whether value is code such as this.s3Config.k8sToken.
func isMemberPath(value []byte) bool {
	if (bytes.IndexByte(value, '.') < 0 && !bytes.Contains(value, []byte("::"))) || isScrambled(value) {
		return false
	}
	for part := range bytes.FieldsFuncSeq(value, func(r rune) bool { return r > 127 || !alphanumeric[r] }) {
		if (len(part) >= minPassword && isDense(part) && hasDigit(part)) || (len(part) >= 16 && isRandom(part)) {
			return false
		}
	}
	return !isDense(value) || !hasDigit(value) || !bytes.ContainsAny(value, "@#%^*~-")
}

// isPunctuatedPassword tells a bare value with punctuation in it from a shorter
// value that other fields or code follow.
func isPunctuatedPassword(value []byte) bool {
	if len(value) > 80 || bytes.Contains(value, []byte("</")) || bytes.Contains(value, []byte("()")) ||
		bytes.HasSuffix(value, []byte("{}")) {
		return false
	}
	plain, _ := plainChars.skip(value, 0, len(value))
	rest := value[plain:]
	if len(bytes.Trim(rest, ",;)]}")) == 0 {
		return false
	}
	if field, _, ok := bytes.Cut(rest[1:], []byte("=")); ok && strings.IndexByte("&;,", rest[0]) >= 0 {
		end, _ := nameChars.skip(field, 0, len(field))
		readsAsName := len(field) > 2 && !isRandom(field)
		if end == len(field) && end > 0 && (readsAsName || !isScrambled(value)) {
			return false // the next field of a query or a connection string
		}
	}
	if isScrambled(value) && (len(value) >= 16 || hasDigit(value)) {
		return true
	}
	if bytes.ContainsAny(value, "([{") {
		endsAsCode := bytes.ContainsAny(value[len(value)-1:], ",;{(")
		return isDense(value) && (bytes.ContainsAny(value, "@#%^~") || (hasDigit(value) && !endsAsCode))
	}
	return hasDigit(value) || isDense(value)
}

func hasDigit(value []byte) bool { return slices.ContainsFunc(value, isDigit) }
