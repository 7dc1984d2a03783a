package mcp

import (
	"bytes"
	"strings"

	"agentctl/broker/rawjson"
)

// maxToken is the longest name, method or ID that a Skimmer reads.
const maxToken = 256

// A Skimmer finds a message's ID and method in bytes that are malformed, or too
// many to hold. It takes constant memory. The zero value is ready.
type Skimmer struct {
	// Calls says that there is a tools/call or a resources/read, and Lists a tools/list.
	Calls, Lists bool

	id        []byte
	hasMethod bool

	seen              int  // how many bytes, up to the first few
	first             byte // of the JSON text, once it has begun
	wide              bool // it is in UTF-16 or UTF-32
	depth             int
	inString, escaped bool
	token             []byte // the latest string or number, as it is written
	key               string // of the message's member that is being read
}

// Skim reads a whole message.
func Skim(data []byte) *Skimmer {
	s := new(Skimmer)
	_, _ = s.Write(data)
	return s
}

// Foreign reports whether the bytes have begun as no object or array does.
func (s *Skimmer) Foreign() bool { return s.first != 0 && s.first != '{' && s.first != '[' }

// Write reads the next bytes. It never fails.
func (s *Skimmer) Write(p []byte) (int, error) {
	const widestStart = 8 // a byte-order mark and one character
	for i := 0; i < len(p) && !s.Foreign(); i++ {
		c := p[i]
		if s.seen < widestStart {
			s.seen, s.wide = s.seen+1, s.wide || c == 0
		}
		switch {
		case c == 0 && s.wide:
		case s.first == 0:
			if c > ' ' && strings.IndexByte("\xef\xbb\xbf\xfe\xff", c) < 0 {
				s.first, s.depth = c, 1
			}
		case s.wide:
			s.wideByte(c)
		case !s.inString:
			s.structure(c)
		case len(s.token) > maxToken && !s.escaped && c != '"' && c != '\\':
		default:
			s.keep(c)
			s.inString = s.escaped || c != '"'
			if !s.inString {
				s.value()
			}
			s.escaped = !s.escaped && c == '\\'
		}
	}
	return len(p), nil
}

func (s *Skimmer) keep(c byte) {
	if len(s.token) <= maxToken {
		s.token = append(s.token, c)
	}
}

// wideByte ignores structure, because half of any character may look like a quote.
func (s *Skimmer) wideByte(c byte) {
	s.keep(c)
	if c == '"' {
		s.method()
		s.token = append(s.token[:0], c)
	}
}

func (s *Skimmer) structure(c byte) {
	switch c {
	case '"':
		s.inString, s.token = true, append(s.token[:0], c)
	case ':':
		s.key = ""
		if s.depth == 1 || (s.depth == 2 && s.first == '[') {
			s.key = s.text()
		}
		s.token = s.token[:0]
	case '{', '[':
		s.depth++
	case ',', '}', ']':
		if c != ',' {
			s.depth--
		}
		if len(s.token) > 0 && s.token[0] != '"' {
			s.value()
		}
		s.key, s.token = "", s.token[:0]
	case ' ', '\t', '\r', '\n':
	default:
		s.keep(c)
	}
}

// value looks at a string or a number that has just ended.
func (s *Skimmer) value() {
	switch {
	case s.key == "":
	case rawjson.MayMean(s.key, "method"):
		s.hasMethod = true
		s.method()
	case s.key == "id" && s.first == '{' && len(s.token) <= maxToken:
		if v, err := rawjson.Parse(s.token); err == nil && (v.Kind() == rawjson.String || v.Kind() == rawjson.Number) {
			s.id = bytes.ToValidUTF8(s.token, nil)
		}
	}
}

func (s *Skimmer) method() {
	name := s.text()
	s.Calls = s.Calls || rawjson.MayMean(name, methodCall) || rawjson.MayMean(name, methodRead)
	s.Lists = s.Lists || name == methodList
}

func (s *Skimmer) text() string {
	v, _ := rawjson.Parse(bytes.ToValidUTF8(s.token, nil))
	return v.Text()
}
