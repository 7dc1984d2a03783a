package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
)

// WhyVariable names the file in which a confined command finds what it has been refused.
const WhyVariable = "AGENTCTL_WHY"

// Briefing tells an agent where it is.
const Briefing = "You are in an agentctl sandbox, which shows only the workspace, the system and toolchains: " +
	"to get at another path, name it in a tool call and the user is asked to share it; " +
	"if something fails with a read-only or missing file, or a refused connection, run `agentctl why` " +
	"and tell the user what it says rather than working around it."

const (
	// maxRefusals bounds the different refusals that one run reports, and maxTold those that
	// are printed as they happen.
	maxRefusals = 200
	maxTold     = 3
)

// refusals are what the sandbox did not let a run do.
type refusals struct {
	mu      sync.Mutex
	seen    map[action.Refusal]bool
	sending sync.WaitGroup
}

// refuse reports something that the sandbox refused: to the user, to the agent, and to the
// chain. It does not wait, and drops a repeat.
func (l *launch) refuse(refusal action.Refusal) { l.noteRefusal(refusal, false) }

// noteRefusal is refuse, but leaves out the notice if the user has had one as a question.
func (l *launch) noteRefusal(refusal action.Refusal, asked bool) {
	r := &l.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen[refusal] || len(r.seen) >= maxRefusals || l.broker() == nil {
		return
	}
	if r.seen == nil {
		r.seen = map[action.Refusal]bool{}
	}
	r.seen[refusal] = true
	if len(r.seen) <= maxTold && !asked {
		l.notes.notice(api.Notice{Text: refusal.String()})
	}
	if file, err := os.OpenFile(l.whyFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		fmt.Fprintln(file, view.Text(refusal.String()))
		file.Close()
	}
	report := api.ActivityReport{Run: l.info().ID, Activity: action.Activity{Refused: []action.Refusal{refusal}}}
	r.sending.Go(func() { _, _ = api.ReportActivity.Call(l.ctx, l.broker(), report) })
}

// whyFile is where `agentctl why` finds the refusals from inside the run.
func (l *launch) whyFile() string { return filepath.Join(l.scratch.Given(), "why") }

// settleRefusals waits until the refusals are in the chain, and counts them for the last line.
// It returns them for the summary.
func (l *launch) settleRefusals() (listed []api.Refusal) {
	r := &l.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sending.Wait()
	l.notes.refused = len(r.seen)
	for refusal := range r.seen {
		listed = append(listed, api.Refusal{Rule: "sandbox", What: refusal.What + " " + refusal.Target})
	}
	slices.SortFunc(listed, func(a, b api.Refusal) int { return strings.Compare(a.What, b.What) })
	return slices.Compact(listed)
}

// hasRefused reports whether a refusal for target has been reported.
func (l *launch) hasRefused(target string) bool {
	l.refusals.mu.Lock()
	defer l.refusals.mu.Unlock()
	for refusal := range l.refusals.seen {
		if refusal.Target == target {
			return true
		}
	}
	return false
}
