package scan

import (
	"errors"
	"io"
)

// Hide passes r on with the values that only the broker has replaced by their
// placeholders: plain, escaped, URL-encoded or in base64, even across reads. It
// holds back only an end that could still turn out to be such a value.
func (s *Session) Hide(r io.Reader) io.Reader {
	var buf, out []byte
	sent := 0 // how much of buf the last stretch covered
	return &pullReader{pull: func() ([]byte, error) {
		var err error
		buf, err = readMore(r, buf[:copy(buf, buf[sent:])], len(buf))

		f := s.scanner.newFinder()
		defer f.release()
		var hits []hit
		// If the stream breaks off, a value's first part is dropped with it.
		hits, sent = s.findHeld(f, buf, errors.Is(err, io.EOF))
		if len(hits) == 0 {
			return buf[:sent], err
		}
		out = f.replace(out[:0], buf[:sent], hits, nil)
		return out, err
	}}
}

// HideText is Hide for a string, such as a header's value.
func (s *Session) HideText(text string) string {
	f := s.scanner.newFinder()
	defer f.release()
	data := []byte(text)
	if hits, _ := s.findHeld(f, data, true); len(hits) > 0 {
		return string(f.replace(nil, data, hits, nil))
	}
	return text
}

// findHeld returns the hits of held values in text[:settled], which is as much
// as later input cannot change.
func (s *Session) findHeld(f *finder, text []byte, complete bool) (hits []hit, settled int) {
	s.search(f, func() {
		f.scanner, f.exact, f.open = nil, exact{held: f.held}, len(text)
		if len(f.held) == 0 {
			return
		}
		f.find(text, 0, len(text))
		// The filter cannot see a value of which only the first bytes are here.
		for i := max(0, len(text)-2*escapeReach); i < len(text) && !complete; i++ {
			f.visitValues(i)
		}
	})
	sortHits(f.hits)
	hits = separate(f.hits, 0)
	if complete {
		return hits, len(text)
	}
	settled = escapeStart(text, f.open)
	for len(hits) > 0 && hits[len(hits)-1].end > settled {
		last := hits[len(hits)-1]
		if len(text)-last.start > 2*MaxSecret {
			return hits, last.end
		}
		hits, settled = hits[:len(hits)-1], min(settled, last.start)
	}
	return hits, settled
}
