// Package trail presents the audit chain to people: filters, log lines, CSV
// and the HTML report. Text in a record may be an agent's, and stays text in each.
package trail

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/audit"
)

// A Filter chooses records. Every field that is set must match.
type Filter struct {
	Decision action.Verdict
	Event    audit.Event
	Run      string // the start of an ID
	Rule     string
	Host     string // in lower case
	Tool     string
	Text     string // somewhere in the action's text, the reason or the note
	Since    time.Time
	Until    time.Time
}

// Match reports whether the filter keeps r.
func (f *Filter) Match(r *audit.Record) bool {
	a := actionOf(r)
	toHost := func(p action.Part) bool { return p.Host == f.Host }
	return (f.Decision == "" || r.Decision == f.Decision) &&
		(f.Event == "" || r.Event == f.Event) &&
		(f.Rule == "" || r.Rule == f.Rule) &&
		(f.Tool == "" || a.Tool == f.Tool) &&
		(f.Host == "" || r.Host == f.Host || slices.ContainsFunc(a.Parts, toHost)) &&
		strings.HasPrefix(r.Run, f.Run) &&
		(strings.Contains(a.Text, f.Text) || strings.Contains(r.Reason, f.Text) || strings.Contains(r.Note, f.Text)) &&
		f.inTime(r.Time)
}

// String says what the filter keeps, or is empty if that is everything.
func (f *Filter) String() string {
	when := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return stamp(t)
	}
	var terms []string
	for _, term := range [][2]string{
		{"decision", string(f.Decision)}, {"event", string(f.Event)}, {"run", f.Run}, {"rule", f.Rule}, {"host", f.Host},
		{"tool", f.Tool}, {"text", f.Text}, {"since", when(f.Since)}, {"until", when(f.Until)},
	} {
		if term[1] != "" {
			terms = append(terms, term[0]+" "+term[1])
		}
	}
	return strings.Join(terms, ", ")
}

func (f *Filter) inTime(t time.Time) bool {
	return !t.Before(f.Since) && (f.Until.IsZero() || t.Before(f.Until))
}

// Prefilter returns a test that every line of a matching record passes, and
// that rejects most others far faster than they can be decoded.
func (f *Filter) Prefilter() func(line []byte) bool {
	var needles [][]byte
	for _, field := range [][2]string{
		{`"decision":"`, string(f.Decision)}, {`"event":"`, string(f.Event)}, {`"run":"`, f.Run},
		{`"rule":"`, f.Rule}, {`"host":"`, f.Host}, {`"tool":"`, f.Tool}, {"", f.Text},
	} {
		// Only as much of a value as JSON spells in one way.
		value := field[1]
		if i := strings.IndexFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }); i >= 0 {
			value = value[:i]
		}
		if value != "" {
			// Without the opening quote, which is too common to search for quickly.
			needles = append(needles, []byte(strings.TrimPrefix(field[0], `"`)+value))
		}
	}
	timed := !f.Since.IsZero() || !f.Until.IsZero()
	return func(line []byte) bool {
		for _, needle := range needles {
			if !bytes.Contains(line, needle) {
				return false
			}
		}
		if !timed {
			return true
		}
		_, rest, _ := bytes.Cut(line, []byte(`"time":"`))
		stamp, _, _ := bytes.Cut(rest, []byte(`"`))
		var t time.Time
		return t.UnmarshalText(stamp) != nil || f.inTime(t)
	}
}

// runOf reads a line's run, without decoding the rest.
func runOf(line []byte) string {
	_, rest, _ := bytes.Cut(line, []byte(`,"run":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(id)
}

// startsNested reports whether the line may be the start of a run inside another.
func startsNested(line []byte) bool { return bytes.Contains(line, []byte(insideRun)) }

// actionOf returns r's action, or an empty one.
func actionOf(r *audit.Record) *action.Action {
	if r.Action == nil {
		return new(action.Action)
	}
	return r.Action
}
