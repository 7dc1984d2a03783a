package server

import (
	"context"
	"os"
	"runtime"
	"strings"
	"syscall"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
)

func (s *Server) status(p *Peer, _ api.None) (api.BrokerStatus, error) {
	b := s.broker
	status := api.BrokerStatus{
		PID: os.Getpid(), Release: api.Release, System: b.Dirs.System, Started: s.started, Passphrase: s.hasPassphrase(),
	}
	if p.Socket != Operator {
		return status, nil
	}
	status.Runs, status.Pending = len(b.Runs.List()), len(b.Approvals.Pending())
	status.Goroutines = runtime.NumGoroutine()
	status.TokensToday, status.DollarsToday = b.Budget.Today()
	if err := b.Problems(); err != nil {
		status.Problems = strings.Split(err.Error(), "\n")
	}
	return status, nil
}

// stop keeps a copy of the caller's socket that is never closed, so that the
// caller sees its connection end only when this process has.
func (s *Server) stop(p *Peer, _ api.None) (api.None, error) {
	if raw, err := p.raw.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = syscall.Dup(int(fd)) })
	}
	_ = s.broker.Engine.Commit(nil, audit.Record{
		Event: audit.EventOperator, Claim: audit.Observed, Note: "the broker was told to stop",
	})
	s.broker.Stop()
	return api.None{}, nil
}

func (s *Server) watch(p *Peer, _ api.None) (api.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watching {
		return api.None{}, nil
	}
	p.watching = true
	context.AfterFunc(p.Context(), s.broker.Approvals.Watch())
	records := s.broker.Journal.Subscribe(p.Context())
	go func() {
		for record := range records {
			if data, err := rpc.Marshal(&record); err == nil {
				_ = api.Recorded.Notify(p.Conn, data)
			}
		}
	}()
	return api.None{}, nil
}
