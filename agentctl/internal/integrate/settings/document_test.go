package settings

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

var samples = map[string][]string{
	"s.json": {
		"", "\n", "{}", "{ }", "{\n}\n", "// only a comment", "/* only */\n", "{ /* inside */ }", "{ // inside\n}",
		`{"x":1}`, `{"x":1,}`, "{\n\t\"x\": 1 // why\n}\n", "{\n    \"x\": [1, 2,],\n    // last\n}", "{\n  \"x\": 1}",
		`{"rules": {"deny": []}}`, "{\n \"rules\": {\n  \"deny\": [\n   \"a\" /* , */\n  ],\n  \"mode\": \"pl\\u0061n\"\n }\n}",
		"{\"rules\": {\"deny\": [ // none yet\n]}, \"url\": \"http://x/}\\\"\"} // end", "{\"x\": 1 // c\n , \"y\": 2 /* d */ }",
		`{"servers": {"s": {"args": [ "a" , "b" ]}}}`, "{\"servers\": {\"s\": {\"args\": [\n]}}}",
	},
	"s.toml": {
		"", "\n", "# only a comment", "x = 1", "x = 1 # why\n\n[other]\ny = 2\n", "[rules]", "[rules] # c\n\n# d\n[z]\n",
		"[ rules ]\nmode = 'plan'\ndeny = [\n  \"a\", # c\n]\n", "rules.other = 1\n", "rules = {}\n", "rules = { deny = ['a'] }\n",
		"[rules.sub]\nx = 1979-05-27 07:32:00\n", "s = \"\"\"\n[rules]\n\"\"\"\"\nt = '''a'''\n[[list]]\nmode = 1\n",
		"[servers]\ns.args = []\n", "[servers.\"s\"]\n  args = [\"a\"]\n[servers.s.env]\nK = \"v\"\n",
	},
}

var (
	top, mode, deny = Path{"top"}, Path{"rules", "mode"}, Path{"rules", "deny"}
	deep, args      = Path{"state", "a.b/c", "hash"}, Path{"servers", "s", "args"}
	ours            = jsontext.Value(`"ours"`)
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fataler, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatalf("%v", err)
		}
	}
}

func parse(t fataler, name, text string) *Document {
	t.Helper()
	d, err := Parse(name, []byte(text))
	must(t, err)
	return d
}

// An edit is a change, and gives the way to take it back.
type edit func(*Document) (undo func(*Document) error, err error)

func setting(path Path) edit {
	return func(d *Document) (func(*Document) error, error) {
		was := d.Source(path)
		return func(d *Document) error {
			if was == "" {
				return d.Delete(path)
			}
			return d.Restore(path, was)
		}, d.Set(path, ours)
	}
}

func adding(value string) edit {
	return func(d *Document) (func(*Document) error, error) {
		return func(d *Document) error { return d.Remove(deny, Encode(value)) }, d.Append(deny, Encode(value))
	}
}

func fronting(d *Document) (func(*Document) error, error) {
	return func(d *Document) error { _, err := d.Shift(args, 2); return err }, d.Unshift(args, `"one", "two"`)
}

var edits = []edit{setting(top), setting(mode), setting(deep), adding("first"), adding("second"), fronting}

// roundTrip makes the edits, reopens the file and takes them back. It returns
// both texts, or the error that refused an edit.
func roundTrip(t fataler, d *Document, edits []edit) (edited *Document, restored string, err error) {
	t.Helper()
	var undos []func(*Document) error
	for _, e := range edits {
		undo, err := e(d)
		if err != nil {
			return nil, "", err
		}
		undos = append(undos, undo)
	}
	again := parse(t, d.name, string(d.Bytes()))
	again.Scaffold = d.Scaffold
	for i := range undos {
		must(t, undos[len(undos)-1-i](again))
	}
	must(t, again.Tidy())
	return d, string(again.Bytes()), nil
}

func TestEditsComeOutByteForByte(t *testing.T) {
	for name, texts := range samples {
		for _, plain := range texts {
			for _, text := range []string{plain, byteOrderMark + plain, strings.ReplaceAll(plain, "\n", "\r\n")} {
				d, restored, err := roundTrip(t, parse(t, name, text), edits)
				must(t, err)
				edited := string(d.Bytes())
				if restored != text {
					t.Errorf("%q came back as %q from %q", text, restored, edited)
				}
				if !Equal(d.Get(top), ours) || !Equal(d.Get(mode), ours) || !Equal(d.Get(deep), ours) ||
					d.Index(deny, Encode("second")) < 1 || d.Index(args, Encode("two")) != 1 {
					t.Errorf("%q lacks an edit: %q", text, edited)
				}
				if strings.Contains(text, "\r\n") && strings.Count(edited, "\n") != strings.Count(edited, "\r\n") {
					t.Errorf("%q has mixed line endings", edited)
				}
			}
		}
	}
}

