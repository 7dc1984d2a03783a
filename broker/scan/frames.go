package scan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A frame is a place that holds harmless values too, so that a secret there must look like one.
type frame struct {
	literals string // any of these, parted by commas; each may lack a start that common words share
	pattern  string // what follows the literal, once or several times; its group is the value
	kind     string
	accepts  func(value []byte) bool
}

const aGap = `(?:` + aLineBreak + `|[\t ])*`

var frames = []frame{
	{"?code=,&code=", `([\w%./+=~-]{24,})`, "Secret", isUnnamedToken}, // a shorter one is good for one login
	{"ppid=,PPID=", `([0-9a-f]{32})\b`, "Secret", isToken},
	{"unts: [", `,?` + aGap + `["'](?:0x)?([0-9a-fA-F]{64})["']`, "Secret", isToken}, // Hardhat's accounts
	// The last argument with which a service's client is made.
	{`lient(,lient.new(,hHandler(,wilio(,wilio.init(,wilio')(,wilio")(`,
		`(?:[^(),;]+,){0,3}` + aGap + `["']([\w-]{20,})["'],?` + aGap + `\)`, "Secret", isUnnamedToken},
	// A bare "key" is a credential where it is given to log in.
	{"login(,Login(,nticate(,lient(", `(?:[^()]*?[\s,])?key ?= ?["']([\w-]{20,})["']`, "Secret", isUnnamedToken},
	// A map from users to their passwords.
	{"sers = {,SERS = {,sers: {,sers = [,swords = {,SWORDS = {,n.Accounts{",
		`,?` + aGap + `["']?[\w.@-]+["']? *(?::|=>) *["']([^\s"']+)["']`, "Password", isChosen},
}

func frameTriggers() (triggers []trigger) {
	for _, row := range frames {
		pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + row.pattern) })
		for literal := range strings.SplitSeq(row.literals, ",") {
			triggers = append(triggers, trigger{literal: literal, detect: func(f *finder, text []byte, at int) {
				if end := skipLiteral(text, at, literal); end >= 0 {
					row.find(f, pattern(), text[:leadLimit(text, at, end)], end)
				}
			}})
		}
	}
	return triggers
}

func (row frame) find(f *finder, pattern *regexp.Regexp, text []byte, i int) {
	for {
		match := pattern.FindReaderSubmatchIndex(&charReader{text, i})
		if match == nil {
			return
		}
		start, end := i+match[2], i+match[3]
		if value := f.chars(text, start, end); row.accepts(value) {
			f.report(hit{start: start, end: end, kind: row.kind, rank: rankName, spreads: isToken(value)})
		}
		i += match[1]
	}
}

func isUnnamedToken(value []byte) bool {
	return isToken(value) && !isPublicID(value) && !isPlaceholder(value)
}

// isChosen reports whether value reads as a person's password, and not as a name, an ID or an alphabet.
func isChosen(value []byte) bool {
	switch {
	case len(value) < minPassword, !slices.ContainsFunc(value, isLower), bytes.ContainsAny(value, `/\`):
		return false
	case isHexText(value), containsFold(value, "abcd"), bytes.Contains(value, []byte("456789")):
		return false
	}
	return hasDigit(value) && hinted.admits(value) && standsOut(value) && (hasSign(value) || !isProse(value))
}

// detectCharArray finds the password of "...".toCharArray(), which is how Java's libraries take one.
func detectCharArray(f *finder, text []byte, at int) {
	r, end := charBefore(text, at)
	if r != '"' || skipLiteral(text, at, ".toCharArray(") < 0 {
		return
	}
	if l := lineAt(text, end); l.opener == '"' && isChosen(f.chars(text, l.start, end)) {
		f.report(hit{start: l.start, end: end, kind: "Password", rank: rankName})
	}
}
