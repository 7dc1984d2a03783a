package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
	"agentctl/broker/scan"
)

// A Call is a tool call that has not run yet.
type Call struct {
	ID    string // the provider's, if there is one
	Tool  string
	Input []byte // JSON
	Dir   string // default: where the run started
	Via   string
	// Ref is the record of the request that the call answers.
	Ref  uint64
	Held func(id string)

	// MCP is set for a call to a known MCP server. Input is then its arguments.
	MCP *MCPTool
	// Resumes says that the server has asked for this call to be made again.
	Resumes bool
}

// A CallOutcome is a call's decision.
type CallOutcome struct {
	Outcome
	// Input, if not nil, is what the harness must be given instead: it has real
	// values in place of placeholders. Only the gateway ever gets one.
	Input []byte
}

// DecideCall classifies a call and decides it. One that passes several entries
// on its way, such as the gateway and then the hook, is decided once.
func (e *Engine) DecideCall(ctx context.Context, run *authority.Run, call Call) CallOutcome {
	restored := scan.Restored{Input: call.Input}
	if run.Profile != action.Observe {
		restored = run.Secrets.Restore(call.Input)
	}
	if call.MCP == nil && e.Servers != nil {
		call.MCP, _ = e.Servers.Identify(run, call.Tool)
	}
	// What is judged is what would run: a real value may itself be shell syntax.
	q := Question{Via: call.Via, Ref: call.Ref, Held: call.Held, call: call.ID}
	q.Action = e.classify(run, &call, restored.Input)
	var paths []string
	for _, part := range q.Action.Parts {
		paths = append(paths, part.Paths...)
	}
	run.Learned.Meet(paths)
	if reason := misplaced(run, &q, restored); reason != "" {
		q.Refusal = &action.Decision{Rule: "placeholder", Reason: reason}
	}
	j, seen := e.judge(run, &q), newSighting(&q, &call)
	for announcer := range run.Lineage() {
		if out, ok := e.ledgers.Of(announcer).again(&q, seen, j.Enforced); ok && run.Alive() {
			return CallOutcome{Outcome: e.release(ctx, run, &q, out)}
		}
		if call.Via != ViaMCP { // only a server can be in a run below its harness's, as a task is
			break
		}
	}
	if j.Enforced.Verdict != action.Deny && e.askForShares(ctx, run, &q) {
		j = e.judge(run, &q)
	}
	out := CallOutcome{Outcome: e.decide(ctx, run, &q, j)}
	if out.Allowed() && len(q.shares) > 0 {
		out.Outcome = e.shareFor(ctx, run, &q, out.Outcome)
		// The next stage will read the call in the light of its shares.
		seen = newSighting(&Question{Action: e.classify(run, &call, restored.Input), Via: call.Via}, &call)
	}
	out.Outcome = e.release(ctx, run, &q, out.Outcome)
	e.ledgers.Of(run).add(&q, seen, out.Outcome)
	if out.Allowed() && restored.Live > 0 {
		out.Input = restored.Input
	}
	return out
}

// env describes the run to the classifier. Dir may be empty.
func (e *Engine) env(run *authority.Run, dir string) classify.Env {
	env := classify.Env{
		Workspace: run.Spec.Workspace, Dir: cmp.Or(dir, run.Spec.Dir), Home: run.Spec.Home, Temp: run.Spec.Temp,
		Writable: writable(run), Own: e.own, Files: run.Files,
	}
	if e.Describe != nil {
		env.Describe = func(p *action.Part) { e.Describe(run, p) }
	}
	return env
}

func (e *Engine) classify(run *authority.Run, call *Call, input []byte) action.Action {
	env := e.env(run, call.Dir)
	if call.MCP != nil {
		return classifyMCP(env, call, input)
	}
	if e.Servers != nil {
		env.Identify = func(nested *classify.MCPCall) { e.identifyNested(run, nested) }
	}
	return classify.Call(env, call.Tool, input)
}

// misplaced says why a call's placeholders stop it from running, if they do.
func misplaced(run *authority.Run, q *Question, restored scan.Restored) string {
	switch {
	case restored.Withheld > 0:
		return "the call holds the placeholder of a credential that only the broker has, and that is never put back; " +
			"leave that text out, or change only the lines around it"
	case restored.Live > 0 && !classify.StaysInWorkspace(&q.Action):
		return "the call holds a placeholder for a secret, and the real value is put back only for file operations " +
			"inside the workspace; refer to the secret by its variable or file instead"
	case restored.Live > 0 && q.Via != ViaGateway:
		return "the call holds a placeholder for a secret, and the real value cannot be put back on this path; " +
			"change only the lines around it"
	case run.Profile == action.Observe: // nothing was redacted
		return ""
	case restored.Unknown == 0 && !bytes.Contains(restored.Input, []byte("[REDACTED:")):
		return ""
	}
	for _, part := range q.Action.Parts {
		if part.Type != action.Write && part.Type != action.ConfigurationChange {
			continue
		}
		for _, path := range part.Paths {
			if mayHoldSecret(run, path) {
				return fmt.Sprintf("the call would write a placeholder that this run does not know over %s, "+
					"which may hold a secret; read the file again and copy its placeholders exactly", path)
			}
		}
	}
	return ""
}

func mayHoldSecret(run *authority.Run, path string) bool {
	info, err := run.Files.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !info.Mode.IsRegular()) {
		return false
	}
	data, err := run.Files.Read(path)
	return err != nil || run.Secrets.Mask(string(data)) != string(data)
}

// Result records that a call's result has come back, against its decision. It
// does so once, however often the history is sent. A call that has no ID is
// found by its tool.
func (e *Engine) Result(run *authority.Run, id, tool string, failed bool) error {
	decided, ok := e.ledgers.Of(run).finish(id, tool)
	if !ok {
		return nil
	}
	note := "the call's result came back"
	switch {
	case !decided.Allowed():
		note = "the model was told of the denial"
	case failed:
		note = "the call's result came back as an error"
	}
	return e.Note(run, audit.Record{
		Event: audit.EventResult, Claim: audit.Observed, Via: ViaGateway,
		Call: Label(run, id), Ref: decided.Seq, Note: note,
	})
}
