package scan

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// Bounds on what a session remembers. Whatever each request carries again stays.
const (
	// MaxRestorableBytes bounds the values that placeholders can be restored to.
	MaxRestorableBytes = 4 << 20
	// MaxSentStrings bounds the digests of the strings that requests have carried.
	MaxSentStrings = 1 << 16
)

// memory is what a session keeps of its requests.
type memory struct {
	requests atomic.Uint64
	distinct atomic.Int64 // the tags that have been kept
	seed     maphash.Seed

	mu        sync.Mutex
	originals recent[tag, original]
	sent      recent[uint64, uint64] // a string's digest to the request that first carried it
}

// An original is what a placeholder stands for.
type original struct {
	value, kind string
	withheld    bool // it holds a value that only the broker has
	ambiguous   bool // two values have had this tag
}

func newMemory() memory {
	return memory{
		seed:      maphash.MakeSeed(),
		originals: recent[tag, original]{limit: MaxRestorableBytes},
		sent:      recent[uint64, uint64]{limit: MaxSentStrings},
	}
}

// Redacted counts the different secrets that the session has found in requests.
func (s *Session) Redacted() int { return int(s.memory.distinct.Load()) }

// keep records what a tag stands for. The caller holds mu.
func (m *memory) keep(t tag, value []byte, kind string, withheld bool) {
	const overhead = 96
	o, known := m.originals.get(t)
	if !known {
		o = original{value: string(value), kind: kind}
		m.distinct.Add(1)
	}
	o.withheld = o.withheld || withheld
	o.ambiguous = o.ambiguous || o.value != string(value)
	m.originals.put(t, o, len(value)+overhead)
}

// firstSent returns the number of the first request that carried text, which
// the given one does. The caller holds mu.
func (m *memory) firstSent(text []byte, request uint64) uint64 {
	if len(text) < minPassword+len(`""`) {
		return request
	}
	digest := maphash.Bytes(m.seed, text)
	if first, ok := m.sent.young[digest]; ok {
		return first
	}
	first, ok := m.sent.old[digest]
	if !ok {
		first = request
	}
	m.sent.put(digest, first, 1)
	return first
}

// recent is a map that keeps what was put last, up to a total weight of limit.
type recent[K comparable, V any] struct {
	young, old    map[K]V
	weight, limit int
}

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, ok := r.young[key]; ok {
		return value, true
	}
	value, ok := r.old[key]
	return value, ok
}

func (r *recent[K, V]) put(key K, value V, weight int) {
	if r.young == nil || r.weight > r.limit/2 {
		r.old, r.young, r.weight = r.young, map[K]V{}, 0
	}
	size := len(r.young)
	r.young[key] = value
	if len(r.young) > size {
		r.weight += weight
	}
}
