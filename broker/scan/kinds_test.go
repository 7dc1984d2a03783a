package scan

import (
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"agentctl/broker/scan/scantest"
)

var nouns = strings.Fields(`harbour otter maple falcon copper meadow lantern walnut glacier ember thistle pebble orchid
	canyon velvet badger tundra saffron willow quartz marble comet pepper anchor`)

func someWords(r *rand.Rand, n int) []string {
	var words []string
	for _, i := range r.Perm(len(nouns))[:n] {
		words = append(words, nouns[i])
	}
	return words
}

// madeUp returns a secret for a slot of testdata/secrets.txt.
func madeUp(r *rand.Rand, slot byte) string {
	w := someWords(r, 12)
	title := func(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
	number := fmt.Sprint(70 + r.IntN(30))
	forms := []string{
		title(w[0]) + "." + title(w[1]) + number, w[0] + "_" + w[1] + "_20" + number, "Kö" + w[0] + number + "!x",
		title(w[0]) + number, w[0] + "-" + w[1] + "-" + number, title(w[0]) + "#" + title(w[1]) + "7",
		"k7" + randomText(r, base62, 14) + "Q4",
		strings.Join(w[:4], "-"), "9" + randomText(r, base62[:10], 10),
		strings.Join(w[:4], " "),
	}
	switch slot {
	case 'p':
		return forms[r.IntN(7)]
	case 'w':
		return forms[r.IntN(9)]
	case 'a':
		return forms[r.IntN(10)]
	case 's':
		return randomText(r, base62+"!#$%&()*+,-./:;<=>?@[]^_{|}~", 24)
	case 'm':
		return strings.Join(w, " ")
	case 'l':
		return w[0] + w[1]
	case 'h':
		return randomText(r, "0123456789abcdef", 32)
	case 'k':
		return randomText(r, "0123456789abcdef", 64)
	case 'd':
		return "9" + randomText(r, base62[:10], 19)
	case 'n':
		return "9" + randomText(r, base62[:10], 7)
	}
	return randomText(r, base62, 40)
}

var slots = regexp.MustCompile(`§[a-z]`)

var (
	//go:embed testdata/secrets.txt
	secretTexts string
	//go:embed testdata/lookalikes.txt
	lookalikeTexts string
)

func cases(file string) []string {
	return strings.Split(strings.ReplaceAll(file, "\n--\n", "\n\x00"), "\x00")[1:]
}

func filled(r *rand.Rand, frame string) string {
	return slots.ReplaceAllStringFunc(frame, func(slot string) string { return madeUp(r, slot[len(slot)-1]) })
}

func eachLine(format string) func(string) string {
	return func(text string) (shown string) {
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			shown += strings.NewReplacer("N", fmt.Sprint(8+i), "§", line).Replace(format)
		}
		return shown
	}
}

var highlighted = regexp.MustCompile(`(?i)pass|[:=]|"[a-z]+"`)

// showings are the ways in which tools show a file to a model.
var showings = map[string]func(string) string{
	"plain":     func(text string) string { return text },
	"CRLF":      eachLine("§\r\n"),
	"numbered":  eachLine("   N\t§\n"),
	"arrows":    eachLine("   N→§\n"),
	"grep":      eachLine("conf/app.txt:N:§\n"),
	"context":   eachLine("conf/app.txt-N-§\n"),
	"diff":      eachLine("+§\n"),
	"git diff":  eachLine("\x1b[32m+\x1b[m\x1b[32m§\x1b[m\n"),
	"highlight": func(text string) string { return highlighted.ReplaceAllString(text, "\x1b[01;31m\x1b[K$0\x1b[m\x1b[K") },
}

// Each secret must be masked whole, and nothing beside it.
func TestSecretsOfEveryKindAreFoundHoweverTheyAreShown(t *testing.T) {
	s, r := newScanner(t, Options{}), seededRand()
	const tries = 12
	missed, all := 0, 0
	for _, frame := range cases(secretTexts) {
		for name, show := range showings {
			wrong, example := 0, ""
			for try := range tries {
				text := show(filled(r, frame))
				want := show(slots.ReplaceAllString(strings.ReplaceAll(frame, "§s §s", "§s"), "¤"))
				got, _ := s.Redact(text)
				if try%2 == 1 {
					got = unquoted(t, send(t, s.NewSession(nil), quoted(text)))
				}
				if colourless(placeholders.ReplaceAllString(got, "¤")) != colourless(want) {
					wrong, example = wrong+1, colourless(shape(got))
				}
			}
			if missed, all = missed+wrong, all+tries; wrong > tries/4 {
				t.Errorf("%s: %d of %d are wrong, such as\n%s", name, wrong, tries, example)
			}
		}
	}
	if missed*100 > all {
		t.Errorf("%d of %d are wrong, want at most 1%%", missed, all)
	}
}

func colourless(text string) string {
	plain, _ := uncolour([]byte(text))
	return string(plain)
}

