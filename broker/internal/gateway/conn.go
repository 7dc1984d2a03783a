package gateway

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"agentctl/broker/internal/authority"
	"agentctl/broker/netaddr"
)

// lingerFor bounds how long the rest of an unwanted request is thrown away.
const lingerFor = 5 * time.Second

// A clientConn is one connection from a run. It closes when the run ends.
type clientConn struct {
	net.Conn
	// entry is the run whose listener accepted it, or nil for the shared one.
	entry *authority.Run
	// inside is set once a CONNECT has been accepted.
	inside *destination

	unread    []byte          // looked at, and still to be read
	burst     *[copySize]byte // what unread is in, if that is from the pool
	behind    bool            // the last read left more to read
	abandoned atomic.Bool

	writing  sync.Mutex
	gathered []byte // not nil while writes wait for sendGathered

	mu     sync.Mutex
	bound  map[*authority.Run]func() bool
	closed bool
}

// A destination is who is asking, and for which server.
type destination struct {
	run    *authority.Run
	target netaddr.Target
	scheme string
}

// bind has the connection close when run ends.
func (c *clientConn) bind(run *authority.Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bound == nil {
		c.bound = map[*authority.Run]func() bool{}
	}
	if c.bound[run] == nil && !c.closed {
		c.bound[run] = context.AfterFunc(run.Context(), func() { c.Conn.Close() })
	}
}

// Read takes a large body in bursts, since TLS would ask for one record at a time.
func (c *clientConn) Read(p []byte) (n int, err error) {
	const large = 8 << 10
	if len(c.unread) == 0 {
		if c.abandoned.Load() {
			return 0, io.EOF
		}
		if !c.behind {
			n, err = c.Conn.Read(p)
			c.behind = n == len(p) && n >= large
			return n, err
		}
		c.burst = copyBuffers.Get().(*[copySize]byte)
		n, err = c.Conn.Read(c.burst[:])
		c.unread, c.behind = c.burst[:n], n == copySize
	}
	n = copy(p, c.unread)
	c.unread = c.unread[n:]
	if len(c.unread) == 0 && c.burst != nil {
		copyBuffers.Put(c.burst)
		c.unread, c.burst = nil, nil
	}
	return n, err
}

// gather has what is written wait, and leave in one piece with sendGathered.
func (c *clientConn) gather() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.gathered = copyBuffers.Get().(*[copySize]byte)[:0]
}

func (c *clientConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.gathered == nil {
		return c.Conn.Write(p)
	}
	c.gathered = append(c.gathered, p...)
	return len(p), nil
}

func (c *clientConn) sendGathered() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.Conn.Write(c.gathered)
	copyBuffers.Put((*[copySize]byte)(c.gathered[:copySize]))
	c.gathered = nil
	return err
}

// peek returns the client's next bytes without consuming them. It waits for at
// most patience, or without end if that is 0.
func (c *clientConn) peek(patience time.Duration) ([]byte, error) {
	if len(c.unread) > 0 {
		return c.unread, nil
	}
	if patience > 0 {
		_ = c.SetReadDeadline(time.Now().Add(patience))
		defer c.SetReadDeadline(time.Time{}) //nolint:errcheck // nothing is left to do if it fails
	}
	buf := make([]byte, 2048)
	n, err := c.Conn.Read(buf)
	c.unread = buf[:n]
	return c.unread, err
}

// abandon ends reading, so that the reply in hand is the connection's last.
func (c *clientConn) abandon() {
	c.abandoned.Store(true)
	_ = c.SetReadDeadline(time.Now())
}

// Close lets a client that is still sending finish first. Closing on unread
// bytes would reset the connection, and the client would lose its reply.
func (c *clientConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	for _, unbind := range c.bound {
		unbind()
	}
	if !c.abandoned.Load() {
		return c.Conn.Close()
	}
	go func() {
		defer time.AfterFunc(lingerFor, func() { c.Conn.Close() }).Stop()
		closeWrite(c.Conn)
		_ = c.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, c.Conn)
		c.Conn.Close()
	}()
	return nil
}

// closeWrite tells the peer that nothing more will be sent.
func closeWrite(c net.Conn) {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
		return
	}
	c.Close()
}

// entryListener marks each connection with the listener that it came through.
type entryListener struct {
	net.Listener
	run *authority.Run
}

func (l entryListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &clientConn{Conn: conn, entry: l.run}
	if l.run != nil {
		c.bind(l.run)
	}
	return c, nil
}

// handover gives the HTTP server the insides of accepted CONNECTs.
type handover struct {
	conns chan net.Conn
	ctx   context.Context
	stop  func()
}

func (h handover) give(c net.Conn) {
	select {
	case h.conns <- c:
	case <-h.ctx.Done():
		c.Close()
	}
}

func (h handover) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (h handover) Close() error   { h.stop(); return nil }
func (h handover) Addr() net.Addr { return new(net.TCPAddr) }
