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

// An event is a line of the feed. Its text is already escaped.
type event struct {
	time      time.Time
	run, word string
	text      string
	repeats   int
}

func (e event) same(other event) bool {
	return e.run == other.run && e.word == other.word && e.text == other.text
}

// addEvent leaves out bookkeeping and routine model traffic, and folds a repeat
// into the line before.
func addEvent(feed []event, r *audit.Record) []event {
	const widest = 300
	routine := r.Decision == action.Allow && r.Rule == "model-host"
	if r.Event == audit.EventUsage || r.Event == audit.EventResult || (routine && len(r.Findings) == 0) {
		return feed
	}
	e := event{time: r.Time, run: r.Run, word: string(r.Decision), text: view.Clip(trail.Subject(r), widest), repeats: 1}
	if routine {
		e.text = "a request to " + view.Text(r.Host)
	}
	switch {
	case r.Event != audit.EventDecision:
		e.word = cmp.Or(eventWords[r.Event], string(r.Event))
	case r.Decision != action.Allow:
		e.text = fmt.Sprintf("[%s] %s", view.Text(r.Rule), e.text)
	case r.NotEnforced:
		e.word, e.text = "observe", strings.TrimSpace(view.Text(trail.Findings(r))+" "+e.text)
	case len(r.Findings) > 0:
		e.word, e.text = "redact", view.Text(trail.Findings(r))+" in "+e.text
	}
	if routine && slices.ContainsFunc(feed, e.same) {
		return feed // each request carries the history, and its secrets, again
	}
	if last := len(feed) - 1; last >= 0 && e.same(feed[last]) {
		e.repeats += feed[last].repeats
		feed = feed[:last]
	}
	return append(feed[max(0, len(feed)+1-feedLength):], e)
}

var eventWords = map[audit.Event]string{
	audit.EventRunStart: "start", audit.EventRunEnd: "end", audit.EventApproval: "answer", audit.EventCredential: "secret",
}
