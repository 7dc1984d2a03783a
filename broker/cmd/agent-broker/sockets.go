package main

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/peer"
)

// sockets are the broker's two listeners.
type sockets struct{ agent, operator *net.UnixListener }

// listen makes the sockets, unless systemd has.
func (s *sockets) listen(layout dirs.Layout) (err error) {
	if s.agent != nil {
		return nil
	}
	if s.operator, err = peer.Listen(layout.OperatorSocket()); err == nil {
		s.agent, err = peer.Listen(layout.AgentSocket())
	}
	if err != nil || !layout.System {
		return err
	}
	// They cannot be given to the user. Their directory keeps others out, and so
	// does the server.
	return errors.Join(os.Chmod(layout.AgentSocket(), 0o666), os.Chmod(layout.OperatorSocket(), 0o666))
}

// acceptUntil leaves later connections waiting in the kernel. The zero time undoes it.
func (s *sockets) acceptUntil(deadline time.Time) {
	_ = errors.Join(s.agent.SetDeadline(deadline), s.operator.SetDeadline(deadline)) // fails only once they are closed
}

// refuse tells those who are waiting why the broker could not start. Left
// waiting, they would have systemd start it again for ever.
func (s *sockets) refuse(why error) {
	const arrival, patience = 100 * time.Millisecond, 5 * time.Second
	s.acceptUntil(time.Now().Add(arrival))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	options := rpc.Options{Fallback: func(context.Context, *rpc.Request) (jsontext.Value, error) { return nil, why }}
	var callers sync.WaitGroup
	for _, ln := range []*net.UnixListener{s.agent, s.operator} {
		callers.Go(func() {
			for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
				callers.Go(func() { rpc.New(ctx, conn, options).Serve() })
			}
		})
	}
	callers.Wait()
}
