package provider

import (
	"bytes"
	"fmt"
	"strconv"

	"agentctl/broker/rawjson"
)

type value = rawjson.Value

// A reader looks into JSON that another program will read too. Whatever two
// parsers could read differently is an error, and the first error sticks.
type reader struct{ err error }

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// pick stores in found[i] the member of object that is called names[i].
func (r *reader) pick(object value, found []value, names ...string) {
	if err := object.Pick(found, names...); err != nil {
		r.fail("%w", err)
	}
}

func (r *reader) get(object value, name string) value {
	var found [1]value
	r.pick(object, found[:], name)
	return found[0]
}

// either gets a member that Google's APIs accept under two names.
func (r *reader) either(object value, camel, snake string) value {
	var found [2]value
	r.pick(object, found[:], camel, snake)
	if !present(found[1]) {
		return found[0]
	}
	if present(found[0]) {
		r.fail("the key %q is repeated", camel)
	}
	return found[1]
}

// list returns what should be an array. An object in its place is an error, because
// JavaScript would index it all the same.
func (r *reader) list(array value) value {
	if array.Kind() == rawjson.Object {
		r.fail("an object stands where a list belongs")
	}
	return array
}

// index reads a position in a list. One that is left out is 0.
func (r *reader) index(v value) int {
	if !filled(v) {
		return 0
	}
	n, err := strconv.Atoi(string(v.Bytes()))
	if err != nil || n < 0 {
		r.fail("an index is not a whole number")
	}
	return n
}

// text reads a member that is a string, or left out.
func (r *reader) text(v value) string {
	if filled(v) && v.Kind() != rawjson.String {
		r.fail("a name or a piece of input is not a string")
	}
	return v.Text()
}

// nameOf decodes a string, without copying unless it has escapes.
func nameOf(s value) []byte {
	raw := s.Bytes()
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	return []byte(s.Text())
}

func present(v value) bool { return v.Kind() != rawjson.Missing }

// filled reports whether v is present and not null.
func filled(v value) bool { return v.Kind() > rawjson.Null }

// argumentsOf returns a call's arguments, which servers send as an object or as
// a string that holds one.
func argumentsOf(v value) []byte {
	switch {
	case v.Kind() == rawjson.String:
		return []byte(v.Text())
	case filled(v):
		return v.Bytes()
	}
	return nil
}

func isTrue(v value) bool { return string(v.Bytes()) == "true" }

// textOf decodes free-text input.
func textOf(input []byte) string {
	v, _ := rawjson.Parse(input)
	return v.Text()
}
