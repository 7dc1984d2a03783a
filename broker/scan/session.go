package scan

import (
	"bytes"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Session is one run's view of secrets. It is safe for concurrent use, and
// its memory is bounded.
type Session struct {
	scanner *Scanner
	values  *Values

	// mu guards what a search reads, and is held for reading throughout one.
	mu       sync.RWMutex
	filter   *filter           // the scanner's, until there is an exact value to add
	version  uint64            // of values, as held reflects it
	withheld map[string]string // value to kind
	exact
	heldTags map[tag]bool
	known    map[string]bool // the values that have been learned
	seenSize int
	watched  map[uint64]bool // the digests of the seen values
	edition  uint64          // counts the changes to exact

	memory memory
	clean  cleanPieces
	trust  trust
}

// NewSession returns a Session that also finds values, which may be nil.
func (s *Scanner) NewSession(values *Values) *Session {
	if values == nil {
		values = new(Values)
	}
	return &Session{
		scanner: s, values: values, filter: s.filter, withheld: map[string]string{}, watched: map[uint64]bool{},
		memory: newMemory(), known: map[string]bool{}, exact: exact{words: map[string]uint64{}},
		clean: cleanPieces{digests: recent[uint64, bool]{limit: maxCleanPieces}},
		trust: trust{given: map[entrusted]bool{}, issued: recent[entrusted, bool]{limit: MaxIssuedValues}},
	}
}

// Withhold has value redacted by exact match under the given kind, and never restored.
func (s *Session) Withhold(kind, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.withheld[value]; !ok {
		s.withheld[value] = kind
		s.rebuildHeld()
	}
}

func (s *Session) rebuildHeld() {
	s.edition++
	byName, version := s.values.snapshot()
	kinds := maps.Clone(s.withheld)
	for _, value := range byName {
		kinds[value] = vaultKind
	}
	s.held, s.heldTags, s.version = nil, map[tag]bool{}, version
	t := tagger{scanner: s.scanner}
	for _, value := range slices.Sorted(maps.Keys(kinds)) {
		s.heldTags[t.tag([]byte(value))] = true
		s.held.addEncoded(s.ownFilter(), value, kinds[value], 0)
		s.held.addEncoded(s.filter, strings.TrimSpace(value), kinds[value], 0)
	}
}

func (s *Session) ownFilter() *filter {
	if s.filter == s.scanner.filter {
		own := *s.filter
		s.filter = &own
	}
	return s.filter
}

// search calls use with f set to find all that the session knows.
func (s *Session) search(f *finder, use func()) {
	s.mu.RLock()
	if s.version != s.values.version.Load() {
		s.mu.RUnlock()
		s.mu.Lock()
		s.rebuildHeld()
		s.mu.Unlock()
		s.mu.RLock()
	}
	defer s.mu.RUnlock()
	f.filter, f.exact = s.filter, s.exact
	use()
}

// Bounds on the values that a session looks for again. Half of each is kept for
// values that it restores, which must be found again when the call is sent back.
const (
	MaxSeenValues = 8192
	MaxSeenBytes  = 2 << 20
)

// watch has value masked from the given request on. It reports whether the
// value is new, and whether it is now looked for. The caller holds mu.
func (s *Session) watch(value []byte, kind string, since uint64, share int) (added, ok bool) {
	digest := maphash.Bytes(s.memory.seed, value)
	if s.watched[digest] {
		return false, true
	}
	if max(len(s.seen), len(s.watched)) >= MaxSeenValues/share || s.seenSize+len(value) > MaxSeenBytes/share {
		return false, false
	}
	before := len(s.seen)
	s.edition++
	s.watched[digest] = true
	s.seen.add(s.ownFilter(), string(value), kind, since)
	s.seenSize += len(value) * (len(s.seen) - before)
	return len(s.seen) > before, true
}

// spread watches the values of hits that were found only by their surroundings,
// and reports whether any is new.
func (s *Session) spread(f *finder, text []byte, hits []hit, request uint64) (anyNew bool) {
	if !slices.ContainsFunc(hits, func(h hit) bool { return h.spreads }) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range hits {
		if !h.spreads {
			continue
		}
		for _, value := range f.parts(text, h) {
			if len(value) >= minPassword && isDistinctive(value) {
				added, _ := s.watch(value, h.kind, request, 2)
				anyNew = anyNew || added
			}
		}
	}
	return anyNew
}

// parts returns the values by which a hit's secret is known elsewhere. A key
// is known by the line, so that any slice of it is masked.
func (f *finder) parts(text []byte, h hit) [][]byte {
	if h.kind != privateKey {
		return [][]byte{f.value(text, h)}
	}
	lines := bytes.Fields(f.chars(text, h.start, h.end))
	return slices.DeleteFunc(lines, func(line []byte) bool { return len(line) < minKeyLine })
}

// Mask redacts text for a record or a prompt, and remembers nothing.
func (s *Session) Mask(text string) (masked string) {
	f := s.scanner.newFinder()
	defer f.release()
	s.search(f, func() { masked, _ = f.redactString(text) })
	return masked
}
