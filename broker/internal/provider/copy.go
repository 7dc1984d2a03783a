package provider

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"agentctl/broker/rawjson"
)

// buffers recycles the memory of ordinary replies.
var buffers = sync.Pool{New: func() any { return new(struct{ in, out [2 * readSize]byte }) }}

// Copy gates the body of a 2xx reply, which must not be compressed. header is
// the reply's. Each Write to dst must reach the client at once, and the length
// may differ from the original's.
//
// On an error nothing undecided has been written. After ErrCut the caller
// should break the connection. After another error it should Refuse if the
// client has had no headers yet; otherwise Copy has told the client.
func (g *Gate) Copy(dst io.Writer, src io.Reader, header http.Header) error {
	kind := strings.ToLower(header.Get("Content-Type"))
	labelled := strings.Contains(kind, "event-stream") || strings.Contains(kind, "eventstream")
	// A file may begin like JSON and be none. What is called JSON is withheld then.
	mayBeFile := !labelled && (g.endpoint.stored || !g.endpoint.Generates())
	if g.Observe {
		g.Observe, g.Last = false, nil
		watched := io.TeeReader(src, dst)
		if err := g.Copy(io.Discard, watched, header); errors.Is(err, ErrCut) {
			return err
		}
		_, err := io.Copy(io.Discard, watched)
		return err
	}

	memory := buffers.Get().(*struct{ in, out [2 * readSize]byte })
	defer buffers.Put(memory)
	in := &framer{format: g.endpoint.format, buf: memory.in[:0]}
	out := &stream{dst: dst, gate: g, in: in, buf: memory.out[:0]}
	g.out = out
	err := g.pump(in, src, out)
	if err == nil && out.err == nil && g.Last != nil {
		return g.Last(out.buf)
	}
	out.flush()
	switch {
	case err == nil || out.err != nil || errors.Is(err, ErrCut):
		return cmp.Or(out.err, err)
	case mayBeFile && !in.begun && (errors.Is(err, errFraming) || (kind != "" && !strings.Contains(kind, "json"))):
		// A download, say, from a path that has nothing to do with models.
		_, err = io.Copy(dst, io.MultiReader(bytes.NewReader(in.buf[in.start:]), src))
		return err
	}
	err = unreadable(err)
	if labelled || out.wrote {
		framing := in.framing
		switch {
		case strings.Contains(kind, "eventstream"):
			framing = new(awsFraming)
		case labelled, framing == nil:
			framing = new(sseFraming)
		}
		out.send(framing.failure(g.endpoint, err.Error()))
		out.flush()
	}
	return err
}

func unreadable(cause error) error {
	return fmt.Errorf("agentctl withheld the provider's reply: %w", cause)
}

// pump moves events from in to out. It writes once for each read, so text is
// never kept back and a burst of events costs one write.
func (g *Gate) pump(in *framer, src io.Reader, out *stream) error {
	e := new(event)
	for !in.eof && out.err == nil {
		cut := in.fill(src, len(g.held) > 0)
		for g.err == nil {
			whole, err := in.next(e)
			if err != nil {
				return err
			}
			if !whole {
				break
			}
			if g.pass(e) {
				e = new(event)
			}
		}
		if err := cmp.Or(g.err, cut); err != nil {
			return err
		}
		if !in.eof {
			out.flush()
		}
	}
	if out.err != nil {
		return g.err
	}
	g.dialect.finish()
	if g.err == nil {
		g.release()
	}
	return g.err
}

// A stream is the output for an HTTP reply.
type stream struct {
	dst   io.Writer
	gate  *Gate
	in    *framer
	buf   []byte
	wrote bool
	err   error
}

func (s *stream) send(b []byte) { s.buf = append(s.buf, b...) }

func (s *stream) flush() {
	if len(s.buf) > 0 && s.err == nil {
		_, s.err = s.dst.Write(s.buf)
		s.wrote = true
	}
	s.buf = s.buf[:0]
}

func (s *stream) keepAlive() {
	s.send(s.in.framing.idle(s.gate.ping()))
	s.flush()
}

// ping returns the type of the event that resets the client's idle timer, or "".
func (g *Gate) ping() string {
	if g.endpoint.format.ping == nil {
		return ""
	}
	return g.endpoint.format.ping(g.client)
}

// Message gates one WebSocket message from the provider, and gives send the
// messages for the client: none, one or several. After an error the caller
// should send SocketRefusal and close the socket.
func (g *Gate) Message(message []byte, send func([]byte) error) error {
	out := &socket{gate: g, write: send}
	if g.Observe {
		out.send(message)
		out.write = func([]byte) error { return nil }
	}
	g.out, g.callsOnly = out, true
	e := &event{raw: bytes.Clone(message), framing: new(jsonFraming)}
	var err error
	if e.data, err = rawjson.Parse(e.raw); err != nil {
		g.fail("%w", err)
	} else {
		g.pass(e)
	}
	if g.err != nil && !g.Observe {
		return unreadable(g.err)
	}
	g.err = nil
	return out.err
}

// A socket is the output for a WebSocket.
type socket struct {
	gate  *Gate
	write func([]byte) error
	err   error
}

func (s *socket) send(b []byte) {
	if s.err == nil {
		s.err = s.write(b)
	}
}

func (s *socket) flush() {}

func (s *socket) keepAlive() {
	if ping := s.gate.ping(); ping != "" {
		s.send(pingEvent(ping))
	}
}
