package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxScannedFirst is the size up to which a body for a host that is not a
	// model's is scanned before the decision. A larger one is scanned as it streams.
	maxScannedFirst = 1 << 20
	// stallTimeout is how long a body that is being held may go without a byte.
	stallTimeout = time.Minute
)

// An incomingBody is the client's request body. The transport may go on reading
// it after the reply has begun, but must not once the handler has returned.
type incomingBody struct {
	source   io.Reader
	control  *http.ResponseController
	patience time.Duration // for each Read; 0 is without end
	renewed  time.Time

	mu    sync.Mutex // held during a Read
	over  bool
	whole atomic.Bool
}

func (b *incomingBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.over {
		return 0, http.ErrBodyReadAfterClose
	}
	if b.patience > 0 && !b.whole.Load() && time.Since(b.renewed) > time.Second {
		b.renewed = time.Now()
		_ = b.control.SetReadDeadline(b.renewed.Add(b.patience))
	}
	n, err := b.source.Read(p)
	if errors.Is(err, io.EOF) {
		b.whole.Store(true)
	}
	return n, err
}

// Close does nothing, because the server's own Close would wait for the rest.
func (b *incomingBody) Close() error { return nil }

// watchBody lets the reply begin while the body is still arriving.
func (x *exchange) watchBody() {
	if x.req.ContentLength == 0 {
		x.req.Body = http.NoBody
		return
	}
	source, overHTTP1 := x.req.Body, x.req.ProtoMajor == 1
	b := &incomingBody{source: source, control: http.NewResponseController(x.w)}
	_ = b.control.EnableFullDuplex() // HTTP/2 always is
	x.incoming, x.req.Body = b, b
	x.onDone(func() {
		switch {
		case b.whole.Load():
		case overHTTP1:
			x.conn.abandon()
		default:
			source.Close()
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.over = true
	})
}

// closeIfUnread warns an HTTP/1 client that is answered early not to count on the connection.
func (x *exchange) closeIfUnread() {
	if x.incoming != nil && !x.incoming.whole.Load() && x.req.ProtoMajor == 1 {
		x.w.Header().Set("Connection", "close")
	}
}

// streams reports whether the body is one to scan as it passes, unless there is a reason to hold it.
func (x *exchange) streams() bool {
	size := x.req.ContentLength
	return x.vendor == "" && (size < 0 || size > maxScannedFirst)
}

// readable is the held body: decoded if that was possible, and else as it came.
func (x *exchange) readable() []byte {
	if x.plain == nil {
		return x.body.data
	}
	return x.plain
}

// readBody holds the body if it must be seen whole: a model request, a small
// body, or a compressed one, whose bytes cannot be judged as they pass.
func (x *exchange) readBody() error {
	if x.incoming == nil {
		return nil
	}
	size := x.req.ContentLength
	decode, undecodable := contentDecoder(x.req.Header)
	mustDecode := decode != nil && size <= maxBody
	if x.streams() && !x.mcp.Hold && !mustDecode && !x.mustHold() {
		x.unmeasured = decode != nil || undecodable != nil
		return nil
	}
	x.body = &heldBody{reservation: reservation{budget: x.state.memory}}
	x.onDone(x.body.drop)
	if err := x.holdBody(); err != nil {
		return malformed(err)
	}
	x.plain, x.unmeasured = x.body.data, false
	if decode != nil {
		x.plain, undecodable = x.decodeBody(decode)
	}
	switch {
	case undecodable == nil:
	case x.vendor != "" && !x.observing(), errors.Is(undecodable, errTooLarge):
		return malformed(undecodable)
	default:
		x.plain, x.unmeasured = nil, true
	}
	return nil
}

func (x *exchange) holdBody() (err error) {
	b := x.incoming
	b.patience = stallTimeout
	if x.body.data, err = x.body.reservation.read(x.req.Context(), b, x.req.ContentLength); err != nil {
		return err
	}
	// Trailers come after the last byte.
	if _, err = io.Copy(io.Discard, b); err != nil {
		return err
	}
	return b.control.SetReadDeadline(time.Time{})
}

func (x *exchange) decodeBody(decode decoder) ([]byte, error) {
	r, err := decode(bytes.NewReader(x.body.data))
	if err != nil {
		return nil, err
	}
	return x.body.reservation.read(x.req.Context(), r, -1)
}
