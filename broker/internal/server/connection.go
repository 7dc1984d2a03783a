package server

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/rpc"
	"agentctl/platform/peer"
	"agentctl/platform/sandbox/attest"
)

const greetingTimeout = 30 * time.Second

// A Connection is one client, as the broker itself has established it.
type Connection struct {
	Conn   *rpc.Conn
	Cred   peer.Cred
	Socket Socket
	// Entry is the run whose own listener it arrived on, if any.
	Entry *authority.Run

	// A connection has one of these two. A machine's has no Cred.
	raw     *net.UnixConn
	machine *api.Machine

	ungreeted *time.Timer

	mu          sync.Mutex
	refusal     error // the answer to every request
	greeted     bool
	token       *authority.Run // whose token it presented
	watching    bool
	rightsUntil time.Time
}

// Context ends when the connection closes, or the process that opened it exits.
func (c *Connection) Context() context.Context { return c.Conn.Context() }

// identify names a connection's process. In a sandbox, its first process
// connects on everyone's behalf, so there it is whoever speaks first.
func identify(conn *net.UnixConn, entry *authority.Run) (peer.Cred, error) {
	cred, err := peer.Identify(conn)
	if err != nil || entry == nil {
		return cred, err
	}
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	defer conn.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read fails if this does
	sender, err := peer.FirstSender(conn)
	if sender > 0 {
		cred.PID = sender
	}
	return cred, err
}

func (s *Server) admit(conn *net.UnixConn, c *Connection) error {
	if c.Cred.UID != s.broker.User {
		return api.Errorf(api.Denied, "this broker serves another user")
	}
	if c.Socket == Operator && attest.Inside(conn, c.Cred.PID) {
		return api.Errorf(api.Denied,
			"the operator socket refuses a process that is inside a sandbox or another network namespace").
			WithHint("run the command in an ordinary terminal")
	}
	if err := peer.OnExit(c.Context(), conn, c.Cred, func() { c.Conn.Close() }); err != nil {
		return api.Errorf(api.Denied, "cannot watch the process that connected: %w", err)
	}
	return nil
}

// ready says why a request cannot be served yet, or ever.
func (c *Connection) ready(method string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.refusal != nil:
		return c.refusal
	case c.greeted == (method == rpc.Handshake):
		return api.Errorf(rpc.InvalidRequest, `%q must be the first call, and only the first: its parameters are {"version": %d}`, rpc.Handshake, api.Version)
	}
	return nil
}

func (s *Server) hello(p *Peer, greeting api.Greeting) (api.Welcome, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	welcome := api.Welcome{Version: api.Version, Release: api.Release}
	if greeting.Version != api.Version {
		p.refusal = api.Errorf(api.Incompatible, "the broker (%s) speaks version %d of the protocol, not %d", api.Release,
			api.Version, greeting.Version).
			WithHint("use the agentctl that the broker came with to run: agentctl service stop")
		return welcome, p.refusal
	}
	if greeting.Token != "" {
		run, ok := s.broker.Runs.Asker(greeting.Token, p.Entry)
		// A token that the shared socket would take is for a run on this machine.
		if !ok || (p.machine != nil && run.Machine != p.machine.Name) {
			p.refusal = api.Errorf(api.Denied, "the run that this process belongs to has ended").
				WithHint("start a new one with: agentctl run")
			return welcome, p.refusal
		}
		p.token, welcome.Run = run, run.ID
	} else if p.Entry != nil {
		welcome.Run = p.Entry.ID
	}
	p.greeted = true
	p.ungreeted.Stop()
	return welcome, nil
}

// Within returns the run that the peer is inside, or nil. The listener that it
// arrived on proves that much; a token can name a run below that one. A process
// with neither is placed by its ancestors, which stops only mistakes.
func (s *Server) Within(p *Peer) *authority.Run {
	p.mu.Lock()
	token := p.token
	p.mu.Unlock()
	switch {
	case token != nil:
		return token
	case p.Entry != nil:
		return p.Entry
	case p.machine != nil:
		return nil
	}
	runs := slices.DeleteFunc(s.broker.Runs.List(), func(run *authority.Run) bool { return run.Confined })
	if len(runs) == 0 {
		return nil
	}
	for _, pid := range peer.Ancestors(p.Cred.PID) {
		if i := slices.IndexFunc(runs, func(run *authority.Run) bool { return run.OwnerPID == pid }); i >= 0 {
			return runs[i]
		}
	}
	return nil
}

// Owned returns the live run with this ID, if the peer's connection created it.
func (s *Server) Owned(p *Peer, id string) (*authority.Run, error) {
	if run, ok := s.broker.Runs.ByID(id); ok && run.Owner == p.Conn {
		return run, nil
	}
	return nil, api.Errorf(api.Denied, "this connection owns no live run %.64q", id)
}

// Asking returns the run that the peer may ask for: the one named, which it
// must own, or else the one that it is inside.
func (s *Server) Asking(p *Peer, id string) (*authority.Run, error) {
	if id != "" {
		return s.Owned(p, id)
	}
	if run := s.Within(p); run != nil && run.Alive() {
		return run, nil
	}
	return nil, api.Errorf(api.Denied, "this process is not inside a live run").
		WithHint("start it with: agentctl run -- COMMAND")
}
