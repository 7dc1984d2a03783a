package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/gitwire"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/engine"
	"agentctl/broker/internal/gateway/mcphttp"
	"agentctl/broker/internal/grant"
	"agentctl/broker/internal/provider"
	"agentctl/broker/netaddr"
	"agentctl/broker/panics"
)

// steps is the pipeline that every inspected request passes, in order. The
// first error ends it with a refusal, and nothing leaves before decide.
var steps = []func(*exchange) error{
	(*exchange).locate,
	(*exchange).prepare,
	(*exchange).noticeMCP,
	(*exchange).readBody,
	(*exchange).describe,
	(*exchange).readPush,
	(*exchange).findCredentials,
	(*exchange).inspect,
	(*exchange).decide,
	(*exchange).mediate,
	(*exchange).attachCredentials,
	(*exchange).forward,
}

// An exchange is one request and its reply, or one CONNECT.
type exchange struct {
	destination
	gateway *Gateway
	state   *runState
	conn    *clientConn
	w       http.ResponseWriter
	// req starts as what the client sent, and the steps make it what is sent on.
	req    *http.Request
	cancel func()
	done   []func()

	network    *egress.Network
	route      *config.Route
	sharedPort bool            // the target is a port of this machine that is shared with the run
	secure     bool            // the next hop is verified TLS
	vendor     provider.Vendor // "" unless the target is a model host
	endpoint   provider.Endpoint
	ownServer  bool // the model host is the user's own, or their company's

	incoming *incomingBody
	body     *heldBody // nil if the body streams
	plain    []byte    // the held body, decoded; nil if it cannot be

	credentials credentials
	mcp         mcphttp.Exchange

	judgement
	answered bool // the client has been sent a status
}

// A judgement is one action on its way to a decision.
type judgement struct {
	part   action.Part
	hosted []action.Part
	// push is set if the request is one, and remote is then the workspace's name for its repository.
	push       *gitwire.Push
	remote     string
	findings   []action.Finding
	unmeasured bool
	asked      provider.Request // of a model
	outcome    engine.Outcome
}

func (g *Gateway) newExchange(conn *clientConn, to destination, w http.ResponseWriter, r *http.Request) *exchange {
	ctx, cancel := context.WithCancel(r.Context())
	x := &exchange{
		destination: to, gateway: g, state: g.runs.Of(to.run), conn: conn, w: w, req: r.WithContext(ctx), cancel: cancel,
	}
	x.part = action.Part{
		Type: action.Network, Scope: action.Remote, Tier: action.Visible, Host: to.target.Host, Method: r.Method,
	}
	x.bind(to.run.Context())
	x.state.first.Do(func() {
		x.state.memory = g.memory.forRun()
		state := x.state
		g.broker.AtEnd(to.run, func() {
			state.recording.Lock()
			defer state.recording.Unlock()
		})
		for run := range to.run.Lineage() {
			to.run.Secrets.Withhold("RunCapability", run.Capability)
		}
	})
	return x
}

func (x *exchange) serve() {
	defer x.finish()
	x.watchBody()
	if err := panics.Catch(x.takeSteps); err != nil && !errors.Is(err, errAnswered) {
		x.answerRefusal(err)
	}
}

func (x *exchange) takeSteps() error {
	for _, step := range steps {
		if err := step(x); err != nil {
			return err
		}
	}
	return nil
}

// bind has the exchange end when ctx does.
func (x *exchange) bind(ctx context.Context) {
	unbind := context.AfterFunc(ctx, x.cancel)
	x.onDone(func() { unbind() })
}

// onDone has f run when the exchange is over, last added first.
func (x *exchange) onDone(f func()) { x.done = append(x.done, f) }

func (x *exchange) finish() {
	for _, f := range slices.Backward(x.done) {
		f()
	}
	x.cancel()
}

func (x *exchange) observing() bool { return x.run.Profile == action.Observe }

// rehearsed is true for a run that must reach no network.
func (x *exchange) rehearsed() bool { return x.run.Root().Spec.Exercise != "" }

func (j *judgement) mark(m action.Mark) {
	if !j.part.Has(m) {
		j.part.Marks = append(j.part.Marks, m)
	}
}

