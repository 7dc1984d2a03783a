package launch

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/platform/desktop"
)

const (
	// followEvery is how often the log of a run's changes is read.
	followEvery = 150 * time.Millisecond
	// maxReported is how many of a step's changes go to the chain by name, and maxNamed how many paths a line names.
	maxReported = 200
	maxNamed    = 4
)

// follow tells the user of losses, and the chain of each step's changes, until the run has ended.
func (l *launch) follow(watch *changes.Watch) {
	defer close(l.recorder.stopped)
	ticker := time.NewTicker(followEvery)
	defer ticker.Stop()
	for ended := false; !ended; {
		select {
		case <-ticker.C:
		case <-l.recorder.stop:
			ended = true
		}
		l.Recording.mu.Lock()
		current, calls := l.Recording.step, l.Recording.calls
		l.Recording.mu.Unlock()
		losses, _ := watch.Poll(ended) // a log that cannot be read is reported when the run ends
		for _, loss := range losses {
			l.tellLoss(loss, len(calls) > 0)
		}
		if ended {
			current = -1
		}
		for _, step := range watch.Finished(current) {
			l.reportChanges(step)
		}
	}
}

func (l *launch) tellLoss(loss changes.Loss, hasSteps bool) {
	var names []string
	for _, path := range loss.Paths {
		names = append(names, l.Recording.run.Rel(path))
	}
	lost, command := some(names), "undo "+l.Recording.run.ID
	who := "the command"
	if loss.First != loss.Last {
		who, command = fmt.Sprintf("steps %d to %d", loss.First, loss.Last), fmt.Sprint(command, " --since ", loss.First)
	} else if hasSteps {
		who, command = fmt.Sprint("step ", loss.First), fmt.Sprint(command, " --step ", loss.First)
	}
	text := fmt.Sprintf("%s destroyed what git cannot restore: %s; to get it back: agentctl %s", who, lost, command)
	if l.notes.alarm(command, text) {
		_ = desktop.Notify(desktop.Notification{Title: "An agent destroyed some of your work", Text: view.Text(text)})
	}
}

// some names the first few paths, and counts the rest.
func some(paths []string) string {
	if len(paths) <= maxNamed {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxNamed], ", "), len(paths)-maxNamed)
}

// reportChanges puts the paths that a step changed in the chain. Many are counted, and stand there as a digest.
func (l *launch) reportChanges(step changes.StepChanges) {
	report := action.Activity{Step: step.Number}
	digest := sha256.New()
	for i, c := range l.Recording.run.List(step.Changes) {
		fmt.Fprintf(digest, "%s %s\x00", c.Change, c.Path)
		if i < maxReported {
			report.Changes = append(report.Changes, action.Change{Path: strings.ToValidUTF8(c.Path, "?"), Change: c.Change})
		}
	}
	if len(step.Changes) > maxReported {
		report.MoreChanges, report.ChangesDigest = len(step.Changes)-maxReported, fmt.Sprintf("%x", digest.Sum(nil))
	}
	l.report(report)
}

// report puts what was seen in a step in the chain, with the call that began the step.
func (l *launch) report(seen action.Activity) {
	l.Recording.mu.Lock()
	calls := l.Recording.calls
	l.Recording.mu.Unlock()
	report := api.ActivityReport{Run: l.info().ID, Activity: seen}
	switch {
	case len(calls) == 0:
		report.Step = 1
	case seen.Step > 0 && seen.Step <= len(calls):
		report.Ref = calls[seen.Step-1]
	}
	_, _ = api.ReportActivity.Call(l.ctx, l.broker(), report) // a run that has lost its broker is ended, and told why
}
