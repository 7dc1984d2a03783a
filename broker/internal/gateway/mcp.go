package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/gateway/mcphttp"
	"agentctl/broker/internal/mcpserver"
	"agentctl/broker/panics"
)

// errAnswered ends the pipeline for a request that a step has answered itself.
var errAnswered = errors.New("answered")

var mcpServers authority.Slot[mcphttp.Servers]

// noticeMCP has a body held if it looks like MCP.
func (x *exchange) noticeMCP() error {
	x.mcp = mcphttp.Exchange{
		Run: x.run, Servers: mcpServers.Of(x.run), Request: x.req, Origin: x.origin(), Observe: x.observing(),
		Open: x.openServer,
	}
	if x.incoming != nil && !x.endpoint.Generates() {
		x.incoming.source = x.mcp.Notice(x.incoming.source, x.streams())
	}
	return nil
}

func (x *exchange) openServer(name string) (*mcpserver.Server, error) {
	b := x.gateway.broker
	server, err := b.MCP.Open(x.run.Context(), x.run, name, nil)
	if err != nil {
		return nil, x.refuse(http.StatusForbidden, err.Error())
	}
	return server, nil
}

// mediate has the calls in a request decided, and answers those that are denied.
func (x *exchange) mediate() error {
	if x.body == nil || (x.part.Has(action.ModelHost) && x.vendor != "" && !x.mcp.Named) {
		return nil
	}
	verdict, err := x.mcp.Mediate(x.w, x.readable())
	switch {
	case errors.Is(err, mcphttp.ErrCharset):
		return malformed(err)
	case err != nil:
		return err
	case verdict == mcphttp.Answered:
		return errAnswered
	case verdict == mcphttp.Forward:
		acceptReadable(x.req.Header)
	}
	return nil
}

// carriesMCP reports whether a reply may hold a server's messages.
func (x *exchange) carriesMCP(resp *http.Response) bool {
	return x.mcp.Awaits() || (x.vendor == "" && x.req.Method == http.MethodGet && isEventStream(resp))
}

func isEventStream(resp *http.Response) bool {
	return strings.Contains(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

// relayMCP passes a reply on, once the mediator has seen each message in it.
func (x *exchange) relayMCP(out *replyWriter, resp *http.Response) error {
	if resp.StatusCode/100 != 2 {
		x.mcp.Failed(resp.StatusCode)
		return x.copyReply(out, resp)
	}
	if err := x.decodeReply(resp); err != nil {
		if !x.mcp.Awaits() {
			return x.copyReply(out, resp)
		}
		return unreadableReply(err)
	}
	x.learnIssuedBody(resp)
	if isEventStream(resp) {
		resp.Header.Del("Content-Length")
		return x.mcp.RelayEvents(out, resp.Body)
	}
	held := reservation{budget: x.state.memory}
	defer held.release()
	data, err := held.read(x.req.Context(), resp.Body, resp.ContentLength)
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body) // trailers come after the last byte
	}
	if err == nil {
		data, err = x.mcp.Reply(data)
	}
	if err != nil {
		return unreadableReply(err)
	}
	if int64(len(data)) != resp.ContentLength {
		resp.Header.Del("Content-Length")
	}
	if len(data) > 0 {
		_, err = out.Write(data)
	}
	return err
}

// mediated puts the mediator in front of a socket's own handlers.
func (s *socket) mediated(up, down messageHandler) (_, _ messageHandler) {
	m := s.x.mcp.Socket()
	fromClient := func(kind websocket.MessageType, message io.Reader) error {
		const start = 512
		peeked := bufio.NewReaderSize(message, start)
		_, _ = peeked.Peek(1)
		first, _ := peeked.Peek(peeked.Buffered())
		if !m.Wants(first) {
			return up(kind, peeked)
		}
		return s.untilHeld(peeked, func(data []byte, held func()) error {
			verdict, err := m.FromClient(data, held)
			switch {
			case verdict.Forward:
				return up(kind, bytes.NewReader(data))
			case verdict.Reply != nil:
				return s.client.Write(s.ctx, websocket.MessageText, verdict.Reply)
			}
			return err
		})
	}
	fromServer := func(kind websocket.MessageType, message io.Reader) error {
		if !m.Active() {
			return down(kind, message)
		}
		return s.whole(message, func(data []byte) error {
			if data, ok := m.FromServer(data); ok {
				return s.client.Write(s.ctx, kind, s.x.scrubMessage(data))
			}
			return nil
		})
	}
	return fromClient, fromServer
}

// untilHeld returns once a message is dealt with, or has started to wait for a person.
func (s *socket) untilHeld(message io.Reader, decide func(data []byte, held func()) error) error {
	result, waited := make(chan error, 1), false
	held := func() {
		waited = true
		result <- nil
	}
	go func() {
		err := panics.Catch(func() error { return s.whole(message, func(data []byte) error { return decide(data, held) }) })
		if !waited {
			result <- err
		} else if err != nil {
			s.x.cancel()
		}
	}()
	return <-result
}
