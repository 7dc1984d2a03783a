package settings

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// An Edit gives a key a value that is no table, or with a nil Value takes one away.
type Edit struct {
	Path  Path
	Value jsontext.Value
}

// Compare returns the edits that lead from one version of the named file to another. An empty table counts as none.
func Compare(name string, from, to []byte) ([]Edit, error) {
	a, errFrom := Parse(name, from)
	b, errTo := Parse(name, to)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return nil, err
	}
	return compare(nil, a.tree, b.tree), nil
}

func compare(at Path, from, to map[string]any) (edits []Edit) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		was, had := from[key]
		now, has := to[key]
		wasTable, hadTable := was.(map[string]any)
		nowTable, hasTable := now.(map[string]any)
		if had == has && reflect.DeepEqual(was, now) {
			continue
		}
		if had && !hadTable && (hasTable || !has) {
			edits = append(edits, Edit{Path: at.Join(key)})
		}
		edits = append(edits, compare(at.Join(key), wasTable, nowTable)...)
		if has && !hasTable {
			edits = append(edits, Edit{at.Join(key), Encode(now)})
		}
	}
	return edits
}

// Apply returns the named file's content with the edits made, and all else as it was written.
func Apply(name string, content []byte, edits []Edit) ([]byte, error) {
	if len(edits) == 0 {
		return content, nil
	}
	d, err := Parse(name, content)
	for _, e := range edits {
		switch {
		case err != nil:
			return nil, err
		case e.Value == nil:
			err = d.remove(e.Path)
		case !Equal(d.Get(e.Path), e.Value):
			err = d.Set(e.Path, e.Value)
		}
	}
	if err != nil {
		return nil, err
	}
	return d.Bytes(), nil
}

// remove deletes a key, and the tables that held nothing else.
func (d *Document) remove(path Path) error {
	if _, exists := d.lookup(path); !exists {
		return nil
	}
	err := d.Delete(path)
	for path = path.parent(); err == nil && len(path) > 0 && len(d.Keys(path)) == 0; path = path.parent() {
		if _, inline := d.find(path); inline {
			err = d.Delete(path)
		} else if d.Get(path) != nil {
			err = d.dropHeader(path)
		}
	}
	return err
}

// Matches reports whether p is, or lies below, one of the dotted patterns. Their names may have wildcards.
func (p Path) Matches(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		names := strings.Split(pattern, ".")
		return len(p) >= len(names) && slices.EqualFunc(names, p[:len(names)], func(name, key string) bool {
			matched, _ := path.Match(name, strings.ReplaceAll(key, "/", " "))
			return matched
		})
	})
}

// WithoutComments returns a JSON file, which must parse, with spaces in place of its comments.
func WithoutComments(content []byte) []byte {
	plain, _ := hujson.Standardize([]byte(strings.TrimPrefix(string(content), byteOrderMark) + "\n"))
	return plain
}

// Build returns a JSON file that has only what the edits set, in the order of their names.
func Build(edits []Edit) []byte {
	top := map[string]any{}
	for _, e := range edits {
		table := top
		for _, key := range e.Path.parent() {
			if table[key] == nil {
				table[key] = map[string]any{}
			}
			table, _ = table[key].(map[string]any)
		}
		table[e.Path[len(e.Path)-1]] = e.Value
	}
	content := Encode(top)
	_ = content.Indent(jsontext.WithIndent("  ")) // it is valid
	return append(content, '\n')
}
