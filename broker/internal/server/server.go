// Package server accepts connections, says who is at the other end, and lets
// through the methods that the table in methods.go permits.
package server

import (
	"context"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/policy"
	"agentctl/broker/rpc"
	"agentctl/platform/peer"
)

// Limits of one listener, so that a flood on one leaves the others alone.
const (
	MaxConnections = 1024
	maxBytes       = 4 * rpc.MaxMessage
)

type handler func(*Peer, *rpc.Request) (jsontext.Value, error)

// A Server serves one broker's sockets.
type Server struct {
	broker   *core.Broker
	parts    Parts
	handlers map[string]handler
	started  time.Time
	attempts attempts

	connections atomic.Int64
	deserted    func()
}

// New returns a Server with the methods for runs and approvals. Features add
// theirs with Handle before anything is served.
func New(broker *core.Broker, parts Parts) *Server {
	s := &Server{broker: broker, parts: parts, handlers: map[string]handler{}, started: time.Now()}
	Handle(s, api.Hello, s.hello)
	Handle(s, api.Auth, s.auth)
	Handle(s, api.Status, s.status)
	Handle(s, api.Stop, s.stop)
	Handle(s, api.Watch, s.watch)
	Handle(s, api.CreateMachineRun, s.createAnyRun)
	Handle(s, api.FinishRun, s.finishRun)
	Handle(s, api.ListRuns, s.listRuns)
	Handle(s, api.DecideCall, s.decideCall)
	Handle(s, policy.GetLimits, s.limits)
	Handle(s, api.AddShare, s.addShare)
	Handle(s, api.RemoveShare, s.removeShare)
	Handle(s, api.ListShares, s.listShares)
	Handle(s, api.RequestShare, s.requestShare)
	Handle(s, api.DecideProgram, s.decideProgram)
	Handle(s, api.DecideWrite, s.decideWrite)
	Handle(s, api.KeepPolicy, s.keepPolicy)
	Handle(s, api.DecideCopy, s.decideCopy)
	Handle(s, api.ReportActivity, s.report)
	Handle(s, api.ListPending, s.listPending)
	Handle(s, api.ListLeftovers, s.listLeftovers)
	Handle(s, api.GetPending, s.getPending)
	Handle(s, api.Approve, s.approve)
	Handle(s, api.Deny, s.deny)
	Handle(s, api.ListApprovals, s.listApprovals)
	Handle(s, api.Revoke, s.revoke)
	return s
}

// Handle serves a method. Nobody can call it until it has a row in methods.go.
func Handle[P, R any](s *Server, method api.Method[P, R], serve func(*Peer, P) (R, error)) {
	s.handlers[method.Name] = func(p *Peer, req *rpc.Request) (jsontext.Value, error) {
		return method.Answer(req, func(params P) (R, error) { return serve(p, params) })
	}
}

// WhenDeserted has work done whenever the last local connection has closed. Call it
// before anything is served.
func (s *Server) WhenDeserted(work func()) { s.deserted = work }

// Serve accepts connections until the broker stops or, for a run's own
// listener, until entry ends. It closes ln.
func (s *Server) Serve(ln *net.UnixListener, socket Socket, entry *authority.Run) {
	ctx := s.broker.Context
	if entry != nil {
		ctx = entry.Context()
	}
	context.AfterFunc(ctx, func() { ln.Close() })
	if err := peer.NameSenders(ln); err != nil {
		slog.Error("cannot serve a socket", "error", err)
		ln.Close()
		return
	}
	slots, memory := semaphore.NewWeighted(MaxConnections), semaphore.NewWeighted(maxBytes)
	for slots.Acquire(ctx, 1) == nil {
		conn, err := ln.AcceptUnix()
		if err != nil {
			slots.Release(1)
			time.Sleep(10 * time.Millisecond) // closed, or out of descriptors
			continue
		}
		s.connections.Add(1)
		go func() {
			defer slots.Release(1)
			defer s.leave()
			s.serve(ctx, conn, &Connection{Socket: socket, Entry: entry}, memory)
		}()
	}
}

func (s *Server) leave() {
	if left := s.connections.Add(-1); left == 0 && s.deserted != nil {
		s.deserted()
	}
}

func (s *Server) serve(ctx context.Context, conn *net.UnixConn, c *Connection, memory *semaphore.Weighted) {
	var err error
	if c.Cred, err = identify(conn, c.Entry); err != nil {
		conn.Close()
		return
	}
	c.raw = conn
	s.open(ctx, conn, c, memory)
	c.refusal = s.admit(conn, c)
	c.serve()
}

func (s *Server) open(ctx context.Context, conn net.Conn, c *Connection, memory *semaphore.Weighted) {
	c.Conn = rpc.New(ctx, conn, rpc.Options{
		Sender: c.Cred.PID, Memory: memory,
		Fallback: func(_ context.Context, req *rpc.Request) (jsontext.Value, error) { return s.dispatch(c, req) },
	})
}

func (c *Connection) serve() {
	// One that is refused stays open just long enough to be told why.
	patience := greetingTimeout
	if c.refusal != nil {
		patience = time.Second
	}
	c.ungreeted = time.AfterFunc(patience, func() { c.Conn.Close() })
	defer c.ungreeted.Stop()
	c.Conn.Serve()
}

func (s *Server) dispatch(c *Connection, req *rpc.Request) (jsontext.Value, error) {
	if err := c.ready(req.Method); err != nil {
		return nil, err
	}
	row, serve := permitted[req.Method], s.handlers[req.Method]
	switch {
	case serve == nil:
		return nil, api.Errorf(rpc.MethodNotFound, "there is no method %.64q", req.Method)
	case row.on&c.Socket == 0 && c.Socket == Machine:
		return nil, api.Errorf(api.Denied, "%s is not permitted from another machine", req.Method).
			WithHint("run the command on the host")
	case row.on&c.Socket == 0:
		return nil, api.Errorf(api.Denied, "%s is not permitted on this socket", req.Method)
	}
	if err := s.authorize(c, row.needs); err != nil {
		return nil, err
	}
	return serve(&Peer{Connection: c, Files: req.Files}, req)
}

// A Peer is the other end of one request.
type Peer struct {
	*Connection
	// Files came with the request, and are closed when its handler returns.
	Files []*os.File
}
