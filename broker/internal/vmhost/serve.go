package vmhost

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/panics"
	"agentctl/broker/vmlink"
	"agentctl/platform/vsock"
)

const (
	// MaxConnections is how many one machine can have open.
	MaxConnections = 2048
	// MaxHandshakes is how many one context ID can have under way.
	MaxHandshakes = 256

	// Anyone can be refused, so only this many refusals are recorded in a minute.
	recordedRefusals = 10
)

// doors is what is known of peers that have proved nothing yet.
type doors struct {
	mu       sync.Mutex
	knocking map[uint32]int
	minute   time.Time
	refused  int
}

func (d *doors) enter(from uint32) (leave func(), ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.knocking == nil {
		d.knocking = map[uint32]int{}
	}
	if d.knocking[from] == MaxHandshakes {
		return nil, false
	}
	d.knocking[from]++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.knocking[from]--
		if d.knocking[from] == 0 {
			delete(d.knocking, from)
		}
	}, true
}

// countRefusal returns how many there have been in this minute.
func (d *doors) countRefusal() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.minute) > time.Minute {
		d.minute, d.refused = time.Now(), 0
	}
	d.refused++
	return d.refused
}

func (h *host) accept(ln net.Listener, key ed25519.PrivateKey) {
	for {
		conn, err := ln.Accept()
		if !h.listensOn(ln) {
			if err == nil {
				conn.Close()
			}
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors
			continue
		}
		go h.serve(conn, key)
	}
}

func (h *host) listensOn(ln net.Listener) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ln == ln
}

// A channel is a connection that has been admitted.
type channel struct {
	net.Conn
	member *member
	kind   vmlink.Channel
	entry  *authority.Run
	closed sync.Once
}

func (c *channel) Close() error {
	c.closed.Do(func() {
		if c.member != nil {
			c.member.slots.Release(1)
		}
	})
	return c.Conn.Close()
}

func (c *channel) CloseWrite() error {
	vmlink.CloseWrite(c.Conn)
	return nil
}

// LocalAddr is the gateway's address as the run knows it.
func (c *channel) LocalAddr() net.Addr {
	if c.entry == nil {
		return c.Conn.LocalAddr()
	}
	address, _ := netip.ParseAddrPort(c.entry.Gateway) // checked when the run began
	return net.TCPAddrFromAddrPort(address)
}

func (h *host) serve(conn net.Conn, key ed25519.PrivateKey) {
	c, from := &channel{Conn: conn}, vsock.ContextOf(conn)
	leave, ok := h.doors.enter(from)
	if !ok {
		c.Close()
		return
	}
	admit := func(did string, request vmlink.Request) error { return h.admit(c, from, did, request) }
	var secure net.Conn
	err := panics.Catch(func() (err error) {
		secure, err = vmlink.Answer(conn, key, admit)
		return err
	})
	leave()
	if err != nil {
		h.refused(from, err)
		c.Close()
		return
	}
	c.Conn = secure
	switch {
	case c.kind == vmlink.GatewayChannel:
		h.gatewayOf(c.entry).give(c)
	case c.entry != nil:
		h.server.ServeMachine(c.entry.Context(), c, &c.member.Machine, c.entry, c.member.memory)
	default:
		h.server.ServeMachine(c.member.ctx, c, &c.member.Machine, nil, c.member.memory)
	}
}

var errEnded = api.Errorf(api.Denied, "this machine has no live run with that capability")

func (h *host) admit(c *channel, from uint32, did string, request vmlink.Request) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.members, func(m *member) bool { return m.DID == did })
	if i < 0 {
		return api.Errorf(api.Denied, "the key %s is not enrolled", did).
			WithHint("on the host, run: agentctl machine enroll NAME " + did)
	}
	m := h.members[i]
	switch {
	case m.Context != 0 && m.Context != from:
		return api.Errorf(api.Denied, "the key of %s is enrolled for another context ID", m.Name).
			WithHint("on the host, enrol it again with the right --cid")
	case request.Channel != vmlink.AgentChannel && request.Channel != vmlink.GatewayChannel:
		return api.Errorf(api.Denied, "%s asked for the channel %.40q, and vsock has only agent and gateway", m.Name,
			request.Channel)
	case request.Channel == vmlink.GatewayChannel, request.Run != "":
		// The ID says where to look. Only the capability is authority.
		named, _ := h.broker.Runs.ByID(request.Run)
		run, ok := h.broker.Runs.Lookup(request.Capability, named)
		if !ok || run != named || run.Machine != m.Name {
			return errEnded
		}
		c.entry = run
	}
	if !m.slots.TryAcquire(1) {
		return api.Errorf(api.Failed, "%s is past the limit of %d connections", m.Name, MaxConnections)
	}
	c.member, c.kind = m, request.Channel
	return nil
}

// refused leaves out a peer that only hung up, and a run's last stray connections.
func (h *host) refused(from uint32, why error) {
	if !api.Is(why, api.Denied) || errors.Is(why, errEnded) {
		return
	}
	note := fmt.Sprintf("a connection from context %d was refused: %v", from, why)
	switch n := h.doors.countRefusal(); {
	case n > recordedRefusals:
		return
	case n == recordedRefusals:
		note += "; more in this minute will not be recorded"
	}
	_ = h.broker.Engine.Note(nil, audit.Record{Event: audit.EventWarning, Claim: audit.Denied, Via: "vsock", Note: note})
}

// An intake is a run's gateway listener, whose connections have been accepted already.
type intake struct {
	once  sync.Once
	conns chan net.Conn
	ctx   context.Context
}

var intakes authority.Slot[intake]

func (h *host) gatewayOf(run *authority.Run) *intake {
	in := intakes.Of(run)
	in.once.Do(func() {
		in.conns, in.ctx = make(chan net.Conn), run.Context()
		go h.gateway.Serve(in, run)
	})
	return in
}

func (in *intake) give(conn net.Conn) {
	select {
	case in.conns <- conn:
	case <-in.ctx.Done():
		conn.Close()
	}
}

func (in *intake) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (in *intake) Close() error   { return nil }
func (in *intake) Addr() net.Addr { return new(net.TCPAddr) }
