package scan

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/rawjson"
	"agentctl/broker/scan/scantest"
	_ "agentctl/tests/support/seeded"
)

func send(t rapid.TB, s *Session, body string) string {
	t.Helper()
	doc, err := rawjson.Parse([]byte(body))
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	out, _ := s.RedactJSON(doc, nil)
	if !json.Valid(out) {
		t.Fatalf("%s gives invalid JSON: %s", body, out)
	}
	return string(out)
}

func history(texts ...string) string {
	data, _ := json.Marshal(texts)
	return string(data)
}

func unquoted(t rapid.TB, data string) (text string) {
	if err := json.Unmarshal([]byte(data), &text); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return text
}

// respell writes text as a JSON string, with escapes where none is needed.
func respell(t *rapid.T, text string) string {
	every := rapid.SampledFrom([]int{1, 2, 7, 1000}).Draw(t, "every")
	format := rapid.SampledFrom([]string{`\u%04x`, `\u%04X`}).Draw(t, "format")
	out := []byte{'"'}
	for i, r := range text {
		switch {
		case r == '/':
			out = append(out, `\/`...)
		case i%every == 0 && r != '\\':
			out = fmt.Appendf(out, format, r)
		default:
			out = rawjson.AppendEscaped(out, string(r))
		}
	}
	return string(out) + `"`
}

func TestEscapesChangeNeitherWhatIsFoundNorItsPlaceholder(t *testing.T) {
	scanner, samples := newScanner(t, Options{}), scantest.All(seededRand())
	edges := rapid.SampledFrom([]string{"", "\n", "\t", " \"", "\r\n", " é ", " \\ "})
	for _, sample := range samples {
		check := rapid.Custom(func(t *rapid.T) [2]string {
			text := edges.Draw(t, "before") + sample.Text + edges.Draw(t, "after")
			return [2]string{text, respell(t, text)}
		})
		for seed := range 4 {
			example := check.Example(seed)
			text, body := example[0], example[1]
			s := scanner.NewSession(nil)
			want, _ := scanner.Redact(text)
			got := send(t, s, body)
			if unquoted(t, got) != want || want == text {
				t.Fatalf("%s\n gives %s\n want %q", body, got, want)
			}
			if again := send(t, s, got); again != got {
				t.Fatalf("%s is redacted again as %s", got, again)
			}
			if back := s.Restore([]byte(got)); unquoted(t, string(back.Input)) != text || back.Live != 1 {
				t.Fatalf("%s is restored as %s", got, back.Input)
			}
			if strings.Contains(body, `\u0022`) {
				continue
			}
			nested := send(t, s, quoted(body))
			if inner := unquoted(t, unquoted(t, nested)); shape(inner) != shape(want) {
				t.Fatalf("%s within a string gives %s", body, nested)
			}
			if back := s.Restore([]byte(nested)); unquoted(t, string(back.Input)) != body {
				t.Fatalf("%s is restored as %s, want %s", nested, back.Input, body)
			}
		}
	}
}

func TestACleanBodyIsNotCopiedAndExemptionsAreNotWorkedOut(t *testing.T) {
	body := []byte(`{"text":"nothing here"}`)
	doc, _ := rawjson.Parse(body)
	out, findings := newScanner(t, Options{}).NewSession(nil).RedactJSON(doc, func() []rawjson.Span {
		t.Error("exempt was called")
		return nil
	})
	if &out[0] != &body[0] || findings != nil {
		t.Errorf("got a copy, or findings %v", findings)
	}
}

func TestExemptPositionsAreUnchanged(t *testing.T) {
	secret := scantest.Secret("GitHubToken")
	doc, _ := rawjson.Parse(fmt.Appendf(nil, `{"a":%q,"signature":%[1]q,"b":%[1]q}`, secret))
	out, _ := newScanner(t, Options{}).NewSession(nil).RedactJSON(doc, func() []rawjson.Span { return []rawjson.Span{doc.Get("signature").Span} })
	if want := `{"a":"<GitHubToken>","signature":"` + secret + `","b":"<GitHubToken>"}`; shape(string(out)) != want {
		t.Errorf("got %s", out)
	}
}

