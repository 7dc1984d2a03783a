package gateway

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/grant"
	"agentctl/broker/internal/provider"
	"agentctl/broker/models"
	"agentctl/broker/netaddr"
)

// smallReply is the longest JSON reply that is scrubbed whole, and so keeps its length.
const smallReply = 64 << 10

// credentials is what an exchange knows of the stand-ins and keys in its request.
type credentials struct {
	use    grant.Use
	out    grant.Outgoing
	echoes bool // the server may know a value that the run must not
}

// findCredentials runs before the request is scanned and decided.
func (x *exchange) findCredentials() error {
	if (x.vendor == provider.Gemini || x.vendor == models.Vertex) && x.req.URL.RawQuery != "" {
		// A real value goes only in a header, which this API also takes.
		x.req.URL.RawQuery = netaddr.EditQuery(x.req.URL.RawQuery, func(name, value string) (string, bool) {
			if name == grant.KeyParameter && grant.IsStandIn(value) {
				x.req.Header.Set("X-Goog-Api-Key", value)
				return "", false
			}
			return value, true
		})
	}
	use, err := grant.Examine(x.run, grant.Request{
		Target: x.target, TLS: x.secure, Routed: x.route != nil, Provider: string(x.vendor),
		Method: x.req.Method, Path: cmp.Or(rawPath(x.req.URL), "/"), Query: x.req.URL.RawQuery,
		Header: x.req.Header, Body: x.plain, Unread: x.incoming != nil && x.plain == nil,
		Fetches: x.part.Has(action.Fetches), Conn: x.conn, OwnServer: x.ownServer,
	})
	if err != nil {
		return outsideGrant(err)
	}
	if use.Mark != "" {
		x.mark(use.Mark)
	}
	if use.Renews {
		x.mark(action.ModelHost)
	}
	if use.NewLogin {
		x.mark(action.NewLogin)
	}
	if use.Foreign != "" {
		x.mark(action.ForeignKey)
		x.part.Context = use.Foreign
		if use.Keyless {
			x.mark(action.UnknownKey)
		}
	}
	x.credentials = credentials{use: use, echoes: use.Swaps() || grant.Of(x.run).Echoes(x.target.Host)}
	return nil
}

// attachCredentials runs once the request is allowed, just before it is sent.
func (x *exchange) attachCredentials() error {
	out := &x.credentials.out
	out.Request, out.Send = x.req, x.sendForGrant
	if x.body != nil {
		out.Held = x.body.data
	}
	if err := x.credentials.use.Attach(out, x.bind); err != nil {
		return outsideGrant(err)
	}
	if out.Answer != nil {
		x.w.Header().Set("Content-Type", "application/json")
		_, _ = x.w.Write(out.Answer)
		return errAnswered
	}
	if x.body != nil {
		x.body.data, out.Held = out.Held, nil
	}
	if out.OnReply != nil {
		acceptReadable(x.req.Header)
	}
	return nil
}

func (x *exchange) sendForGrant(req *http.Request) (*http.Response, error) {
	if x.rehearsed() {
		return nil, x.refuse(http.StatusForbidden, "this run reaches no network")
	}
	target, err := netaddr.ParseTarget(req.URL.Host, egress.UsualPort(req.URL.Scheme))
	if err != nil {
		return nil, err
	}
	return x.network.RoundTrip(target, req)
}

// editReply lets the way in which a credential was attached see what it brought back.
func (x *exchange) editReply(resp *http.Response) error {
	out := &x.credentials.out
	if out.OnReply == nil || resp.StatusCode != http.StatusOK {
		return nil
	}
	if err := x.decodeReply(resp); err != nil {
		return unreadableReply(err)
	}
	start, err := out.EditReply(resp.Body)
	resp.Body, resp.ContentLength = readCloser{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}, -1
	resp.Header.Del("Content-Length")
	return err
}

func outsideGrant(err error) error {
	return &refusal{status: http.StatusForbidden, rule: "grant", reason: err.Error()}
}

// scrubs reports whether the reply must be searched for credentials.
func (x *exchange) scrubs() bool { return x.credentials.echoes }

// scrubCredentials keeps a credential that the server echoes from the client.
func (x *exchange) scrubCredentials(resp *http.Response) error {
	x.pointToLogin(resp)
	if err := x.editReply(resp); err != nil {
		return err
	}
	if x.credentials.use.OnlySigns() && resp.StatusCode/100 == 2 {
		// No secret key was sent, and an object must arrive as it is stored. An error may repeat the session token.
		x.credentials.echoes = grant.Of(x.run).Echoes(x.target.Host)
	}
	if !x.scrubs() {
		return nil
	}
	x.scrubHeader(resp.Header)
	if resp.ContentLength == 0 || x.req.Method == http.MethodHead {
		return nil
	}
	if err := x.decodeReply(resp); err != nil {
		return unreadableReply(err)
	}
	hidden := x.run.Secrets.Hide(resp.Body)
	if resp.ContentLength > 0 && resp.ContentLength <= smallReply &&
		strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		body, err := io.ReadAll(hidden)
		resp.Body, resp.ContentLength = readCloser{bytes.NewReader(body), resp.Body}, int64(len(body))
		resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
		return err
	}
	resp.Body, resp.ContentLength = readCloser{hidden, resp.Body}, -1
	resp.Header.Del("Content-Length")
	return nil
}

// scrubHeader is scrubCredentials for trailers, which come after the body.
func (x *exchange) scrubHeader(h http.Header) {
	if !x.scrubs() {
		return
	}
	for _, values := range h {
		for i, value := range values {
			values[i] = x.run.Secrets.HideText(value)
		}
	}
}

// scrubMessage is scrubCredentials for one WebSocket message.
func (x *exchange) scrubMessage(message []byte) []byte {
	if !x.scrubs() {
		return message
	}
	return []byte(x.run.Secrets.HideText(string(message)))
}

// pointToLogin tells a package manager that was turned away how its user's
// login can reach the sandbox. git is told by its credential helper.
func (x *exchange) pointToLogin(resp *http.Response) {
	if resp.StatusCode != http.StatusUnauthorized || !x.run.Confined || x.credentials.use.Swaps() ||
		!strings.Contains(x.req.UserAgent(), "npm/") {
		return
	}
	hint := "your npm logins are hidden from this run; in your own terminal, run: agentctl secret import npm"
	resp.Header.Add("Npm-Notice", "agentctl: "+hint) // which npm prints
	x.run.Notify(hint)
}
