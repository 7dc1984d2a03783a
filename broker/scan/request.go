package scan

import (
	"bytes"
	"hash/maphash"
	"slices"

	"agentctl/broker/action"
	"agentctl/broker/panics"
	"agentctl/broker/rawjson"
)

// RedactJSON redacts the strings of a model request, and remembers what each
// placeholder stands for. With no findings it returns the document itself;
// otherwise a copy. The result is valid JSON.
//
// exempt returns the spans, in order, that must not change. It may be nil, and
// is called only if something is found.
//
// A value that is known only from an earlier request is masked in every string
// that the run has not sent before. Those that it has sent stay as they were,
// since the provider has them already and has cached and signed them.
func (s *Session) RedactJSON(doc rawjson.Value, exempt func() []rawjson.Span) ([]byte, []action.Finding) {
	f := s.scanner.newFinder()
	defer f.release()
	text := doc.Document()
	request := s.memory.requests.Add(1)
	note, noted := func() { s.noteSent(doc, request) }, func() {}
	if len(text) >= worthSharing {
		noted = panics.Go(note)
	} else {
		note()
	}
	s.findInRequest(f, text, request, exempt)
	noted()
	f.hits = s.withinStrings(f.hits, doc, request)
	return s.rewrite(f, text, true)
}

// RedactText is RedactJSON for anything else that is bound for a model.
func (s *Session) RedactText(text []byte) ([]byte, []action.Finding) {
	f := s.scanner.newFinder()
	defer f.release()
	s.findInRequest(f, text, s.memory.requests.Add(1), nil)
	return s.rewrite(f, text, false)
}

// findInRequest leaves the sorted hits in f.
func (s *Session) findInRequest(f *finder, text []byte, request uint64, exempt func() []rawjson.Span) {
	var spans []rawjson.Span
	find := func() {
		s.search(f, func() { s.findLarge(f, text) })
		if len(f.hits) > 0 && exempt != nil {
			spans, exempt = exempt(), nil
		}
		sortHits(f.hits)
		f.hits = outside(f.hits, spans)
	}
	find()
	if s.spread(f, text, f.hits, request) {
		f.scanner = nil // once more, for the new values alone
		find()
	}
}

// outside keeps the hits that start in none of the spans. Both are sorted.
func outside(hits []hit, spans []rawjson.Span) []hit {
	return slices.DeleteFunc(hits, func(h hit) bool {
		for len(spans) > 0 && spans[0].End <= h.start {
			spans = spans[1:]
		}
		return len(spans) > 0 && spans[0].Start <= h.start
	})
}

// noteSent remembers each string of a request that could hold a secret.
func (s *Session) noteSent(doc rawjson.Value, request uint64) {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	for str := range doc.Strings() {
		s.memory.firstSent(str.Bytes(), request)
	}
}

// withinStrings cuts sorted hits to the strings that they start in, and drops
// those that would change a string that was sent before.
func (s *Session) withinStrings(hits []hit, doc rawjson.Value, request uint64) []hit {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	kept := hits[:0]
	for str := range doc.Strings() {
		if len(hits) == 0 {
			break
		}
		if hits[0].start >= str.End-1 {
			continue
		}
		first := s.memory.firstSent(str.Bytes(), request)
		latest := first
		for ; len(hits) > 0 && hits[0].start < str.End-1; hits = hits[1:] {
			h := hits[0]
			h.start, h.end = max(h.start, str.Start+1), min(h.end, str.End-1)
			if h.start < h.end && (h.since <= first || first == request) {
				kept, latest = append(kept, h), max(latest, h.since)
			}
		}
		// A value that was added while this request was under way must be masked next time too.
		if latest > first {
			s.memory.sent.put(maphash.Bytes(s.memory.seed, str.Bytes()), latest, 1)
		}
	}
	return kept
}

// rewrite replaces the sorted hits in f, and remembers their values.
func (s *Session) rewrite(f *finder, text []byte, isJSON bool) ([]byte, []action.Finding) {
	hits := separate(f.hits, 0)
	if len(hits) == 0 {
		return text, nil
	}
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	out := f.replace(nil, text, hits, func(h hit, t tag, value []byte) {
		// Outside JSON, there is no telling whether a backslash was an escape.
		if isJSON || bytes.Equal(value, text[h.start:h.end]) {
			s.memory.keep(t, value, h.kind, h.held)
		}
	})
	return out, tally(nil, hits)
}
