package gateway

import "net/http"

// credentials is what an exchange knows of the stand-ins in its request.
type credentials struct{}

// findCredentials runs before the request is scanned and decided.
func (x *exchange) findCredentials() error { return nil }

// attachCredentials runs once the request is allowed, just before it is sent.
func (x *exchange) attachCredentials() error { return nil }

// scrubs reports whether the reply must be searched for credentials.
func (x *exchange) scrubs() bool { return false }

// scrubCredentials keeps a credential that the server echoes from the client.
func (x *exchange) scrubCredentials(*http.Response) error { return nil }

// scrubHeader is scrubCredentials for trailers, which come after the body.
func (x *exchange) scrubHeader(http.Header) {}

// scrubMessage is scrubCredentials for one WebSocket message.
func (x *exchange) scrubMessage(message []byte) []byte { return message }
