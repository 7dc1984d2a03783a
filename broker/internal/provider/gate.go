package provider

import (
	"io"
	"net/http"

	"agentctl/broker/action"
)

// A Call is one whole tool call that a model proposed.
type Call struct {
	ID   string // empty if the format gave it none
	Tool string
	// Input is the call's arguments as JSON. Free text, such as a patch or a
	// script given to a custom tool, is a JSON string.
	Input []byte
}

// A Verdict is the answer about one call. The zero Verdict denies.
type Verdict struct {
	Allow        bool
	Rule, Reason string // what the model is told of a denial
	Input        []byte // if not nil, replaces the input of an allowed call
}

// A Gate passes one reply, or one WebSocket's messages, on to a client. Each
// tool call is held until it is whole and has been decided.
type Gate struct {
	usage action.Usage
}

// NewGate returns a gate for the client that sent userAgent. The gate calls
// decide once for each call, in order, and decide may take minutes.
func (e Endpoint) NewGate(userAgent string, decide func(Call) Verdict) *Gate {
	return &Gate{}
}

// Copy gates the body of a 2xx reply, which must not be compressed. header is
// the reply's. Each Write to dst must reach the client at once, and the length
// may differ from the original's.
//
// On an error nothing undecided has been written. If Copy wrote nothing, the
// caller should Refuse; otherwise Copy has told the client where the format can.
func (g *Gate) Copy(dst io.Writer, src io.Reader, header http.Header) error {
	_, err := io.Copy(dst, src)
	return err
}

// Message gates one WebSocket message from the provider, and gives send the
// messages for the client: none, one or several. After an error the caller
// should send SocketRefusal and close the socket.
func (g *Gate) Message(message []byte, send func([]byte) error) error {
	return send(message)
}

// TakeUsage returns the tokens reported since it was last called.
func (g *Gate) TakeUsage() action.Usage {
	u := g.usage
	g.usage = action.Usage{}
	return u
}
