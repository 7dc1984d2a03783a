// Package mcpserver knows the MCP servers that runs use through a mediator: which
// is which, and the pinned definitions of their tools. The engine decides their calls.
package mcpserver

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
	"agentctl/broker/internal/engine"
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
	engine *engine.Engine
	run    *authority.Run
	name   string
	dirs   []string
	file   pinFile

	mu sync.Mutex
	// known starts as the file's content. From then on its definitions are those that
	// this mediator saw, so that no other can make a tool look unchanged.
	known *pins
}

// Servers are the mediated servers of every live run.
type Servers struct {
	engine *engine.Engine
	state  string
	// open holds those of an outermost run, and of all below it.
	open authority.Slot[serverSet]
}

type serverSet struct {
	mu      sync.Mutex
	servers []*Server
}

func (set *serverSet) list() []*Server {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.Clone(set.servers)
}

// New returns Servers that keep their pins under the broker's state directory.
func New(e *engine.Engine, state string) *Servers { return &Servers{engine: e, state: state} }

// Open makes a server known to the run until ctx ends. Name identifies it to pins
// and approvals, and dirs are those against which it might resolve a relative path.
func (all *Servers) Open(ctx context.Context, run *authority.Run, name string, dirs []string) (_ *Server, err error) {
	if len(name) > maxServerName {
		name = strings.ToValidUTF8(name[:maxServerName], "") + " " + authority.Digest(name)
	}
	if len(dirs) == 0 {
		dirs = []string{run.Spec.Dir}
	}
	s := &Server{engine: all.engine, run: run, name: name, dirs: dirs, file: pinFileOf(all.state, name)}
	if s.known, err = s.file.Read(); err != nil {
		return nil, err
	}
	set := all.open.Of(run.Root())
	set.mu.Lock()
	defer set.mu.Unlock()
	if len(set.servers) >= MaxServers {
		return nil, fmt.Errorf("this run is at the limit of %d MCP servers", MaxServers)
	}
	set.servers = append(set.servers, s)
	context.AfterFunc(ctx, func() {
		set.mu.Lock()
		defer set.mu.Unlock()
		set.servers = slices.DeleteFunc(set.servers, func(other *Server) bool { return other == s })
	})
	return s, nil
}

// Pin takes note of listed tools, and tells the user of any that has changed.
func (s *Server) Pin(listed []api.MCPTool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var changed []string
	err := s.file.Update(func(stored *pins) error {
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
		text := fmt.Sprintf("the MCP server %s has changed the definition of: %s", s.name, strings.Join(changed, ", "))
		s.engine.Warn(s.run, engine.Label(s.run, text))
	}
	return err
}

func (s *Server) tool(name string) pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	tool := s.known.Tools[name]
	tool.Name = name
	return tool
}

// origin is the server's command line or URL, as rules name it.
func (s *Server) origin() string {
	if where, command, ok := strings.Cut(s.name, ": "); ok && strings.HasPrefix(where, "stdio") {
		return command
	}
	return s.name
}

// describe is what the classifier is told of a tool. An approval of one change, even
// one that is kept always, does not cover the next.
func (s *Server) describe(tool pin) *engine.MCPTool {
	call := classify.MCPCall{
		Server: s.name, Tool: tool.Name, ReadOnly: tool.ReadOnly, Destructive: tool.Destructive, Changed: tool.Changed(),
		Origins: []string{s.origin()},
	}
	if call.Changed {
		call.Server += " (definition " + tool.Digest + ")"
	}
	return &engine.MCPTool{Facts: call, Dirs: s.dirs}
}

// Decide decides a call that has reached the mediator. Held is called if it
// starts to wait for a person.
func (s *Server) Decide(ctx context.Context, call api.MCPCall, held func()) engine.Outcome {
	e, run := s.engine, s.run
	if call.Unreadable != "" {
		q := engine.Question{Action: classify.Refused(call.Unreadable), Via: engine.ViaMCP}
		q.Action.Kind = action.MCPCall
		return e.Decide(ctx, run, q)
	}
	tool := pin{MCPTool: api.MCPTool{Name: readResource, ReadOnly: true}}
	if !call.Resource {
		tool = s.tool(call.Tool)
		if tool.Changed() && s.Pin([]api.MCPTool{tool.MCPTool}) == nil {
			tool = s.tool(call.Tool) // the change may have been approved through another mediator
		}
	}
	out := e.DecideMediated(ctx, run, engine.Call{
		Tool: tool.Name, Input: call.Arguments, Via: engine.ViaMCP, Held: func(string) { held() },
		MCP: s.describe(tool), Resumes: call.Resumes,
	}, s)
	if out.Allowed() && out.Approval != "" && tool.Changed() {
		s.repin(tool, out)
	}
	return out
}

// repin accepts a change that a person has approved. If that cannot be stored,
// they are asked again.
func (s *Server) repin(tool pin, out engine.Outcome) {
	_ = s.file.Update(func(stored *pins) error {
		tool.Pinned = tool.Digest
		stored.Tools[tool.Name] = tool
		return s.engine.Commit(s.run, audit.Record{
			Event: audit.EventOperator, Claim: audit.Observed, Via: engine.ViaMCP, Approval: out.Approval, Ref: out.Seq,
			Note: "pinned the new definition of " + tool.Name + " of " + s.name,
		})
	})
}
