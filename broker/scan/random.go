package scan

import "bytes"

// followers lists, for each letter, the letters that commonly follow it in
// English and in the names that programmers write.
var followers = [26]string{
	"bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklorstuy", "abdeilorsuy", "abcdefgilmnpqrstvwxy", "aefilortuy",
	"aeghilnorsu", "aeimortu", "abcdefgklmnoprstvxz", "aeosu", "aeis", "adefilostuy", "abdeilmopsu",
	"acdefgiklnopstuvy", "abcdefgiklmnoprstuvwx", "adehiloprstu", "lu", "acdefgiklmnoprstuvy",
	"acehiklmopqstuy", "acehilmoprstuy", "abcdefgilmnprst", "aeio", "aehinors", "aceipt", "elmnopst", "aeio",
}

// usualPairs is followers as a table.
var usualPairs = func() (pairs [26][26]bool) {
	for first, seconds := range followers {
		for _, second := range seconds {
			pairs[first][second-'a'] = true
		}
	}
	return pairs
}()

// surprises counts the neighbouring letters and digits of value, and how many
// of those pairs a name made of words would not have. A name scores about one
// in ten, and random text of any alphabet about one in two.
func surprises(value []byte) (odd, pairs int) {
	for i := 1; i < len(value); i++ {
		a, b := value[i-1], value[i]
		if !alphanumeric[a] || !alphanumeric[b] {
			continue
		}
		pairs++
		switch {
		case isDigit(a) != isDigit(b):
			odd++
		case isDigit(a):
			if i >= 4 && isDigit(value[i-2]) && isDigit(value[i-3]) && isDigit(value[i-4]) && i%2 == 0 {
				odd++ // longer than a year or a bit size
			}
		case isLower(a) && isUpper(b):
			// A new word, unless it or the one before is too short to be one.
			if i < 2 || i+2 >= len(value) || !isLower(value[i-2]) || !isLower(value[i+1]) || !isLower(value[i+2]) {
				odd++
			}
		case !usualPairs[lower(a)-'a'][lower(b)-'a']:
			odd++
		case isUpper(a) && isLower(b) && i >= 2 && isUpper(value[i-2]):
			odd++
		}
	}
	return odd, pairs
}

// isRandom reports whether value reads as chance rather than as words.
func isRandom(value []byte) bool {
	odd, pairs := surprises(value[:min(len(value), 256)])
	return odd >= 3 && odd*100 >= pairs*28 && distinct(value) >= min(len(value)/2, 8)
}

// hasRandomPart is the lenient test for what follows a vendor's mark, which may
// hold words too, as in "api03-" or "dev-".
func hasRandomPart(value []byte) bool {
	odd, pairs := surprises(value[:min(len(value), 256)])
	return odd >= 3 && odd*100 >= pairs*22
}

func distinct(value []byte) int {
	var seen [4]uint64
	n := 0
	for _, c := range value[:min(len(value), 64)] {
		n += int(^seen[c>>6] >> (c & 63) & 1)
		seen[c>>6] |= 1 << (c & 63)
	}
	return n
}

// isFiller reports whether value is mostly the x's or zeros that documentation
// puts where a secret goes.
func isFiller(value []byte) bool {
	value = value[:min(len(value), 64)]
	n := 0
	for _, c := range value {
		if filler[c] {
			n++
		}
	}
	return n*3 > len(value)*2
}

var filler = classOf("xX0*")

func isHexText(value []byte) bool {
	return !bytes.ContainsFunc(value, func(r rune) bool { return !hexDigits.has(r) && r != '-' })
}
