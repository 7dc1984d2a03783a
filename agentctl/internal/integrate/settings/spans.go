package settings

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
)

// A node is where a value lies in the text.
type node struct {
	start, end int
	items      []item // of a value in braces or brackets
}

// An item is an element of a list, or a key with its value.
type item struct {
	key   Path // more than one only for a dotted key in TOML
	start int
	value *node
	comma int // the offset of the comma after it, or 0
}

// A section is a TOML header with the lines under it. The first has no header.
type section struct {
	path       Path
	start, end int // of the header
	repeated   bool
	items      []item
}

// A scanner finds offsets in text that a library has already accepted. Neither
// library tells where commas, or TOML's arrays, lie.
type scanner struct {
	text string
	toml bool
	at   int
}

func (s *scanner) has(prefix string) bool { return strings.HasPrefix(s.text[s.at:], prefix) }

// until moves to the first of the characters, or to the end.
func (s *scanner) until(chars string) {
	for s.at < len(s.text) && strings.IndexByte(chars, s.text[s.at]) < 0 {
		s.at++
	}
}

// skip moves past space and comments.
func (s *scanner) skip() {
	for {
		s.at = len(s.text) - len(strings.TrimLeft(s.text[s.at:], space))
		switch {
		case s.toml && s.has("#"), !s.toml && s.has("//"):
			s.until("\n")
		case !s.toml && s.has("/*"):
			_, rest, closed := strings.Cut(s.text[s.at+2:], "*/")
			if !closed {
				return
			}
			s.at = len(s.text) - len(rest)
		default:
			return
		}
	}
}

func (s *scanner) value() *node {
	n := &node{start: s.at}
	switch c := s.text[s.at]; c {
	case '{', '[':
		s.at++
		for s.skip(); !s.has("}") && !s.has("]"); s.skip() {
			it := s.item(c == '{')
			s.skip()
			if s.has(",") {
				it.comma = s.at
				s.at++
			}
			n.items = append(n.items, it)
		}
		s.at++
	case '"', '\'':
		s.quoted()
	default:
		s.until(",]}#/\n") // a TOML date may hold a space
		s.at = len(strings.TrimRight(s.text[:s.at], space))
	}
	n.end = s.at
	return n
}

func (s *scanner) item(keyed bool) item {
	it := item{start: s.at}
	if keyed {
		it.key = s.key()
		s.at++ // the colon or equals sign
		s.skip()
	}
	it.value = s.value()
	return it
}

func (s *scanner) quoted() {
	quote := s.text[s.at : s.at+1]
	if long := strings.Repeat(quote, 3); s.toml && s.has(long) {
		quote = long
	}
	for s.at += len(quote); !s.has(quote); s.at++ {
		if quote[0] == '"' && s.has(`\`) {
			s.at++
		}
	}
	s.at += len(quote)
	for len(quote) == 3 && s.has(quote[:1]) { // a long string may end in quotes of its own
		s.at++
	}
}

// key reads a key and the space after it.
func (s *scanner) key() (path Path) {
	for {
		start := s.at
		if s.has(`"`) || s.has("'") {
			s.quoted()
			path = append(path, s.unquote(s.text[start:s.at]))
		} else {
			s.until(".=]" + space)
			path = append(path, s.text[start:s.at])
		}
		s.skip()
		if !s.has(".") {
			return path
		}
		s.at++
		s.skip()
	}
}

// unquote cannot fail: the text has been parsed once already.
func (s *scanner) unquote(quoted string) string {
	if s.toml {
		var line struct{ Key string }
		_ = toml.Unmarshal([]byte("Key="+quoted), &line)
		return line.Key
	}
	key, _ := jsontext.AppendUnquote(nil, quoted)
	return string(key)
}

func (s *scanner) sections() []section {
	all := []section{{}}
	for s.skip(); s.at < len(s.text); s.skip() {
		if !s.has("[") {
			last := &all[len(all)-1]
			last.items = append(last.items, s.item(true))
			continue
		}
		next := section{start: s.at, repeated: s.has("[[")}
		brackets := 1
		if next.repeated {
			brackets = 2
		}
		s.at += brackets
		s.skip()
		next.path = s.key()
		s.at += brackets
		next.end = s.at
		all = append(all, next)
	}
	return all
}

// A spot is an item with what holds it: a value in braces, or else a TOML section.
type spot struct {
	item
	in    *node
	index int
}

// find returns the spot of the value at path, if it is written as one value.
func (d *Document) find(path Path) (spot, bool) {
	if d.root != nil {
		if len(path) == 0 {
			return spot{item: item{value: d.root}}, true
		}
		return search(d.root, d.root.items, path)
	}
	for _, sec := range d.sections {
		if !sec.repeated && path.under(sec.path) {
			if found, ok := search(nil, sec.items, path[len(sec.path):]); ok {
				return found, true
			}
		}
	}
	return spot{}, false
}

func search(in *node, items []item, path Path) (spot, bool) {
	for i, it := range items {
		switch {
		case it.key == nil || !path.under(it.key):
		case len(path) == len(it.key):
			return spot{it, in, i}, true
		default:
			return search(it.value, it.value.items, path[len(it.key):])
		}
	}
	return spot{}, false
}
