// Package rawjson checks and walks JSON without decoding it. A value is a span
// of the original bytes, so a caller can change one part of a document and
// leave every other byte as it was.
package rawjson

import (
	"bytes"
	"iter"
)

// A Span is the bytes [Start, End) of a document.
type Span struct{ Start, End int }

// Kind is the type of a value.
type Kind uint8

// The kinds of value. Missing is the kind of the zero Value.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// A Value is one value of a parsed document; a string's span includes its
// quotes. The zero Value is Missing. Every method accepts every kind, so that
// lookups chain: v.Get("a").Get("b").Text().
type Value struct {
	Span
	doc *document
}

type document struct {
	data []byte
	// long holds the long values, by start, so that stepping over one costs a
	// search instead of a second reading.
	long []Span
}

// Document returns all the bytes that were given to Parse, which spans index.
func (v Value) Document() []byte {
	if v.doc == nil {
		return nil
	}
	return v.doc.data
}

// Bytes returns the value as it is written, without copying.
func (v Value) Bytes() []byte { return v.Document()[v.Start:v.End:v.End] }

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.doc == nil {
		return Missing
	}
	switch v.doc.data[v.Start] {
	case '"':
		return String
	case '{':
		return Object
	case '[':
		return Array
	case 't', 'f':
		return Bool
	case 'n':
		return Null
	}
	return Number
}

// Text returns a string's decoded content, and "" for any other kind.
func (v Value) Text() string { return string(v.content()) }

// Is reports whether v is a string that decodes to text.
func (v Value) Is(text string) bool {
	const longestEscape = len(`\u0000`)
	return v.Kind() == String && v.End-v.Start-2 <= longestEscape*len(text) && string(v.content()) == text
}

func (v Value) content() []byte {
	if v.Kind() != String {
		return nil
	}
	raw := v.doc.data[v.Start+1 : v.End-1]
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	return AppendUnescaped(make([]byte, 0, len(raw)), raw)
}

// Get returns an object's member, or the Missing value. Of members with the
// same name it returns the last, as most parsers do; Only refuses them.
func (v Value) Get(name string) Value {
	var found Value
	for key, value := range v.Members() {
		if key.Is(name) {
			found = value
		}
	}
	return found
}

// Members yields an object's names and values in order, duplicates included.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if v.Kind() != Object {
			return
		}
		for i := v.doc.next(v.Start + 1); i < v.End-1; {
			key := v.doc.valueAt(i)
			value := v.doc.valueAt(v.doc.next(key.End))
			if !yield(key, value) {
				return
			}
			i = v.doc.next(value.End)
		}
	}
}

// Elements yields an array's values in order.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		for i := v.doc.next(v.Start + 1); i < v.End-1; {
			value := v.doc.valueAt(i)
			if !yield(value) {
				return
			}
			i = v.doc.next(value.End)
		}
	}
}

// Strings yields every string within v, names included, in order.
func (v Value) Strings() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.doc == nil {
			return
		}
		data, long := v.doc.data, v.doc.long[v.doc.search(v.Start):]
		for i := v.Start; i < v.End; i++ {
			if data[i] != '"' {
				continue
			}
			for len(long) > 0 && long[0].Start < i {
				long = long[1:]
			}
			span := Span{Start: i}
			if len(long) > 0 && long[0].Start == i {
				span = long[0]
			} else {
				span.End, _ = stringEnd(data, i+1)
			}
			if !yield(Value{span, v.doc}) {
				return
			}
			i = span.End - 1
		}
	}
}

// next steps over white space and separators.
func (d *document) next(i int) int {
	for d.data[i] <= ' ' || d.data[i] == ',' || d.data[i] == ':' {
		i++
	}
	return i
}

// search returns the index of the first long value that starts at or after start.
func (d *document) search(start int) int {
	// Written out, since slices.BinarySearchFunc's calls were a third of a walk.
	low, size := 0, len(d.long)
	for size > 1 {
		half := size / 2
		low += half & ((d.long[low+half-1].Start - start) >> 63)
		size -= half
	}
	if size == 1 && d.long[low].Start < start {
		low++
	}
	return low
}

func (d *document) valueAt(start int) Value {
	switch d.data[start] {
	case '"':
		// Most strings are names, which are quicker to read than to look up.
		end := skipPlainPortable(d.data[:min(len(d.data), start+32)], start+1)
		if end < len(d.data) && d.data[end] == '"' {
			return Value{Span{start, end + 1}, d}
		}
	case '{', '[':
	default:
		end, _ := scalarEnd(d.data, start)
		return Value{Span{start, end}, d}
	}
	if n := d.search(start); n < len(d.long) && d.long[n].Start == start {
		return Value{d.long[n], d}
	}
	for i, depth := start, 0; ; {
		c := d.data[i]
		i++
		switch c {
		case '"':
			i, _ = stringEnd(d.data, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 {
			return Value{Span{start, i}, d}
		}
	}
}
