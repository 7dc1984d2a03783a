package sensorlink

import (
	"strings"
	"unicode"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
)

// MaxText is how much of a command line or a path is recorded, after redaction.
const MaxText = 4096

const via = "sensor"

func (l *Link) gap(run *authority.Run, why string) {
	l.note(run, &action.Observation{Kind: action.SawGap, Error: why})
}

func (l *Link) note(run *authority.Run, o *action.Observation) {
	blind := o.Kind == action.SawGap || o.Kind == action.SawLoss
	// It has happened already, so a chain that cannot be written changes nothing.
	_ = l.broker.Engine.Note(run, audit.Record{
		Event: audit.EventSensor, Claim: audit.Observed, Via: via, Sensor: o, Note: o.String(), Unmeasured: blind,
	})
}

func (l *Link) record(s *api.Sighting) {
	l.mu.Lock()
	run := l.runs[s.Run]
	l.mu.Unlock()
	switch {
	case run != nil:
		l.note(run, redacted(s, maskOf(run)))
	case s.Run == "" && s.Observation.Kind == action.SawUnmanaged:
		if scanner, err := l.broker.Scanner(action.Recommended); err == nil {
			l.note(nil, redacted(s, scanner.NewSession(l.broker.Values).Mask))
		}
	}
}

// maskOf also hides what only a run's own processes would put in an argument:
// the values that it was given, and its authority, which is in HTTPS_PROXY.
func maskOf(run *authority.Run) func(string) string {
	const shortest = 8 // as a setting such as "1" is no secret
	var pairs []string
	for r := range run.Lineage() {
		pairs = append(pairs, r.Capability, "[REDACTED:Capability]", r.Token, "[REDACTED:RunToken]")
	}
	for _, value := range run.Spec.Given {
		if len(value) >= shortest {
			pairs = append(pairs, value, "[REDACTED:Given]")
		}
	}
	return func(text string) string {
		for i := 0; i < len(pairs); i += 2 {
			text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
		}
		return run.Secrets.Mask(text)
	}
}

// redacted returns the observation with no secret in it.
func redacted(s *api.Sighting, mask func(string) string) *action.Observation {
	o := s.Observation
	o.Command = commandLine(s.Args, s.Cut, mask)
	texts := []*string{&o.Program, &o.Target, &o.To, &o.Command}
	for i := range o.Groups {
		texts = append(texts, &o.Groups[i].Name)
	}
	for _, text := range texts {
		if *text == "" {
			continue
		}
		*text = mask(*text)
		if len(*text) > MaxText {
			*text = (*text)[:MaxText] + "…"
		}
		*text = strings.ToValidUTF8(*text, "\uFFFD")
	}
	return &o
}

// commandLine masks each argument before quoting could disguise it. The whole is
// to be masked again, since one argument can say that the next is a password.
func commandLine(args []string, cut bool, mask func(string) string) string {
	words := make([]string, 0, len(args)+1)
	for _, arg := range args {
		arg = mask(arg)
		if arg == "" || strings.ContainsFunc(arg, needsQuotes) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	if cut {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}

func needsQuotes(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune(`'"\$;&|<>()`+"`", r)
}
