package gateway

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"agentctl/broker/internal/engine"
	"agentctl/broker/internal/provider"
)

// forward sends the request, and relays its reply.
func (x *exchange) forward() error {
	if isWebSocket(x.req) {
		return x.forwardSocket()
	}
	resp, err := x.send()
	if err != nil {
		return err
	}
	return x.relay(resp)
}

func (x *exchange) send() (*http.Response, error) {
	var watch *leakWatch
	switch {
	case x.body != nil:
		x.body.attach(x.req)
		x.plain = nil
		defer x.body.drop() // a long reply must not keep the request in memory
	case x.incoming != nil:
		watch = x.watchLeaks()
		x.req.Body = watch.body(x.req)
	}
	if x.rehearsed() {
		return x.rehearse()
	}
	if x.scrubs() {
		acceptReadable(x.req.Header)
	}
	resp, err := x.network.RoundTrip(x.target, x.req)
	switch {
	case err == nil:
		return resp, nil
	case watch != nil:
		return nil, watch.cause(x.unreachable(err))
	}
	return nil, x.unreachable(err)
}

func (x *exchange) rehearse() (*http.Response, error) {
	defer x.req.Body.Close()
	return x.gateway.witness.Rehearse(x.run, x.req, x.findings, x.outcome), nil
}

// relay passes a reply on, and closes it.
func (x *exchange) relay(resp *http.Response) error {
	if resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body.Close()
		return unreadableReply(errors.New("the server changed protocol unasked"))
	}
	// Reading to the end fills in resp.Trailer, and that may be in the background.
	trailers := slices.Collect(maps.Keys(resp.Trailer))
	if resp.ContentLength < 0 {
		resp.Body = readAhead(resp.Body)
	}
	source := &endWatcher{ReadCloser: resp.Body}
	resp.Body = source
	defer source.Close()

	dropHopHeaders(resp.Header)
	if err := x.scrubCredentials(resp); err != nil {
		return err
	}
	if err := x.noticeServedSettings(resp); err != nil {
		return err
	}
	x.learnIssued(resp)
	out := &replyWriter{x: x, resp: resp, trailers: trailers, source: source, control: http.NewResponseController(x.w)}
	pass := x.copyReply
	if x.carriesMCP(resp) {
		pass = x.relayMCP
	}
	if x.vendor != "" && resp.StatusCode/100 == 2 && x.req.Method != http.MethodHead && resp.ContentLength != 0 {
		pass = x.gateReply
	}
	if err := pass(out, resp); err != nil {
		return err
	}
	out.begin()
	if source.ended && len(resp.Trailer) > 0 {
		x.scrubHeader(resp.Trailer)
		_ = out.control.Flush() // or a short reply is given a length, and loses its trailers
		for name, values := range resp.Trailer {
			x.w.Header()[http.TrailerPrefix+name] = values
		}
	}
	return nil
}

func (x *exchange) copyReply(out *replyWriter, resp *http.Response) error {
	if resp.ContentLength < 0 {
		_, _ = out.Write(nil) // a stream's headers do not wait for its first byte
	}
	x.learnIssuedBody(resp)
	buf := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buf)
	_, err := io.CopyBuffer(out, struct{ io.Reader }{resp.Body}, buf[:])
	return err
}

// gateReply holds each tool call in a model's reply until it is decided.
func (x *exchange) gateReply(out *replyWriter, resp *http.Response) error {
	if err := x.decodeReply(resp); err != nil {
		if x.observing() {
			return x.copyReply(out, resp)
		}
		return unreadableReply(err)
	}
	resp.Header.Del("Content-Length")
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		_, _ = out.Write(nil)
	}
	gate := x.newGate(func() uint64 { return x.outcome.Seq })
	gate.Asked = x.asked
	spend := sync.OnceValue(func() func() { return x.spend(x.outcome.Seq, gate) })
	gate.Last = func(p []byte) error {
		spend()
		return out.end(p)
	}
	defer func() { spend()() }()
	err := gate.Copy(out, resp.Body, resp.Header)
	switch {
	case err == nil:
		return nil
	case out.failed || out.source.broken || errors.Is(err, provider.ErrCut):
		return err
	case !x.answered:
		return unreadableReply(err)
	}
	// The gate has put its own error in the stream, which the client must get to read.
	_, _ = x.explain(&x.judgement, unreadableReply(err))
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return errors.Join(out.control.Flush(), err)
	}
	return nil
}

// newGate returns a gate that has the engine decide each call. request gives
// the record of the request that is being answered.
func (x *exchange) newGate(request func() uint64) *provider.Gate {
	gate := x.endpoint.NewGate(x.req.UserAgent(), func(call provider.Call) provider.Verdict {
		out := x.gateway.broker.Engine.DecideCall(x.req.Context(), x.run, engine.Call{
			ID: call.ID, Tool: call.Tool, Input: call.Input, Via: engine.ViaGateway, Ref: request(),
		})
		return provider.Verdict{Allow: out.Allowed(), Rule: out.Rule, Reason: out.Reason, Input: out.Input}
	})
	gate.Observe = x.observing()
	return gate
}

// An endWatcher notes how a server's reply ended.
type endWatcher struct {
	io.ReadCloser
	ended, broken bool
}

func (e *endWatcher) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if err != nil {
		e.ended = errors.Is(err, io.EOF)
		e.broken = !e.ended
	}
	return n, err
}

// A replyWriter sends the reply's headers with its first Write, and each Write at once.
type replyWriter struct {
	x        *exchange
	resp     *http.Response
	trailers []string // the names that the server declared
	source   *endWatcher
	control  *http.ResponseController
	failed   bool
}

func (w *replyWriter) begin() {
	if w.x.answered {
		return
	}
	w.x.answered = true
	h := w.x.w.Header()
	h["Content-Type"] = nil // or the server guesses one
	maps.Copy(h, w.resp.Header)
	for _, name := range w.trailers {
		h.Add("Trailer", name)
		h.Del("Content-Length") // HTTP/1.1 has trailers only after chunks
	}
	w.x.closeIfUnread()
	w.x.w.WriteHeader(w.resp.StatusCode)
}

func (w *replyWriter) Write(p []byte) (int, error) {
	w.begin()
	// The server would send a few kilobytes, and then the rest.
	gathers := w.x.req.ProtoMajor == 1 && len(p) <= copySize/2
	if gathers {
		w.x.conn.gather()
	}
	n, err := w.x.w.Write(p)
	if err == nil {
		err = w.control.Flush()
	}
	if gathers {
		err = cmp.Or(err, w.x.conn.sendGathered())
	}
	w.failed = err != nil
	return n, err
}

// end writes a reply's last bytes. If they are all of it, it is given a length,
// so that it is whole for the client after one write.
func (w *replyWriter) end(p []byte) error {
	if !w.x.answered && w.source.ended && len(w.resp.Trailer) == 0 {
		w.resp.Header.Set("Content-Length", strconv.Itoa(len(p)))
	}
	_, err := w.Write(p)
	return err
}
