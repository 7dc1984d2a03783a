package scan

import (
	"bytes"
	"slices"
	"strings"
)

var (
	schemeChars   = classOf("0-9A-Za-z+")
	userChars     = classOf("0-9A-Za-z._~%+@$!*{}=-")
	passwordChars = classOf("!#-&(-;=?-[]-_a-~") // all that prints but quotes, angle brackets and the backslash
	hostChars     = classOf("0-9A-Za-z[${%/<")
	bearerChars   = classOf("0-9A-Za-z._~+/=|:%-")
	base64Chars   = classOf("0-9A-Za-z+/=")
)

const (
	maxUser     = 128
	maxPassword = 512
	maxValue    = 8192
)

var databaseSchemes = []string{
	"postgres", "mysql", "mariadb", "mongodb", "redis", "valkey", "amqp", "mssql", "sqlserver", "oracle",
	"clickhouse", "cockroach", "cassandra", "couch", "neo4j", "bolt", "snowflake", "redshift", "db2",
}

func isPasswordChar(r rune) bool { return r > 127 || passwordChars.has(r) }

// detectURL finds the password of scheme://user:password@host. The rest of the
// URL stays, since the model needs it.
func detectURL(f *finder, text []byte, at int) {
	userStart := skipLiteral(text, at, "://")
	if userStart < 0 {
		return
	}
	userEnd, _ := userChars.skip(text, userStart, maxUser)
	if userEnd < len(text) && text[userEnd] == '/' && bytes.IndexByte(text[userStart:userEnd], '@') < 0 {
		return // only a host, as in most
	}
	start := skipLiteral(text, userEnd, ":")
	if start < 0 || !f.urlPassword(text, at, userStart, userEnd, start) {
		f.urlToken(text, at, userStart)
	}
}

// findAfterUser finds the password that follows text[start:end], if that is a URL's user. It reports whether it did.
func (f *finder) findAfterUser(text []byte, start, end int) bool {
	at := start
	for _, want := range "//:" {
		r, previous := charBefore(text, at)
		if r != want {
			return false
		}
		at = previous
	}
	password := skipLiteral(text, end, ":")
	return password >= 0 && f.urlPassword(text, at, start, end, password)
}

func (f *finder) urlPassword(text []byte, at, userStart, userEnd, start int) bool {
	// A password may hold an unescaped "@" or "/", so the host follows the last
	// "@" that comes before the path. Digits and then a path are a port.
	if afterPort, n := digits.skip(text, start, 5); n > 0 {
		if r, _ := char(text, afterPort); r == '/' || r == '?' || r == ',' {
			return false
		}
	}
	end := -1
	for i, n := start, 0; n < maxPassword; n++ {
		r, next := char(text, i)
		if !isPasswordChar(r) || (r == ':' && skipLiteral(text, next, "//") >= 0) {
			break
		}
		if end >= 0 && (r == '/' || r == '?' || r == ',') && isHostAndPort(f.chars(text, end, i)[1:]) {
			break
		}
		if r == '@' {
			if first, _ := char(text, next); hostChars.has(first) {
				end = i
			}
		}
		i = next
	}
	if end < 0 {
		return false
	}
	user := string(f.chars(text, userStart, userEnd))
	password := f.chars(text, start, end)
	since, known := f.words[string(password)]
	guessed := string(password) != user && isURLPassword(password)
	if !guessed && !known {
		return false
	}
	schemeStart, _ := schemeChars.skipBack(text, at, 32)
	scheme := strings.ToLower(string(f.chars(text, schemeStart, at)))
	kind := "URLPassword"
	if slices.ContainsFunc(databaseSchemes, func(s string) bool { return strings.Contains(scheme, s) }) {
		kind = "DatabaseURL"
	}
	if guessed {
		f.reportContext(start, end, kind)
	} else {
		f.report(hit{start: start, end: end, kind: kind, rank: rankContext, since: since})
	}
	return true
}

var hostAndPortChars = classOf("0-9A-Za-z._:${}[]-")

func isHostAndPort(s []byte) bool {
	end, _ := hostAndPortChars.skip(s, 0, len(s))
	return end == len(s) && (bytes.ContainsAny(s, ".:") || !isRandom(s))
}

// urlToken finds a token in the place of the user, as git remotes have it.
func (f *finder) urlToken(text []byte, at, start int) {
	end, n := alphanumeric.skip(text, start, maxUser)
	if n < 20 || max(skipLiteral(text, end, "@"), skipLiteral(text, end, ":@"),
		skipLiteral(text, end, ":x-oauth-basic@")) < 0 {
		return
	}
	if scheme, _ := schemeChars.skipBack(text, at, 32); scheme < at && isRandom(f.chars(text, start, end)) {
		f.reportContext(start, end, "URLPassword")
	}
}

// isURLPassword accepts even a weak password, since the place says what it is.
func isURLPassword(password []byte) bool {
	return len(password) >= 4 && !isReference(password) && !isPlaceholder(password) && !isExample(password)
}

// detectMySQLAddress finds the password of user:password@tcp(host), the Go driver's form.
func detectMySQLAddress(f *finder, text []byte, at int) {
	if skipLiteral(text, at, "@tcp(") < 0 {
		return
	}
	start := at
	for n := 0; ; n++ {
		r, previous := charBefore(text, start)
		if r == ':' {
			break
		}
		if !isPasswordChar(r) || r == '(' || n == maxUser {
			return
		}
		start = previous
	}
	if password := f.chars(text, start, at); isURLPassword(password) && !bytes.HasPrefix(password, []byte("//")) &&
		!bytes.HasSuffix(text[:start], []byte(placeholderStart)) {
		f.reportContext(start, at, "DatabaseURL")
	}
}

func (f *finder) reportContext(start, end int, kind string) {
	f.report(hit{start: start, end: end, kind: kind, rank: rankContext, spreads: true})
}

// trimEnd moves end back over any of the characters in cutset.
func trimEnd(text []byte, start, end int, cutset string) int {
	for end > start {
		r, previous := charBefore(text, end)
		if previous < start || !strings.ContainsRune(cutset, r) {
			break
		}
		end = previous
	}
	return end
}
