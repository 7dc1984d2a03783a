package engine

import (
	"context"
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
	"agentctl/broker/policy"
)

// maxListed is how many programs, changes or refusals one record lists.
const maxListed = 200

// Limits returns the rules that will bind the scripts of a run that has yet to start.
func (e *Engine) Limits(run *authority.Run) (*policy.Limits, error) {
	layers, _, err := e.policies.load(run)
	if err != nil {
		return nil, err
	}
	return layers.Limits(run.Spec.Workspace, run.Spec.Home, run.Spec.Profile), nil
}

// DecideProgram decides whether a program that something in the run has started may
// go on. One that no rule stops is no more a decision than one that no rule names,
// and gets no record.
func (e *Engine) DecideProgram(ctx context.Context, run *authority.Run, p api.Program) Outcome {
	q := Question{Action: classifyProgram(e.env(run, p.Dir), p), Via: ViaSandbox}
	j := e.judge(run, &q)
	if j.Ruled.Verdict == action.Allow {
		return Outcome{Decision: j.Enforced}
	}
	out := e.decide(ctx, run, &q, j)
	switch {
	case !out.Allowed() && out.Approval == "": // a question announces itself
		run.Notify("stopped " + Label(run, q.Action.Text) + " (rule " + out.Rule + "): " + out.Reason)
	case out.Allowed() && q.Ref == 0:
		e.ledgers.Of(run).addProgram(&q, out)
	}
	return out
}

// classifyProgram reads a program under each name that it has: the one that it was
// started by, and its file's.
func classifyProgram(env classify.Env, p api.Program) action.Action {
	names := []string{path.Base(p.Path)}
	var arguments strings.Builder
	if len(p.Argv) > 0 {
		names = slices.Compact([]string{path.Base(p.Argv[0]), names[0]})
		for _, word := range p.Argv[1:] {
			arguments.WriteString(" " + shellWord(word))
		}
	}
	var lines []string
	for _, name := range names {
		lines = append(lines, shellWord(name)+arguments.String())
	}
	a := classify.Shell(env, strings.Join(lines, "\n"))
	a.Text, a.Scripted = lines[0], true
	for i := range a.Parts {
		if a.Parts[i].Command == "" { // too long to read, or without an effect: rules can still name it
			a.Parts[i].Command = lines[len(lines)-1]
		}
	}
	return a
}

func shellWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+.,:/@%"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Report records what a run's launcher saw during the call with record ref, or outside any.
func (e *Engine) Report(run *authority.Run, ref uint64, seen action.Activity) error {
	if len(seen.Programs)+len(seen.Changes)+len(seen.Refused) == 0 {
		return nil
	}
	seen.Programs = listed(seen.Programs, &seen.MorePrograms, func(line *string) { *line = Label(run, *line) })
	seen.Changes = listed(seen.Changes, &seen.MoreChanges, func(c *action.Change) {
		c.Path, c.Change = Label(run, c.Path), Label(run, c.Change)
	})
	seen.Refused = listed(seen.Refused, &seen.MoreRefused, func(r *action.Refusal) {
		r.What, r.Target, r.Why = Label(run, r.What), Label(run, r.Target), Label(run, r.Why)
	})
	return e.Note(run, audit.Record{
		Event: audit.EventActivity, Claim: audit.Observed, Via: ViaSandbox, Ref: ref, Activity: &seen,
	})
}

// listed masks the first items, and counts the rest.
func listed[T any](items []T, more *int, mask func(*T)) []T {
	*more = max(*more, 0) + max(len(items)-maxListed, 0)
	items = slices.Clone(items[:min(len(items), maxListed)])
	for i := range items {
		mask(&items[i])
	}
	return items
}
