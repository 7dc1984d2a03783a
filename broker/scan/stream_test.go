package scan

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/scan/scantest"
)

func TestAStreamGivesTheSameResultHoweverItIsCut(t *testing.T) {
	s, r, texts := fullSession(t).scanner, seededRand(), genText(fragments())
	var whole strings.Builder
	for seed := 0; whole.Len() < minMapped+100; seed++ {
		whole.WriteString(texts.Example(seed) + "\n" + strings.Repeat("a plain line\n", r.IntN(80)))
	}
	text := whole.String()
	want, wantFindings := s.Redact(text)
	for _, largest := range []int{200, 2000, 3 * MaxSecret, len(text)} {
		source := &chunks{end: io.EOF}
		for rest := text; rest != ""; {
			n := min(len(rest), 1+r.IntN(largest))
			source.pieces, rest = append(source.pieces, rest[:n]), rest[n:]
		}
		var got bytes.Buffer
		if findings, err := s.NewSession(nil).Copy(&got, source); err != nil || got.String() != want || !slices.Equal(findings, wantFindings) {
			t.Errorf("reads of up to %d bytes give another result (%v)", largest, err)
		}
	}
	file := fileWith(t, "skipped"+text)
	_, _ = file.Seek(int64(len("skipped")), io.SeekStart)
	var got bytes.Buffer
	if _, err := s.NewSession(nil).Copy(&got, file); err != nil || got.String() != want {
		t.Errorf("a file gives another result (%v)", err)
	}
}

func fileWith(t *testing.T, text string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "text"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	if _, err := file.WriteAt([]byte(text), 0); err != nil {
		t.Fatal(err)
	}
	return file
}

// truncator empties a file when it is written to.
type truncator struct{ *os.File }

func (t truncator) Write(p []byte) (int, error) { return len(p), t.Truncate(0) }

func TestAFileThatShrinksIsAnErrorAndNoCrash(t *testing.T) {
	file := fileWith(t, strings.Repeat("line\n", minMapped))
	if _, err := newScanner(t, Options{}).NewSession(nil).Copy(truncator{file}, file); err == nil || !strings.Contains(err.Error(), "shrank") {
		t.Errorf("got %v", err)
	}
}

func TestWholeLinesAreWrittenWhileTheSourceIsOpen(t *testing.T) {
	var got bytes.Buffer
	_, _ = newScanner(t, Options{}).NewSession(nil).Copy(&got, &chunks{[]string{"started\n", "key " + scantest.Secret("AWSAccessKey") + "\nAKIA"}, errWaiting})
	if shape(got.String()) != "started\nkey <AWSAccessKey>\n" {
		t.Errorf("got %q", got.String())
	}
}
