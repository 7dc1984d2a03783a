package trail

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/audit"
)

// LogHeader names the columns of LogLine.
const LogHeader = "    SEQ  TIME                 RUN           OUTCOME     WHAT"

// LogLine is a record on one line, in local time. If width is not 0, the
// action's text is cut to that many characters.
func LogLine(r *audit.Record, width int) string {
	what := view.Text(Subject(r))
	if width > 0 {
		what = view.Clip(Subject(r), width)
	}
	if more := remarks(r); more != "" {
		what = strings.TrimLeft(what+"  ("+view.Text(more)+")", " ")
	}
	return fmt.Sprintf("%7d  %s  %-12s  %-10s  %s", r.Seq, r.Time.Local().Format(time.DateTime),
		view.Text(cmp.Or(r.Run, "-")), view.Text(outcome(r)), what)
}

// outcome is a decision's verdict, or else the event.
func outcome(r *audit.Record) string {
	switch {
	case r.Damaged:
		return "DAMAGED"
	case r.Event == audit.EventDecision && r.Decision != "":
		return string(r.Decision)
	}
	return string(r.Event)
}

// Subject is what a record is about. It is raw: pass it through view.Text.
func Subject(r *audit.Record) string {
	a := actionOf(r)
	if r.Activity != nil {
		var all []string
		for _, e := range effects(r.Activity) {
			all = append(all, e.Verb+" "+e.What)
		}
		return strings.Join(all, "; ")
	}
	if a.Tool != "" && a.Text != "" {
		return a.Tool + ": " + a.Text
	}
	return cmp.Or(a.Text, a.Tool, r.Note, r.Host)
}

// remarks is what else a reader needs: why, what was found, and what was not checked.
func remarks(r *audit.Record) string {
	var all []string
	add := func(when bool, text string) {
		if when && text != "" {
			all = append(all, text)
		}
	}
	add(r.Event != audit.EventDecision, string(r.Decision))
	add(true, r.Rule)
	add(r.Decision != action.Allow || r.PolicyDecision != "", r.Reason)
	add(r.Note != Subject(r), r.Note)
	add(len(r.Findings) > 0, "secrets: "+Findings(r))
	if r.Usage != nil {
		add(true, fmt.Sprintf("%d tokens in, %d out", r.Usage.Input, r.Usage.Output))
		add(r.Usage.Cached > 0, fmt.Sprintf("%d cached", r.Usage.Cached))
		add(r.Usage.Model != "", r.Usage.Model+", "+r.Usage.Cost())
	}
	if r.Ref != 0 {
		add(true, fmt.Sprintf("follows %d", r.Ref))
	}
	add(r.Unmeasured, "Unmeasured")
	add(r.Abridged, "abridged")
	add(r.NotEnforced, "not enforced")
	add(r.PolicyDecision != "", "policy said "+string(r.PolicyDecision))
	return strings.Join(all, "; ")
}

// Findings lists the secrets that a record counts, by kind. It is raw too.
func Findings(r *audit.Record) string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, fmt.Sprintf("%d %s", f.Count, f.Kind))
	}
	return strings.Join(all, ", ")
}

// Summary is a verification's result in sentences, the verdict first.
func Summary(r audit.Result) []string {
	if !r.Verified {
		lines := []string{
			fmt.Sprintf("Not verified: %s in %s.", view.Count(len(r.Problems)+r.MoreProblems, "problem"),
				view.Count(r.Records, "record")),
		}
		for _, problem := range r.Problems {
			lines = append(lines, problem.String())
		}
		if r.MoreProblems > 0 {
			lines = append(lines, fmt.Sprintf("and %d more", r.MoreProblems))
		}
		return lines
	}
	lines := []string{fmt.Sprintf("Verified: %s, signed by key %s.", view.Count(r.Records, "record"), r.Key)}
	switch {
	case r.Range != nil:
		period := Filter{Since: r.Range.Since, Until: r.Range.Until}
		lines = append(lines, fmt.Sprintf("This is part of a chain: records %d to %d, which are all that it held %s UTC.",
			r.First, r.Head, period.String()))
	case r.Pruned != nil && r.First > 1:
		lines = append(lines, fmt.Sprintf("Records 1 to %d, from before %s UTC, were pruned, as a signed record says.",
			r.First-1, stamp(r.Pruned.Before)))
	}
	if max(r.First, 1)-1+r.Records > r.Head {
		lines = append(lines,
			fmt.Sprintf("The signed head covers up to record %d; the broker had not yet signed one for the rest.", r.Head))
	}
	if r.OutsideHeads > 0 {
		lines = append(lines, fmt.Sprintf("The chain agrees with %s.", view.Count(r.OutsideHeads, "outside head")))
	}
	if r.Recoveries > 0 {
		lines = append(lines,
			fmt.Sprintf("The broker resumed %s after a crash or a failed write: agentctl audit log --event recovery",
				view.Count(r.Recoveries, "time")))
	}
	return lines
}
