package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/coder/websocket"

	"agentctl/broker/internal/provider"
	"agentctl/broker/panics"
)

func isWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// A socket is a WebSocket that ends at the gateway on both sides, so that each
// message can be inspected.
type socket struct {
	x              *exchange
	ctx            context.Context
	client, server *websocket.Conn
	// request is the record of the client's latest message.
	request atomic.Uint64
}

// handshake sends the client's own request in place of the library's.
type handshake struct {
	x    *exchange
	resp *http.Response
	err  error
}

func (h *handshake) RoundTrip(stock *http.Request) (*http.Response, error) {
	header := h.x.req.Header
	header.Del("Sec-Websocket-Extensions")
	header.Set("Sec-Websocket-Key", stock.Header.Get("Sec-Websocket-Key"))
	h.resp, h.err = h.x.send()
	if h.err != nil || h.resp.StatusCode != http.StatusSwitchingProtocols {
		return nil, errors.New("not upgraded")
	}
	return h.resp, nil
}

func (x *exchange) forwardSocket() error {
	ctx, asked := x.req.Context(), x.req.Clone(x.req.Context())
	var protocols []string
	for _, line := range x.req.Header["Sec-Websocket-Protocol"] {
		protocols = append(protocols, strings.Fields(strings.ReplaceAll(line, ",", " "))...)
	}
	h := &handshake{x: x}
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: h}, Subprotocols: protocols}
	server, _, err := websocket.Dial(ctx, "ws://server", options) //nolint:bodyclose // the body is the socket
	switch {
	case h.err != nil:
		return h.err
	case h.resp != nil && h.resp.StatusCode != http.StatusSwitchingProtocols:
		return x.relay(h.resp)
	case err != nil:
		return x.unreachable(err)
	}
	defer server.CloseNow() //nolint:errcheck // it may be closed already

	dropHopHeaders(h.resp.Header)
	x.scrubHeader(h.resp.Header)
	x.learnIssued(h.resp)
	maps.Copy(x.w.Header(), h.resp.Header)
	// The origin is the server's to check, and it has.
	client, err := websocket.Accept(coalescer{x.w}, asked, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has answered
	}
	defer client.CloseNow() //nolint:errcheck // as above
	client.SetReadLimit(-1)
	server.SetReadLimit(-1)

	s := &socket{x: x, ctx: ctx, client: client, server: server}
	s.run()
	return nil
}

// run relays messages until one side closes, and tells the other why.
func (s *socket) run() {
	up, down := s.mediated(s.watchedUp(), s.plainDown)
	if s.x.vendor != "" {
		up, down = s.redactedUp, s.gatedDown()
	}
	// Once for the socket: the library would watch a context anew for each frame.
	context.AfterFunc(s.ctx, func() { _ = s.server.CloseNow() })
	context.AfterFunc(s.ctx, func() { _ = s.client.CloseNow() })
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.pump(s.server, s.client, down)
	}()
	s.pump(s.client, s.server, up)
	s.x.cancel()
	<-ended
}

type messageHandler func(websocket.MessageType, io.Reader) error

func (s *socket) pump(from, to *websocket.Conn, handle messageHandler) {
	for {
		kind, message, err := from.Reader(context.Background())
		if err == nil && !s.x.run.Alive() { // its connections are closed a moment after it ends
			err = context.Canceled
		}
		if err == nil {
			err = panics.Catch(func() error { return handle(kind, message) })
		}
		if err == nil {
			continue
		}
		if closing, ok := errors.AsType[websocket.CloseError](err); ok {
			to.Close(closing.Code, string(s.x.scrubMessage([]byte(closing.Reason))))
		} else if refused, ok := asRefusal(err); ok {
			_, message := s.x.explain(s.x.next(), refused)
			s.client.Close(websocket.StatusPolicyViolation, strings.ToValidUTF8(message[:min(len(message), maxCloseReason)], ""))
		}
		_ = to.CloseNow()
		return
	}
}

const maxCloseReason = 123

func (s *socket) stream(to *websocket.Conn, kind websocket.MessageType, message io.Reader) error {
	buf := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buf)
	first, end, err := fill(buf[:0], message)
	switch {
	case err != nil:
		return err
	case end:
		return to.Write(s.ctx, kind, first)
	}
	w, err := to.Writer(s.ctx, kind)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, io.MultiReader(bytes.NewReader(first), message)); err != nil {
		return err
	}
	return w.Close()
}

// whole reads a message into memory for as long as use takes.
func (s *socket) whole(message io.Reader, use func([]byte) error) error {
	held := reservation{budget: s.x.state.memory}
	defer held.release()
	buf := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buf)
	data, end, err := fill(buf[:0], message)
	if err == nil && !end {
		data, err = held.read(s.ctx, io.MultiReader(bytes.NewReader(data), message), -1)
	}
	switch {
	case errors.Is(err, errTooLarge):
		return malformed(err)
	case err != nil:
		return err
	}
	return use(data)
}

func (s *socket) watchedUp() messageHandler {
	watch := s.x.watchLeaks()
	return func(kind websocket.MessageType, message io.Reader) error {
		return watch.cause(s.stream(s.server, kind, watch.reader(message)))
	}
}

func (s *socket) plainDown(kind websocket.MessageType, message io.Reader) error {
	if !s.x.scrubs() {
		return s.stream(s.client, kind, message)
	}
	return s.whole(message, func(data []byte) error { return s.client.Write(s.ctx, kind, s.x.scrubMessage(data)) })
}

// redactedUp treats each message to a model as a request of its own. A refused
// one is answered, and the socket stays open.
func (s *socket) redactedUp(kind websocket.MessageType, message io.Reader) error {
	x := s.x
	return s.whole(message, func(data []byte) error {
		j := x.next()
		out, err := x.redactBody(j, data, x.endpoint.Generates())
		switch {
		case x.observing():
			out, err, j.unmeasured = data, nil, err != nil
		case err != nil:
			err = malformed(err)
		}
		if err == nil {
			err = x.ask(j, x.text())
		}
		if err != nil {
			_, message := x.explain(j, err)
			return s.client.Write(s.ctx, websocket.MessageText, x.endpoint.SocketRefusal(message))
		}
		s.request.Store(j.outcome.Seq)
		return s.server.Write(s.ctx, kind, out)
	})
}

func (s *socket) gatedDown() messageHandler {
	x := s.x
	s.request.Store(x.outcome.Seq)
	gate := x.newGate(s.request.Load)
	return func(kind websocket.MessageType, message io.Reader) error {
		return s.whole(message, func(data []byte) error { return s.gate(gate, kind, x.scrubMessage(data)) })
	}
}

func (s *socket) gate(gate *provider.Gate, kind websocket.MessageType, data []byte) error {
	var lost error
	err := gate.Message(data, func(out []byte) error {
		lost = s.client.Write(context.Background(), kind, out)
		return lost
	})
	s.x.spend(s.request.Load(), gate)()
	if err == nil || lost != nil {
		return err
	}
	err = unreadableReply(err)
	_ = s.client.Write(s.ctx, websocket.MessageText,
		s.x.endpoint.SocketRefusal("agentctl: "+s.x.run.Secrets.Mask(err.Error())))
	return err
}
