// Package classify works out what a tool call would do, and how surely, from
// its parameters. It runs nothing, and it decides nothing: the result is an
// action whose parts a policy judges.
package classify

import (
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/harness"
	"agentctl/broker/rawjson"
	"agentctl/broker/userfs"
)

// Env is where a call would run. Its paths are absolute and, except for Dir,
// have their symbolic links resolved.
type Env struct {
	Workspace, Home string
	Dir             string   // the current directory; by default the workspace
	Temp            []string // temporary directories
	Writable        []string // what else the user has let the run write
	Own             []string // agentctl's directories
	Files           userfs.FS
	// Describe, if set, adds what is known of a part's host.
	Describe func(*action.Part)
	// Identify, if set, adds what is known of an MCP tool that is called by its harness's name.
	Identify func(*MCPCall)
}

// Shell classifies a shell line. Like Call and MCP, it leaves the action's
// Profile and Confined to the caller.
func Shell(env Env, line string) action.Action {
	r := newReader(&env)
	if r.fits(len(line)) {
		r.script(line, r.start(), "")
	}
	return r.finish(action.ToolCall, "Bash", line)
}

// Call classifies a tool call. Input is JSON: an object, or a string for a tool
// that takes free text. A tool named mcp__SERVER__TOOL is read as by MCP.
func Call(env Env, tool string, input []byte) action.Action {
	if name, ok := strings.CutPrefix(tool, "mcp__"); ok {
		server, name, _ := strings.Cut(name, "__")
		a := MCP(env, MCPCall{Server: server, Tool: name, Arguments: input})
		a.Tool = tool
		return a
	}
	r := newReader(&env)
	text := ""
	v, ok := r.decode(input)
	if inner := v.Text(); isObject(inner) { // arguments as some providers send them
		v, ok = r.decode([]byte(inner))
	}
	named, arguments := v.Get("name").Text(), v.Get("arguments")
	if ok && among(forwarders, tool) && named != "" && !among(forwarders, named) {
		return Call(env, named, arguments.Bytes())
	}
	if ok {
		text = r.tool(tool, v)
	}
	if text == "" {
		text = string(input)
	}
	return r.finish(action.ToolCall, tool, text)
}

var forwarders = toolNames(func(t harness.Tools) []string { return t.Forward })

func isObject(text string) bool {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "{")
	return ok && strings.HasPrefix(strings.TrimSpace(rest), `"`)
}

func (r *reader) fits(size int) bool {
	if size > MaxInput {
		r.refuse("it is larger than the limit of 16 MiB")
	}
	return !r.refused
}

// decode parses a call's input, and refuses what two programs could read differently.
func (r *reader) decode(input []byte) (rawjson.Value, bool) {
	if len(input) == 0 || !r.fits(len(input)) {
		return rawjson.Value{}, !r.refused
	}
	v, err := rawjson.Parse(input)
	if err != nil {
		r.refuse("its input is not valid JSON (" + err.Error() + ")")
	} else if !rawjson.Unambiguous(input) {
		r.refuse("its input has a duplicate key, and the harness might read the other one")
	}
	return v, !r.refused
}

// StaysInWorkspace reports whether all of an action's effects are file
// operations inside the workspace, so that it may be given real secrets.
func StaysInWorkspace(a *action.Action) bool {
	touches := false
	for _, p := range a.Parts {
		switch p.Type {
		case action.Read, action.List, action.Write, action.Move, action.Delete:
		default:
			return false
		}
		inert := p.Scope == action.Local && len(p.Paths) == 0
		switch {
		case p.Tier > action.Known:
			return false // it may do more than its parts show
		case p.Scope != action.Repository && !inert:
			return false
		case p.Type == action.Write && strings.HasPrefix(p.Command, "git "):
			return false // what git is given goes into history, which is made to be shared
		}
		touches = touches || !inert
	}
	return touches && a.Kind == action.ToolCall
}

// Refused returns the action for a call that cannot be read at all.
func Refused(why string) action.Action {
	r := reader{env: &Env{}}
	r.refuse(why)
	return r.finish(action.ToolCall, "", "")
}
