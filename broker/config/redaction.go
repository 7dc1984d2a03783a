package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Redaction is the "redaction" section: what is redacted besides credentials.
type Redaction struct {
	Emails bool   `json:"emails"`
	Kinds  []Kind `json:"kinds"`
}

// A Kind is a user's own kind of secret.
type Kind struct {
	// Name appears in placeholders and records.
	Name string `json:"name"`
	// Pattern is an RE2 expression for the whole secret. It starts with literal
	// text, by which the scanner finds the places to try it.
	Pattern string `json:"pattern"`
}

// Bounds on a Kind.
const (
	MaxKindName   = 48
	MinKindPrefix = 3
)

// Compile checks the kind, and returns its pattern, anchored at the start of
// the text, with the literal that every match begins with.
func (k Kind) Compile() (pattern *regexp.Regexp, prefix string, err error) {
	notAlphanumeric := func(r rune) bool { return r > unicode.MaxASCII || !unicode.In(r, unicode.Letter, unicode.Digit) }
	if k.Name == "" || len(k.Name) > MaxKindName || strings.ContainsFunc(k.Name, notAlphanumeric) {
		return nil, "", fmt.Errorf("kind name %q is not 1 to %d letters and digits", k.Name, MaxKindName)
	}
	notPlain := func(r rune) bool { return r < ' ' || r > '~' || r == '\\' || r == '"' }
	source := strings.TrimPrefix(strings.TrimPrefix(k.Pattern, "^"), `\b`)
	if pattern, err = regexp.Compile(source); err != nil {
		return nil, "", fmt.Errorf("kind %s: %w", k.Name, err)
	}
	prefix, _ = pattern.LiteralPrefix()
	if len(prefix) < MinKindPrefix || strings.ContainsFunc(prefix, notPlain) {
		return nil, "", fmt.Errorf(
			"kind %s: the pattern does not start with %d literal ASCII characters, as acme_[0-9a-f]{32} does", k.Name,
			MinKindPrefix)
	}
	pattern, err = regexp.Compile(`^(?:` + source + `)`)
	return pattern, prefix, err
}

func (r *Redaction) check() error {
	for i, kind := range r.Kinds {
		if _, _, err := kind.Compile(); err != nil {
			return At(fmt.Sprintf("/redaction/kinds/%d", i), err)
		}
	}
	return nil
}
