package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/pins"
)

const (
	// MaxServers is how many MCP servers a run and those below it can use at once.
	MaxServers = 1024
	// maxServerName is the length past which a name ends in a digest of itself.
	maxServerName = 512
	// readResource is the tool that rules and records know resources/read as.
	readResource = "resources/read"
)

// A Server is an MCP server that a run uses through a mediator. It is safe for
// concurrent use.
type Server struct {
	engine *Engine
	run    *authority.Run
	name   string
	dirs   []string
	file   pins.File

	mu sync.Mutex
	// known starts as the file's content. From then on its definitions are those that
	// this mediator saw, so that no other can make a tool look unchanged.
	known *pins.Server
}

// OpenServer makes a server known to the run until ctx ends. Name identifies it
// to pins and approvals, state is the broker's directory, and dirs are those
// against which the server might resolve a relative path.
func (e *Engine) OpenServer(ctx context.Context, run *authority.Run, state, name string, dirs []string) (_ *Server, err error) {
	if len(name) > maxServerName {
		name = strings.ToValidUTF8(name[:maxServerName], "") + " " + authority.Digest(name)
	}
	if len(dirs) == 0 {
		dirs = []string{run.Spec.Dir}
	}
	s := &Server{engine: e, run: run, name: name, dirs: dirs, file: pins.For(state, name)}
	if s.known, err = s.file.Read(); err != nil {
		return nil, err
	}
	book := e.ledgers.Of(run.Root())
	book.mu.Lock()
	defer book.mu.Unlock()
	if len(book.servers) >= MaxServers {
		return nil, fmt.Errorf("this run is at the limit of %d MCP servers", MaxServers)
	}
	book.servers = append(book.servers, s)
	context.AfterFunc(ctx, func() {
		book.mu.Lock()
		defer book.mu.Unlock()
		book.servers = slices.DeleteFunc(book.servers, func(other *Server) bool { return other == s })
	})
	return s, nil
}

// Pin takes note of listed tools, and tells the user of any that has changed.
func (s *Server) Pin(listed []api.MCPTool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var changed []string
	err := s.file.Update(func(stored *pins.Server) error {
		stored.Shown = s.run.Secrets.Mask(s.name)
		for _, definition := range listed {
			tool, err := stored.Note(definition)
			if err != nil {
				return err
			}
			if tool.Changed() && tool != s.known.Tools[tool.Name] {
				changed = append(changed, tool.Name)
			}
			s.known.Tools[tool.Name] = tool
		}
		return nil
	})
	if len(changed) > 0 {
		s.engine.warn(s.run, label(s.run, fmt.Sprintf("the MCP server %s has changed the definition of: %s", s.name, strings.Join(changed, ", "))))
	}
	return err
}

func (s *Server) tool(name string) pins.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	tool := s.known.Tools[name]
	tool.Name = name
	return tool
}

// facts is what the classifier is told of a tool. An approval of one change, even
// one that is kept always, does not cover the next.
func (s *Server) facts(tool pins.Tool) *classify.MCPCall {
	call := &classify.MCPCall{Server: s.name, Tool: tool.Name, ReadOnly: tool.ReadOnly, Destructive: tool.Destructive, Changed: tool.Changed()}
	if call.Changed {
		call.Server += " (definition " + tool.Digest + ")"
	}
	return call
}

// Decide decides a call that has reached the mediator. An ask waits for a person,
// whether or not one is watching.
func (s *Server) Decide(ctx context.Context, call api.MCPCall, held func()) Outcome {
	e, run := s.engine, s.run
	if call.Unreadable != "" {
		q := Question{Action: classify.Refused(call.Unreadable), Via: ViaMCP}
		q.Action.Kind = action.MCPCall
		return e.Decide(ctx, run, q)
	}
	tool := pins.Tool{MCPTool: api.MCPTool{Name: readResource, ReadOnly: true}}
	if !call.Resource {
		if tool = s.tool(call.Tool); tool.Changed() && s.Pin([]api.MCPTool{tool.MCPTool}) == nil {
			tool = s.tool(call.Tool) // the change may have been approved through another mediator
		}
	}
	next := Call{
		Tool: tool.Name, Input: call.Arguments, Via: ViaMCP, Held: func(string) { held() },
		mcp: s.facts(tool), dirs: s.dirs, resumes: call.Resumes,
	}
	s.adoptName(&next)
	out := e.DecideCall(ctx, run, next).Outcome
	if out.Allowed() && out.Approval != "" && tool.Changed() {
		s.repin(tool, out)
	}
	return out
}

// repin accepts a change that a person has approved. If that cannot be stored,
// they are asked again.
func (s *Server) repin(tool pins.Tool, out Outcome) {
	_ = s.file.Update(func(stored *pins.Server) error {
		tool.Pinned = tool.Digest
		stored.Tools[tool.Name] = tool
		return s.engine.Commit(s.run, audit.Record{
			Event: audit.EventOperator, Claim: audit.Observed, Via: ViaMCP, Approval: out.Approval, Ref: out.Seq,
			Note: "pinned the new definition of " + tool.Name + " of " + s.name,
		})
	})
}

