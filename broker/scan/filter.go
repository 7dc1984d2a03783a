package scan

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// A filter finds the few positions at which one of many literals may start.
//
// It hashes the four bytes at every second position into a Bloom filter, so
// each literal is entered twice: as it looks at an even position, and at an odd
// one. Bytes are folded to six bits, which ignores case and keeps the number of
// entries small where a short literal leaves a byte open.
type filter struct {
	words [1 << 13]uint32
	// heads says, by a hash of three bytes, which searches have a literal that starts so.
	heads [1 << headBits]search
	// letters are the characters that occur in the first gramReach of any literal, in lower case.
	letters [128]bool
}

// A search is a set of the things that can start at a position.
type search uint8

const (
	forForms  search = 1 << iota // a trigger of the Scanner
	forValues                    // an exact value
	forEscape                    // \u00XX or a colour code, which may hide the start of either
)

const (
	fold       = 0x5f5f5f5f
	multiplier = 0x32973f6d // any odd number is correct; this one lets few common grams of source text through
	headBits   = 14
	gramReach  = 5 // how much of a literal the filter knows
	probeBlock = 32
)

func hashGram(gram uint32) uint32 { return (gram & fold) * multiplier }

func hashHead(gram uint32) uint32 { return hashGram(gram&0xffffff) >> (32 - headBits) }

// For testing the eight bytes of a word at once.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// wordAt returns the eight bytes at i, with zeros past the end.
func wordAt(text []byte, i int) uint64 {
	if i+8 <= len(text) {
		return binary.LittleEndian.Uint64(text[i:])
	}
	var rest [8]byte
	copy(rest[:], text[min(i, len(text)):])
	return binary.LittleEndian.Uint64(rest[:])
}

func gramAt(text []byte, i int) uint32 { return uint32(wordAt(text, i)) }

// add enters a literal of at least three bytes, and the spellings that JSON has
// for its slashes, tabs and quotes. If it is short, the bytes that may stand after it are
// entered with it.
func (f *filter) add(literal string, after *class, s search) {
	literal = literal[:min(len(literal), gramReach)]
	for _, c := range []byte(literal) {
		f.letters[lower(c)&127] = true
	}
	f.addGrams([]byte(literal), after, s)
	for _, spelling := range [...][2]string{
		{"/", `\/`}, {"/", `\\/`}, {"/", `\\\/`}, {"\t", `\t`}, {"\t", `\\t`}, {`"`, `\"`}, {`"`, `\\\"`},
	} {
		if strings.Contains(literal, spelling[0]) {
			f.addGrams([]byte(strings.ReplaceAll(literal, spelling[0], spelling[1])), after, s)
		}
	}
}

func (f *filter) addGrams(literal []byte, after *class, s search) {
	gram := gramAt(literal, 0)
	f.heads[hashHead(gram)] |= s
	switch len(literal) {
	case 3:
		f.setOpen(gram, after, 24)
		f.setOpen(gram<<8, nil, 0)
	case 4:
		f.set(gram)
		f.setOpen(gram>>8, after, 24)
	default:
		f.set(gram)
		f.set(gramAt(literal, 1))
	}
}

// setOpen enters gram with each byte of the class at shift, or any byte if it
// is nil. A backslash is always among them, since it may start any character.
func (f *filter) setOpen(gram uint32, open *class, shift int) {
	for c := range uint32(128) {
		if open == nil || open[c] || c == '\\' {
			f.set(gram | c<<shift)
		}
	}
}

func (f *filter) set(gram uint32) {
	h := hashGram(gram)
	f.words[h>>19] |= 1<<31>>(h>>14&31) | 1<<31>>(h>>9&31)
}

// probePortable tests the even positions of each whole block of text, which
// has two more bytes at its end. For each block with a match it stores the
// block's offset above a mask of positions, and it returns how many it stored.
func probePortable(words *[1 << 13]uint32, text []byte, found *[probeBatch]uint64) int {
	n := 0
	for at := 0; at+probeBlock+2 <= len(text); at += probeBlock {
		block := (*[probeBlock + 2]byte)(text[at:])
		var mask uint32
		for i := probeBlock - 2; i >= 0; i -= 2 {
			h := hashGram(binary.LittleEndian.Uint32(block[i:]))
			w := words[h>>19]
			mask = mask<<2 | (w<<(h>>14&31))&(w<<(h>>9&31))>>31
		}
		if mask != 0 {
			found[n] = uint64(at)<<32 | uint64(mask)
			n++
		}
	}
	return n
}

// probeBatch is the most blocks that one call of probe is given.
const probeBatch = 128

// each calls visit, in order, for at least every position in [from, to) at which a literal starts.
func (f *filter) each(text []byte, from, to int, visit func(at int, s search)) {
	var found [probeBatch]uint64
	next := from // the first position not yet looked at
	base := from
	for base <= to {
		blocks := min(probeBatch, (to-base)/probeBlock+1, (len(text)-base-2)/probeBlock)
		if blocks <= 0 {
			for at := max(next, base-1); at < to; at++ {
				if s := f.heads[hashHead(gramAt(text, at))]; s != 0 {
					visit(at, s)
				}
			}
			return
		}
		for _, entry := range found[:probe(&f.words, text[base:base+blocks*probeBlock+2], &found)] {
			for mask := uint32(entry); mask != 0; mask &= mask - 1 {
				// A literal starts at the gram, or a byte to either side. One word
				// holds all three answers, since a branch for each is seldom predicted.
				first := max(0, base+int(entry>>32)+bits.TrailingZeros32(mask)-1)
				w := wordAt(text, first)
				heads := uint32(f.heads[hashHead(uint32(w))]) |
					uint32(f.heads[hashHead(uint32(w>>8))])<<8 |
					uint32(f.heads[hashHead(uint32(w>>16))])<<16
				for heads != 0 {
					shift := bits.TrailingZeros32(heads) &^ 7
					if at := first + shift/8; at >= next && at < to {
						next = at + 1
						visit(at, search(heads>>shift))
					}
					heads &^= 0xff << shift
				}
			}
		}
		base += blocks * probeBlock
	}
}
