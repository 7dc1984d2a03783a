package scan

import (
	"io"
	"unicode/utf8"

	"agentctl/broker/config"
)

// maxCustom is the most characters that a user's pattern is shown.
const maxCustom = 1024

func customTriggers(kinds []config.Kind) ([]trigger, error) {
	var triggers []trigger
	for _, kind := range kinds {
		pattern, prefix, err := kind.Compile()
		if err != nil {
			return nil, err
		}
		triggers = append(triggers, trigger{literal: prefix, detect: func(f *finder, text []byte, at int) {
			if skipLiteral(text, at, prefix) < 0 || !startsWord(text, at) {
				return
			}
			if match := pattern.FindReaderIndex(&lineReader{text: text, at: at}); match != nil {
				f.report(hit{start: at, end: at + match[1], kind: kind.Name, rank: rankCustom})
			}
		}})
	}
	return triggers, nil
}

// A lineReader gives a pattern the characters up to the end of the line or of
// the string. Their sizes are those of their spellings, so that a match is
// measured in the original text.
type lineReader struct {
	text     []byte
	at, read int
}

func (l *lineReader) ReadRune() (r rune, size int, err error) {
	r, next := char(l.text, l.at)
	l.read++
	if r == endOfText || r == '\n' || r == '\r' || r == '"' || l.read > maxCustom {
		return 0, 0, io.EOF
	}
	size = next - l.at
	if size == 1 {
		r, size = utf8.DecodeRune(l.text[l.at:])
	}
	l.at += size
	return r, size, nil
}
