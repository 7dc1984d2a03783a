package scan

import (
	"cmp"
	"slices"
	"sync"

	"agentctl/broker/rawjson"
)

// A hit is a secret at text[start:end].
type hit struct {
	start, end int
	kind       string
	rank       rank
	// spreads is set if the value would not be found in other surroundings, and is
	// sure enough to be looked for there.
	spreads bool
	// held is set if it overlaps a value that only the broker has.
	held bool
	// since is the request from which a remembered value is masked, and otherwise 0.
	since uint64
}

// A rank decides which of several hits on the same span names it: the lowest.
type rank int

const (
	rankCustom  rank = 0
	rankForm    rank = 1 // plus the row of the table
	rankHeld    rank = 1 << 12
	rankContext      = rankHeld + 1
	rankName         = rankHeld + 2
	rankSeen         = rankHeld + 3
)

// A trigger runs a detector wherever its literal stands, in any letter case.
//
// A detector is a pure function of the text within MaxSecret of its position,
// which is all that it is shown. That is why a stream gives the same hits
// however it is cut.
type trigger struct {
	word, mask uint64 // the literal's first eight bytes
	literal    string
	detect     func(f *finder, text []byte, at int)

	// The rest are facts that detect checks too, given here to spare calling it.
	exactCase bool
	solid     bool   // no space or quote is among the first solidLength bytes
	after     *class // the bytes that may follow the literal; nil for any
}

const solidLength = 16

// knowledge is what a search looks for.
type knowledge struct {
	scanner *Scanner // nil to look for exact values only
	filter  *filter
	exact
}

// exact is the values that a session knows.
type exact struct {
	held    needles // only the broker has them
	learned needles // from the user's files and environment
	seen    needles // from this run's requests, where their form would not give them away
	// words are learned values that count only where they are assigned, each with its needle.since.
	words map[string]uint64
}

// A finder holds the state of one search, and its reusable buffers.
type finder struct {
	knowledge
	// These say that the text is a copy in which something has been undone already.
	decoded, uncoloured bool
	// unfinished says that more text will follow, and tables holds those that go on in it.
	unfinished bool
	tables     []table

	text    []byte
	origin  int // where in text the detector's window starts
	respelt int // the positions before this have been tried for hidden literals
	open    int // the first position at which an exact value may be cut off by the end of text
	// firstColour and lastColour are the positions of the outermost colour codes, or -1.
	firstColour, lastColour int
	decodedTo               int // the end of the base64 that was last decoded
	hits                    []hit
	scratch                 []byte
	tagger                  tagger
}

var finders = sync.Pool{New: func() any { return new(finder) }}

// newFinder returns a finder for the scanner's own kinds. The caller releases it.
func (s *Scanner) newFinder() *finder {
	f := finders.Get().(*finder)
	f.scanner, f.filter = s, s.filter
	f.tagger.use(s)
	return f
}

func (f *finder) release() {
	const keptHits = 1 << 15
	if cap(f.hits) > keptHits {
		f.hits = nil
	}
	*f = finder{hits: f.hits[:0], scratch: f.scratch, tagger: f.tagger}
	finders.Put(f)
}

// find adds the hits of every detector that starts in text[from:to].
func (f *finder) find(text []byte, from, to int) {
	f.text, f.respelt, f.open = text, 0, len(text)
	f.firstColour, f.lastColour, f.decodedTo = -1, -1, 0
	f.filter.each(text, from, to, f.visit)
	if f.firstColour >= 0 && !f.uncoloured {
		f.findUncoloured(f.firstColour, f.lastColour)
	}
	if f.scanner != nil {
		f.findPersonal(from, to)
	}
}

func (f *finder) visit(at int, s search) {
	if s&forEscape != 0 {
		f.visitEscape(at)
	}
	if s&forForms != 0 {
		f.visitForms(at)
	}
	if s&forValues != 0 {
		f.visitValues(at)
	}
}

// escapeReach is how far before the last backslash of an escape a literal can
// start that the escape hides from the filter.
const escapeReach = maxBackslashes + (gramReach-1)*len(`\\\/`)

// visitEscape tries the positions at which a literal could start whose first
// characters include the one that is written as \u00XX here. It also notes colours.
func (f *finder) visitEscape(at int) {
	r, size := rawjson.Escape(f.text[at:])
	if (r == escape || f.text[at] == escape) && isColourReset(f.text, at) {
		if f.firstColour < 0 {
			f.firstColour = at
		}
		f.lastColour = at
	}
	if size != len(`\u0000`) || r > 127 || !f.filter.letters[lower(r)] {
		return
	}
	first := runStart(f.text, at)
	for range gramReach - 1 {
		_, first = charBefore(f.text, first)
	}
	for i := max(f.respelt, first, at-escapeReach); i <= at; i++ {
		f.visitForms(i)
		f.visitValues(i)
	}
	f.respelt = at + size
}

func (f *finder) visitForms(at int) {
	if f.scanner == nil {
		return
	}
	below := func(word, limit uint64) uint64 { return (word - ones*limit) &^ word & highs }
	word, known := wordAt(f.text, at), ^uint64(0)
	broken := below(word, '"'+1)|below(wordAt(f.text, at+8), '"'+1) != 0
	if backslash := below(word^ones*'\\', 1); backslash&0x808080 != 0 {
		word, known = 0, 0xffffff
		for shift, i := 0, at; shift < 24; shift += 8 {
			var r rune
			r, i = char(f.text, i)
			word |= uint64(byte(r)) << shift
		}
	} else if backslash != 0 {
		known = (backslash&-backslash)>>7 - 1 // the bytes before it
	}
	group := f.scanner.groups[f.scanner.groupOf[hashHead(uint32(word))]]
	for i := range group {
		if t := &group[i]; (word^t.word)&t.mask&known == 0 && (!t.solid || !broken) {
			f.run(t.detect, at)
		}
	}
}

func (f *finder) run(detect func(*finder, []byte, int), at int) {
	f.origin = max(0, at-MaxSecret)
	detect(f, f.text[f.origin:min(len(f.text), at+MaxSecret)], at-f.origin)
}

// report records a hit, given in the positions of the detector's window.
func (f *finder) report(h hit) {
	h.start = f.origin + escapeStart(f.text[f.origin:], h.start)
	h.end += f.origin
	f.hits = append(f.hits, h)
}

// chars returns the characters of text[start:end]. They are good until the next call.
func (f *finder) chars(text []byte, start, end int) []byte {
	if !slices.Contains(text[start:end], '\\') {
		return text[start:end]
	}
	f.scratch = appendChars(f.scratch[:0], text, start, end)
	return f.scratch
}

func sortHits(hits []hit) {
	slices.SortFunc(hits, func(a, b hit) int {
		if a.start != b.start {
			return a.start - b.start
		}
		return cmp.Or(b.end-a.end, int(a.rank-b.rank), cmp.Compare(a.kind, b.kind))
	})
}

// separate makes sorted hits disjoint, in place, from position done on. A hit
// that reaches beyond an earlier one keeps the part that is left.
func separate(hits []hit, done int) []hit {
	kept := hits[:0]
	for _, h := range hits {
		if h.held && h.start < done && len(kept) > 0 {
			kept[len(kept)-1].held = true
		}
		if h.end > done {
			h.start, done = max(h.start, done), h.end
			kept = append(kept, h)
		}
	}
	return kept
}

// findAll returns the disjoint hits of a whole text, in order.
func (f *finder) findAll(text []byte) []hit {
	f.hits = f.hits[:0]
	f.find(text, 0, len(text))
	sortHits(f.hits)
	return separate(f.hits, 0)
}