// locate finds what the configuration says of the target, without resolving it.
func (x *exchange) locate() (err error) {
	if x.network, err = x.gateway.networks.of(x.run); err == nil {
		err = x.locateLoopback()
	}
	if err != nil {
		return &refusal{status: http.StatusBadGateway, rule: "parent-proxy", reason: err.Error()}
	}
	x.secure = x.scheme == "https"
	x.route = x.network.Route(x.target)
	if x.route != nil {
		x.mark(action.Routed)
		x.secure = cmp.Or(x.route.Address.Scheme, x.scheme) == "https"
	}
	x.locateModel()
	x.part.Service = x.state.services.at(x.run, x.target.Host, x.req.URL.Path)
	if err := x.network.Check(x.target); err != nil {
		return x.unreachable(err)
	}
	return nil
}

// prepare turns the client's request into one for the server.
func (x *exchange) prepare() error {
	r := x.req
	path := cmp.Or(rawPath(r.URL), "/")
	if !x.namesTarget(r.Host) {
		return mismatch("Host header", r.Host, x.target)
	}
	if r.Method == http.MethodConnect || path[0] != '/' {
		return x.refuse(http.StatusBadRequest, "the request does not name a path")
	}
	r.URL = &url.URL{Scheme: "http", RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery}
	if x.secure {
		r.URL.Scheme = "https"
	}
	r.URL.Host = x.target.Authority(egress.UsualPort(r.URL.Scheme))
	setRawPath(r.URL, path)
	r.RequestURI, r.Close = "", false
	if r.Host == "" || !isLoopback(x.target.Host) { // a local server may tell its names apart
		r.Host = x.target.Authority(egress.UsualPort(x.scheme))
	}

	socket, trailers := r.Method == http.MethodGet && isWebSocket(r), slices.Contains(tokens(r.Header, "Te"), "trailers")
	dropHopHeaders(r.Header)
	if socket {
		r.Header["Connection"], r.Header["Upgrade"] = []string{"Upgrade"}, []string{"websocket"}
		x.part.Method = "WEBSOCKET" // a rule that allows GET allows reading only
	}
	if trailers {
		r.Header.Set("Te", "trailers")
	}
	if r.Header["User-Agent"] == nil {
		r.Header.Set("User-Agent", "") // or the transport adds its own
	}
	return nil
}

// hopHeaders are about one connection, and are never passed on.
var hopHeaders = []string{
	"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade", capabilityHeader,
}

func dropHopHeaders(h http.Header) {
	for _, name := range tokens(h, "Connection") {
		h.Del(name)
	}
	for _, name := range hopHeaders {
		delete(h, name)
	}
}

// describe marks what the request does.
func (x *exchange) describe() error {
	if fetches(x.req, x.plain) {
		x.mark(action.Fetches)
		x.followRedirect()
	}
	if x.isChore() {
		x.mark(action.Background)
	}
	if x.endpoint.Upload {
		x.mark(action.Uploads)
	}
	if x.endpoint.StartsAgent {
		x.startsAgent()
	}
	return nil
}

// url is the request's URL as the client sees it.
func (x *exchange) url() string { return x.origin() + x.req.URL.RequestURI() }

func (x *exchange) origin() string {
	return x.scheme + "://" + x.target.Authority(egress.UsualPort(x.scheme))
}

// text is the request as a record shows it.
func (x *exchange) text() string {
	if x.req.Method == http.MethodConnect {
		return "CONNECT " + x.target.String()
	}
	address, query, found := strings.Cut(x.url(), "?")
	if found && x.vendor != "" {
		query = netaddr.EditQuery(query, func(name, value string) (string, bool) { return value, name != grant.KeyParameter })
	}
	if query != "" {
		address += "?" + query
	}
	if x.push != nil {
		address += "\n" + x.push.String()
	}
	return x.req.Method + " " + address
}

// inspect looks for secrets: it replaces those bound for a model, and marks a
// request that would take one anywhere else.
func (x *exchange) inspect() error {
	if x.vendor != "" {
		return x.redact()
	}
	if x.recognise() {
		if err := x.redact(); err != nil || x.observing() {
			return err
		}
		// What redaction spares, such as a key's header, is still not for this host.
	}
	if !x.sharedPort { // which is no other host
		x.findLeaks()
	}
	return nil
}
