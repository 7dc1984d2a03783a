package rawjson

import (
	"slices"
	"testing"
)

func TestKeysThatParsersReadDifferently(t *testing.T) {
	for _, c := range []struct {
		text                  string
		candidates            int
		ambiguous, repeatsKey bool
	}{
		{text: `{"kind":1,"kinds":2}`, candidates: 1},
		{text: `{"\u006bind":1}`, candidates: 1},
		{text: `{"other":1}`},
		{text: `{"kind":1,"kind":2}`, candidates: 2, ambiguous: true, repeatsKey: true},
		{text: `{"kind":1,"\u006bind":2}`, candidates: 2, ambiguous: true, repeatsKey: true},
		{text: `{"kind":1,"Kind":2}`, candidates: 2, ambiguous: true},
		{text: `{"\u212aind":1}`, candidates: 1, ambiguous: true},
		{text: `{" kind":1}`, candidates: 1, ambiguous: true},
		{text: `{"kind\u0000x":1}`, candidates: 1, ambiguous: true},
		{text: `{"kind":[{"a":1,"a":2}]}`, candidates: 1, repeatsKey: true},
	} {
		v, err := Parse([]byte(c.text))
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		if _, err := v.Only("kind"); (err != nil) != c.ambiguous {
			t.Errorf("%s: Only gave the error %v, want one: %t", c.text, err, c.ambiguous)
		}
		if got := len(slices.Collect(v.Candidates("kind"))); got != c.candidates {
			t.Errorf("%s: %d candidates, want %d", c.text, got, c.candidates)
		}
		if got := Unambiguous([]byte(c.text)); got == c.repeatsKey {
			t.Errorf("%s: Unambiguous is %t, want %t", c.text, got, !got)
		}
	}
}
