package server

import (
	"context"
	"sync"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
)

const (
	// IdleRights is how long an operator connection keeps rights that it does not use.
	IdleRights = 15 * time.Minute

	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 8 * time.Second
)

// attempts lets one passphrase be tried at a time, across all connections, and
// doubles the pause after each wrong one.
type attempts struct {
	mu      sync.Mutex
	backoff time.Duration
	next    time.Time
}

func (a *attempts) try(ctx context.Context, present func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-time.After(time.Until(a.next)):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := present()
	if err == nil {
		a.backoff = 0
	} else {
		a.backoff = min(max(2*a.backoff, firstBackoff), longestBackoff)
		a.next = time.Now().Add(a.backoff)
	}
	return err
}

func (s *Server) hasPassphrase() bool {
	return s.parts.Passphrase != nil && s.parts.Passphrase.IsSet()
}

func (s *Server) auth(p *Peer, credentials api.Credentials) (api.None, error) {
	if !s.hasPassphrase() {
		return api.None{}, api.Errorf(api.Usage, "no passphrase is set").WithHint("set one with: agentctl passphrase")
	}
	if err := s.attempts.try(p.Context(), func() error {
		return s.parts.Passphrase.Present(credentials.Passphrase)
	}); err != nil {
		_ = s.broker.Engine.Note(nil, audit.Record{
			Event: audit.EventOperator, Claim: audit.Denied, Note: "a passphrase was refused",
		})
		return api.None{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rightsUntil = time.Now().Add(IdleRights)
	return api.None{}, nil
}

func (s *Server) authorize(c *Connection, needs need) error {
	perUser := !s.broker.Dirs.System
	switch {
	case needs == nothing:
		return nil
	case perUser && needs == systemRights: // the user could do as much with a signal
		return nil
	case perUser && !s.hasPassphrase(): // there is none to ask for
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if authority.Passed(c.rightsUntil) {
		return api.ErrPassphrase
	}
	c.rightsUntil = time.Now().Add(IdleRights)
	return nil
}