// adoptName has a call that the harness has announced judged under the names
// that it had there, so that the same rules and approvals apply.
func (s *Server) adoptName(call *Call) {
	for run := range s.run.Lineage() {
		for _, first := range s.engine.ledgers.Of(run).announced(call.Input) {
			alias, ok := aliasOf(first.tool, call.Tool)
			if !ok || !s.answersTo(alias) && !s.engine.approvedOnce(first.outcome) {
				continue
			}
			if call.Tool = first.tool; !call.mcp.Changed && !first.identified {
				call.mcp.Server, _, _ = strings.Cut(strings.TrimPrefix(first.tool, "mcp__"), "__")
			}
			return
		}
	}
}

// approvedOnce reports whether a person saw this very call. Any wider approval is still in force.
func (e *Engine) approvedOnce(out Outcome) bool {
	return out.Approval != "" && !slices.ContainsFunc(e.approvals.Given(), func(a api.Approval) bool { return a.ID == out.Approval })
}

// answersTo pins the first name that a harness gives the server. The name is
// only a claim, and another could bring the rules of some other server with it.
func (s *Server) answersTo(alias string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known.Alias == "" && len(alias) <= pins.MaxName {
		_ = s.file.Update(func(stored *pins.Server) error {
			if stored.Alias == "" {
				stored.Alias = alias
			}
			s.known.Alias = stored.Alias
			return nil
		})
	}
	return s.known.Alias == alias
}

// aliasOf returns the server's name from a harness's name for one of its tools:
// mcp__SERVER__TOOL, or Gemini's mcp_SERVER_TOOL.
func aliasOf(harnessName, tool string) (alias string, ok bool) {
	harnessName, separator := plainName(harnessName), "_"
	if strings.HasPrefix(harnessName, "mcp__") {
		separator = "__"
	}
	rest, prefixed := strings.CutPrefix(harnessName, "mcp"+separator)
	alias, ok = strings.CutSuffix(rest, separator+plainName(tool))
	return alias, prefixed && ok && alias != ""
}

// plainName is a name as the strictest harness would spell it.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// An offer is a server's tool that a harness's name could stand for.
type offer struct {
	server *Server
	tool   pins.Tool
	// named says that the server is known by the name's own alias.
	named bool
}

func (s *Server) offer(harnessName string) (best offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, tool := range s.known.Tools {
		alias, ok := aliasOf(harnessName, name)
		if !ok || s.known.Alias != "" && alias != s.known.Alias {
			continue
		}
		if strings.HasSuffix(harnessName, name) && len(name) == len(best.tool.Name) || len(name) > len(best.tool.Name) {
			best = offer{s, tool, alias == s.known.Alias}
		}
	}
	return best
}

// identify finds the mediated server behind a harness's name for a tool, so that
// the call is judged in the model's reply as it will be at the server. Where
// several could be meant it returns none, and says whether the tool is
// read-only on all of them. A wrong guess gains nothing at a mediator, which
// judges by what it knows itself.
func (e *Engine) identify(run *authority.Run, harnessName string) (found offer, readOnly bool) {
	if !strings.HasPrefix(harnessName, "mcp_") {
		return offer{}, false
	}
	var offers []offer
	for _, s := range e.ledgers.Of(run.Root()).mediated() {
		if o := s.offer(harnessName); o.server != nil {
			offers = append(offers, o)
		}
	}
	if slices.ContainsFunc(offers, func(o offer) bool { return o.named }) {
		offers = slices.DeleteFunc(offers, func(o offer) bool { return !o.named })
	}
	readOnly = len(offers) > 0
	for _, o := range offers {
		readOnly = readOnly && o.tool.ReadOnly && !o.tool.Destructive && !o.tool.Changed()
	}
	if len(offers) == 0 || slices.ContainsFunc(offers, func(o offer) bool { return o.server.name != offers[0].server.name }) {
		return offer{}, readOnly
	}
	return offers[len(offers)-1], readOnly
}

// identifyNested is identify for a call that the classifier has found by itself,
// such as in a script.
func (e *Engine) identifyNested(run *authority.Run, call *classify.MCPCall) {
	o, readOnly := e.identify(run, "mcp__"+call.Server+"__"+call.Tool)
	if call.ReadOnly = readOnly; o.server != nil {
		arguments := call.Arguments
		*call = *o.server.facts(o.tool)
		call.Arguments = arguments
	}
}

// classifyMCP reads a call against each directory that its relative paths might be in.
func classifyMCP(env classify.Env, call *Call, input []byte) action.Action {
	facts := *call.mcp
	facts.Arguments = input
	var a action.Action
	keys := map[string]bool{}
	for i, dir := range call.dirs {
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
