// Package mcphttp finds MCP in a run's HTTP traffic, and puts each message to
// the mediator. It knows the three transports: Streamable HTTP, HTTP+SSE and
// WebSocket. The gateway decides the request itself, and does the sending.
package mcphttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/mcpserver"
	"agentctl/broker/mcp"
)

// ErrUnmarked fails a body that was streaming when it turned out to be a call.
var ErrUnmarked = errors.New("it is an MCP call, so send it with MCP's headers")

// ErrCharset refuses a call that the mediator and the server might read differently.
var ErrCharset = errors.New("its text is not in UTF-8")

// Servers are those that one run has reached. The zero value has none.
type Servers struct {
	mu        sync.Mutex
	mediators map[string]*mcp.Mediator
	// streams are those of the HTTP+SSE transport, by where their messages are posted.
	streams map[string]*eventStream
}

// An Exchange is what MCP adds to one request and its reply.
type Exchange struct {
	Run     *authority.Run
	Servers *Servers
	Request *http.Request
	// Origin is the scheme and authority of the request, as the client sees them.
	Origin string
	// Observe says that what cannot be read is passed on all the same.
	Observe bool
	// Open makes the engine's judge for the server with this name.
	Open func(name string) (*mcpserver.Server, error)

	// Named says that the headers or the URL show the request to be MCP's, and
	// Hold that its body must be read whole. Notice sets both.
	Named, Hold bool
	// channel is set if replies to the request's messages come in its own reply.
	channel *mcp.Channel
}

// serverJudge puts one server's calls to the engine.
type serverJudge struct{ *mcpserver.Server }

func (j serverJudge) Decide(ctx context.Context, call api.MCPCall, held func()) string {
	if out := j.Server.Decide(ctx, call, held); !out.Allowed() {
		return out.Message()
	}
	return ""
}

// endpointName is what pins and approvals know a server by. Its query is part of
// that, since it often chooses the project or the account.
func endpointName(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return strings.TrimSuffix(u.Scheme+"://"+u.Host+strings.TrimRight(u.Path, "/")+"?"+u.RawQuery, "?")
}

func (e *Exchange) url() string { return e.Origin + e.Request.URL.RequestURI() }

// known returns what the run has open at the request's URL.
func (e *Exchange) known() (*mcp.Mediator, *eventStream) {
	s, name := e.Servers, endpointName(e.url())
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mediators[name], s.streams[name]
}

// openChannel returns a new channel to the server at the request's URL.
func (e *Exchange) openChannel() (*mcp.Channel, error) {
	s, name := e.Servers, endpointName(e.url())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mediators[name] == nil {
		server, err := e.Open(name)
		if err != nil {
			return nil, err
		}
		if s.mediators == nil {
			s.mediators, s.streams = map[string]*mcp.Mediator{}, map[string]*eventStream{}
		}
		s.mediators[name] = &mcp.Mediator{Judge: serverJudge{server}}
	}
	return s.mediators[name].Open(e.Request.Header.Get("Mcp-Session-Id")), nil
}

// contentType reports whether the request claims to be JSON, and any encoding
// other than UTF-8 in which a server would agree to read that.
func (e *Exchange) contentType() (isJSON bool, foreign string) {
	media, params, _ := mime.ParseMediaType(e.Request.Header.Get("Content-Type"))
	charset := strings.ToLower(params["charset"])
	if strings.HasPrefix(charset, "utf-") && charset != "utf-8" {
		foreign = charset
	}
	return strings.HasSuffix(media, "json"), foreign
}

// namesMCP reports whether anything but the body shows the request to be MCP's.
func (e *Exchange) namesMCP() bool {
	h := e.Request.Header
	if h["Mcp-Protocol-Version"] != nil || h["Mcp-Session-Id"] != nil || h["Mcp-Method"] != nil {
		return true
	}
	server, stream := e.known()
	return server != nil || stream != nil
}

