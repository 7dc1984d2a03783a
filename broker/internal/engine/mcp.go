package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
)

// An MCPTool is what a mediator knows of one tool of its server.
type MCPTool struct {
	// Facts has no Arguments.
	Facts classify.MCPCall
	// Dirs are those against which the server might resolve a relative path.
	Dirs []string
}

// Servers finds the mediated server behind a harness's name for a tool.
type Servers interface {
	// Identify returns nil where none or several could be meant. It then still
	// gives their Origins, and says whether the tool is ReadOnly on all of them.
	Identify(run *authority.Run, harnessName string) (tool *MCPTool, common classify.MCPCall)
}

// Names is what a mediator knows of how harnesses name its server.
type Names interface {
	// Alias returns the server's name within harnessName, if that could name the tool.
	Alias(harnessName, tool string) (alias string, ok bool)
	// AnswersTo reports whether the alias is the one that is pinned for the server.
	AnswersTo(alias string) bool
}

// DecideMediated is DecideCall for a call that has reached its server's mediator.
// One that the harness has announced is judged under the names that it had there,
// so that the same rules apply and the ledger can know it again.
func (e *Engine) DecideMediated(ctx context.Context, run *authority.Run, call Call, names Names) Outcome {
	if first, ok := e.announcement(run, &call, names); ok {
		call.Tool = first.tool
		if !call.MCP.Facts.Changed && !first.identified {
			call.MCP.Facts.Server, _, _ = strings.Cut(strings.TrimPrefix(first.tool, "mcp__"), "__")
		}
	}
	return e.DecideCall(ctx, run, call).Outcome
}

// announcement finds an allowed call whose names a mediated one may take.
func (e *Engine) announcement(run *authority.Run, call *Call, names Names) (entry, bool) {
	for announcer := range run.Lineage() {
		for _, first := range e.ledgers.Of(announcer).announced(call.Input) {
			alias, ok := names.Alias(first.tool, call.Tool)
			switch {
			case !ok: // it is another tool
			case names.AnswersTo(alias):
				return first, true
			case first.outcome.Approval != "" && !e.approvals.InForce(first.outcome.Approval):
				// A person saw this very call. A wider approval would still be in force.
				return first, true
			}
		}
	}
	return entry{}, false
}

// identifyNested completes a call that the classifier has found by itself, such as in a script.
func (e *Engine) identifyNested(run *authority.Run, call *classify.MCPCall) {
	tool, common := e.Servers.Identify(run, "mcp__"+call.Server+"__"+call.Tool)
	call.ReadOnly, call.Origins = common.ReadOnly, common.Origins
	if tool != nil {
		tool.Facts.Arguments = call.Arguments
		*call = tool.Facts
	}
}

// classifyMCP reads a call against each directory that its relative paths might be in.
func classifyMCP(env classify.Env, call *Call, input []byte) action.Action {
	facts := call.MCP.Facts
	facts.Arguments = input
	var a action.Action
	keys := map[string]bool{}
	for i, dir := range call.MCP.Dirs {
		env.Dir = dir
		reading := classify.MCP(env, facts)
		if i == 0 {
			a = action.Action{Kind: reading.Kind, Tool: call.Tool, Text: reading.Text}
		}
		for _, p := range reading.Parts {
			if key := fmt.Sprint(p.Key(), p.Tier); !keys[key] {
				if p.Context == facts.Server {
					p.Evidence += " of " + facts.Server
				}
				keys[key], a.Parts = true, append(a.Parts, p)
			}
		}
		if !slices.ContainsFunc(a.Parts, func(p action.Part) bool { return len(p.Paths) > 0 }) {
			break
		}
	}
	return a
}
