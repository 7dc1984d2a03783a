package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/audit"
)

// An Event is a line of the feed. Its text is already escaped.
type Event struct {
	Time      time.Time
	Run, Word string
	Text      string
	Repeats   int
}

func (e Event) same(other Event) bool {
	return e.Run == other.Run && e.Word == other.Word && e.Text == other.Text
}

// addEvent leaves out bookkeeping and routine model traffic, and folds a repeat
// into the line before.
func addEvent(feed []Event, r *audit.Record) []Event {
	const widest = 300
	routine := r.Decision == action.Allow && r.Rule == "model-host"
	if r.Event == audit.EventUsage || r.Event == audit.EventResult || (routine && len(r.Findings) == 0) {
		return feed
	}
	e := Event{
		Time: r.Time, Run: view.Text(r.Run), Word: string(r.Decision), Text: view.Clip(trail.Subject(r), widest), Repeats: 1,
	}
	if routine {
		e.Text = "a request to " + view.Text(r.Host)
	}
	switch {
	case r.Activity != nil:
		e.Word, e.Text = activity(r.Activity)
		if e.Text == "" {
			return feed
		}
		e.Text = view.Clip(e.Text, widest)
	case r.Event != audit.EventDecision:
		e.Word = cmp.Or(eventWords[r.Event], string(r.Event))
	case r.Decision != action.Allow:
		e.Text = fmt.Sprintf("[%s] %s", view.Text(r.Rule), e.Text)
	case r.Action != nil && r.Action.Kind == action.Share:
		e.Word = "share"
	case r.NotEnforced:
		e.Word, e.Text = "observe", strings.TrimSpace(view.Text(trail.Findings(r))+" "+e.Text)
	case len(r.Findings) > 0:
		e.Word, e.Text = "redact", view.Text(trail.Findings(r))+" in "+e.Text
	}
	if routine && slices.ContainsFunc(feed, e.same) {
		return feed // each request carries the history, and its secrets, again
	}
	if last := len(feed) - 1; last >= 0 && e.same(feed[last]) {
		e.Repeats += feed[last].Repeats
		feed = feed[:last]
	}
	return append(feed[max(0, len(feed)+1-feedLength):], e)
}

// activity sums up what the sandbox refused in a step, or else what the step changed. Its text is raw.
func activity(seen *action.Activity) (word, text string) {
	var refused, changed []string
	for _, refusal := range seen.Refused {
		refused = append(refused, refusal.What+" "+refusal.Target)
	}
	for _, c := range seen.Changes {
		changed = append(changed, c.Path)
	}
	if n := len(changed) + seen.MoreChanges; n > 0 {
		text = view.Count(n, "file") + ": " + strings.Join(changed, ", ")
	}
	if len(refused) > 0 {
		return "refused", strings.TrimSuffix(strings.Join(refused, ", ")+"; changed "+text, "; changed ")
	}
	return "changed", text
}

var eventWords = map[audit.Event]string{
	audit.EventRunStart: "start", audit.EventRunEnd: "end", audit.EventApproval: "answer", audit.EventCredential: "secret",
}
