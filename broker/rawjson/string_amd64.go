package rawjson

import "golang.org/x/sys/cpu"

func skipPlain(data []byte, i int) int {
	// Most strings are short names, which end before the vectors are set up.
	if end := skipPlainPortable(data[:min(len(data), i+16)], i); end == len(data) || data[end] == '"' {
		return end
	}
	if cpu.X86.HasAVX2 && i+64 <= len(data) {
		i = skipPlainAVX2(data, i)
	}
	return skipPlainPortable(data, i)
}

// skipPlainAVX2 is skipPlainPortable, but also steps over the escapes that are
// common in text: \" \\ \/ \n \r \t. It may stop early near the end of data,
// though never inside an escape.
//
//go:noescape
func skipPlainAVX2(data []byte, i int) int
