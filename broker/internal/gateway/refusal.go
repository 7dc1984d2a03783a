package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/gateway/mcphttp"
	"agentctl/broker/internal/provider"
	"agentctl/broker/netaddr"
	"agentctl/broker/panics"
)

// A refusal is why a request is not served. Trying again would not change it.
type refusal struct {
	status       int // for a model host, the provider's own takes its place
	kind         provider.Refusal
	rule, reason string
	// recorded says that the chain needs no further record of it.
	recorded bool
}

func (r *refusal) Error() string { return r.reason }

func (x *exchange) refuse(status int, reason string) error {
	return &refusal{status: status, rule: "gateway", reason: reason}
}

func mismatch(what, name string, target netaddr.Target) error {
	return &refusal{
		status: http.StatusForbidden, rule: "host-mismatch",
		reason: fmt.Sprintf("the %s %.100q is not %s, which the connection is for", what, name, target),
	}
}

// malformed refuses a request that cannot be read, or is past a limit.
func malformed(err error) error {
	if errors.Is(err, errTooLarge) {
		return &refusal{
			status: http.StatusRequestEntityTooLarge, kind: provider.TooLarge, rule: "too-large", reason: err.Error(),
		}
	}
	return &refusal{
		status: http.StatusBadRequest, kind: provider.Malformed, rule: "unreadable",
		reason: "the request cannot be inspected: " + err.Error(),
	}
}

// unreadableReply refuses to pass on what a server sent.
func unreadableReply(err error) error {
	return &refusal{
		status: http.StatusBadGateway, kind: provider.Unreadable, rule: "unreadable-reply",
		reason: "the reply cannot be inspected: " + err.Error(),
	}
}

// unreachable explains a failure to reach the target. One that may pass is not a refusal.
func (x *exchange) unreachable(err error) error {
	if guard, ok := errors.AsType[*egress.GuardError](err); ok {
		return &refusal{status: http.StatusForbidden, rule: "address-guard", reason: guard.Error()}
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &refusal{
			status: http.StatusBadGateway, rule: "upstream-tls",
			reason: fmt.Sprintf(`the certificate of %s does not verify (%v); a company's root goes under "ca" in config.json`, x.target.Host, bad.Err),
		}
	}
	return fmt.Errorf("cannot reach %s: %w", x.target.Host, err)
}

// asRefusal finds the refusal in err, which may have passed through the transport.
func asRefusal(err error) (*refusal, bool) {
	switch {
	case errors.Is(err, panics.ErrCaught):
		return &refusal{
			status: http.StatusBadGateway, kind: provider.Unreadable, rule: "unreadable", reason: panics.ErrCaught.Error(),
		}, true
	case errors.Is(err, mcphttp.ErrUnmarked):
		err = malformed(mcphttp.ErrUnmarked)
	}
	return errors.AsType[*refusal](err)
}

// explain records a refusal that the gateway reached by itself, tells the user,
// and returns it with the words for the agent. Any other error is a bad gateway.
func (x *exchange) explain(j *judgement, err error) (r *refusal, message string) {
	r, ok := asRefusal(err)
	if !ok {
		return &refusal{status: http.StatusBadGateway}, "agentctl: " + x.run.Secrets.Mask(err.Error())
	}
	if !r.recorded {
		q := j.question(x.text())
		q.Refusal = &action.Decision{Rule: r.rule, Reason: r.reason}
		x.gateway.broker.Engine.Decide(x.req.Context(), x.run, q)
		x.notifyRefused(j, r.reason)
	}
	return r, fmt.Sprintf("agentctl refused this request to %s (rule %s): %s", x.target.Host, r.rule,
		x.run.Secrets.Mask(r.reason))
}

func (x *exchange) answerRefusal(err error) {
	r, message := x.explain(&x.judgement, err)
	if x.answered {
		panic(http.ErrAbortHandler) // so that half a reply cannot pass for a whole one
	}
	clear(x.w.Header())
	if x.push != nil && r.rule != "" && x.refusePush(message) {
		return
	}
	x.closeIfUnread()
	if x.vendor != "" && r.rule != "" {
		x.endpoint.Refuse(x.w, r.kind, message)
		return
	}
	http.Error(x.w, message, r.status)
}

// refuseConnect repeats the message in the status line, which is all that most
// clients show of a CONNECT that failed.
func (x *exchange) refuseConnect(err error) {
	r, message := x.explain(&x.judgement, err)
	if x.answered {
		return
	}
	line := strings.Map(func(c rune) rune {
		if c < ' ' || c > '~' {
			return ' '
		}
		return c
	}, message)
	fmt.Fprintf(x.conn,
		"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n", r.status,
		line, len(line)+1)
	x.conn.abandon()
}
