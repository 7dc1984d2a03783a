package engine

import (
	"context"
	"fmt"
	"path/filepath"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
)

// release has an allowed call's step begun by each owner that saves the run's changes. If one cannot, the
// call is denied after all, since what it did could not be undone by itself.
func (e *Engine) release(ctx context.Context, run *authority.Run, q *Question, out Outcome) Outcome {
	if !out.Allowed() {
		return out
	}
	for saving := range run.Lineage() {
		if !saving.Spec.Steps {
			continue
		}
		step := api.Step{Seq: out.Seq, Tool: Label(run, q.Action.Tool), Text: Label(run, q.Action.Text)}
		if _, err := api.BeginStep.Call(ctx, saving.Owner, step); err != nil {
			q.Ref, q.Refusal = out.Seq, &action.Decision{Rule: "no-undo", Reason: err.Error() + "; tell the user"}
			return e.Decide(ctx, run, *q)
		}
	}
	return out
}

// DecideCopy decides whether a large file may be copied before the run changes it.
func (e *Engine) DecideCopy(ctx context.Context, run *authority.Run, c api.Copy) Outcome {
	return e.Decide(ctx, run, Question{Via: ViaSandbox, Action: action.Action{
		Kind: action.ToolCall, Tool: "undo",
		Text: fmt.Sprintf("copy %s (%.2f GiB), so that a change to it can be undone", c.Path, float64(c.Bytes)/(1<<30)),
		Parts: []action.Part{{
			Type: action.Write, Scope: action.Repository, Tier: action.Visible,
			Paths: []string{filepath.Clean(c.Path)}, Marks: []action.Mark{action.LargeCopy},
		}},
	}})
}
