package authority

import (
	"context"
	"errors"
	"net/netip"
	"sync"
)

// ErrReserved refuses a reserved port.
var ErrReserved = errors.New("that port is the operator's own page, which no run may reach")

// Reserved are the loopback ports on which an operator's client listens.
type Reserved struct {
	mu      sync.Mutex
	holders map[uint16]int
}

// Add reserves a port until ctx ends.
func (r *Reserved) Add(ctx context.Context, port uint16) {
	r.count(port, 1)
	context.AfterFunc(ctx, func() { r.count(port, -1) })
}

func (r *Reserved) count(port uint16, change int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.holders[port] + change
	switch {
	case n == 0:
		delete(r.holders, port)
	case r.holders == nil:
		r.holders = map[uint16]int{port: n}
	default:
		r.holders[port] = n
	}
	return n
}

// Has reports whether a port is reserved.
func (r *Reserved) Has(port uint16) bool { return r.count(port, 0) > 0 }

// Covers reports whether a connection to an address would arrive at a reserved port.
func (r *Reserved) Covers(to netip.AddrPort) bool {
	ip := to.Addr().Unmap()
	return (ip.IsLoopback() || ip.IsUnspecified()) && r.Has(to.Port())
}