func TestEditsComeOutInWhateverOrderTheyWentIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"s.json", "s.toml"}).Draw(t, "name")
		text := rapid.SampledFrom(samples[name]).Draw(t, "text")
		some := rapid.Permutation(edits).Draw(t, "edits")[:rapid.IntRange(1, len(edits)).Draw(t, "count")]
		d, restored, err := roundTrip(t, parse(t, name, text), some)
		if must(t, err); restored != text {
			t.Fatalf("came back as %q from %q", restored, d.Bytes())
		}
	})
}

func TestNewKeysFollowTheFilesLayout(t *testing.T) {
	for _, c := range [][3]string{
		{"s.json", "{\n\t\"x\": 1 // why\n}\n", "{\n\t\"x\": 1, // why\n\t\"rules\": {\n\t\t\"deny\": [\n\t\t\t\"ours\"\n\t\t]\n\t},\n\t\"top\": \"ours\"\n}\n"},
		{"s.toml", "x = 1\n\n[y]\nz = 2\n", "x = 1\ntop = \"ours\"\n\n[y]\nz = 2\n\n[rules]\ndeny = [\"ours\"]\n"},
	} {
		d := parse(t, c[0], c[1])
		must(t, d.Append(deny, ours), d.Set(top, ours))
		if got := string(d.Bytes()); got != c[2] {
			t.Errorf("got %q", got)
		}
	}
}

func TestLaterEditsSurviveRemoval(t *testing.T) {
	for _, c := range [][4]string{
		{"s.json", `"ours"`, `"ours", "theirs"`, `"theirs"`},
		{"s.json", `"ours"`, "// why\n\"ours\", \"theirs\"", "// why\n"},
		{"s.json", `"ours"`, `"ours" // a note`, "// a note"},
		{"s.toml", `["ours"]`, "[\"ours\"]\nmine = 1", "[rules]\nmine = 1"},
		{"s.toml", `["ours"]`, `["ours"] # a note`, "# a note"},
	} {
		d := parse(t, c[0], "")
		must(t, d.Append(deny, ours))
		later := parse(t, c[0], strings.Replace(string(d.Bytes()), c[1], c[2], 1))
		later.Scaffold = d.Scaffold
		must(t, later.Remove(deny, ours), later.Tidy())
		if got := string(later.Bytes()); !strings.Contains(got, c[3]) || strings.Contains(got, "ours") {
			t.Errorf("after %q: got %q", c[2], got)
		}
	}
}

func TestWhatCannotBeEditedIsRefusedWithItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{"s.json", "{\n\"a\": }", "s.json: line 2"},
		{"s.json", "/* open", "s.json: line 1"},
		{"s.json", "[]", "not a JSON object"},
		{"s.json", `{"a": 1, "a": 2}`, "duplicate"},
		{"s.json", "\xff\xfe{\x00}\x00", "not UTF-8"},
		{"s.json", `{"rules": null}`, "rules is not an object"},
		{"s.json", `{"rules": {"deny": "all"}}`, "rules.deny is not a list"},
		{"s.toml", "a = 1\nb = \n", "s.toml: line 2"},
		{"s.toml", "[[rules]]\n", "rules is not an object"},
		{"s.toml", "[[rules.deny]]\n", "rules.deny is not a list"},
	} {
		d, err := Parse(c[0], []byte(c[1]))
		if err == nil {
			err = d.Append(deny, ours)
		}
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func FuzzEditsComeOut(f *testing.F) {
	for name, texts := range samples {
		for _, text := range texts {
			f.Add(name == "s.toml", text)
		}
	}
	f.Fuzz(func(t *testing.T, isTOML bool, text string) {
		name := map[bool]string{false: "s.json", true: "s.toml"}[isTOML]
		d, err := Parse(name, []byte(text))
		if err != nil || d.Index(deny, Encode("first")) >= 0 || d.Index(deny, Encode("second")) >= 0 {
			return
		}
		if d, restored, err := roundTrip(t, d, edits); err == nil && restored != text {
			t.Fatalf("%q came back as %q from %q", text, restored, d.Bytes())
		}
	})
}
