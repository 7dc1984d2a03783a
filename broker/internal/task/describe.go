package task

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/internal/grant"
)

// action is the question that a task puts. Its one part carries the digest of
// all that is approved, so an approval that is kept holds for nothing else.
func (t *task) action() (action.Action, error) {
	l := t.launch
	pinned, err := json.Marshal(struct {
		Spec   api.TaskSpec
		Beside bool
		Pin    api.Pin
		Terms  []grant.Terms
	}{l.Spec, l.Beside, l.Pin, t.terms})
	if err != nil {
		return action.Action{}, err
	}
	plain := append([]string{filepath.Base(l.Spec.Command[0])}, l.Spec.Command[1:]...)
	return action.Action{Kind: action.Task, Text: t.describe(), Parts: []action.Part{{
		Type: action.CredentialAccess, Scope: action.Remote, Tier: action.Visible,
		Command: words(plain), Context: fmt.Sprintf("pin %x", sha256.Sum256(pinned)),
		Marks: []action.Mark{action.ReleasesValue}, Evidence: "uses " + strings.Join(l.Spec.Secrets, ", "),
	}}}, nil
}

// describe is what a person approves. Every word that an agent chose is quoted
// onto one line, so it cannot add a line of its own.
func (t *task) describe() string {
	spec, pin := &t.launch.Spec, &t.launch.Pin
	lines := []string{words(spec.Command)}
	add := func(label, text string) { lines = append(lines, fmt.Sprintf("  %-12s%s", label, text)) }
	file := func(label string, f api.PinnedFile) {
		if f.SHA256 == "" {
			return
		}
		add(label, word(f.Path)+when(f.Exposed, " (an agent can write here)"))
		add("", "sha256 "+word(f.SHA256))
	}
	for _, term := range t.terms {
		add("uses", describeTerms(term, spec.Direct))
	}
	if spec.Direct {
		add("delivery", "DIRECT: the command gets the real value in its environment, and can keep it")
	} else {
		add("delivery", "proxy: the command gets a stand-in, and never the real value")
	}
	file("executable", pin.Executable)
	for _, f := range pin.Scripts {
		file("script", f)
	}
	for _, f := range pin.Loads {
		file("reads", f)
	}
	if len(pin.Argv) != len(spec.Command) {
		add("runs as", words(pin.Argv))
	}
	add("directory", word(pin.Dir))
	add("environment", words(pin.Env))
	for _, variable := range spec.Env {
		if !t.launch.Beside { // the user's own, and perhaps a credential
			variable, _, _ = strings.Cut(variable, "=")
		}
		add("also set", word(variable))
	}
	if len(pin.Options) > 0 {
		add("sandbox", words(pin.Options))
	}
	add("not pinned", "libraries, subprocesses and other files are outside the pin; so is standard input"+
		when(t.launch.Beside, ", which the agent supplies"))
	return strings.Join(lines, "\n")
}

func describeTerms(term grant.Terms, direct bool) string {
	s := term.Scope
	parts := []string{term.Secret.Name}
	if !direct {
		parts[0] += " for " + cmp.Or(strings.Join(s.Methods, ", "), "any request") + " to " + strings.Join(s.Hosts, ", ") +
			when(len(s.Paths) > 0, " under "+strings.Join(s.Paths, ", ")) +
			when(len(s.Services) > 0, " for "+strings.Join(s.Services, ", ")) +
			when(len(s.Regions) > 0, " in "+strings.Join(s.Regions, ", "))
		if s.Requests > 0 {
			parts = append(parts, fmt.Sprintf("up to %d requests", s.Requests))
		}
		if s.Connections > 0 {
			parts = append(parts, fmt.Sprintf("%d connections", s.Connections))
		}
	}
	if s.LifetimeSecs == 0 {
		return strings.Join(append(parts, "until the command exits"), "; ")
	}
	return strings.Join(append(parts, fmt.Sprintf("for at most %v", time.Duration(s.LifetimeSecs)*time.Second)), "; ")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func words(list []string) string {
	quoted := make([]string, len(list))
	for i, s := range list {
		quoted[i] = word(s)
	}
	return strings.Join(quoted, " ")
}

func word(s string) string {
	switch {
	case strings.ContainsFunc(s, func(r rune) bool { return r == '\'' || !strconv.IsPrint(r) }):
		return strconv.Quote(s)
	case s == "" || strings.ContainsAny(s, " \"\\$`;&|<>()*?"):
		return "'" + s + "'"
	}
	return s
}