// Notice sets Hold if a request's body looks like MCP. streams says that the
// body would otherwise not be held. It returns what to read in place of body: one
// that streams in spite of being a call is cut off before the server can have read it.
func (e *Exchange) Notice(body io.Reader, streams bool) io.Reader {
	isJSON, foreign := e.contentType()
	e.Named = isJSON && (e.namesMCP() || foreign == "utf-7") // in that one, a call can look like any other text
	e.Hold = e.Named
	if e.Hold || !streams {
		return body
	}
	accept := strings.Join(e.Request.Header["Accept"], ",")
	if isJSON && strings.Contains(accept, "text/event-stream") && strings.Contains(accept, "application/json") {
		e.Hold = e.Request.ContentLength <= mcp.MaxMessage // as every Streamable HTTP client says, and few others
	}
	if isJSON && !e.Hold {
		first := make([]byte, 4<<10)
		n, _ := body.Read(first) // an error comes again with the next Read
		body = io.MultiReader(bytes.NewReader(first[:n]), body)
		e.Hold = bytes.Contains(first[:n], []byte(`"jsonrpc"`)) || mcp.Skim(first[:n]).Calls
	}
	if e.Hold || e.Observe {
		return body
	}
	return &callTrap{source: body}
}

// A callTrap fails a body in which it finds a call.
type callTrap struct {
	source  io.Reader
	skimmer mcp.Skimmer
}

func (g *callTrap) Read(p []byte) (int, error) {
	n, err := g.source.Read(p)
	_, _ = g.skimmer.Write(p[:n])
	if g.skimmer.Calls {
		return 0, ErrUnmarked
	}
	return n, err
}

// A Verdict is what becomes of a request's body.
type Verdict int

// The verdicts.
const (
	NotMCP   Verdict = iota
	Forward          // its calls are allowed
	Answered         // the client has its reply, and nothing may be sent on
)

// Mediate has the calls in a request's whole body decided, and answers on w
// those that are denied.
func (e *Exchange) Mediate(w http.ResponseWriter, data []byte) (Verdict, error) {
	if !e.Named && !speaksMCP(data) {
		return NotMCP, nil
	}
	if _, foreign := e.contentType(); foreign != "" && !e.Observe {
		return Answered, ErrCharset
	}
	_, stream := e.known()
	if stream != nil {
		return e.answer(w, stream.channel.FromClient(e.Request.Context(), data, func() {}), stream), nil
	}
	channel, err := e.openChannel()
	if err != nil {
		return Answered, err
	}
	e.channel = channel
	return e.answer(w, channel.FromClient(e.Request.Context(), data, func() {}), nil), nil
}

func speaksMCP(data []byte) bool {
	skimmed := mcp.Skim(data)
	return skimmed.Calls || skimmed.Lists
}

// answer sends the mediator's own reply, on stream if the transport has one.
func (e *Exchange) answer(w http.ResponseWriter, verdict mcp.Verdict, stream *eventStream) Verdict {
	if verdict.Forward {
		return Forward
	}
	delivered := verdict.Reply == nil // a notification has no reply
	if !delivered && stream != nil && !verdict.Unreadable {
		delivered = stream.send(verdict.Reply)
	}
	if delivered {
		w.WriteHeader(http.StatusAccepted)
		return Answered
	}
	w.Header().Set("Content-Type", "application/json")
	if verdict.Unreadable {
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = w.Write(verdict.Reply)
	return Answered
}

// Awaits reports whether the request's own reply holds the server's messages.
func (e *Exchange) Awaits() bool { return e.channel != nil }

// Failed takes the status of a reply that is not a success. After some, a
// client sends the same messages again.
func (e *Exchange) Failed(status int) {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusUnauthorized:
		if e.Awaits() {
			e.channel.Resend()
		}
	}
}

// Reply returns what the client gets for a whole reply that it awaits: the same,
// or errors in place of what the mediator withholds.
func (e *Exchange) Reply(data []byte) ([]byte, error) { return fromServer(e.channel, data) }

// fromServer fails if a message must be withheld and there is nobody to tell.
func fromServer(channel *mcp.Channel, data []byte) ([]byte, error) {
	err := channel.FromServer(data)
	if err == nil {
		return data, nil
	}
	if reply := channel.Withheld(mcp.Skim(data), err); reply != nil {
		return reply, nil
	}
	return nil, err
}
