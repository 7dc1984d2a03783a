// Package relays serves the processes that relay stdio MCP servers, each of
// which has a connection of its own.
package relays

import (
	"context"
	"path/filepath"
	"sync"

	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/mcpserver"
	"agentctl/broker/internal/server"
	"agentctl/broker/rpc"
)

type table struct {
	broker *core.Broker
	server *server.Server

	mu     sync.Mutex
	relays map[*rpc.Conn]*relay
}

type relay struct {
	*mcpserver.Server
	// held has what ends the wait of each call that is waiting for a person, by ticket.
	held sync.Map
}

// Serve adds the relays' methods to a server.
func Serve(b *core.Broker, srv *server.Server) {
	t := &table{broker: b, server: srv, relays: map[*rpc.Conn]*relay{}}
	server.Handle(srv, api.OpenMCP, t.open)
	handle(t, api.PinMCP, func(_ *server.Peer, r *relay, tools []api.MCPTool) (api.None, error) {
		return api.None{}, r.Pin(tools)
	})
	handle(t, api.DecideMCP, decide)
	handle(t, api.CancelMCP, func(_ *server.Peer, r *relay, call api.Ticket) (api.None, error) {
		if cancel, ok := r.held.Load(call.Ticket); ok {
			cancel.(context.CancelFunc)()
		}
		return api.None{}, nil
	})
}

func handle[P, R any](t *table, method api.Method[P, R], serve func(*server.Peer, *relay, P) (R, error)) {
	server.Handle(t.server, method, func(p *server.Peer, params P) (none R, _ error) {
		t.mu.Lock()
		r := t.relays[p.Conn]
		t.mu.Unlock()
		if r == nil {
			return none, api.Errorf(api.Usage, "%s must come first", api.OpenMCP.Name)
		}
		return serve(p, r, params)
	})
}

func (t *table) open(p *server.Peer, spec api.MCPServer) (api.None, error) {
	run, err := t.server.Asking(p, spec.Run)
	if err != nil {
		return api.None{}, err
	}
	if len(spec.Dirs) > api.MaxMCPDirs {
		return api.None{}, api.Errorf(api.Usage, "the server is given more than the limit of %d directories", api.MaxMCPDirs)
	}
	for _, dir := range spec.Dirs {
		if !filepath.IsAbs(dir) {
			return api.None{}, api.Errorf(api.Usage, "%.200q is not an absolute path", dir)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.relays[p.Conn] != nil {
		return api.None{}, api.Errorf(api.Usage, "this connection relays a server already")
	}
	// The prefix keeps a relay's name for it apart from those that the gateway has seen for
	// itself, and a machine's apart from this one's.
	prefix := "stdio: "
	if machine := run.Root().Machine; machine != "" {
		prefix = "stdio in " + machine + ": "
	}
	opened, err := t.broker.MCP.Open(p.Context(), run, prefix+spec.Command, spec.Dirs)
	if err != nil {
		return api.None{}, err
	}
	t.relays[p.Conn] = &relay{Server: opened}
	context.AfterFunc(p.Context(), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.relays, p.Conn)
	})
	return api.None{}, nil
}

func decide(p *server.Peer, r *relay, call api.MCPCall) (api.CallDecision, error) {
	ctx, cancel := context.WithCancel(p.Context())
	defer cancel()
	defer r.held.Delete(call.Ticket)
	out := r.Decide(ctx, call, func() {
		r.held.Store(call.Ticket, cancel)
		_ = api.MCPHeld.Notify(p.Conn, api.Ticket{Ticket: call.Ticket}) // a lost relay ends the wait
	})
	return out.Answer(), nil
}
