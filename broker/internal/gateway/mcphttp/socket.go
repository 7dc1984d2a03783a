package mcphttp

import (
	"strings"
	"sync/atomic"

	"agentctl/broker/mcp"
)

// A Socket is a WebSocket that may turn out to carry MCP. It is safe for concurrent use.
type Socket struct {
	exchange *Exchange
	// channel is set from the first message that is MCP's.
	channel atomic.Pointer[mcp.Channel]
}

// Socket is for a request that has become a WebSocket.
func (e *Exchange) Socket() *Socket { return &Socket{exchange: e} }

// Active reports whether the socket has carried MCP, so that every message must be seen whole.
func (s *Socket) Active() bool { return s.channel.Load() != nil }

// Wants reports whether a client's message that starts like this must be seen whole.
func (s *Socket) Wants(start []byte) bool { return s.Active() || !mcp.Skim(start).Foreign() }

// FromClient decides a client's message. It calls held if it has to wait for a person.
func (s *Socket) FromClient(data []byte, held func()) (mcp.Verdict, error) {
	e := s.exchange
	if !s.Active() {
		if !speaksMCP(data) && !s.negotiated() {
			return mcp.Verdict{Forward: true}, nil
		}
		channel, err := e.openChannel()
		if err != nil {
			return mcp.Verdict{}, err
		}
		s.channel.Store(channel)
	}
	return s.channel.Load().FromClient(e.Request.Context(), data, held), nil
}

func (s *Socket) negotiated() bool {
	for name := range strings.SplitSeq(strings.Join(s.exchange.Request.Header["Sec-Websocket-Protocol"], ","), ",") {
		if strings.EqualFold(strings.TrimSpace(name), "mcp") {
			return true
		}
	}
	return false
}

// FromServer returns what the client gets for a message on an active socket, and
// false if that is nothing.
func (s *Socket) FromServer(data []byte) ([]byte, bool) {
	data, err := fromServer(s.channel.Load(), data)
	return data, err == nil
}
