package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
)

// DecideWrite decides whether a program may write a file that would run later. An approval is for that content.
func (e *Engine) DecideWrite(ctx context.Context, run *authority.Run, w api.Write) Outcome {
	program := filepath.Base(w.Program)
	text := fmt.Sprintf("%s writes %s: %s", program, w.Path, w.Concern)
	if w.Content != "" {
		text += "\n" + w.Content
	}
	var wait time.Duration
	if w.Wait {
		wait = WatchedHold
	}
	return e.Decide(ctx, run, Question{Via: ViaSandbox, Wait: wait, Action: action.Action{
		Kind: action.ToolCall, Tool: "sandbox", Text: text,
		Parts: []action.Part{{
			Type: action.Write, Scope: action.Repository, Tier: action.Visible, Context: w.Program + " " + w.Digest,
			Evidence: program + " writes it, and " + w.Concern,
			Paths:    []string{filepath.Clean(w.Path)}, Marks: []action.Mark{action.RunsLater, action.Underway},
		}},
	}})
}
