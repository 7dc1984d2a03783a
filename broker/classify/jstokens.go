package classify

import "strings"

// A token is a piece of JavaScript: a name, a number, a string or one byte of punctuation.
type token struct {
	kind byte // 'n' for a name or number, 's' for a string, 'r' for a regular expression, or the punctuation
	text string
}

// A lexer splits JavaScript into tokens. A template becomes the sum that it stands for.
type lexer struct {
	*reader
	whole, source string // the script, and what is left of it
	tokens        []token
	ended         string // what ended the last string
	// unsure is set by a slash that only a full parser could tell from division.
	unsure bool
}

func (l *lexer) emit(kind byte, text string) { l.tokens = append(l.tokens, token{kind, text}) }

// scan reads to the end, or in a template to the brace that closes a substitution.
func (l *lexer) scan(inTemplate bool) {
	for depth := 0; l.source != "" && l.step(); {
		b := l.source[0]
		switch {
		case b <= ' ':
			l.source = strings.TrimLeftFunc(l.source, func(r rune) bool { return r <= ' ' })
		case strings.HasPrefix(l.source, "//"):
			l.source = strings.TrimLeftFunc(l.source,
				func(r rune) bool { return !strings.ContainsRune("\n\r\u2028\u2029", r) })
		case strings.HasPrefix(l.source, "/*"):
			_, l.source, _ = strings.Cut(l.source[2:], "*/")
		case b == '/' && l.startsValue():
			l.emit('r', l.until("/"))
		case b == '"' || b == '\'':
			l.emit('s', decodeString(l.until(string(b))))
		case b == '`':
			l.template()
		case isNameByte(b) && b < 0x80:
			n := strings.IndexFunc(l.source, func(r rune) bool { return r >= 0x80 || !isNameByte(byte(r)) })
			if n < 0 {
				n = len(l.source)
			}
			l.emit('n', l.source[:n])
			l.source = l.source[n:]
		default:
			l.source = l.source[1:]
			switch b {
			case '{':
				depth++
			case '}':
				depth--
				if depth < 0 && inTemplate {
					return
				}
			}
			l.emit(b, "")
		}
	}
}

// startsValue reports whether a slash here opens a regular expression.
func (l *lexer) startsValue() bool {
	if len(l.tokens) == 0 {
		return true
	}
	last := l.tokens[len(l.tokens)-1]
	line, _, _ := strings.Cut(l.source[:min(len(l.source), 4096)], "\n")
	if strings.IndexByte(")}+-", last.kind) >= 0 && strings.ContainsAny(line, "'\"`*") {
		l.unsure = true
	}
	if last.kind == 'n' {
		return among("return typeof case in of void delete await yield else do", last.text)
	}
	return strings.IndexByte("sr)]}", last.kind) < 0
}

// until skips one byte, and returns what lies before the next unescaped end, which it also skips.
func (l *lexer) until(ends ...string) string {
	inClass := false
	for i := 1; i < len(l.source); i++ {
		if l.source[i] == '\\' {
			i++
			continue
		}
		if ends[0] == "/" {
			inClass = l.source[i] == '[' || (inClass && l.source[i] != ']')
		}
		for _, end := range ends {
			if !inClass && strings.HasPrefix(l.source[i:], end) {
				text := l.source[1:i]
				l.source = l.source[i+len(end):]
				l.ended = end
				return text
			}
		}
	}
	text := l.source[1:]
	l.source, l.ended = "", ""
	return text
}

func (l *lexer) template() {
	decode := decodeString
	if n := len(l.tokens); n >= 3 && l.tokens[n-3].text == "String" && l.tokens[n-1].text == "raw" {
		l.tokens, decode = l.tokens[:n-3], func(s string) string { return s }
	}
	l.emit('(', "")
	for {
		l.emit('s', decode(l.until("`", "${")))
		if l.ended != "${" || l.refused {
			break
		}
		l.emit('+', "")
		l.emit('(', "")
		l.nested(func() { l.scan(true) })
		l.emit(')', "")
		l.emit('+', "")
		l.source = l.whole[max(0, len(l.whole)-len(l.source)-1):] // from the closing brace
	}
	l.emit(')', "")
}

// decodeString decodes a string's escapes, of which JavaScript has a few more than the shell.
func decodeString(text string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found || after == "" {
			return b.String()
		}
		size := 1
		switch code, _, closed := strings.Cut(after[:min(len(after), 12)], "}"); {
		case strings.HasPrefix(code, "u{") && closed:
			size = len(code) + 1
			b.WriteString(unescape(`\U` + code[2:]))
		case after[0] == 'u' || after[0] == 'x':
			size = min(len(after), 3+2*strings.Count(after[:1], "u"))
			b.WriteString(unescape(`\` + after[:size]))
		case strings.IndexByte("bfnrtv0", after[0]) >= 0:
			b.WriteString(unescape(`\` + after[:1]))
		case after[0] != '\n':
			b.WriteByte(after[0])
		}
		text = after[size:]
	}
}
