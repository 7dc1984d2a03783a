package scan

import (
	"bytes"
	"math/bits"
	"slices"
)

// findPersonal adds card numbers, social security numbers and e-mail
// addresses. They start with no literal, so the filter cannot find them.
func (f *finder) findPersonal(from, to int) {
	text := f.text
	if f.scanner.personal {
		f.findNumbers(from, to)
	}
	if !f.scanner.emails {
		return
	}
	for _, sign := range []string{"@", `\u0040`} {
		for i := from; i < to; i++ {
			n := bytes.Index(text[i:min(len(text), to+len(sign)-1)], []byte(sign))
			if n < 0 {
				break
			}
			i += n
			f.run(detectEmail, runStart(text, i))
		}
	}
}

// findNumbers looks closely only where digits are dense: each number has at
// least minDigits in its first 16 bytes, even if they are written as escapes.
func (f *finder) findNumbers(from, to int) {
	const minDigits = 7
	text := f.text
	count := func(at int) int {
		x := wordAt(text, at) ^ ones*'0'
		return bits.OnesCount64(^((x&^highs + ones*(0x80-10)) | x) & highs)
	}
	first, second := count(from), count(from+8)
	for base := from; base < to; base += 8 {
		third := count(base + 16)
		for i := base; first+second+third >= minDigits && i < min(to, base+8); i++ {
			if c := text[i]; c == '\\' || (isDigit(c) && (i == 0 || !alphanumeric[text[i-1]] || startsWord(text, i))) {
				f.run(detectNumber, i)
			}
		}
		first, second = second, third
	}
}

// detectNumber finds a card number or a social security number, by its groups of digits.
func detectNumber(f *finder, text []byte, at int) {
	end, n := digits.skip(text, at, 20)
	firstGroup := n == 3 || n == 4 || n >= 13
	if !firstGroup || !startsWord(text, at) || continuesNumber(charBefore, text, at) {
		return
	}
	var groups [4]int
	groups[0] = n
	separator, _ := char(text, end)
	for g := 1; g < len(groups) && n <= 6 && (separator == '-' || separator == ' '); g++ {
		r, next := char(text, end)
		stop, size := digits.skip(text, next, 7)
		if r != separator || size == 0 {
			break
		}
		end, groups[g] = stop, size
		if groups == [4]int{3, 2, 4} || (groups[1] == 6 && g == 2) {
			break
		}
	}
	if r, _ := char(text, end); alphanumeric.has(r) || continuesNumber(char, text, end) {
		return
	}
	var buffer [32]byte
	number := slices.DeleteFunc(appendChars(buffer[:0], text, at, end), func(c byte) bool { return !isDigit(c) })
	switch groups {
	case [4]int{3, 2, 4}:
		if separator == '-' && isSSN(string(number)) {
			f.report(hit{start: at, end: end, kind: "SSN", rank: rankForm})
		}
	case [4]int{4, 4, 4, 4}, [4]int{4, 6, 5}, [4]int{4, 6, 4}, [4]int{n}:
		if isCard(string(number)) {
			f.report(hit{start: at, end: end, kind: "CreditCard", rank: rankForm})
		}
	}
}

// continuesNumber reports whether a decimal point or dash, and then a digit or
// (as in a UUID) a letter, follow from i in the direction of step.
func continuesNumber(step func([]byte, int) (rune, int), text []byte, i int) bool {
	joint, i := step(text, i)
	beyond, _ := step(text, i)
	return (joint == '.' && digits.has(beyond)) || (joint == '-' && hexDigits.has(beyond))
}

// isSSN refuses the numbers that are never issued.
func isSSN(n string) bool {
	return n[:3] != "000" && n[:3] != "666" && n[0] != '9' && n[3:5] != "00" && n[5:] != "0000"
}

// cardRanges are the leading digits and the lengths that the networks issue.
var cardRanges = []struct {
	low, high         string
	shortest, longest int
}{
	{"4", "4", 16, 16},       // Visa
	{"51", "55", 16, 16},     // Mastercard
	{"2221", "2720", 16, 16}, // Mastercard
	{"34", "34", 15, 15},     // American Express
	{"37", "37", 15, 15},     // American Express
	{"6011", "6011", 16, 19}, // Discover
	{"644", "659", 16, 19},   // Discover
	{"3528", "3589", 16, 19}, // JCB
	{"300", "305", 14, 16},   // Diners Club
	{"36", "36", 14, 16},     // Diners Club
	{"38", "39", 14, 16},     // Diners Club
	{"62", "62", 16, 19},     // UnionPay
}

func isCard(number string) bool {
	sum := 0 // Luhn's check
	for i := range len(number) {
		d := int(number[len(number)-1-i]-'0') << (i % 2)
		sum += d/10 + d%10
	}
	for _, r := range cardRanges {
		if len(number) >= r.shortest && len(number) <= r.longest && number[:len(r.low)] >= r.low &&
			number[:len(r.low)] <= r.high {
			return sum%10 == 0
		}
	}
	return false
}

var (
	mailboxChars = classOf("0-9A-Za-z._%+-")
	domainChars  = classOf("0-9A-Za-z.-")
)

func detectEmail(f *finder, text []byte, at int) {
	start, n := mailboxChars.skipBack(text, at, 64)
	domainStart := skipLiteral(text, at, "@")
	if n == 0 || domainStart < 0 || string(f.chars(text, start, at)) == "git" {
		return
	}
	end, _ := domainChars.skip(text, domainStart, 253)
	end = trimEnd(text, domainStart, end, ".-")
	domain := f.chars(text, domainStart, end)
	dot := bytes.LastIndexByte(domain, '.')
	top := domain[dot+1:]
	if dot > 0 && len(top) >= 2 && !bytes.ContainsAny(top, "0123456789-") && !bytes.HasPrefix(domain, []byte("2x.")) {
		f.report(hit{start: start, end: end, kind: "Email", rank: rankForm})
	}
}
