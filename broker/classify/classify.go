// Package classify works out what a tool call would do, and how surely, from
// its parameters. It runs nothing.
package classify

import "agentctl/broker/action"

// Env is where a call would run.
type Env struct {
	Workspace, Dir, Home string
	Temp                 []string
	Files                interface {
		Resolve(path string) (string, error)
	}
}

// Call classifies one tool call. The caller sets Profile and Confined.
func Call(env Env, tool string, input []byte) action.Action {
	return unread(env, action.ToolCall, tool, string(input))
}

// Shell classifies a shell line.
func Shell(env Env, line string) action.Action { return unread(env, action.ToolCall, "Bash", line) }

// An MCPCall is a tools/call, with what is known of the tool.
type MCPCall struct {
	Server, Tool                   string
	Arguments                      []byte
	ReadOnly, Destructive, Changed bool
}

// MCP classifies a call to an MCP server.
func MCP(env Env, call MCPCall) action.Action {
	return unread(env, action.MCPCall, call.Tool, string(call.Arguments))
}

// StaysInWorkspace reports whether all of an action's effects are file
// operations inside the workspace, so that it may be given real secrets.
func StaysInWorkspace(a *action.Action) bool {
	for _, p := range a.Parts {
		if p.Scope != action.Repository || p.Tier > action.Known {
			return false
		}
	}
	return len(a.Parts) > 0
}

func unread(env Env, kind action.Kind, tool, text string) action.Action {
	part := action.Part{Type: action.Unknown, Scope: action.Local, Tier: action.Hidden, Command: text}
	return action.Action{Kind: kind, Tool: tool, Text: text, Workspace: env.Workspace, Parts: []action.Part{part}}
}
