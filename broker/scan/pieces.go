package scan

import (
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"agentctl/broker/panics"
)

const (
	// worthSharing is the size from which a second processor repays its waking.
	worthSharing = 192 << 10
	pieceSize    = 32 << 10
	// pieceReach is how far past a piece its search can read.
	pieceReach = MaxSecret + 64
	// maxCleanPieces is enough for the largest request, several times over.
	maxCleanPieces = 1 << 14
)

// A piece is the stretch of a large request that starts at from.
type piece struct {
	from int
	// digest stands for all that decides its hits: what is looked for, and the
	// request from its start to the end of the piece's reach.
	digest uint64
	clean  bool
}

// findLarge is find for a whole request. A conversation sends its history again
// each time, so the pieces that were clean before are left out. The rest are
// shared between two processors: the client is waiting, so one is usually idle.
func (s *Session) findLarge(f *finder, text []byte) {
	if len(text) < worthSharing {
		f.find(text, 0, len(text))
		return
	}
	pieces := s.newPieces(text, f.scanner != nil)
	// Each takes the next piece, so a helper that starts late delays nothing.
	var taken atomic.Int64
	work := func(f *finder) {
		for i := int(taken.Add(1)) - 1; i < len(pieces); i = int(taken.Add(1)) - 1 {
			p, before := &pieces[i], len(f.hits)
			f.find(text, p.from, min(len(text), p.from+pieceSize))
			p.clean = len(f.hits) == before
		}
	}
	other := finders.Get().(*finder)
	defer other.release()
	other.knowledge = f.knowledge
	wait := func() {}
	if len(pieces)*pieceSize >= worthSharing && runtime.GOMAXPROCS(0) > 1 {
		wait = panics.Go(func() { work(other) })
	}
	defer wait() // if this side panics, other is still in use
	work(f)
	wait()
	f.hits = append(f.hits, other.hits...)

	s.clean.mu.Lock()
	defer s.clean.mu.Unlock()
	for _, p := range pieces {
		if p.clean {
			s.clean.digests.put(p.digest, true, 1)
		}
	}
}

// cleanPieces holds the digests of pieces in which nothing was found.
type cleanPieces struct {
	mu      sync.Mutex
	digests recent[uint64, bool]
}

// newPieces cuts text into pieces, and returns those that need a search. The
// caller holds mu.
func (s *Session) newPieces(text []byte, withForms bool) []piece {
	type link struct {
		earlier, bytes uint64
		from           int
		withForms      bool
	}
	pieces := make([]piece, 0, len(text)/pieceSize+1)
	digest, hashed := s.edition, 0
	for from := 0; from < len(text); from += pieceSize {
		end := min(len(text), from+pieceSize+pieceReach)
		added := maphash.Bytes(s.memory.seed, text[hashed:end])
		digest, hashed = maphash.Comparable(s.memory.seed, link{digest, added, from, withForms}), end
		pieces = append(pieces, piece{from: from, digest: digest})
	}
	s.clean.mu.Lock()
	defer s.clean.mu.Unlock()
	return slices.DeleteFunc(pieces, func(p piece) bool {
		_, clean := s.clean.digests.get(p.digest)
		return clean
	})
}
