// Package settings edits a tool's settings file, in JSON with comments or in
// TOML, and leaves every other byte as it was. Taking an edit out again gives
// back the original text, with whatever the user has changed since.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

const byteOrderMark = "\ufeff"

// A Path names a value by its keys, from the top of the file.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Join returns p with more keys.
func (p Path) Join(keys ...string) Path { return slices.Concat(p, keys) }

func (p Path) parent() Path { return p[:len(p)-1] }

func (p Path) under(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// Scaffold is what edits had to build around their values. Keep it with the
// edits: [Document.Tidy] needs it to restore the text exactly.
type Scaffold struct {
	Seed   string            `json:"seed,omitzero"`   // added to a file that held no value
	Made   []Path            `json:"made,omitzero"`   // objects, lists and tables, oldest first
	Blanks map[string]string `json:"blanks,omitzero"` // the space inside those that were empty
}

// A Document is a settings file being edited. After an error it must be dropped.
type Document struct {
	Scaffold Scaffold

	name         string
	toml         bool
	bom, newline string
	text         string

	tree     map[string]any
	root     *node     // JSON
	sections []section // TOML
}

// Parse reads a file, as TOML if its name ends in .toml. Errors name the file and the cause.
func Parse(name string, data []byte) (*Document, error) {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s: not UTF-8 text", name)
	}
	d := &Document{name: name, toml: strings.HasSuffix(name, ".toml"), newline: "\n"}
	text, marked := strings.CutPrefix(string(data), byteOrderMark)
	if marked {
		d.bom = byteOrderMark
	}
	if strings.Contains(text, "\r\n") {
		d.newline = "\r\n"
	}
	return d, d.load(text)
}

// Bytes returns the file as it now stands.
func (d *Document) Bytes() []byte { return []byte(d.bom + d.text) }

// load has a library judge the text, and then finds where its values lie.
func (d *Document) load(text string) error {
	d.text, d.tree, d.root = text, map[string]any{}, nil
	s := scanner{text: text, toml: d.toml}
	if d.toml {
		err := toml.Unmarshal([]byte(text), &d.tree)
		if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := placed.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		if err != nil {
			return fmt.Errorf("%s: %s", d.name, strings.Replace(err.Error(), "toml: ", "", 1))
		}
		d.sections = s.sections()
		return nil
	}
	s.skip()
	if s.at == len(text) {
		return nil
	}
	plain, err := hujson.Standardize([]byte(text + "\n")) // the newline ends a comment on the last line
	if err != nil {
		return fmt.Errorf("%s: %s", d.name, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if text[s.at] != '{' {
		return fmt.Errorf("%s: not a JSON object", d.name)
	}
	if err := json.Unmarshal(plain, &d.tree, jsontext.AllowInvalidUTF8(true)); err != nil {
		return fmt.Errorf("%s: %s", d.name, strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	d.root = s.value()
	return nil
}

func (d *Document) lookup(path Path) (any, bool) {
	var at any = d.tree
	for _, key := range path {
		table, _ := at.(map[string]any)
		next, ok := table[key]
		if !ok {
			return nil, false
		}
		at = next
	}
	return at, true
}

// Get returns the value at path as JSON with sorted keys, or nil if there is none.
func (d *Document) Get(path Path) jsontext.Value {
	value, ok := d.lookup(path)
	if !ok {
		return nil
	}
	return Encode(value)
}

// Keys returns the sorted keys of the object at path.
func (d *Document) Keys(path Path) []string {
	value, _ := d.lookup(path)
	table, _ := value.(map[string]any)
	return slices.Sorted(maps.Keys(table))
}

// As returns the value at path, or the zero T if there is none of that type.
func As[T any](d *Document, path Path) T {
	var value, zero T
	if json.Unmarshal(d.Get(path), &value) != nil {
		return zero
	}
	return value
}

// Index returns the position of value in the list at path, or -1.
func (d *Document) Index(path Path, value jsontext.Value) int {
	return slices.IndexFunc(As[[]jsontext.Value](d, path), func(v jsontext.Value) bool { return Equal(v, value) })
}

// Encode returns v as JSON with sorted keys, or null if JSON cannot hold it.
func Encode[T any](v T) jsontext.Value {
	data, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return jsontext.Value("null")
	}
	return data
}

// Equal reports whether two values are the same, whatever their spelling.
func Equal(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	return a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b)
}

// Expand returns the paths that match a pattern, in which "*" stands for every key.
func (d *Document) Expand(pattern Path) []Path {
	found := []Path{nil}
	for _, step := range pattern {
		var next []Path
		for _, path := range found {
			for _, key := range d.Keys(path) {
				if step == "*" || step == key {
					next = append(next, path.Join(key))
				}
			}
		}
		found = next
	}
	return found
}
