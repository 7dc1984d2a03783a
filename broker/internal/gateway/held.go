package gateway

import (
	"bytes"
	"io"
	"net/http"
	"sync"
)

// A heldBody is a request body that was read whole. The transport may still be
// reading it after the reply has begun, so it counts against the budget until
// the exchange and every reader have let go.
type heldBody struct {
	data        []byte
	reservation reservation

	mu      sync.Mutex
	readers int
	dropped bool
}

// attach makes the body req's, in a form that the transport can send again.
func (b *heldBody) attach(req *http.Request) {
	req.ContentLength, req.TransferEncoding = int64(len(b.data)), nil
	if len(req.Trailer) > 0 {
		req.ContentLength = -1
	}
	req.Header.Del("Expect")
	req.Body, req.GetBody = b.open(), func() (io.ReadCloser, error) { return b.open(), nil }
}

func (b *heldBody) open() io.ReadCloser {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.data) == 0:
		return http.NoBody
	case len(b.data) <= smallBody:
		// The transport knows this type, and sends it in one write with the headers.
		return io.NopCloser(bytes.NewReader(b.data))
	}
	b.readers++
	return &heldReader{body: b, rest: b.data}
}

// drop says that the exchange has no more use for the body.
func (b *heldBody) drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropped = true
	b.releaseIfUnused()
}

func (b *heldBody) releaseIfUnused() {
	if b.dropped && b.readers == 0 {
		b.data = nil
		b.reservation.release()
	}
}

type heldReader struct {
	body   *heldBody
	rest   []byte
	closed bool
}

func (r *heldReader) Read(p []byte) (int, error) {
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	if r.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	if len(r.rest) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (r *heldReader) Close() error {
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	if !r.closed {
		r.closed, r.rest = true, nil
		r.body.readers--
		r.body.releaseIfUnused()
	}
	return nil
}
