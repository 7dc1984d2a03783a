package provider

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/models"
)

// A Refusal is the kind of reason for which a request is not served.
type Refusal int

// The kinds of refusal.
const (
	Denied     Refusal = iota // policy, a budget or a failed record stops the request
	Malformed                 // the request cannot be decoded
	TooLarge                  // the request is past a limit
	Unreadable                // the provider's reply cannot be gated
)

// An errorShape is how a format's clients expect to be told of an error. Each message is given as a JSON string.
type errorShape struct {
	// status is what stops the client soonest. Nil means 400: Codex repeats anything else.
	status func(Refusal) int
	body   func(status int, quoted string) string
	// eventName and event end a stream that has begun. A nil event means the body.
	eventName string
	event     func(quoted string) string
}

func (e Endpoint) errors() errorShape {
	if e.format == &unknown {
		return formatAt(cleanPath(models.Named(string(e.vendor)).Errors)).errors
	}
	return e.format.errors
}

// Refuse answers with an error in the endpoint's own shape, and with a status
// on which the vendor's harness shows the message and does not try again.
func (e Endpoint) Refuse(w http.ResponseWriter, kind Refusal, message string) {
	shape, status := e.errors(), http.StatusBadRequest
	if shape.status != nil {
		status = shape.status(kind)
	}
	body := shape.body(status, quote(message))
	h := w.Header()
	h.Del("Content-Encoding")
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("X-Should-Retry", "false")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body))
}

// SocketRefusal is the WebSocket message that answers a refused message.
func (e Endpoint) SocketRefusal(message string) []byte {
	return []byte(e.errors().body(http.StatusBadRequest, quote(message)))
}

// errorEvent ends a stream that has begun.
func (e Endpoint) errorEvent(message string) (name string, body []byte) {
	shape := e.errors()
	if shape.event == nil {
		return shape.eventName, e.SocketRefusal(message)
	}
	return shape.eventName, []byte(shape.event(quote(message)))
}

// quote returns s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func quote(s string) string {
	text, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // a string always encodes
	return string(text)
}
