package provider

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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

// Refuse answers with an error in the endpoint's own shape, and with a status
// on which the vendor's harness shows the message and does not try again.
func (e Endpoint) Refuse(w http.ResponseWriter, kind Refusal, message string) {
	status := e.status(kind)
	body := e.errorBody(status, message)
	h := w.Header()
	h.Del("Content-Encoding")
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("X-Should-Retry", "false")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// SocketRefusal is the WebSocket message that answers a refused message.
func (e Endpoint) SocketRefusal(message string) []byte {
	return e.errorBody(http.StatusBadRequest, message)
}

// shape is the format whose errors the endpoint's clients expect.
func (e Endpoint) shape() format {
	switch {
	case e.format != other:
		return e.format
	case e.vendor == Anthropic:
		return messages
	case e.vendor == Gemini:
		return generate
	case e.vendor == OpenAI:
		return chat
	}
	return other
}

// status picks what stops each harness soonest. Claude Code answers a 400 by
// trying variants of the request; Codex repeats anything but a 400.
func (e Endpoint) status(kind Refusal) int {
	switch {
	case e.shape() != messages:
		return http.StatusBadRequest
	case kind == TooLarge:
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusUnprocessableEntity
}

func (e Endpoint) errorBody(status int, message string) []byte {
	text := quote(message)
	code := strconv.Itoa(status)
	openAI := `{"message":` + text + `,"type":"invalid_request_error","param":null,"code":"agentctl_refused"}`
	switch e.shape() {
	case messages:
		kind := "invalid_request_error"
		if status == http.StatusRequestEntityTooLarge {
			kind = "request_too_large"
		}
		return []byte(`{"type":"error","error":{"type":"` + kind + `","message":` + text + `}}`)
	case chat:
		return []byte(`{"error":` + openAI + `}`)
	case responses:
		return []byte(`{"type":"error","status":` + code + `,"error":` + openAI + `}`)
	case generate:
		return []byte(`{"error":{"code":` + code + `,"message":` + text + `,"status":"INVALID_ARGUMENT"}}`)
	case ollama:
		return []byte(`{"error":` + text + `}`)
	}
	return []byte(`{"message":` + text + `}`)
}

// errorEvent ends a stream that has begun. Codex tries again after any failure
// but a few, of which invalid_prompt shows the message.
func (e Endpoint) errorEvent(message string) (name string, body []byte) {
	switch e.shape() {
	case messages:
		name = "error"
	case responses:
		return "response.failed", []byte(`{"type":"response.failed","response":{"object":"response","status":"failed","output":[],` +
			`"error":{"code":"invalid_prompt","message":` + quote(message) + `}}}`)
	}
	return name, e.errorBody(http.StatusBadRequest, message)
}

// quote returns s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func quote(s string) string {
	text, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // a string always encodes
	return string(text)
}
