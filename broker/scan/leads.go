package scan

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"
)

// A lead is what stands before a password in a command or a format that has no name for it.
type lead struct {
	literals  string // any of these, parted by commas
	between   string // a pattern for all that stands between the literal and the password
	certainty certainty
	repeats   bool // the pattern may lead on to another password
}

const (
	anOperand  = ` +(?:-\S+ +)*[^\s;|&-]\S*` // and the options before it
	aLineBreak = `\r?\n(?:\S*\d[:-]|\s*\d+[\t→]|\+)? *`
)

// As in the other tables, a literal may lack its start where common words share that.
var leads = []lead{
	{"htpasswd -", `\w*n\w*` + anOperand + ` +`, setting, false},
	{"htpasswd -,quitto_passwd -", `\w*b\w*(?: -\w)*` + anOperand + anOperand + ` +`, setting, false},
	{"qctl add_user,qctl change_password,wpa_passphrase,net user", anOperand + ` +`, setting, false},
	{" /user:, /USER:", `\S+ +`, setting, false},
	{"mc alias set", `(?: +\S+){3} +`, setting, false},
	{"To-SecureString ,to-securestring ", `(?:-\w+ +)*`, setting, false},
	{"AUTH ", `(?:[a-z]+ )?`, hinted, false},
	{"p-server community ,rocommunity ,rwcommunity ,-setcookie ", ``, setting, false},
	{"secret 0 ,y-string ,kmp key ,on key '", ``, setting, false}, // routers
	{"cs-server ,us-server ", `(?:.* )?key (?:0 )?`, setting, false},
	{"teUser ,snmpwalk ,snmpget ", `.*? (?:MD5|SHA[\d-]*|AES\d*|DES|-[cAX]) +`, setting, true},
	{"freerdp", `.*? /p:`, property, false},
	{"SETUSER ,setuser ", `.*? >`, setting, true},                     // Redis
	{"chpasswd:", `(?:\r?\n.*){0,2}?\r?\n.*[ -]\w+:`, property, true}, // cloud-init
	{"inModule required", `[^;]*?\suser_\w+=`, property, true},        // Kafka's JAAS
	{"BUNDLE_", `\w+__(?:COM|ORG|NET|IO|DEV): "?(?:[\w.%@-]+:)?`, setting, false},
	{"t@localhost: ", ``, hinted, false}, // the first passwords of MySQL and Elasticsearch
	{"-u elastic`):", aLineBreak, setting, false},
	{"onar.login", ` ?= ?`, hinted, false},
	{`sword",sword',sword]`, `[\])"']*\.(?:type|fill|send_?[kK]eys|setValue)\(`, setting, false}, // a browser's test
	{`sword",SWORD"`, `\) \{ |\]=>\s+string\(\d+\) `, setting, false},                            // Ruby's fetch, and PHP's var_dump
	{`sword:",sword: "`, aLineBreak + `send (?:-- )?"`, setting, false},                          // expect
	{"sword BY ,sword by ,otpw --plaintext ", ``, hinted, false},
	{"t :password", `, `, setting, false},
	{`Jwt"`, `: \{(?:` + aLineBreak + `| *)"Key": `, property, false},
	{"WIFI:", `\S*;P:`, property, false},
	{"Key Content ", ` *: `, property, false}, // netsh
	{"h secret set ", `.*? (?:-b|--body) `, setting, false},
	{"oceed to installation:", aLineBreak + aLineBreak, setting, false}, // Jenkins
	{"dbi:,DBI:", `[^"']*["'], *\S+, *`, setting, false},                // Perl
}

// accessRules start what follows "user ann on " in Redis's access lists.
var accessRules = classOf(">~+")

func leadTriggers() (triggers []trigger) {
	for _, l := range leads {
		read := l.reader()
		for literal := range strings.SplitSeq(l.literals, ",") {
			triggers = append(triggers, trigger{literal: literal, detect: func(f *finder, text []byte, at int) {
				if end := skipLiteral(text, at, literal); end >= 0 {
					read(f, text, at, end)
				}
			}})
		}
	}
	// As a literal, " on >" would have every escaped > in a request looked at.
	read := lead{between: `(?:.*? )??>`, certainty: setting, repeats: true}.reader()
	return append(triggers, trigger{literal: " on ", after: accessRules, detect: func(f *finder, text []byte, at int) {
		end := skipLiteral(text, at, " on ")
		if r, _ := char(text, max(at, end)); accessRules.has(r) {
			read(f, text, at, end)
		}
	}})
}

// reader returns the function that finds the passwords after the literal at text[at:i].
func (l lead) reader() func(f *finder, text []byte, at, i int) {
	pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + l.between + `)(\S)`) })
	return func(f *finder, text []byte, at, i int) {
		limit := leadLimit(text, at, i)
		for more := true; more && i >= 0; more = l.repeats {
			match := pattern().FindReaderSubmatchIndex(&charReader{text[:limit], i})
			if match == nil {
				return
			}
			var start, end int
			start, end, i = shellWord(text, i+match[2])
			f.findPassword(text, start, end, l.certainty)
		}
	}
}

// leadLimit returns how far to read after the literal at text[at:i]. Stopping where
// it comes again keeps a text that repeats it from being read over and over.
func leadLimit(text []byte, at, i int) int {
	limit := min(len(text), i+recordReach)
	if n := bytes.Index(text[i:limit], text[at:i]); n >= 0 {
		return i + n
	}
	return limit
}

// A charReader shows a pattern the characters of a text, each with the size of its escape.
type charReader struct {
	text []byte
	at   int
}

func (c *charReader) ReadRune() (r rune, size int, err error) {
	if c.at >= len(c.text) {
		return 0, 0, io.EOF
	}
	start := c.at
	r, c.at = char(c.text, start)
	if bytes.HasPrefix(c.text[start:], []byte("→")) {
		r, c.at = '→', start+len("→")
	}
	return r, c.at - start, nil
}

// findQuotedPair finds the password of a line that is only "user" "password", as PgBouncer has it. It starts at i.
func (f *finder) findQuotedPair(text []byte, i int) {
	_, opening := charBefore(text, i)
	_, gap := charBefore(text, opening)
	_, closing := charBefore(text, gap)
	user, n := accountChars.skipBack(text, closing, maxNamePart)
	r, first := charBefore(text, user)
	if n == 0 || r != '"' || !f.isFirst(text, lineAt(text, first), first) {
		return
	}
	if start, end, next := shellWord(text, opening); next >= 0 && nextLine(text, next) >= 0 {
		f.findPassword(text, start, end, hinted)
	}
}
