package egress

import (
	"net"
	"sync"
	"time"
)

const (
	fullRecord = 16 << 10 // of TLS, which writes each by itself
	batchSize  = 64 << 10
	// batchWait is how long the end of a body waits if it happens to fill a record.
	batchWait = time.Millisecond
)

var batches = sync.Pool{New: func() any { return new([batchSize + 2*fullRecord]byte) }}

// A batchConn sends a large body's records several at a time. A full record is
// nearly always followed by another, so it waits for that; a short one ends the batch.
type batchConn struct {
	net.Conn

	mu      sync.Mutex
	waiting []byte
	timer   *time.Timer
	err     error // of a batch whose writer was not there to hear it
}

func (c *batchConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(p) > 2*fullRecord {
		c.flush()
	}
	switch {
	case c.err != nil:
		return 0, c.err
	case c.waiting != nil:
	case len(p) < fullRecord || len(p) > 2*fullRecord:
		return c.Conn.Write(p)
	default:
		c.waiting = batches.Get().(*[batchSize + 2*fullRecord]byte)[:0]
		c.timer = time.AfterFunc(batchWait, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.flush()
		})
	}
	c.waiting = append(c.waiting, p...)
	if len(p) < fullRecord || len(c.waiting) >= batchSize {
		c.flush()
	}
	return len(p), c.err
}

// flush sends what is waiting. The caller holds mu.
func (c *batchConn) flush() {
	if c.waiting == nil {
		return
	}
	c.timer.Stop()
	_, c.err = c.Conn.Write(c.waiting)
	batches.Put((*[batchSize + 2*fullRecord]byte)(c.waiting[:cap(c.waiting)]))
	c.waiting = nil
}