func TestOnlyStringsChange(t *testing.T) {
	visa := card("4" + randomText(seededRand(), base62[:10], 14))
	got := send(t, newScanner(t, Options{Personal: true}).NewSession(nil), `{"n":`+visa+`,"s":"`+visa+`"}`)
	if want := `{"n":` + visa + `,"s":"<CreditCard>"}`; shape(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestTheSameHistoryGivesTheSameBytesAfterARestart(t *testing.T) {
	value := randomText(seededRand(), base62, 24)
	turns := []string{"hello", scantest.Secret("AnthropicKey"), "PASSWORD=" + value, "I typed " + value}
	running := newScanner(t, Options{}).NewSession(nil)
	var last string
	for i := range turns {
		got := send(t, running, history(turns[:i+1]...))
		if !strings.HasPrefix(got, strings.TrimSuffix(last, "]")) || strings.Contains(got, value) {
			t.Fatalf("after %s came %s", last, got)
		}
		last = got
	}
	if got := send(t, newScanner(t, Options{}).NewSession(nil), history(turns...)); got != last {
		t.Errorf("a new broker sends %s, not %s", got, last)
	}
	if got := send(t, newScanner(t, Options{Key: []byte("other")}).NewSession(nil), history(turns...)); got == last {
		t.Error("another key gives the same tags")
	}
}

func TestASeenValueIsMaskedInNewTextAndSentHistoryStays(t *testing.T) {
	s, value := newScanner(t, Options{}).NewSession(nil), randomText(seededRand(), base62, 24)
	early := "it printed " + value
	send(t, s, history(early))
	want := history(early, "TOKEN=§", "again §")
	for range 2 {
		if got := send(t, s, history(early, "TOKEN="+value, "again "+value)); placeholders.ReplaceAllString(got, "§") != want {
			t.Fatalf("got %s", got)
		}
	}
	if got := send(t, s, history("a summary with "+value)); strings.Contains(got, value) {
		t.Errorf("after compaction: %s", got)
	}
}

func TestARestoredValueIsMaskedWhenTheCallComesBack(t *testing.T) {
	for _, text := range []string{scantest.Secret("GitHubToken"), "redis://:" + "tulip" + "@cache", `password = 'a9"Zq\` + `x7Kp2w'`} {
		s := newScanner(t, Options{}).NewSession(nil)
		placeholder := placeholders.FindString(send(t, s, quoted(strings.ReplaceAll(text, `\x`, `\q`))))
		call := `{"content":"x` + placeholder + `y"}`
		restored := s.Restore([]byte(call))
		if got := send(t, s, string(restored.Input)); restored.Live != 1 || got != call {
			t.Errorf("%s: %+v comes back as %s", text, restored, got)
		}
	}
}

func TestAKeyReadWithLineNumbersIsWrittenBackWithoutThem(t *testing.T) {
	s, key := newScanner(t, Options{}).NewSession(nil), scantest.Secret("PrivateKey")
	var shown, written []string
	for i, line := range strings.Split(key, "\n") {
		shown = append(shown, fmt.Sprintf("%6d\t%s", i+1, line))
	}
	for line := range strings.Lines(unquoted(t, send(t, s, quoted(strings.Join(shown, "\n"))))) {
		written = append(written, line[7:])
	}
	restored := s.Restore([]byte(quoted(strings.Join(written, ""))))
	if got := unquoted(t, string(restored.Input)); got != key || restored.Live != len(shown)-2 {
		t.Errorf("%d placeholders give %s", restored.Live, got)
	}
}

func TestOnlyThisRunsOwnValuesAreRestored(t *testing.T) {
	scanner, values := newScanner(t, Options{}), new(Values)
	s, other := scanner.NewSession(values), scanner.NewSession(values)
	vault, provider, late := scantest.Secret("GitHubToken"), scantest.Secret("AnthropicKey"), scantest.Secret("NpmToken")
	values.Set("A", vault)
	s.Withhold("ProviderKey", provider)
	call := "[" + strings.Join([]string{
		send(t, s, history(vault, provider, late, "TOKEN=x"+vault+"9")), send(t, other, quoted(scantest.Secret("StripeKey"))), quoted(s.Mask(scantest.Secret("SlackToken"))),
	}, ",") + "]"
	values.Set("B", late)
	if got := s.Restore([]byte(call)); got.Live != 0 || got.Withheld != 4 || got.Unknown != 2 || string(got.Input) != call {
		t.Errorf("%s gives %d live, %d withheld, %d unknown", call, got.Live, got.Withheld, got.Unknown)
	}
	values.Remove("A")
	if got := s.Restore([]byte(call)); got.Live != 0 {
		t.Errorf("once the vault forgets a value, %d placeholders of it are restored", got.Live)
	}
}

func TestATagThatTwoValuesShareIsNotRestored(t *testing.T) {
	s := newScanner(t, Options{}).NewSession(nil)
	s.memory.keep(tag{}, []byte("first value"), "Secret", false)
	s.memory.keep(tag{}, []byte("second value"), "Secret", false)
	if got := s.Restore([]byte(`"[REDACTED:Secret#00000000]"`)); got.Live != 0 {
		t.Errorf("restored %s", got.Input)
	}
}

func TestALargeRequestIsRedactedAsASmallOneIs(t *testing.T) {
	scanner := newScanner(t, Options{})
	var texts []string
	for r := seededRand(); len(texts) < 5000; {
		for _, sample := range scantest.All(r)[1:] {
			texts = append(texts, sample.Text)
		}
	}
	body := history(texts...)
	if want, _ := scanner.Redact(body); send(t, scanner.NewSession(nil), body) != want {
		t.Errorf("%d bytes give another result when they are searched in pieces", len(body))
	}
}

func TestASessionsMemoryIsBounded(t *testing.T) {
	s, r := newScanner(t, Options{}).NewSession(nil), seededRand()
	var last string
	for range 10 {
		texts := make([]string, MaxSentStrings/8)
		for i := range texts {
			texts[i] = "TOKEN=" + randomText(r, base62, 24)
		}
		last = send(t, s, history(texts...))
	}
	m := &s.memory
	if sent, originals := len(m.sent.young)+len(m.sent.old), len(m.originals.young)+len(m.originals.old); sent > MaxSentStrings+2 || originals*100 > MaxRestorableBytes || len(s.seen) > MaxSeenValues {
		t.Errorf("%d strings, %d originals, %d values", sent, originals, len(s.seen))
	}
	if got := s.Restore([]byte(quoted(placeholders.FindString(last)))); got.Live != 1 {
		t.Errorf("a full session does not restore a recent value: %+v", got)
	}
}

func TestASessionIsSafeForConcurrentUse(t *testing.T) {
	values := new(Values)
	s := newScanner(t, Options{}).NewSession(values)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			for range 20 {
				values.Set(fmt.Sprint(i), scantest.Secret("NpmToken"))
				body := quoted(scantest.Secret("Password"))
				if got := s.Restore([]byte(send(t, s, body))); string(got.Input) != body || s.Leaks("h", got.Input) == nil {
					t.Errorf("%s comes back as %s", body, got.Input)
				}
			}
		})
	}
	group.Wait()
}
