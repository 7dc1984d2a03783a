package scan

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/scan/internal/formats"
	"agentctl/broker/scan/scantest"
)

// reference is the plain scanner: every detector at every position, with no
// filter, index, stride or quick look.
func reference(s *Session, text []byte) string {
	f := s.scanner.newFinder()
	defer f.release()
	f.text = text
	s.search(f, func() {
		var colours []int
		defer func() {
			if len(colours) > 0 {
				f.findUncoloured(colours[0], colours[len(colours)-1])
			}
		}()
		for at := range text {
			first, _ := char(text, at)
			for _, group := range s.scanner.groups {
				for i := range group {
					if t := &group[i]; first|0x20 == rune(t.literal[0]|0x20) {
						f.run(t.detect, at)
					}
				}
			}
			f.visitValues(at)
			if first == escape && (text[at] == escape || text[at+1] == 'u') && isColourReset(text, at) {
				colours = append(colours, at)
			}
			f.run(detectNumber, at)
			f.run(detectEmail, at)
		}
	})
	sortHits(f.hits)
	return string(f.replace(nil, text, separate(f.hits, 0), nil))
}

var heldValue = randomText(seededRand(), base62, 17)

func fullSession(t testing.TB) *Session {
	s := newScanner(t, Options{Personal: true, Emails: true, Custom: []config.Kind{{Name: "Acme", Pattern: `acme/[0-9]{4,}`}}}).NewSession(nil)
	s.Withhold("ProviderKey", heldValue)
	return s
}

// fragments are secrets, near misses and what stands around them.
func fragments() []string {
	r := seededRand()
	list := []string{heldValue, "acme/12345", card("4" + randomText(r, base62[:10], 14)), "536-22-" + "1234", "ann@example.com"}
	for _, sample := range scantest.All(r) {
		list = append(list, sample.Text)
	}
	for _, frame := range assignments {
		list = append(list, strings.Replace(frame, "§", randomText(r, base62, 24), 1))
	}
	return list
}

func genText(list []string) *rapid.Generator[string] {
	glue := rapid.SampledFrom([]string{"", " ", "\n", "\n", `\`, `"`, "'", "-", "_", "=", ":", ",", ".", "a", "7", "%3D", "é", `\n`, "\x1b[0m"})
	return rapid.Custom(func(t *rapid.T) (text string) {
		for range rapid.IntRange(1, 6).Draw(t, "pieces") {
			piece := list[rapid.IntRange(0, 1<<20).Draw(t, "piece")*7919%len(list)]
			switch cut := rapid.IntRange(0, len(piece)).Draw(t, "cut"); rapid.IntRange(0, 5).Draw(t, "change") {
			case 1:
				piece = piece[:cut]
			case 2:
				piece = piece[cut:]
			case 3:
				piece = respell(t, piece)
			case 4:
				piece = quoted(respell(t, piece))
			}
			text += glue.Draw(t, "glue") + piece
		}
		return text
	})
}

func checkAgainstReference(t rapid.TB, s *Session, text string) {
	if got, want := s.Mask(text), reference(s, []byte(text)); got != want {
		t.Fatalf("%q\n gives %q\n want %q", text, got, want)
	}
	fresh := s.scanner.NewSession(nil)
	body := quoted(text)
	out := send(t, fresh, body)
	if back := fresh.Restore([]byte(out)); colourless(unquoted(t, string(back.Input))) != colourless(unquoted(t, body)) {
		t.Fatalf("%s\n is restored as %s", body, back.Input)
	}
}

// moreFragments adds those of tables, records and commands.
func moreFragments() []string {
	list, r := fragments(), seededRand()
	for _, frame := range cases(secretTexts) {
		list = append(list, filled(r, frame))
	}
	return list
}

func TestTheFastScannerAgreesWithThePlainOne(t *testing.T) {
	s, texts := fullSession(t), genText(moreFragments())
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			checkAgainstReference(t, s, texts.Draw(t, "text"))
		}
	})
}

func FuzzScanner(f *testing.F) {
	s := fullSession(f)
	for _, fragment := range moreFragments() {
		if len(fragment) < 200 {
			f.Add(fragment)
		}
	}
	f.Fuzz(func(t *testing.T, text string) { checkAgainstReference(t, s, text) })
}

func TestRedactingTwiceChangesNothing(t *testing.T) {
	s, list := fullSession(t), fragments()
	rapid.Check(t, func(t *rapid.T) {
		once := s.Mask(strings.Join(rapid.SliceOfN(rapid.SampledFrom(list), 1, 30).Draw(t, "lines"), "\n"))
		if twice := s.Mask(once); twice != once {
			t.Fatalf("%q\nbecomes\n%q", once, twice)
		}
	})
}

func TestPatternsMeanWhatRegexpTakesThemToMean(t *testing.T) {
	s, samples := newScanner(t, Options{}), scantest.All(seededRand())
	largeCounts := regexp.MustCompile(`,\d{4,}}`)
	for _, format := range formats.All {
		for mark := range strings.FieldsSeq(format.Marks) {
			pattern := regexp.MustCompile("^" + format.Lead + regexp.QuoteMeta(mark) + largeCounts.ReplaceAllString(format.Body, ",}") + "$")
			i := slices.IndexFunc(samples, func(s scantest.Sample) bool { return s.Kind == format.Kind && pattern.MatchString(s.Text) })
			if i < 0 {
				t.Fatalf("no sample matches %s", pattern)
			}
			if _, findings := s.Redact(samples[i].Text); !slices.Equal(findings, []action.Finding{{Kind: format.Kind, Count: 1}}) {
				t.Errorf("%s gives %v", pattern, findings)
			}
		}
	}
}

func TestVectorAndPortableProbesAgree(t *testing.T) {
	words, text := &builtinIndex().filter.words, []byte(strings.Join(fragments(), "é"))
	total := 0
	for start := range 64 {
		for _, blocks := range []int{1, 2, probeBatch} {
			part := text[start*131:][:blocks*probeBlock+2]
			var got, want [probeBatch]uint64
			n := probePortable(words, part, &want)
			if total += n; !slices.Equal(got[:probe(words, part, &got)], want[:n]) {
				t.Fatalf("%d blocks from %d differ", blocks, start)
			}
		}
	}
	if total == 0 {
		t.Error("nothing matched")
	}
}
