package provider

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"agentctl/broker/rawjson"
)

// deepestArgument bounds the steps of a piece's path.
const deepestArgument = 64

// An argument is a JSON value that is being put together from Vertex's partialArgs.
type argument struct {
	kind      rawjson.Kind // Missing until it is set; Number stands for any literal
	text      []byte
	continues bool
	keys      []string // of children, in order
	children  map[string]*argument
}

// pathStep matches one step of a JSON path: .name, [0], ['name'] or ["name"].
var pathStep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\.([^.\[\]]+)|\[(0|[1-9]\d*)\]|\['([^'\\]*)'\]|\["([^"\\]*)"\])`)
})

// setArgument adds one piece to the call, and reports whether more of the same string will follow.
func (d *geminiDialect) setArgument(c *geminiCall, piece value) (continues bool) {
	a := d.argumentAt(c, d.text(d.either(piece, "jsonPath", "json_path")))
	text, number := d.either(piece, "stringValue", "string_value"), d.either(piece, "numberValue", "number_value")
	truth, null := d.either(piece, "boolValue", "bool_value"), d.either(piece, "nullValue", "null_value")
	values := 0
	for _, v := range [...]value{text, number, truth, null} {
		if filled(v) {
			values++
		}
	}
	// Clients differ on which of two values counts, and on whether a second piece replaces or extends the first.
	c.odd = c.odd || values > 1 || (a.kind != rawjson.Missing && !a.continues)
	switch {
	case a.children != nil, filled(text) && a.kind == rawjson.Number,
		values > 0 && !filled(text) && a.kind != rawjson.Missing:
		d.fail("an argument is given two values")
	case filled(text):
		a.kind, a.text = rawjson.String, append(a.text, d.text(text)...)
	case number.Kind() == rawjson.Number:
		a.kind, a.text = rawjson.Number, number.Bytes()
	case truth.Kind() == rawjson.Bool:
		a.kind, a.text = rawjson.Number, truth.Bytes()
	case filled(number), filled(truth):
		d.fail("an argument's value is not of its type")
	case a.kind == rawjson.Missing:
		a.kind, a.text, c.odd = rawjson.Number, []byte("null"), c.odd || !present(null)
	}
	a.continues = isTrue(d.either(piece, "willContinue", "will_continue"))
	return a.continues
}

// argumentAt finds the value at a path, and makes what leads to it.
func (d *geminiDialect) argumentAt(c *geminiCall, path string) *argument {
	rest, rooted := strings.CutPrefix(path, "$")
	if !rooted {
		rest, c.odd = "."+rest, true
	}
	a := &c.args
	a.kind = rawjson.Object
	for depth := 0; rest != "" || depth == 0; depth++ {
		step := pathStep().FindStringSubmatch(rest)
		if step == nil || depth == deepestArgument {
			d.fail("the path of an argument cannot be read")
			return new(argument)
		}
		key, kind := step[1]+step[2]+step[3]+step[4], rawjson.Object
		if step[2] != "" {
			kind = rawjson.Array
		}
		c.odd = c.odd || step[1]+step[2] == "" || key == "__proto__" // which not every client reads alike
		fresh := a.children[key] == nil
		switch {
		case a.kind != rawjson.Missing && a.kind != kind, fresh && kind == rawjson.Array && key != strconv.Itoa(len(a.keys)):
			d.fail("the path of an argument does not follow from the others")
			return new(argument)
		case a.children == nil:
			a.kind, a.children = kind, map[string]*argument{}
		}
		if fresh {
			a.keys, a.children[key] = append(a.keys, key), new(argument)
		}
		a, rest = a.children[key], rest[len(step[0]):]
	}
	return a
}

func (a *argument) appendJSON(dst []byte) []byte {
	brackets := "{}"
	switch a.kind {
	case rawjson.String:
		return append(dst, quote(string(a.text))...)
	case rawjson.Number:
		return append(dst, a.text...)
	case rawjson.Array:
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i, key := range a.keys {
		if i > 0 {
			dst = append(dst, ',')
		}
		if a.kind == rawjson.Object {
			dst = append(dst, quote(key)+":"...)
		}
		dst = a.children[key].appendJSON(dst)
	}
	return append(dst, brackets[1])
}
