package view

import (
	"bytes"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

func TestTextShowsWhatWouldOtherwiseActOrHide(t *testing.T) {
	for in, want := range map[string]string{
		"ls\x1b[2K\rrm": `ls\x1b[2K\rrm`, "a\u202eb\u200bc": `a\u202eb\u200bc`, "\u009b\xff": `\u009b\xff`,
		"a\u3164\ufe0f\U000e0041": `a\u3164\ufe0f\U000e0041`, `echo 'é' "中文" \n`: `echo 'é' "中文" \n`,
	} {
		if got := Text(in); got != want {
			t.Errorf("%q: %s", in, got)
		}
	}
	if got := Block("| ", "a\nApproved.\n"); got != "| a\n| Approved." {
		t.Errorf("block: %q", got)
	}
}

func TestNoOutputHoldsAControlCharacter(t *testing.T) {
	acts := func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) }
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.String().Draw(t, "text")
		var out bytes.Buffer
		var back string
		if err := JSON(&out, s); err != nil || json.Unmarshal(out.Bytes(), &back) != nil || back != s {
			t.Fatalf("%q came back as %q", s, back)
		}
		for _, shown := range []string{Text(s), Clip(s, 9), strings.TrimSuffix(out.String(), "\n")} {
			if strings.ContainsFunc(shown, acts) {
				t.Fatalf("%q", shown)
			}
		}
		if utf8.RuneCountInString(Clip(s, 9)) > 9 {
			t.Fatalf("%q is too wide", Clip(s, 9))
		}
	})
}
