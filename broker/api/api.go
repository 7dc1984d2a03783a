// Package api is the broker's protocol: its methods, and their parameters and
// results. docs/protocol.md describes it for other languages.
package api

import (
	"context"
	"fmt"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/rpc"
)

// Version is the protocol's version, which both ends compare in Hello.
const Version = 1

// Release is the version of these programs. The build sets it.
var Release = "devel"

// None is the parameters or result of a method that has none.
type None struct{}

// A Method ties a name to its parameter and result types.
type Method[P, R any] struct{ Name string }

// Call sends the request, with any descriptors, and waits for the result.
func (m Method[P, R]) Call(ctx context.Context, conn *rpc.Conn, params P, files ...*os.File) (result R, err error) {
	data, err := rpc.Marshal(params)
	if err == nil {
		data, err = conn.Call(ctx, m.Name, data, files)
	}
	if err != nil {
		return result, err
	}
	return rpc.Unmarshal[R](data)
}

// Notify sends the request and expects no answer.
func (m Method[P, R]) Notify(conn *rpc.Conn, params P) error {
	data, err := rpc.Marshal(params)
	if err != nil {
		return err
	}
	return conn.Notify(m.Name, data)
}

// Serve answers the broker's calls of m on a client's connection. The files
// are closed when serve returns.
func (m Method[P, R]) Serve(conn *rpc.Conn, serve func(context.Context, P, []*os.File) (R, error)) {
	conn.Handle(m.Name, func(ctx context.Context, req *rpc.Request) (jsontext.Value, error) {
		return m.Answer(req, func(params P) (R, error) { return serve(ctx, params, req.Files) })
	})
}

// Answer decodes a request's parameters, calls serve and encodes its result.
func (m Method[P, R]) Answer(req *rpc.Request, serve func(P) (R, error)) (jsontext.Value, error) {
	params, err := rpc.Unmarshal[P](req.Params)
	if err != nil {
		return nil, Errorf(rpc.InvalidParams, "bad parameters for %s: %v", m.Name, err)
	}
	result, err := serve(params)
	if err != nil {
		return nil, err
	}
	return rpc.Marshal(result)
}

// Error is a failure with a code and, usually, a next step.
type Error = rpc.Error

// The error codes. Each is also the exit status of a command that fails with it.
const (
	Failed                = rpc.Failed
	Usage        rpc.Code = 2 // or a bad input file
	Unsupported  rpc.Code = 3
	Incompatible rpc.Code = 4
	Drifted      rpc.Code = 5
	Unverified   rpc.Code = 6
	Unavailable           = rpc.Unavailable
	Denied                = rpc.Denied
	Aborted      rpc.Code = 9
)

// Errorf formats an Error.
func Errorf(code rpc.Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Errorf(format, args...).Error()}
}

// Is reports whether err carries the code.
func Is(err error, code rpc.Code) bool { return err != nil && rpc.AsError(err).Code == code }
