//go:build !amd64

package scan

func probe(words *[1 << 13]uint32, text []byte, found *[probeBatch]uint64) int {
	return probePortable(words, text, found)
}