func TestLookalikesAreUnchangedHoweverTheyAreShown(t *testing.T) {
	s, r := newScanner(t, Options{}), seededRand()
	for _, frame := range cases(lookalikeTexts) {
		text := filled(r, frame)
		for name, show := range showings {
			got, _ := s.Redact(show(text))
			inJSON := unquoted(t, send(t, s.NewSession(nil), quoted(show(text))))
			if got != show(text) || inJSON != got {
				t.Errorf("%s: got\n%s\nand in JSON\n%s", name, shape(got), shape(inJSON))
				break
			}
		}
	}
}

func TestRandomPasswordsAreFoundWholeWithoutQuotes(t *testing.T) {
	s, r, missed := newScanner(t, Options{}), seededRand(), 0
	for range 2000 {
		text := "A=1\nDB_PASSWORD=" + randomText(r, base62+punctuation, 12+r.IntN(20)) + "\nB=2\n"
		if got, _ := s.Redact(text); shape(got) != "A=1\nDB_PASSWORD=<Password>\nB=2\n" {
			missed++
			t.Logf("%q gives %q", text, got)
		}
	}
	if missed > 6 {
		t.Errorf("missed %d of 2000, want at most 6", missed)
	}
}

func wrapped(text string, width int) (lines string) {
	for ; len(text) > width; text = text[width:] {
		lines += text[:width] + "\n"
	}
	return lines + text
}

func TestBase64IsDecodedOnce(t *testing.T) {
	s, r := newScanner(t, Options{}), seededRand()
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for range 20 {
		password := madeUp(r, 'p')
		env := "APP_NAME=" + randomText(r, base62, r.IntN(90)) + "\nDB_PASSWORD=" + password + "\nPORT=80\n"
		for _, value := range []string{
			encode("postgres://app:" + madeUp(r, 't') + "@db/app"), encode(scantest.Secret("GitHubToken")),
			encode(`{"auths":{"example.com":{"auth":"` + encode("ci:"+madeUp(r, 't')) + `"}}}`),
			encode(env), wrapped(encode(env), 76), base64.RawURLEncoding.EncodeToString([]byte(env)),
		} {
			text := "data:\n  blob:\n" + value + "\n\nrest"
			got := send(t, s.NewSession(nil), quoted(text))
			if placeholders.ReplaceAllString(got, "§") != quoted("data:\n  blob:\n§\n\nrest") {
				t.Fatalf("%s gives %s", text, got)
			}
		}
		for _, text := range []string{encode("postgres://db.example.com/app"), encode("DB_PASSWORD=${PW}\n"), encode(encode(env))} {
			if got, _ := s.Redact("blob: " + text); got != "blob: "+text {
				t.Fatalf("%s gives %s", text, got)
			}
		}
	}
}

func TestAHexDumpLosesTheLinesThatHoldASecret(t *testing.T) {
	password := madeUp(seededRand(), 't')
	got, _ := newScanner(t, Options{}).Redact(hex.Dump([]byte("# the first line\nDB_PASSWORD=" + password + "\n# the last lines of it")))
	want := "the first line|\n00000010  <Password>\n00000020  <Password>\n00000030  <Password>\n00000040  <Password>\n00000050  20"
	if !strings.Contains(shape(got), want) {
		t.Errorf("got\n%s\nwant it to hold\n%s", shape(got), want)
	}
}

func TestALongTableIsReadToItsEnd(t *testing.T) {
	s, r := newScanner(t, Options{}), seededRand()
	var table strings.Builder
	table.WriteString("url,username,password\n")
	const rows = 20000
	for range rows {
		table.WriteString("https://example.com,ann," + madeUp(r, 'p') + "\n")
	}
	for name, source := range map[string]*chunks{
		"whole": {[]string{table.String()}, io.EOF}, "by line": {strings.SplitAfterN(table.String(), "\n", 50), io.EOF},
	} {
		if findings, err := s.NewSession(nil).Copy(io.Discard, source); err != nil || len(findings) != 1 || findings[0].Count != rows {
			t.Errorf("%s: got %v and %v, want %d passwords", name, findings, err, rows)
		}
	}
}

func TestAWeakGuessIsNotSpread(t *testing.T) {
	s, guess := newScanner(t, Options{}).NewSession(nil), "Lantern"+"77"
	first := send(t, s, history(`password = "`+guess+`"`, "class "+guess))
	if want := history(`password = "§"`, "class "+guess); placeholders.ReplaceAllString(first, "§") != want {
		t.Fatalf("got %s, want %s", first, want)
	}
	edit := quoted(`password = "` + placeholders.FindString(first) + `" # checked`)
	restored := s.Restore([]byte(edit))
	if back := send(t, s, string(restored.Input)); restored.Live != 1 || back != edit {
		t.Errorf("the edit %s comes back as %s", edit, back)
	}
	if got := send(t, s, quoted("new "+guess)); got != quoted("new "+guess) {
		t.Errorf("after an edit, other text becomes %s", got)
	}
}
