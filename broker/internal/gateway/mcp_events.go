package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"sync"

	"agentctl/broker/mcp"
)

// endpointEvent opens a stream of the HTTP+SSE transport.
var endpointEvent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`event: ?endpoint[\r\n]`) })

// An eventStream carries a server's messages to a client, and the mediator's own.
type eventStream struct {
	x       *exchange
	channel *mcp.Channel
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
	if _, err := s.x.w.Write(event); err != nil {
		return err
	}
	return http.NewResponseController(s.x.w).Flush()
}

// relayEvents passes on an event stream. If it breaks off, the requests that were
// to be answered in it get errors: clients would otherwise wait for a timeout.
func (x *exchange) relayEvents(out *replyWriter, resp *http.Response) (err error) {
	resp.Header.Del("Content-Length")
	if _, err := out.Write(nil); err != nil {
		return err
	}
	s, body := &eventStream{x: x, channel: x.mcp.channel}, io.Reader(resp.Body)
	if s.channel == nil && !x.namesMCP() {
		if body, err = untilEndpoint(out, body); body == nil {
			return err
		}
	}
	if s.channel == nil {
		if s.channel, err = x.openChannel(); err != nil {
			return err
		}
	}
	defer s.end()
	if err = s.relay(body); err == nil && s.endpoint == "" {
		return nil // a server may end a stream, for the client to resume
	}
	why := errors.New("the server has gone")
	if err != nil {
		why = fmt.Errorf("the server's reply broke off: %s", x.run.Secrets.Mask(err.Error()))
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
	buf := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buf)
	for undecided := true; ; {
		n, err := body.Read(buf[:])
		if undecided && endpointEvent().Match(buf[:n]) {
			return io.MultiReader(bytes.NewReader(bytes.Clone(buf[:n])), body), nil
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
	own, err := url.Parse(s.x.url())
	if err != nil || s.endpoint != "" {
		return
	}
	to, err := own.Parse(reference)
	if err != nil || to.Scheme != own.Scheme || to.Host != own.Host {
		return
	}
	state, name := mcpRuns.Of(s.x.run), endpointName(to.String())
	state.mu.Lock()
	defer state.mu.Unlock()
	s.endpoint, state.streams[name] = name, s
}

func (s *eventStream) end() {
	s.mu.Lock()
	s.over = true
	s.mu.Unlock()
	state := mcpRuns.Of(s.x.run)
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.streams[s.endpoint] == s {
		delete(state.streams, s.endpoint)
	}
}
