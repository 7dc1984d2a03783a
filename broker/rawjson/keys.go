package rawjson

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Parsers disagree about keys. Of two members with one name, some take the
// first and some the last. Some ignore letter case or surrounding space, and
// some stop at a NUL. Whatever is judged here and then read by another program
// is read through this file, so that both see the same thing.

// Pick stores in found[i] the member that is called names[i], or leaves it
// Missing. It fails if another parser could take a different member for one of them.
func (v Value) Pick(found []Value, names ...string) (err error) {
	for key, member := range v.Members() {
		spelled := key.content()
		bare := bareKey(spelled)
		for i, name := range names {
			if len(bare) < len(name) || !bytes.EqualFold(bare, []byte(name)) {
				continue
			}
			repeated, respelt := found[i].Kind() != Missing, string(spelled) != name
			if err == nil && (repeated || respelt) {
				err = fmt.Errorf("the key %q is repeated or in another spelling", name)
			}
			found[i] = member
		}
	}
	return err
}

// Only is Pick for one name.
func (v Value) Only(name string) (Value, error) {
	var found [1]Value
	err := v.Pick(found[:], name)
	return found[0], err
}

// Candidates yields every member that some parser might take for the named one.
func (v Value) Candidates(name string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for key, member := range v.Members() {
			if MayMean(key.Text(), name) && !yield(member) {
				return
			}
		}
	}
}

// MayMean reports whether some parser might take text for name.
func MayMean(text, name string) bool { return bytes.EqualFold(bareKey([]byte(text)), []byte(name)) }

func bareKey(key []byte) []byte {
	if end := bytes.IndexByte(key, 0); end >= 0 {
		key = key[:end]
	}
	return bytes.TrimSpace(key)
}

// Unambiguous reports whether data is JSON in which no object, at any depth,
// repeats a key. It is for input whose keys are not known beforehand, so names
// that differ in case, such as two environment variables, count as different.
func Unambiguous(data []byte) bool {
	return jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true))
}
