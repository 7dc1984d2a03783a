package scan

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"agentctl/broker/action"
	"agentctl/broker/scan/scantest"
)

func sessionHolding(t *testing.T, value string) *Session {
	values := new(Values)
	values.Set("NAME", value)
	return newScanner(t, Options{}).NewSession(values)
}

// chunks is a reader that gives one piece a read, and then fails with end.
type chunks struct {
	pieces []string
	end    error
}

func (c *chunks) Read(p []byte) (int, error) {
	if len(c.pieces) == 0 {
		return 0, c.end
	}
	n := copy(p, c.pieces[0])
	if c.pieces[0] = c.pieces[0][n:]; c.pieces[0] == "" {
		c.pieces = c.pieces[1:]
	}
	return n, nil
}

var errWaiting = errors.New("nothing more yet")

// soFar returns what a filter passes on of text while its source is still open.
func soFar(filter func(io.Reader) io.Reader, text string) string {
	out, _ := io.ReadAll(filter(&chunks{[]string{text}, errWaiting}))
	return string(out)
}

func TestExactValuesAreFoundInEveryEncodingAndAcrossReads(t *testing.T) {
	r := seededRand()
	for _, value := range []string{randomText(r, base62, 80), `a"b\c/` + randomText(r, base62+punctuation, 30), "пароль 密码 😀 " + randomText(r, base62, 9), "???>>>" + randomText(r, base62, 9)} {
		s := sessionHolding(t, value)
		ascii := `"` + escapeNonASCII(quoted(value)[1:])
		forms := []string{value, "x" + value + "y", quoted(value), quoted(quoted(value)), ascii, quoted(ascii), url.QueryEscape(value), url.PathEscape(value)}
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			for _, before := range []string{"", "a", "ab", strings.Repeat("a", 40), strings.Repeat("a", 55)} {
				encoded := encoding.EncodeToString([]byte(before + value + "!"))
				forms = append(forms, encoded, url.QueryEscape(encoded))
				if len(encoded) > 76 && len(value) > 30 {
					forms = append(forms, encoded[:76]+"\r\n"+encoded[76:])
				}
			}
		}
		for _, form := range forms {
			text := "a " + form + " z"
			want := s.HideText(text)
			if !strings.Contains(want, "[REDACTED:VaultSecret#") || s.Leaks("example.com", []byte(text)) == nil || send(t, s, quoted(text)) == quoted(text) {
				t.Fatalf("%q is not found as %q", value, form)
			}
			for cut := 1; cut < len(text); cut++ {
				if got, _ := io.ReadAll(s.Hide(&chunks{[]string{text[:cut], text[cut:]}, io.EOF})); string(got) != want {
					t.Fatalf("%q cut at %d gives %q, want %q", text, cut, got, want)
				}
			}
			if got, _ := io.ReadAll(s.Hide(iotest.OneByteReader(strings.NewReader(text)))); string(got) != want {
				t.Fatalf("%q a byte at a time gives %q, want %q", text, got, want)
			}
		}
		if got := s.HideText("a " + value + " " + base64.StdEncoding.EncodeToString([]byte(value))); shape(got) != "a <VaultSecret> <VaultSecret>" {
			t.Errorf("part of %q is left: %s", value, got)
		}
	}
}

func TestHidingDelaysOnlyWhatMayBeAValue(t *testing.T) {
	value := scantest.Secret("GitHubToken")
	s := sessionHolding(t, value)
	for text, want := range map[string]string{"data: hello\n\n": "data: hello\n\n", "no newline.": "no newline.", "echo " + value[:9]: "echo ", "echo " + value + "\n": "echo <VaultSecret>\n"} {
		if got := shape(soFar(s.Hide, text)); got != want {
			t.Errorf("of %q, %q is passed on", text, got)
		}
	}
}

func TestASecretLeaksUnlessItsHostHasAClaim(t *testing.T) {
	s := newScanner(t, Options{}).NewSession(nil)
	given, stolen, issued := scantest.Secret("NpmToken"), scantest.Secret("GitHubToken"), randomText(seededRand(), base62, 31)+"/x"
	database := scantest.Secret("DatabaseURL")
	s.Trust("", given)
	s.Trust("", database)
	s.TrustFound("a.example.com", []byte(`{"token":"`+strings.ReplaceAll(issued, "/", `\/`)+`"}`))
	basic := func(pair string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
	}
	for _, c := range []struct {
		host, text string
		leaks      bool
	}{
		{"b.example.com", "/x?t=" + stolen, true},
		{"b.example.com", "/x?t=" + strings.ReplaceAll(stolen, "_", "%5F"), true},
		{"b.example.com", "d=" + url.QueryEscape(scantest.Secret("DatabaseURL")), true},
		{"b.example.com", "Authorization: Bearer " + given, false},
		{"b.example.com", "d=" + url.QueryEscape(database), false},
		{"b.example.com", basic("x-access-token:" + given), false},
		{"b.example.com", basic(stolen + ":" + given), true},
		{"a.example.com", "Authorization: Bearer " + issued, false},
		{"a.example.com", "/x?access_token=" + url.QueryEscape(issued), false},
		{"b.example.com", "Authorization: Bearer " + issued, true},
	} {
		if got := s.Leaks(c.host, []byte(c.text)); (got != nil) != c.leaks {
			t.Errorf("%s to %s: %v", c.text, c.host, got)
		}
	}
}

func TestAnOutboundStreamStopsBeforeTheFirstByteOfALeak(t *testing.T) {
	held := "two words " + randomText(seededRand(), base62, 8)
	s := sessionHolding(t, held)
	key := strings.SplitAfterN(scantest.All(seededRand())[0].Secret, "\n", 8)[7]
	for _, c := range [][3]string{
		{"a ", scantest.Secret("GitHubToken"), " z"}, {"password: ", randomText(seededRand(), base62, 20), "\n"}, {"a ", held, ""}, {"tail:\n", key, "\n"},
		{"d=" + url.QueryEscape("redis://app:"), randomText(seededRand(), base62, 20), "%40cache"},
		{strings.Repeat("x,", 3*MaxSecret), scantest.Secret("JWT"), ""},
	} {
		text := c[0] + c[1] + c[2]
		for cut := max(1, len(c[0])-20); cut < len(text); cut++ {
			got, err := io.ReadAll(s.StopLeaks("example.com", &chunks{[]string{text[:cut], text[cut:]}, io.EOF}, nil))
			if _, ok := errors.AsType[*LeakError](err); !ok || len(got) > len(c[0]) {
				t.Fatalf("%.80q cut at %d passes %d bytes and ends with %v", text, cut, len(got), err)
			}
		}
	}
}

func TestAnOutboundStreamPassesWhatIsTrustedOrAllowed(t *testing.T) {
	s, given := newScanner(t, Options{}).NewSession(nil), scantest.Secret("PrivateKey")
	s.Trust("", given)
	text := "a\n" + given + "\n" + scantest.Secret("NpmToken") + " and more\n"
	asked := 0
	got, err := io.ReadAll(s.StopLeaks("example.com", iotest.OneByteReader(strings.NewReader(text)), func([]action.Finding) bool { asked++; return true }))
	if !bytes.Equal(got, []byte(text)) || err != nil || asked != 1 {
		t.Errorf("asked %d times, and passed %d of %d bytes: %v", asked, len(got), len(text), err)
	}
	for _, message := range []string{"{\"n\":1}\n", "hello world\n"} {
		if got := soFar(func(r io.Reader) io.Reader { return s.StopLeaks("example.com", r, nil) }, message); got != message {
			t.Errorf("of %q only %q is passed on", message, got)
		}
	}
}
