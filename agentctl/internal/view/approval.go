package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
)

// Question shows all of what would run, what it would touch, and why it was
// held. It ends with a newline.
func Question(q api.Pending) string {
	state := "refused for now; a retry passes once it is approved"
	switch {
	case q.Ended:
		state = "the run has ended; it can still be approved always"
	case q.Held:
		state = "waiting"
	}
	kind := strings.ReplaceAll(string(q.Action.Kind), "_", " ")
	var out strings.Builder
	fmt.Fprintf(&out, "%s  %s in run %s (%s)\n", q.ID, Text(strings.TrimSpace(q.Action.Tool+" "+kind)), q.Run, state)
	fmt.Fprintf(&out, "%s\n  Why: %s (rule %s)\n", Block("  | ", q.Action.Text), Text(q.Reason), Text(q.Rule))
	for _, i := range q.Asked {
		fmt.Fprintf(&out, "  Asks: %s\n", Part(q.Action.Parts[i]))
	}
	fmt.Fprintf(&out, "  In: %s (%s)\n", Text(q.Action.Workspace), Protection(q.Action.Profile, q.Action.Confined))
	return out.String()
}

// Part says in a line what one part of an action does, and to what.
func Part(p action.Part) string {
	words := slices.Concat([]string{string(p.Type), p.Method, p.Host}, p.Paths)
	line := fmt.Sprintf("%s (%s, tier %d)", strings.Join(slices.DeleteFunc(words, func(w string) bool {
		return w == ""
	}), " "), p.Scope, p.Tier)
	if p.Evidence != "" {
		line += ": " + p.Evidence
	}
	return Text(line)
}

// Extent says how far an approval reaches.
func Extent(a api.Approval) string {
	switch {
	case a.Once:
		return "once, in run " + a.Run
	case a.Run != "":
		return fmt.Sprintf("until %s, in run %s", a.Until.Local().Format(time.DateTime), a.Run)
	case a.Workspace != "":
		return "always, in " + Text(a.Workspace)
	}
	return "always"
}

// Protection names a run's profile and confinement.
func Protection(profile action.Profile, confined bool) string {
	words := profile.Title()
	if profile == action.Observe {
		words += ", not enforcing"
	}
	if confined {
		return words + ", confined"
	}
	return words + ", unconfined"
}
