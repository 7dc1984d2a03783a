package scan

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"agentctl/broker/config"
	"agentctl/broker/rawjson"
)

// A placeholder is [REDACTED:Kind#tag].
const placeholderStart = "[REDACTED:"

// A tag is the start of the HMAC-SHA256 of a secret.
type tag [4]byte

type tagger struct {
	scanner *Scanner
	mac     hash.Hash
	sum     [sha256.Size]byte
}

func (t *tagger) use(s *Scanner) {
	if t.scanner != s {
		t.scanner, t.mac = s, nil
	}
}

func (t *tagger) digest(value []byte) []byte {
	if t.mac == nil {
		t.mac = hmac.New(sha256.New, t.scanner.key)
	}
	t.mac.Reset()
	t.mac.Write(value)
	return t.mac.Sum(t.sum[:0])
}

func (t *tagger) tag(value []byte) tag { return tag(t.digest(value)) }

// value returns what a hit's placeholder stands for: its text without colours,
// and with one level of escapes decoded. However a request spells a secret, the tag is the same,
// while a file that itself holds escapes gets those escapes back. The result is
// good until the next call.
func (f *finder) value(text []byte, h hit) []byte {
	raw, _ := uncolour(text[h.start:h.end])
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	f.scratch = rawjson.AppendUnescaped(f.scratch[:0], raw)
	return f.scratch
}

func appendPlaceholder(dst []byte, kind string, t tag) []byte {
	dst = append(append(dst, placeholderStart...), kind...)
	return append(hex.AppendEncode(append(dst, '#'), t[:]), ']')
}

// readPlaceholder returns the tag and the end of the placeholder at i, if there is one.
func readPlaceholder(text []byte, i int) (t tag, end int, ok bool) {
	i = skipLiteral(text, i, placeholderStart)
	if i < 0 {
		return t, 0, false
	}
	i, _ = alphanumeric.skip(text, i, config.MaxKindName)
	i = skipLiteral(text, i, "#")
	if i < 0 {
		return t, 0, false
	}
	end, n := alphanumeric.skip(text, i, 2*len(t))
	_, err := hex.Decode(t[:], appendChars(nil, text, i, end))
	end = skipLiteral(text, end, "]")
	return t, end, err == nil && n == 2*len(t) && end >= 0
}
