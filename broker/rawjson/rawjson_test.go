package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

// decode builds from v what encoding/json builds with UseNumber.
func decode(v Value) any {
	switch v.Kind() {
	case Object:
		members := map[string]any{}
		for name, value := range v.Members() {
			members[name.Text()] = decode(value)
		}
		return members
	case Array:
		elements := []any{}
		for value := range v.Elements() {
			elements = append(elements, decode(value))
		}
		return elements
	case String:
		return v.Text()
	case Number:
		return json.Number(v.Bytes())
	case Bool:
		return v.Bytes()[0] == 't'
	}
	return nil
}

func checkAgainstStandardLibrary(t rapid.TB, data []byte) {
	v, err := Parse(data)
	if errors.Is(err, ErrDepth) {
		return
	}
	if (err == nil) != json.Valid(data) {
		t.Fatalf("Parse(%q) = %v, and encoding/json disagrees", data, err)
	}
	if err != nil || !utf8.Valid(data) {
		return
	}
	var want any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&want); err != nil || !reflect.DeepEqual(decode(v), want) {
		t.Fatalf("%q walks as %v, want %v (%v)", data, decode(v), want, err)
	}
	var got, wantStrings []string
	for s := range v.Strings() {
		got = append(got, s.Text())
	}
	decoder = json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if s, ok := token.(string); ok {
			wantStrings = append(wantStrings, s)
		}
	}
	if !slices.Equal(got, wantStrings) {
		t.Fatalf("the strings of %q are %q, want %q", data, got, wantStrings)
	}
}

var stringParts = []string{
	"a", "n", "u", "é", strings.Repeat("x", 13), strings.Repeat("y", 31), strings.Repeat("z", 61), "{", "]",
	`\\`, `\\\\\\`, `\"`, `\n`, `\r`, `\t`, `\/`, `\b`, `\u00e9`, `\ud83d\ude00`, `\ud83d`,
}

func genValue(t *rapid.T, depth int) string {
	text := func() string {
		return `"` + strings.Join(rapid.SliceOfN(rapid.SampledFrom(stringParts), 0, 20).Draw(t, "parts"), "") + `"`
	}
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	if kind == 0 || depth == 0 {
		return text()
	}
	if kind == 1 {
		return rapid.SampledFrom([]string{"0", "-1.5e+3", "true", "false", "null"}).Draw(t, "scalar")
	}
	items := make([]string, rapid.IntRange(0, 3).Draw(t, "items"))
	for i := range items {
		if items[i] = genValue(t, depth-1); kind == 2 {
			items[i] = text() + " : " + items[i]
		}
	}
	return "{["[kind-2:kind-1] + strings.Join(items, ",\n") + " " + "}]"[kind-2:kind-1]
}

func TestParsingAndWalkingAgreeWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		depth := rapid.SampledFrom([]int{0, 1, indexedDepth + 2}).Draw(t, "depth")
		data := []byte(strings.Repeat("[", depth) + genValue(t, 3) + strings.Repeat("]", depth))
		checkAgainstStandardLibrary(t, data)
		for range 20 {
			damaged := bytes.Clone(data)
			damaged[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.SampledFrom([]byte("\"\\\n\x00,:}0e-x\xff")).Draw(t, "byte")
			checkAgainstStandardLibrary(t, damaged)
		}
	})
}

func TestVectorAndPortableStringsEndAlike(t *testing.T) {
	for offset := range 140 {
		for run := range 5 {
			for c := range 256 {
				data := slices.Concat(bytes.Repeat([]byte("a"), offset), bytes.Repeat([]byte(`\`), run), []byte{byte(c)}, bytes.Repeat([]byte("b"), 50), []byte(`"`))
				got, gotOK := stringEnd(data, 0)
				if want, wantOK := stringEndWith(skipPlainPortable, data, 0); got != want || gotOK != wantOK {
					t.Fatalf("%q ends at %d (%t), want %d (%t)", data, got, gotOK, want, wantOK)
				}
			}
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	if _, err := Parse(nested(MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := Parse(nested(MaxDepth + 1)); !errors.Is(err, ErrDepth) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestLookupsDecodeNamesAndTakeTheLast(t *testing.T) {
	v, _ := Parse([]byte(`{"type":"a","t\u0079pe":"\u0062"}`))
	if !v.Get("type").Is("b") || v.Get("none").Get("deeper").Kind() != Missing || len(v.Get("none").Bytes()) != 0 {
		t.Errorf("type is %s, none is %s", v.Get("type").Bytes(), v.Get("none").Bytes())
	}
}

func TestEscapingIsUndoneExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOf(rapid.Byte()).Draw(t, "text")
		escaped := AppendEscaped(nil, string(text))
		if !json.Valid([]byte(`"`+string(escaped)+`"`)) || !bytes.Equal(AppendUnescaped(nil, escaped), text) {
			t.Fatalf("%q is escaped as %q", text, escaped)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a":[1,-0.5e3,true,null,"` + strings.Join(stringParts, "") + `"],"b":{}}`))
	f.Fuzz(func(t *testing.T, data []byte) { checkAgainstStandardLibrary(t, data) })
}
