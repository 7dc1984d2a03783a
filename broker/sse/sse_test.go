package sse

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

// chunks is a stream that arrives in pieces, and counts how much has.
type chunks struct {
	rest  string
	size  func() int
	given int
}

func (c *chunks) Read(p []byte) (int, error) {
	if c.rest == "" {
		return 0, io.EOF
	}
	n := copy(p, c.rest[:min(c.size(), len(c.rest))])
	c.rest, c.given = c.rest[n:], c.given+n
	return n, nil
}

func TestEventsKeepEveryByteHoweverTheyArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		var stream string
		var want, got []string
		for range rapid.IntRange(1, 5).Draw(t, "events") {
			lines := rapid.SliceOfN(rapid.StringMatching(`[a-z:{][a-z :]{0,5}`), 1, 3).Draw(t, "lines")
			stream += rapid.SampledFrom([]string{"", ": ping" + end, "id: 1" + end + ":" + end}).Draw(t, "before")
			stream += "event: e" + end + "data: " + strings.Join(lines, end+"data:") + end + end
			want = append(want, "e="+strings.Join(lines, "\n"))
		}
		source, raw := &chunks{rest: stream, size: func() int { return rapid.IntRange(1, 20).Draw(t, "size") }}, ""
		for event, err := range Events(source, 1<<20) {
			if raw += string(event.Raw); err != nil || source.given-len(raw) >= 20 {
				t.Fatalf("%v, with %d bytes read and %d passed on", err, source.given, len(raw))
			}
			if event.Data != nil {
				got = append(got, fmt.Sprintf("%s=%s", event.Name, event.Data))
			}
		}
		if raw != stream || !slices.Equal(got, want) {
			t.Fatalf("%q: got %q and %q, want the same bytes and %q", stream, raw, got, want)
		}
	})
}

func FuzzASplitChangesNoEvent(f *testing.F) {
	f.Add([]byte("\ufeffevent: a\r\ndata\r\ndata: b\r\n\r\n: c\rodd\n\ndata: d"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		read := func(r io.Reader) (events []string, raw []byte) {
			for e := range Events(r, 1<<20) {
				events, raw = append(events, fmt.Sprintf("%q %q %v", e.Name, e.Data, e.Foreign)), append(raw, e.Raw...)
			}
			return events, raw
		}
		whole, raw := read(bytes.NewReader(stream))
		split, _ := read(iotest.OneByteReader(bytes.NewReader(stream)))
		if !slices.Equal(whole, split) || !bytes.HasPrefix(stream, raw) {
			t.Errorf("a byte at a time: got %q, want %q; the bytes were %q", split, whole, raw)
		}
	})
}
