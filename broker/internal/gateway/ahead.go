package gateway

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"agentctl/broker/panics"
)

const copySize = 64 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

// An aheadReader reads its source in the background, and hands over all that
// has arrived in one Read. Events that come faster than they can be written
// thus share a write, and none ever waits for the next.
type aheadReader struct {
	source io.ReadCloser

	mu         sync.Mutex
	changed    sync.Cond
	buf        *[copySize]byte
	start, end int // buf[start:end] is unread
	err        error
	closed     bool
}

func readAhead(source io.ReadCloser) *aheadReader {
	a := &aheadReader{source: source, buf: copyBuffers.Get().(*[copySize]byte)}
	a.changed.L = &a.mu
	go a.pump()
	return a
}

func (a *aheadReader) pump() {
	source := panics.Reader(a.source)
	a.mu.Lock()
	defer a.mu.Unlock()
	for !a.closed {
		if a.start == a.end {
			a.start, a.end = 0, 0
		}
		if a.err != nil || a.end == len(a.buf) {
			a.changed.Wait()
			continue
		}
		free := a.buf[a.end:]
		a.mu.Unlock()
		n, err := source.Read(free)
		a.mu.Lock()
		a.end, a.err = a.end+n, err
		a.changed.Broadcast()
	}
	copyBuffers.Put(a.buf)
}

func (a *aheadReader) Read(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.start == a.end && a.err == nil && !a.closed {
		a.changed.Wait()
	}
	if a.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, a.buf[a.start:a.end])
	a.start += n
	if a.start < a.end {
		return n, nil
	}
	a.changed.Broadcast()
	return n, a.err
}

func (a *aheadReader) Close() error {
	a.mu.Lock()
	a.closed = true
	a.changed.Broadcast()
	a.mu.Unlock()
	return a.source.Close()
}

// A coalescer is a ResponseWriter whose hijacked connection writes in the
// background, so that WebSocket messages share writes as events do.
type coalescer struct{ http.ResponseWriter }

func (c coalescer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(c.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	from, to := io.Pipe()
	go func() {
		waiting := readAhead(from)
		defer conn.Close()
		defer waiting.Close()
		_, _ = io.Copy(conn, waiting)
	}()
	buffered.Writer.Reset(to)
	return coalescedConn{conn, to}, buffered, nil
}

type coalescedConn struct {
	net.Conn
	pipe *io.PipeWriter
}

func (c coalescedConn) Write(p []byte) (int, error) { return c.pipe.Write(p) }

// Close lets what has been written leave first.
func (c coalescedConn) Close() error {
	return errors.Join(c.SetDeadline(time.Now().Add(lingerFor)), c.pipe.Close())
}
