package classify

import (
	"slices"

	"agentctl/broker/action"
	"agentctl/broker/rawjson"
)

// An MCPCall is a tools/call or a resources/read, with what is known of the tool.
type MCPCall struct {
	Server, Tool string
	Arguments    []byte
	// Origins are the command lines or URLs of the servers that it may be for.
	Origins []string
	// ReadOnly and Destructive are the pinned annotations, and Changed says that
	// the tool's definition differs from its pin.
	ReadOnly, Destructive, Changed bool
}

// unknownServer is the origin of a call that no mediator will see.
const unknownServer = "unknown"

// Parameters that show a path to be on some other machine.
const elsewhereKeys = "owner repo repository bucket projectid host hostname server container pod drive driveid"

// MCP classifies a call to an MCP server. Paths and URLs are read as for any
// tool. A call that does more than work on files in the workspace, and is not a
// read-only tool with no path, also gets a part that is marked OpaqueTool.
func MCP(env Env, call MCPCall) action.Action {
	r := newReader(&env)
	if input, ok := r.decode(call.Arguments); ok {
		r.mcp(call, input)
	}
	return r.finish(action.MCPCall, call.Tool, string(call.Arguments))
}

func (r *reader) mcp(call MCPCall, input rawjson.Value) {
	if r.env.Identify != nil {
		r.env.Identify(&call)
	}
	t, before := r.newToolCall(call.Tool), len(r.parts)
	if len(call.Origins) == 0 {
		call.Origins = []string{unknownServer}
	}
	defer func() {
		for i := min(before, len(r.parts)); i < len(r.parts); i++ {
			r.parts[i].Servers = call.Origins
		}
	}()
	t.readOnly = call.ReadOnly && !call.Destructive && !t.says(removeWords+" "+remoteWords)
	t.object(input)
	beyond := func(p action.Part) bool { return p.Scope != action.Repository || p.Tier > action.Known }
	onlyFiles := t.paths > 0 && len(t.lines) == 0 && !has(paramsOf(input), elsewhereKeys) && !t.says(remoteWords) &&
		!slices.ContainsFunc(r.parts[min(before, len(r.parts)):], beyond)

	p := action.Part{Type: action.Unknown, Scope: action.Local, Tier: action.Opaque, Command: call.Tool,
		Context: call.Server}
	p.Evidence = "the MCP tool " + call.Tool
	switch {
	case call.Changed:
		p.Marks = marks(action.ChangedTool)
	case onlyFiles:
		return
	case t.readOnly && t.paths == 0 && len(t.lines) == 0:
		p.Type, p.Tier, p.Marks = action.Read, action.Known, marks(action.ReadOnlyTool)
	default:
		p.Marks = marks(action.OpaqueTool)
	}
	r.add(p)
}
