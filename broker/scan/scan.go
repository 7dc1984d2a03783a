// Package scan finds secrets in text and JSON, and replaces them with placeholders.
//
// A Scanner knows secrets by their form or their surroundings. A Session adds
// what one run knows: exact values, and what its placeholders stand for.
package scan

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/config"
)

// MaxSecret is the length in bytes of the longest secret that is found whole.
const MaxSecret = 32 << 10

// Options says what a Scanner looks for besides credentials.
type Options struct {
	// Key keys the tags of placeholders, which stay the same for as long as it does.
	Key      []byte
	Personal bool // card numbers and US social security numbers
	Emails   bool
	Custom   []config.Kind
}

// A Scanner finds secrets. It never changes, and is safe for concurrent use.
type Scanner struct {
	*index
	key              []byte
	personal, emails bool
}

// An index leads from a position to the triggers that may stand there.
type index struct {
	filter  *filter
	groupOf [1 << headBits]uint16
	groups  [][]trigger
}

var builtinIndex = sync.OnceValue(func() *index { return newIndex(nil) })

func newIndex(custom []trigger) *index {
	x := &index{filter: new(filter), groups: [][]trigger{nil}}
	x.filter.addGrams([]byte(`\u00`), classOf("0-7"), forEscape)
	for _, reset := range colourResets {
		x.filter.addGrams([]byte(reset), nil, forEscape)
	}
	tokens := tokenTriggers()
	all := slices.Concat(custom, tokens, encodedTriggers(tokens), nameTriggers(), commandTriggers(),
		leadTriggers(), frameTriggers(), contextTriggers)
	for _, t := range all {
		x.filter.add(t.literal, t.after, forForms)
		t.mask = ^uint64(0) >> (8 * max(0, 8-len(t.literal)))
		if !t.exactCase {
			t.mask &= fold<<32 | fold
		}
		t.word = wordAt([]byte(t.literal), 0) & t.mask
		group := &x.groupOf[hashHead(uint32(t.word))]
		if *group == 0 {
			*group = uint16(len(x.groups))
			x.groups = append(x.groups, nil)
		}
		x.groups[*group] = append(x.groups[*group], t)
	}
	return x
}

var contextTriggers = []trigger{
	{literal: "://", detect: detectURL},
	{literal: ".toCharArray(", detect: detectCharArray},
	{literal: "@tcp(", detect: detectMySQLAddress},
	{literal: "cookie", detect: detectCookies},
	{literal: "bearer", detect: detectBearer},
	{literal: "basic ", detect: detectBasic},
	{literal: "-BEGIN ", detect: detectKeyStart},
	{literal: "-END ", detect: detectKeyEnd},
	{literal: "Private-Lines:", detect: detectPuTTYKey},
	{literal: "kty", exactCase: true, after: classOf(`"':`), detect: detectWebKey},
	{literal: "om_password", detect: detectRandomPassword},
	{literal: "very codes", detect: detectCodes},
	{literal: "kup codes", detect: detectCodes},
	{literal: "nsitive", detect: detectFlag},
	{literal: "tpOnly", detect: detectFlag},
	{literal: "secret", detect: detectSecretType},
	{literal: "d: Secret", detect: detectKubernetesSecret},
	{literal: "ureString", detect: detectSecretType},
	// PostgreSQL's port, and those of its poolers and of the clouds that host it.
	{literal: ":543", after: digits, detect: detectPasswordFile},
	{literal: ":6432", detect: detectPasswordFile},
	{literal: ":6543", detect: detectPasswordFile},
	{literal: ":2506", detect: detectPasswordFile},
	{literal: ":*:", detect: detectPasswordFile},
	{literal: "UE\t/", detect: detectCookieFile},
	{literal: "SE\t/", detect: detectCookieFile},
	{literal: "000: ", detect: detectDump},
	{literal: "000  ", detect: detectDump},
}

// New returns a Scanner. It fails without a key, or if a custom kind is invalid.
func New(o Options) (*Scanner, error) {
	if len(o.Key) == 0 {
		return nil, errors.New("the key for placeholders is empty")
	}
	s := &Scanner{index: builtinIndex(), key: bytes.Clone(o.Key), personal: o.Personal, emails: o.Emails}
	if len(o.Custom) > 0 {
		custom, err := customTriggers(o.Custom)
		if err != nil {
			return nil, err
		}
		s.index = newIndex(custom)
	}
	return s, nil
}

// Redact returns text with each secret replaced by its placeholder.
func (s *Scanner) Redact(text string) (string, []action.Finding) {
	f := s.newFinder()
	defer f.release()
	return f.redactString(text)
}

func (f *finder) redactString(text string) (string, []action.Finding) {
	data := []byte(text)
	hits := f.findAll(data)
	if len(hits) == 0 {
		return text, nil
	}
	return string(f.replace(nil, data, hits, nil)), tally(nil, hits)
}

// replace appends text with a placeholder in place of each of its hits, and
// tells note, unless that is nil, what each stands for.
func (f *finder) replace(dst, text []byte, hits []hit, note func(h hit, t tag, value []byte)) []byte {
	dst = slices.Grow(dst, len(text))
	done := 0
	for _, h := range hits {
		value := f.value(text, h)
		t := f.tagger.tag(value)
		if note != nil {
			note(h, t, value)
		}
		dst = appendPlaceholder(append(dst, text[done:h.start]...), h.kind, t)
		done = h.end
	}
	return append(dst, text[done:]...)
}

// tally adds hits to findings, which list kinds in order of first appearance.
func tally(findings []action.Finding, hits []hit) []action.Finding {
	for _, h := range hits {
		i := slices.IndexFunc(findings, func(f action.Finding) bool { return f.Kind == h.kind })
		if i < 0 {
			i, findings = len(findings), append(findings, action.Finding{Kind: h.kind})
		}
		findings[i].Count++
	}
	return findings
}
