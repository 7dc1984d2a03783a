package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/engine"
	"agentctl/broker/mcp"
)

// errAnswered ends the pipeline for a request that a step has answered itself.
var errAnswered = errors.New("answered")

var mcpRuns authority.Slot[mcpState]

// mcpState is the MCP servers that one run has reached over HTTP.
type mcpState struct {
	mu      sync.Mutex
	servers map[string]*mcp.Mediator
	// streams are those of the HTTP+SSE transport, by where their messages are posted.
	streams map[string]*eventStream
}

// mcpExchange is what MCP adds to an exchange.
type mcpExchange struct {
	// named says that the headers or the URL show the request to be MCP's, and
	// hold that its body must be read whole.
	named, hold bool
	// channel is set if replies to the request's messages come in its own reply.
	channel *mcp.Channel
}

// serverJudge puts one server's calls to the engine.
type serverJudge struct{ *engine.Server }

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

func (s *mcpState) find(name string) (*mcp.Mediator, *eventStream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.servers[name], s.streams[name]
}

// openChannel returns a new channel to the server at the request's URL.
func (x *exchange) openChannel() (*mcp.Channel, error) {
	s, name, b := mcpRuns.Of(x.run), endpointName(x.url()), x.gateway.broker
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.servers[name] == nil {
		server, err := b.Engine.OpenServer(x.run.Context(), x.run, b.Dirs.State, name, nil)
		if err != nil {
			return nil, x.refuse(http.StatusForbidden, err.Error())
		}
		if s.servers == nil {
			s.servers, s.streams = map[string]*mcp.Mediator{}, map[string]*eventStream{}
		}
		s.servers[name] = &mcp.Mediator{Judge: serverJudge{server}}
	}
	return s.servers[name].Open(x.req.Header.Get("Mcp-Session-Id")), nil
}

// contentType reports whether the request claims to be JSON, and any encoding
// other than UTF-8 in which a server would agree to read that.
func (x *exchange) contentType() (isJSON bool, foreign string) {
	media, params, _ := mime.ParseMediaType(x.req.Header.Get("Content-Type"))
	if charset := strings.ToLower(params["charset"]); strings.HasPrefix(charset, "utf-") && charset != "utf-8" {
		foreign = charset
	}
	return strings.HasSuffix(media, "json"), foreign
}

// namesMCP reports whether anything but the body shows the request to be MCP's.
func (x *exchange) namesMCP() bool {
	h := x.req.Header
	if h["Mcp-Protocol-Version"] != nil || h["Mcp-Session-Id"] != nil || h["Mcp-Method"] != nil {
		return true
	}
	server, stream := mcpRuns.Of(x.run).find(endpointName(x.url()))
	return server != nil || stream != nil
}

// noticeMCP has a body held if it looks like MCP. One that streams in spite of
// being a call is cut off before the server can have read it.
func (x *exchange) noticeMCP() error {
	if x.incoming == nil || x.endpoint.Generates() {
		return nil
	}
	isJSON, foreign := x.contentType()
	x.mcp.named = isJSON && (x.namesMCP() || foreign == "utf-7") // in that one, a call can look like any other text
	if x.mcp.hold = x.mcp.named; x.mcp.hold || x.vendor != "" || x.req.ContentLength >= 0 && x.req.ContentLength <= maxScannedFirst {
		return nil
	}
	body := x.incoming
	if accept := strings.Join(x.req.Header["Accept"], ","); isJSON && strings.Contains(accept, "text/event-stream") && strings.Contains(accept, "application/json") {
		x.mcp.hold = x.req.ContentLength <= mcp.MaxMessage // as every Streamable HTTP client says, and few others
	}
	if isJSON && !x.mcp.hold {
		first := make([]byte, 4<<10)
		n, _ := body.source.Read(first) // an error comes again with the next Read
		body.source = io.MultiReader(bytes.NewReader(first[:n]), body.source)
		x.mcp.hold = bytes.Contains(first[:n], []byte(`"jsonrpc"`)) || mcp.Skim(first[:n]).Calls
	}
	if !x.mcp.hold && !x.observing() {
		body.source = &callGuard{source: body.source}
	}
	return nil
}

// A callGuard fails a body in which it finds a call.
type callGuard struct {
	source  io.Reader
	skimmer mcp.Skimmer
}

func (g *callGuard) Read(p []byte) (int, error) {
	n, err := g.source.Read(p)
	if _, _ = g.skimmer.Write(p[:n]); g.skimmer.Calls {
		return 0, malformed(errors.New("it is an MCP call, so send it with MCP's headers"))
	}
	return n, err
}

// mediate has the calls in a request decided, and answers those that are denied.
func (x *exchange) mediate() error {
	if x.body == nil || x.vendor != "" && !x.mcp.named {
		return nil
	}
	data := x.plain
	if data == nil {
		data = x.body.data
	}
	if !x.mcp.named {
		if skimmed := mcp.Skim(data); !skimmed.Calls && !skimmed.Lists {
			return nil
		}
	}
	if _, foreign := x.contentType(); foreign != "" && !x.observing() {
		return malformed(fmt.Errorf("its text is in %.20s, not UTF-8", foreign))
	}
	_, stream := mcpRuns.Of(x.run).find(endpointName(x.url()))
	var channel *mcp.Channel
	var err error
	if stream != nil {
		channel = stream.channel
	} else if channel, err = x.openChannel(); err != nil {
		return err
	}
	verdict := channel.FromClient(x.req.Context(), data, func() {})
	switch {
	case verdict.Forward:
		if acceptReadable(x.req.Header); stream == nil {
			x.mcp.channel = channel
		}
		return nil
	case verdict.Reply == nil, stream != nil && !verdict.Unreadable && stream.send(verdict.Reply):
		x.w.WriteHeader(http.StatusAccepted)
	default:
		x.w.Header().Set("Content-Type", "application/json")
		if verdict.Unreadable {
			x.w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = x.w.Write(verdict.Reply)
	}
	return errAnswered
}

// carriesMCP reports whether a reply may hold a server's messages.
func (x *exchange) carriesMCP(resp *http.Response) bool {
	return x.mcp.channel != nil || x.vendor == "" && x.req.Method == http.MethodGet && isEventStream(resp)
}

func isEventStream(resp *http.Response) bool {
	return strings.Contains(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

// relayMCP passes a reply on, once the mediator has seen each message in it.
func (x *exchange) relayMCP(out *replyWriter, resp *http.Response) error {
	channel := x.mcp.channel
	if resp.StatusCode/100 != 2 {
		if channel != nil && slices.Contains([]int{http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusUnauthorized}, resp.StatusCode) {
			channel.Resend()
		}
		return x.copyReply(out, resp)
	}
	if err := x.decodeReply(resp); err != nil && channel == nil {
		return x.copyReply(out, resp)
	} else if err != nil {
		return unreadableReply(err)
	}
	x.learnIssuedBody(resp)
	if isEventStream(resp) {
		return x.relayEvents(out, resp)
	}
	held := claim{budget: x.state.memory}
	defer held.release()
	data, err := held.read(x.req.Context(), resp.Body, resp.ContentLength)
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body) // trailers come after the last byte
	}
	if err != nil {
		return unreadableReply(err)
	}
	if err := channel.FromServer(data); err != nil {
		if data = channel.Withheld(mcp.Skim(data), err); data == nil {
			return unreadableReply(err)
		}
		resp.Header.Del("Content-Length")
	}
	if len(data) > 0 {
		_, err = out.Write(data)
	}
	return err
}
