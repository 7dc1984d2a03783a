// Package grant is the one mechanism by which a run uses a credential that it
// does not hold. The run gets a stand-in, and the gateway swaps in the real
// value for requests within the grant's scope, lifetime and quotas.
package grant

import (
	"context"
	"fmt"
	"net"
	"sync"

	"agentctl/broker/api"
	"agentctl/broker/netaddr"
)

type kind int

const (
	forTask  kind = iota // a person approved the task that holds it
	forLogin             // every run may read with it
	forModel             // the launcher's own provider key
)

// A grant is a run's right to use one credential.
type grant struct {
	kind     kind
	secret   api.Secret
	provider string           // forModel
	hosts    []netaddr.Target // forModel: those that the launch named for the provider
	cloud    *cloudLogin      // if the credential is a cloud's keys
	// standIn is empty for a direct task, which holds the value itself.
	standIn string
	ctx     context.Context
	end     context.CancelCauseFunc

	mu          sync.Mutex
	requests    int
	connections map[net.Conn]bool
	recorded    bool
}

// take counts one request on a client's connection, or refuses it.
func (g *grant) take(conn net.Conn) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	limits := &g.secret.SecretScope
	switch {
	case g.ctx.Err() != nil:
		return g.ended()
	case limits.Requests > 0 && g.requests >= limits.Requests:
		return fmt.Errorf("the grant of %s has reached its limit of %d requests", g.secret.Name, limits.Requests)
	case limits.Connections > 0 && !g.connections[conn]:
		if len(g.connections) >= limits.Connections {
			return fmt.Errorf("the grant of %s has reached its limit of %d connections", g.secret.Name, limits.Connections)
		}
		g.connections[conn] = true
	}
	g.requests++
	return nil
}

// release has record sync the release to the chain. A provider key goes with
// every model request, each of which has its own record, so it is synced once.
func (g *grant) release(record func() error) error {
	if g.kind == forModel {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.recorded {
			return nil
		}
		err := record()
		g.recorded = err == nil
		return err
	}
	return record()
}

func (g *grant) ended() error {
	return fmt.Errorf("the grant of %s has ended: %w", g.secret.Name, context.Cause(g.ctx))
}
