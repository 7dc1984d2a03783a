package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Source returns the value at path as it is written, or "" if there is none.
func (d *Document) Source(path Path) string {
	at, ok := d.find(path)
	if !ok {
		return ""
	}
	return d.text[at.value.start:at.value.end]
}

// Restore writes over the value at path with what Source once returned.
func (d *Document) Restore(path Path, source string) error {
	at, ok := d.find(path)
	if !ok {
		return d.wrongKind(path, "a single value")
	}
	return d.splice(cut{at.value.start, at.value.end, source})
}

// Set gives path a value, creating the objects that lead to it.
func (d *Document) Set(path Path, value jsontext.Value) error {
	if _, exists := d.lookup(path); exists {
		return d.Restore(path, d.render(value, "", ""))
	}
	if err := d.ensure(path.parent(), "{}"); err != nil {
		return err
	}
	if _, inline := d.find(path.parent()); inline {
		return d.push(path.parent(), path[len(path)-1:], value)
	}
	return d.addLine(path, value)
}

// Delete takes out the key at path, if it is there.
func (d *Document) Delete(path Path) error {
	at, ok := d.find(path)
	switch {
	case !ok:
		return nil
	case at.in == nil:
		return d.splice(d.lineCut(at.start, at.value.end))
	}
	return d.pull(path.parent(), at.in, at.index)
}

// Append adds value at the end of the list at path, creating the list if need be.
func (d *Document) Append(path Path, value jsontext.Value) error {
	if err := d.ensure(path, "[]"); err != nil {
		return err
	}
	return d.push(path, nil, value)
}

// Remove takes value out of the list at path, if it is there.
func (d *Document) Remove(path Path, value jsontext.Value) error {
	at, ok := d.find(path)
	index := d.Index(path, value)
	if !ok || index < 0 {
		return nil
	}
	return d.pull(path, at.value, index)
}

// EnsureList creates an empty list at path, unless a list is there.
func (d *Document) EnsureList(path Path) error { return d.ensure(path, "[]") }

// Unshift puts values, given as they are to be written, at the front of the list at path.
func (d *Document) Unshift(path Path, sources string) error {
	if err := d.ensure(path, "[]"); err != nil {
		return err
	}
	at, _ := d.find(path)
	if len(at.value.items) == 0 {
		return d.splice(cut{at.value.start + 1, at.value.start + 1, sources})
	}
	first := at.value.items[0].start
	return d.splice(cut{first, first, sources + ", "})
}

// Shift undoes an Unshift of n values, and returns the last as it was written.
func (d *Document) Shift(path Path, n int) (string, error) {
	at, ok := d.find(path)
	if !ok || len(at.value.items) < n {
		return "", d.wrongKind(path, "a list that long")
	}
	items := at.value.items
	last, end := items[n-1], max(items[n-1].value.end, items[n-1].comma+1)
	if len(items) > n && blank(d.text[end:items[n].start]) {
		end = items[n].start
	}
	source := d.text[last.start:last.value.end]
	return source, d.splice(cut{items[0].start, end, ""})
}

// ensure makes path an object or a list, as the empty one given says.
func (d *Document) ensure(path Path, empty string) error {
	if d.toml && d.text == "" {
		d.Scaffold.Seed = d.newline // it will end the first line
	} else if !d.toml && d.root == nil {
		d.Scaffold.Seed = "{}" + d.newline
		if d.text != "" && d.text[len(d.text)-1] != '\n' {
			d.Scaffold.Seed = d.newline + d.Scaffold.Seed
		}
		if err := d.load(d.text + d.Scaffold.Seed); err != nil {
			return err
		}
	}
	value, exists := d.lookup(path)
	_, object := value.(map[string]any)
	switch source := d.Source(path); {
	case exists && empty == "{}" && !object:
		return d.wrongKind(path, "an object")
	case exists && empty == "[]" && (source == "" || source[0] != '['):
		return d.wrongKind(path, "a list")
	case exists, empty == "{}" && !d.inline(path): // addLine writes a TOML table's header
		return nil
	}
	if err := d.Set(path, jsontext.Value(empty)); err != nil {
		return err
	}
	d.made(path)
	return nil
}

func (d *Document) made(path Path) {
	if !slices.ContainsFunc(d.Scaffold.Made, func(p Path) bool { return slices.Equal(p, path) }) {
		d.Scaffold.Made = append(d.Scaffold.Made, slices.Clone(path))
	}
}

// inline reports whether path lies in a value that is written as one piece.
func (d *Document) inline(path Path) bool {
	for n := range len(path) + 1 {
		if _, ok := d.find(path[:n]); ok {
			return true
		}
	}
	return false
}

// Tidy takes out what the scaffold lists and nothing uses any more.
func (d *Document) Tidy() error {
	for i, path := range slices.Backward(d.Scaffold.Made) {
		var err error
		if source := d.Source(path); len(source) >= 2 && hollow(source) {
			err = d.Delete(path)
		} else if source == "" {
			err = d.dropHeader(path)
		}
		if err != nil {
			return err
		}
		if _, exists := d.lookup(path); !exists {
			d.Scaffold.Made = slices.Delete(d.Scaffold.Made, i, i+1)
		}
	}
	if seed := d.Scaffold.Seed; seed != "" && len(d.tree) == 0 && strings.HasSuffix(d.text, seed) {
		d.Scaffold.Seed = ""
		return d.load(strings.TrimSuffix(d.text, seed))
	}
	return nil
}

// hollow reports whether source is brackets around nothing, not even a comment.
func hollow(source string) bool {
	return (source[0] == '{' || source[0] == '[') && blank(source[1:len(source)-1])
}

func (d *Document) wrongKind(path Path, want string) error {
	return fmt.Errorf("%s: %s is not %s", d.name, path, want)
}
