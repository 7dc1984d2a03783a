// Package adopt reads the credentials that a user already has, for the vault:
// .env files, and the logins of gh, git and npm. No error repeats a value.
package adopt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentctl/broker/api"
)

// MaxFile is the size of the largest .env file.
const MaxFile = 1 << 20

// usualHosts binds the variables whose name says what they are for.
var usualHosts = []struct{ names, hosts string }{
	{"GITHUB_TOKEN GH_TOKEN", "api.github.com github.com uploads.github.com"},
	{"ANTHROPIC_API_KEY", "api.anthropic.com"},
	{"OPENAI_API_KEY", "api.openai.com"},
	{"GEMINI_API_KEY", "generativelanguage.googleapis.com"},
}

// Dotenv reads a .env file. Of two assignments to one name the later counts.
// The names that have no value are returned in empty.
func Dotenv(name string, r io.Reader) (secrets []api.Secret, empty []string, err error) {
	text, err := readText(name, r)
	if err != nil {
		return nil, nil, err
	}
	p := dotenv{rest: text, values: map[string]string{}}
	for p.skipBlank(); p.rest != ""; p.skipBlank() {
		start := len(text) - len(p.rest)
		if err := p.assignment(); err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", name, 1+strings.Count(text[:start], "\n"), err)
		}
	}
	for _, name := range p.names {
		s := api.Secret{SecretInfo: api.SecretInfo{Name: name}, Value: p.values[name]}
		if s.Value == "" {
			empty = append(empty, name)
			continue
		}
		s.Setting = isSetting(name, s.Value)
		for _, row := range usualHosts {
			if slices.Contains(strings.Fields(row.names), name) {
				s.Hosts = strings.Fields(row.hosts)
			}
		}
		secrets = append(secrets, s)
	}
	return secrets, empty, nil
}

func readText(name string, r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxFile+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxFile {
		return "", fmt.Errorf("%s is over the limit of %d MiB", name, MaxFile>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

// Value reads one secret's value. The line ending after a single line is no part of it.
func Value(r io.Reader) (string, error) {
	value, err := readText("the value", r)
	if line := strings.TrimRight(value, "\n"); !strings.Contains(line, "\n") {
		value = line
	}
	return value, cmp.Or(err, checkValue(value))
}

func checkValue(value string) error {
	switch {
	case len(value) > api.MaxSecretSize:
		return fmt.Errorf("the value is over the limit of %d KiB", api.MaxSecretSize>>10)
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return errors.New("the value is not UTF-8 text")
	}
	return nil
}

type dotenv struct {
	rest   string
	names  []string
	values map[string]string
}

const spaces = " \t\u00a0"

func (p *dotenv) line() (line string) {
	line, p.rest, _ = strings.Cut(p.rest, "\n")
	return line
}

func (p *dotenv) skipBlank() {
	for p.rest = strings.TrimSpace(p.rest); strings.HasPrefix(p.rest, "#"); p.rest = strings.TrimSpace(p.rest) {
		p.line()
	}
}

func (p *dotenv) assignment() error {
	end := strings.IndexAny(p.rest, "=:\n")
	if end < 0 || p.rest[end] == '\n' {
		return errors.New("expected NAME=value")
	}
	words := strings.Fields(p.rest[:end])
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || !api.IsSecretName(words[0]) {
		return errors.New("expected NAME=value, with only letters, digits and _ in the name")
	}
	name, separator := words[0], p.rest[end]
	p.rest = p.rest[end+1:]
	if separator == ':' && !strings.HasPrefix(p.rest, " ") {
		return errors.New("expected NAME=value") // a bare URL, say
	}
	value, err := p.value()
	if err := cmp.Or(err, checkValue(value)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if _, seen := p.values[name]; !seen {
		p.names = append(p.names, name)
	}
	p.values[name] = value
	if len(p.names) > api.MaxSecrets {
		return fmt.Errorf("the vault's limit is %d secrets", api.MaxSecrets)
	}
	return nil
}

func (p *dotenv) value() (string, error) {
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

func (p *dotenv) quoted(quote byte) (string, error) {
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
func (p *dotenv) expand(s string, escapes bool) (string, error) {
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

// settingWords end the names of variables that configure, and hold no secret.
const settingWords = "ENV ENVIRONMENT MODE DEBUG LEVEL HOST HOSTNAME PORT REGION NAME USER USERNAME " +
	"LOCALE LANG TZ TIMEZONE DRIVER CONNECTION ENABLED TIMEOUT VERSION DIR"

// isSetting reports whether both the name and the value are plainly no secret.
func isSetting(name, value string) bool {
	last := strings.ToUpper(name[strings.LastIndexByte(name, '_')+1:])
	if slices.Contains(strings.Fields(settingWords), last) {
		return len(value) < 20 && !strings.ContainsAny(value, "@=")
	}
	u, err := url.Parse(value)
	return err == nil && strings.HasPrefix(u.Scheme, "http") && strings.TrimSuffix(value, "/") == u.Scheme+"://"+u.Host
}
