package grant

import (
	"io"
	"net/http"

	"agentctl/broker/api"
	"agentctl/broker/scan"
)

// A way is how one kind of credential gets onto a request. Scope, quotas,
// lifetime and the record are the same for all, and are not its concern.
type way interface {
	// wanted reports whether r asks for the credential, as by bearing its
	// stand-in. It is called before the decision, and changes nothing.
	wanted(r *Request) bool
	// attach puts the credential on a request that has been allowed, after the
	// last change that anything else makes to it.
	attach(out *Outgoing) error
}

// way chooses how the grant's credential is attached. A new way is a file in
// this package and a case here.
func (g *grant) way() way {
	switch {
	case g.isCloud(api.AWS):
		return awsSigning{g}
	case g.isCloud(api.Google):
		return googleToken{g}
	case g.kind == forLogin && g.secret.Login == api.LoginNPM:
		return npmLogin{headerSwap{g}}
	}
	return headerSwap{g}
}

// An Outgoing is an allowed request, as it is about to be sent.
type Outgoing struct {
	*http.Request
	// Held is the whole body, which a way may replace. It is nil if there is no
	// body, or if the body streams from Request.Body.
	Held []byte
	// Send makes a request of the way's own, as for a token, through the run's
	// routes, parent proxy and address guard. It is not decided: the record of the
	// release stands for it.
	Send func(*http.Request) (*http.Response, error)
	// OnReply, if a way sets it, is given the start of a successful reply, decoded,
	// and returns what the run gets in its place.
	OnReply func(body []byte) ([]byte, error)
	// Answer, if a way sets it, is JSON that the run is given at once. The request is not sent.
	Answer []byte

	secrets *scan.Session
}

// maxEditedReply is as much of a reply as OnReply is given.
const maxEditedReply = 64 << 10

// EditReply reads from a reply's body what OnReply needs, and returns what takes
// its place. The rest of body follows unchanged.
func (o *Outgoing) EditReply(body io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(body, maxEditedReply))
	if err != nil {
		return nil, err
	}
	return o.OnReply(start)
}

// npmLogin also goes with a fetch that has no stand-in, because npm's is in a
// variable whose name some shells drop.
type npmLogin struct{ headerSwap }

func (n npmLogin) wanted(r *Request) bool {
	if n.headerSwap.wanted(r) {
		return true
	}
	return r.Fetches && !overridden(r.Header) && r.Header.Get("Authorization") == "" && n.covers(r) == nil
}

func (n npmLogin) attach(out *Outgoing) error {
	switch {
	case n.presentedIn(out.Header):
	case n.secret.User != "":
		out.SetBasicAuth(n.secret.User, n.standIn)
	default:
		out.Header.Set("Authorization", "Bearer "+n.standIn)
	}
	return n.headerSwap.attach(out)
}
