package rawjson

import (
	"errors"
	"fmt"
)

// MaxDepth is the deepest nesting of arrays and objects that Parse accepts.
const MaxDepth = 1000

// ErrDepth reports a document that is nested more deeply than MaxDepth.
var ErrDepth = errors.New("JSON is nested more than 1,000 levels deep")

// Values longer than longValue, down to indexedDepth, are indexed. The two
// bounds keep the index under twice the size of any document.
const (
	longValue    = 128
	indexedDepth = 12
)

// Parse checks that data is exactly one JSON value (RFC 8259) and returns it.
// It keeps data, which must not change afterwards. Like encoding/json, it
// accepts invalid UTF-8, lone surrogates and repeated names.
func Parse(data []byte) (Value, error) {
	p := parser{document{data: data}}
	start := p.space(0)
	end, err := p.value(start, 0)
	if err != nil {
		return Value{}, err
	}
	if rest := p.space(end); rest < len(data) {
		return Value{}, p.unexpected(rest)
	}
	return Value{Span{start, end}, &p.document}, nil
}

type parser struct{ document }

func (p *parser) unexpected(i int) error {
	if i >= len(p.data) {
		return errors.New("JSON ends too early")
	}
	return fmt.Errorf("invalid JSON at byte %d", i)
}

func (p *parser) space(i int) int {
	for i < len(p.data) && isSpace[p.data[i]] {
		i++
	}
	return i
}

var isSpace = [256]bool{' ': true, '\n': true, '\t': true, '\r': true}

func (p *parser) at(i int, c byte) bool { return i < len(p.data) && p.data[i] == c }

// value checks the value that starts at i and returns its end.
func (p *parser) value(i, depth int) (int, error) {
	if i >= len(p.data) {
		return 0, p.unexpected(i)
	}
	var end int
	var ok bool
	switch p.data[i] {
	case '{', '[':
		return p.container(i, depth)
	case '"':
		if end, ok = stringEnd(p.data, i+1); end-i > longValue {
			p.long = append(p.long, Span{i, end})
		}
	default:
		end, ok = scalarEnd(p.data, i)
	}
	if !ok {
		return 0, p.unexpected(end)
	}
	return end, nil
}

func (p *parser) container(start, depth int) (int, error) {
	if depth == MaxDepth {
		return 0, ErrDepth
	}
	slot := len(p.long)
	if depth < indexedDepth {
		p.long = append(p.long, Span{Start: start})
	}
	closer := p.data[start] + 2 // '[' + 2 is ']', and '{' + 2 is '}'
	i := p.space(start + 1)
	for more := !p.at(i, closer); more; {
		var err error
		if closer == '}' {
			if i, err = p.name(i); err != nil {
				return 0, err
			}
		}
		if i, err = p.value(i, depth+1); err != nil {
			return 0, err
		}
		i = p.space(i)
		more = p.at(i, ',')
		if more {
			i = p.space(i + 1)
		}
	}
	if !p.at(i, closer) {
		return 0, p.unexpected(i)
	}
	i++
	if depth < indexedDepth {
		p.long[slot].End = i
		if i-start <= longValue {
			p.long = p.long[:slot]
		}
	}
	return i, nil
}

// name checks a member's name and colon, and returns where its value starts.
func (p *parser) name(i int) (int, error) {
	if !p.at(i, '"') {
		return 0, p.unexpected(i)
	}
	i, ok := stringEnd(p.data, i+1)
	if !ok {
		return 0, p.unexpected(i)
	}
	i = p.space(i)
	if !p.at(i, ':') {
		return 0, p.unexpected(i)
	}
	return p.space(i + 1), nil
}

// scalarEnd returns the end of the number or literal at i, or the place of the fault.
func scalarEnd(data []byte, i int) (int, bool) {
	for _, word := range [...]string{"true", "false", "null"} {
		if data[i] == word[0] {
			end := min(len(data), i+len(word))
			return end, string(data[i:end]) == word
		}
	}
	at := func(a, b byte) bool { return i < len(data) && (data[i] == a || data[i] == b) }
	digits := func() bool {
		start := i
		for i < len(data) && '0' <= data[i] && data[i] <= '9' {
			i++
		}
		return i > start
	}
	if at('-', '-') {
		i++
	}
	if at('0', '0') {
		i++
	} else if !digits() {
		return i, false
	}
	if at('.', '.') {
		i++
		if !digits() {
			return i, false
		}
	}
	if at('e', 'E') {
		i++
		if at('+', '-') {
			i++
		}
		if !digits() {
			return i, false
		}
	}
	return i, true
}
