package scan

import "golang.org/x/sys/cpu"

func probe(words *[1 << 13]uint32, text []byte, found *[probeBatch]uint64) int {
	if cpu.X86.HasAVX2 {
		return probeAVX2(words, text, found)
	}
	return probePortable(words, text, found)
}

// probeAVX2 is probePortable, for a text of 1 to probeBatch blocks.
//
//go:noescape
func probeAVX2(words *[1 << 13]uint32, text []byte, found *[probeBatch]uint64) int
