// Package dotenv reads .env files, and others that assign a value to a name on
// each line. No error repeats a value.
package dotenv

import (
	"cmp"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentctl/broker/api"
)

// Text returns a file as UTF-8 with line feeds, however it was saved.
func Text(data []byte) string {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
}

// An Assignment is NAME=value or NAME: value.
type Assignment struct {
	Line        int
	Name, Value string
	// Written is the rest of the line as it stands, which programs read in different ways.
	Written string
}

// All yields the assignments of text in order, and goes on after an error. The
// Name is empty if the error is that the line has none.
func All(text string) iter.Seq2[Assignment, error] {
	return func(yield func(Assignment, error) bool) {
		p := parser{rest: text, values: map[string]string{}}
		line, counted := 1, 0
		for p.skipBlank(); p.rest != ""; p.skipBlank() {
			rest := p.rest
			start := len(text) - len(rest)
			line, counted = line+strings.Count(text[counted:start], "\n"), start
			a, err := p.assignment()
			a.Line = line
			if err != nil {
				_, p.rest, _ = strings.Cut(rest, "\n")
			}
			if !yield(a, err) {
				return
			}
		}
	}
}

type parser struct {
	rest   string
	values map[string]string
}

const spaces = " \t\u00a0"

func (p *parser) line() (line string) {
	line, p.rest, _ = strings.Cut(p.rest, "\n")
	return line
}

func (p *parser) skipBlank() {
	for p.rest = strings.TrimLeft(p.rest, spaces+"\n"); strings.HasPrefix(p.rest, "#"); p.rest = strings.TrimLeft(p.rest,
		spaces+"\n") {
		p.line()
	}
}

func (p *parser) assignment() (a Assignment, err error) {
	end := strings.IndexAny(p.rest, "=:\n")
	if end < 0 || p.rest[end] == '\n' {
		return a, errors.New("expected NAME=value")
	}
	words := strings.Fields(p.rest[:end])
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	separator := p.rest[end]
	p.rest = p.rest[end+1:]
	if len(words) != 1 || (separator == ':' && !strings.HasPrefix(p.rest, " ")) { // a sentence, or a bare URL
		return a, errors.New("expected NAME=value")
	}
	written, _, _ := strings.Cut(p.rest, "\n")
	a = Assignment{Name: words[0], Written: strings.TrimSpace(written)}
	a.Value, err = p.value()
	if err == nil {
		p.values[a.Name] = a.Value
	}
	return a, err
}

func (p *parser) value() (string, error) {
	start := strings.TrimLeft(p.rest, spaces)
	switch quote, _ := utf8.DecodeRuneInString(start); quote {
	case '"', '\'', '`':
		p.rest = start[1:]
		return p.quoted(byte(quote))
	case '“', '‘':
		return "", errors.New("the value starts with a curly quote; use a straight one")
	}
	line := p.line()
	for _, comment := range []string{" #", "\t#"} {
		line, _, _ = strings.Cut(line, comment)
	}
	return p.expand(strings.TrimSpace(line), false)
}

func (p *parser) quoted(quote byte) (string, error) {
	end := 0
	for ; end < len(p.rest) && p.rest[end] != quote; end++ {
		if quote == '"' && p.rest[end] == '\\' {
			end++
		}
	}
	if end >= len(p.rest) {
		return "", errors.New("the quote is never closed")
	}
	value := p.rest[:end]
	p.rest = p.rest[end+1:]
	if after := strings.Trim(p.line(), spaces+";"); after != "" && after[0] != '#' {
		return "", errors.New("there is text after the closing quote")
	}
	if quote != '"' {
		return value, nil
	}
	return p.expand(value, true)
}

// expand replaces ${NAME} with an earlier value, and reads escapes if asked to.
// A lone $ is common in passwords, so it stays unless it names an earlier value.
func (p *parser) expand(s string, escapes bool) (string, error) {
	var out strings.Builder
	for s != "" && out.Len() <= api.MaxSecretSize {
		switch {
		case escapes && len(s) > 1 && s[0] == '\\' && strings.IndexByte(`nrt"\$`, s[1]) >= 0:
			out.WriteByte("\n\r\t\"\\$"[strings.IndexByte(`nrt"\$`, s[1])])
			s = s[2:]
			continue
		case strings.HasPrefix(s, "$("):
			return "", errors.New("the value runs a command; put it in single quotes if it is meant as written")
		case strings.HasPrefix(s, "${") && strings.Contains(s, "}"):
			reference, rest, _ := strings.Cut(s[2:], "}")
			name, fallback, hasFallback := strings.Cut(reference, ":-")
			value, known := p.values[name]
			if !known && !hasFallback {
				return "", errors.New(
					"the value names a variable that no earlier line sets; put it in single quotes if it is meant as written")
			}
			out.WriteString(cmp.Or(value, fallback))
			s = rest
			continue
		case s[0] == '$':
			rest := strings.TrimLeft(s[1:], letters+digits+"_")
			if value, known := p.values[s[1:len(s)-len(rest)]]; known {
				out.WriteString(value)
				s = rest
				continue
			}
		}
		out.WriteByte(s[0])
		s = s[1:]
	}
	return out.String(), nil
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)
