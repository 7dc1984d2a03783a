package server

import (
	"context"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/core"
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
	s.dismissOwners()
	s.broker.Stop()
	return api.None{}, nil
}

// dismissOwners ends every run while its owner can still be told. An owner that only
// saw its connection close would take the run to a new broker.
func (s *Server) dismissOwners() {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(s.broker.Context, patience)
	defer cancel()
	var told sync.WaitGroup
	for _, run := range s.broker.Runs.List() {
		run.End(core.ErrStopped)
		if run.Owner != nil {
			told.Go(func() { _, _ = api.Ended.Call(ctx, run.Owner, api.Notice{Run: run.ID, Text: core.ErrStopped.Error()}) })
		}
	}
	told.Wait()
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
