package rpc

import "errors"

// Code says what kind of failure an Error is. Negative codes are JSON-RPC's
// own; package api defines the rest.
type Code int

// JSON-RPC's codes, and the two that this package also needs.
const (
	ParseError     Code = -32700
	InvalidRequest Code = -32600
	MethodNotFound Code = -32601
	InvalidParams  Code = -32602

	Failed      Code = 1
	Unavailable Code = 7
	Denied      Code = 8
)

// An Error is a failed call. Its message is a lower-case fact.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Data    struct {
		// Hint is the next step for whoever reads the message.
		Hint string `json:"hint,omitzero"`
	} `json:"data,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// WithHint returns a copy of e that names the next step.
func (e *Error) WithHint(hint string) *Error {
	hinted := *e
	hinted.Data.Hint = hint
	return &hinted
}

// ErrClosed is the result of every call on a connection that has ended.
var ErrClosed = (&Error{Code: Unavailable, Message: "the connection to the broker was lost"}).
	WithHint("check it with: agentctl status")

// AsError returns err's whole message with the code and hint of the Error that
// it wraps, or with Failed.
func AsError(err error) *Error {
	flat := Error{Code: Failed}
	if inner, ok := errors.AsType[*Error](err); ok {
		flat = *inner
	}
	flat.Message = err.Error()
	return &flat
}
