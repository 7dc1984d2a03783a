package gateway

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"sync/atomic"

	"github.com/coder/websocket"

	"agentctl/broker/mcp"
)

// An mcpSocket is a WebSocket that may turn out to carry MCP.
type mcpSocket struct {
	*socket
	up, down messageHandler
	// channel is set from the first message that is MCP's.
	channel atomic.Pointer[mcp.Channel]
}

// mediated puts the mediator in front of a socket's own handlers.
func (s *socket) mediated(up, down messageHandler) (_, _ messageHandler) {
	m := &mcpSocket{socket: s, up: up, down: down}
	return m.fromClient, m.fromServer
}

func (m *mcpSocket) fromClient(kind websocket.MessageType, message io.Reader) error {
	const start = 512
	peeked := bufio.NewReaderSize(message, start)
	first, _ := peeked.Peek(1)
	if len(first) > 0 {
		first, _ = peeked.Peek(peeked.Buffered())
	}
	if m.channel.Load() == nil && mcp.Skim(first).Foreign() {
		return m.up(kind, peeked)
	}
	// This returns once the message is dealt with, or has started to wait for a person.
	result, waited := make(chan error, 1), false
	go func() {
		err := m.whole(peeked, func(_ *claim, data []byte) error {
			return m.decide(kind, data, func() {
				waited = true
				result <- nil
			})
		})
		if !waited {
			result <- err
		} else if err != nil {
			m.x.cancel()
		}
	}()
	return <-result
}

func (m *mcpSocket) decide(kind websocket.MessageType, data []byte, held func()) (err error) {
	channel := m.channel.Load()
	if channel == nil {
		if skimmed := mcp.Skim(data); !skimmed.Calls && !skimmed.Lists && !slices.Contains(tokens(m.x.req.Header, "Sec-Websocket-Protocol"), "mcp") {
			return m.up(kind, bytes.NewReader(data))
		}
		if channel, err = m.x.openChannel(); err != nil {
			return err
		}
		m.channel.Store(channel)
	}
	switch verdict := channel.FromClient(m.ctx, data, held); {
	case verdict.Forward:
		return m.up(kind, bytes.NewReader(data))
	case verdict.Reply != nil:
		return m.client.Write(m.ctx, websocket.MessageText, verdict.Reply)
	}
	return nil
}

func (m *mcpSocket) fromServer(kind websocket.MessageType, message io.Reader) error {
	channel := m.channel.Load()
	if channel == nil {
		return m.down(kind, message)
	}
	return m.whole(message, func(_ *claim, data []byte) error {
		if err := channel.FromServer(data); err != nil {
			if data = channel.Withheld(mcp.Skim(data), err); data == nil {
				return nil
			}
		}
		return m.client.Write(m.ctx, kind, m.x.scrubMessage(data))
	})
}
