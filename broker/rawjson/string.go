package rawjson

import (
	"encoding/binary"
	"math/bits"
)

// stringEnd checks a string whose content starts at i. It returns the position
// after the closing quote, or the place of the fault.
func stringEnd(data []byte, i int) (int, bool) { return stringEndWith(skipPlain, data, i) }

func stringEndWith(skip func([]byte, int) int, data []byte, i int) (int, bool) {
	for {
		i = skip(data, i)
		if i < len(data) && data[i] == '"' {
			return i + 1, true
		}
		for ok := true; ok; ok = i < len(data) && data[i] == '\\' {
			size := escapeSize(data[i:])
			if size == 0 {
				return i, false
			}
			i += size
		}
	}
}

var hexDigits = func() (set [256]uint8) {
	for _, c := range "0123456789abcdefABCDEF" {
		set[c] = 1
	}
	return set
}()

// escapeSize is the size that Escape gives, with each half of a pair counted alone.
func escapeSize(b []byte) int {
	switch {
	case len(b) < 2 || b[0] != '\\':
		return 0
	case b[1] == 'u' && len(b) >= 6:
		return 6 * int(hexDigits[b[2]]&hexDigits[b[3]]&hexDigits[b[4]]&hexDigits[b[5]])
	case shortEscapes[b[1]] != 0:
		return 2
	}
	return 0
}

// skipPlainPortable returns the first position from i on that holds a quote, a
// backslash or a control character, or the end of data.
func skipPlainPortable(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i:])
		if special := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ')) &^ w & highs; special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}
