package mcphttp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"sync"

	"agentctl/broker/mcp"
)

// endpointEvent opens a stream of the HTTP+SSE transport.
var endpointEvent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`event: ?endpoint[\r\n]`) })

// An eventStream carries a server's messages to a client, and the mediator's own.
type eventStream struct {
	exchange *Exchange
	out      io.Writer
	channel  *mcp.Channel
	// endpoint is where the client posts its messages, in the HTTP+SSE transport.
	endpoint string

	mu   sync.Mutex // held for each event
	over bool
}

// send puts a message between two of the server's events, unless the stream has ended.
func (s *eventStream) send(message []byte) bool { return s.write(mcp.NewEvent(message)) == nil }

func (s *eventStream) write(event []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		return io.ErrClosedPipe
	}
	_, err := s.out.Write(event)
	return err
}

// RelayEvents passes on an event stream to out, which must send each write at
// once. If the stream breaks off, the requests that were to be answered in it get
// errors: clients would otherwise wait for a timeout.
func (e *Exchange) RelayEvents(out io.Writer, body io.Reader) (err error) {
	if _, err := out.Write(nil); err != nil {
		return err
	}
	s := &eventStream{exchange: e, out: out, channel: e.channel}
	if s.channel == nil && !e.namesMCP() {
		body, err = untilEndpoint(out, body)
		if body == nil {
			return err
		}
	}
	if s.channel == nil {
		if s.channel, err = e.openChannel(); err != nil {
			return err
		}
	}
	defer s.end()
	err = s.relay(body)
	if err == nil && s.endpoint == "" {
		return nil // a server may end a stream, for the client to resume
	}
	why := errors.New("the server has gone")
	if err != nil {
		why = fmt.Errorf("the server's reply broke off: %s", e.Run.Secrets.Mask(err.Error()))
	}
	for _, reply := range s.channel.Close(why) {
		if s.send(reply) {
			err = nil // so that the client gets to read it
		}
	}
	return err
}

// untilEndpoint passes a stream on until it shows what it is. It returns the
// rest of one that opens MCP's HTTP+SSE transport, and nil at the end of any other.
func untilEndpoint(out io.Writer, body io.Reader) (io.Reader, error) {
	buf := make([]byte, 32<<10)
	for undecided := true; ; {
		n, err := body.Read(buf)
		if undecided && endpointEvent().Match(buf[:n]) {
			return io.MultiReader(bytes.NewReader(buf[:n]), body), nil
		}
		undecided = undecided && !bytes.Contains(buf[:n], []byte("data:"))
		if _, err := out.Write(buf[:n]); err != nil {
			return nil, err
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (s *eventStream) relay(body io.Reader) error {
	for event, err := range mcp.Events(body) {
		if err != nil {
			return err
		}
		if event.Name == "endpoint" {
			s.listenAt(string(event.Data))
		} else if err := s.channel.FromServer(event.Data); err != nil {
			reply := s.channel.Withheld(mcp.Skim(event.Data), err)
			if reply == nil {
				continue
			}
			event.Raw = mcp.NewEvent(reply)
		}
		if err := s.write(event.Raw); err != nil {
			return err
		}
	}
	return nil
}

// listenAt makes this the stream on which messages posted to a URL are answered.
// A server cannot claim a URL of another's, and with it that one's calls.
func (s *eventStream) listenAt(reference string) {
	own, err := url.Parse(s.exchange.url())
	if err != nil || s.endpoint != "" {
		return
	}
	to, err := own.Parse(reference)
	if err != nil || to.Scheme != own.Scheme || to.Host != own.Host {
		return
	}
	state, name := s.exchange.Servers, endpointName(to.String())
	state.mu.Lock()
	defer state.mu.Unlock()
	s.endpoint, state.streams[name] = name, s
}

func (s *eventStream) end() {
	s.mu.Lock()
	s.over = true
	s.mu.Unlock()
	state := s.exchange.Servers
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.streams[s.endpoint] == s {
		delete(state.streams, s.endpoint)
	}
}
