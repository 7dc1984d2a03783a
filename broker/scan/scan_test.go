package scan

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"agentctl/broker/scan/scantest"
)

var placeholders = regexp.MustCompile(`\[REDACTED:(\w+)#[0-9a-f]{8}\]`)

func newScanner(t testing.TB, o Options) *Scanner {
	t.Helper()
	if o.Key == nil {
		o.Key = []byte("test")
	}
	s, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func seededRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// shape writes each placeholder as <Kind>.
func shape(text string) string { return placeholders.ReplaceAllString(text, "<$1>") }

func TestEveryKindIsFoundAndNamed(t *testing.T) {
	s := newScanner(t, Options{})
	kinds := map[string]bool{}
	for _, sample := range scantest.All(seededRand()) {
		kinds[sample.Kind] = true
		for _, frame := range []string{"§", "see §.", `x = "§";`, "(§)", "\x1b[32m§\x1b[0m", "密钥§。"} {
			got, _ := s.Redact(strings.Replace(frame, "§", sample.Text, 1))
			want := strings.Replace(frame, "§", strings.Replace(sample.Text, sample.Secret, "<"+sample.Kind+">", 1), 1)
			if shape(got) != want {
				t.Errorf("%q in %q:\n got %q\nwant %q", sample.Text, frame, shape(got), want)
			}
		}
	}
	if len(kinds) < 120 {
		t.Errorf("only %d kinds", len(kinds))
	}
}
