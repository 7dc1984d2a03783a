package scan

import (
	"bytes"
	"strings"

	"agentctl/broker/scan/internal/formats"
)

// A token is a compiled row of the table of formats, with one of its marks.
type token struct {
	*formats.Format
	mark string
	rank rank
	lead []formats.Step
	body []formats.Step
}

func tokenTriggers() []trigger {
	var triggers []trigger
	for row := range formats.All {
		format := &formats.All[row]
		lead, body := formats.Steps(format.Lead), formats.Steps(format.Body)
		shortest := 0
		for _, step := range body {
			shortest += step.Min
		}
		for mark := range strings.FieldsSeq(format.Marks) {
			t := &token{format, mark, rankForm + rank(row), lead, body}
			triggers = append(triggers, trigger{
				literal: mark, detect: t.detect,
				exactCase: true, solid: len(mark)+shortest >= solidLength, after: (*class)(body[0].Has),
			})
		}
	}
	return triggers
}

func (t *token) detect(f *finder, text []byte, at int) {
	bodyStart := skipLiteral(text, at, t.mark)
	if bodyStart < 0 {
		return
	}
	// Most marks are the start of a word, which ends too soon.
	enough := min(t.body[0].Min, solidLength)
	if _, n := (*class)(t.body[0].Has).skip(text, bodyStart, enough); n < enough {
		return
	}
	start := at
	for _, s := range t.lead {
		var n int
		start, n = (*class)(s.Has).skipBack(text, at, s.Max)
		if n < s.Min {
			return
		}
	}
	// Telegram's own URLs put "bot" straight before the token.
	afterBot := t.lead != nil && bytes.HasSuffix(text[:start], []byte("bot"))
	if (!afterBot && !startsWord(text, start)) || t.repeats(text, at) {
		return
	}
	// A short mark after a dash or an underscore turns up by chance in long URL-safe base64.
	if t.Flags&formats.Random != 0 && len(t.mark) <= 4 && at >= 2 && (text[at-1] == '-' || text[at-1] == '_') {
		if r, _ := charBefore(text, at-1); alphanumeric.has(r) {
			return
		}
	}
	end, length := bodyStart, 0
	for _, s := range t.body {
		end, length = (*class)(s.Has).skip(text, end, s.Max)
		if length < s.Min {
			return
		}
	}
	if next, _ := char(text, end); alphanumeric.has(next) {
		return
	}
	// A full stop after a token ends the sentence.
	for last := t.body[len(t.body)-1]; length == 0 || (length > last.Min && last.Max > last.Min); length-- {
		r, previous := charBefore(text, end)
		if r != '.' {
			break
		}
		end = previous
	}
	body := f.chars(text, bodyStart, end)
	switch {
	case t.lead == nil && isFiller(body):
		return // an example
	case t.Flags&formats.Random != 0 && !hasRandomPart(body):
		return // a word that happens to start with the mark
	}
	if t.Flags&formats.Label != 0 {
		start = bodyStart
	}
	f.report(hit{start: start, end: end, kind: t.Kind, rank: t.rank, spreads: t.Flags&formats.Label != 0})
}

// repeats reports whether the same mark stands shortly before, with only the
// characters of a body in between. That one has read this text already, and
// reading it again for each mark would make "sk-sk-sk-..." slow.
func (t *token) repeats(text []byte, at int) bool {
	start := at
	for floor := max(0, at-256); start > floor && t.body[0].Has[text[start-1]]; {
		start--
		if text[start] == t.mark[0] && bytes.HasPrefix(text[start:], []byte(t.mark)) && startsWord(text, start) {
			return true
		}
	}
	return false
}
