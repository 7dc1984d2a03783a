// Package view writes for a terminal. Whatever came from an agent goes through
// Text or Block, so that it can neither move the cursor nor hide itself.
package view

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"agentctl/broker/audit"
)

// Text makes s one line of visible characters. Controls, line breaks, invalid
// bytes and characters that are invisible or reorder text appear as escapes.
func Text(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case audit.Visible(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return out.String()
}

// Block is Text for several lines. Each starts with prefix, so that none can
// pass for a line of ours.
func Block(prefix, s string) string {
	lines := strings.Split(strings.TrimSuffix(s, "\n"), "\n")
	for i, line := range lines {
		lines[i] = prefix + Text(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

// Clip is Text, cut to at most width characters with an ellipsis.
func Clip(s string, width int) string {
	runes := []rune(Text(s[:min(len(s), (width+1)*utf8.UTFMax)]))
	if len(runes) <= width {
		return string(runes)
	}
	return string(runes[:max(width-1, 0)]) + "…"
}

// Count is a number with its noun.
func Count[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
