// Package vmlink is how an enrolled machine and its host's broker prove
// themselves to each other, at the start of every connection. vsock names a
// machine and not a user, so each end has a key.
package vmlink

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

const (
	// Timeout bounds a handshake.
	Timeout = 10 * time.Second
	// MaxLine bounds each of its four lines.
	MaxLine = 4096
)

// A Channel is what a connection carries after its handshake.
type Channel string

// The channels. There is none for an operator.
const (
	AgentChannel   Channel = "agent"
	GatewayChannel Channel = "gateway"
)

// A Request is what a machine wants a connection for.
type Request struct {
	Channel Channel `json:"channel"`
	// Run and Capability attach the connection to a run, as a listener of its own would.
	Run        string `json:"run,omitzero"`
	Capability string `json:"capability,omitzero"`
}

// A line is any of the four: the machine's version and nonce; the host's challenge
// and signature; the machine's key, signature and request; the host's verdict.
type line struct {
	Version   int        `json:"version,omitzero"`
	Nonce     string     `json:"nonce,omitzero"`
	Challenge string     `json:"challenge,omitzero"`
	DID       string     `json:"did,omitzero"`
	Signature []byte     `json:"signature,omitzero"`
	Request   Request    `json:"request,omitzero"`
	Error     *api.Error `json:"error,omitzero"`
}

// statement is what each end signs. It has the other's fresh value, so it serves
// once; the role, so neither's serves as the other's; and the host's key and port,
// so it cannot be passed on from another listener.
func statement(role, host string, port uint32, nonce, challenge string) []byte {
	return fmt.Appendf(nil, "agentctl vsock %d\n%s\n%s\n%d\n%s\n%s", api.Version, role, host, port, challenge, nonce)
}

func write(conn net.Conn, l line) error {
	data, err := rpc.Marshal(l)
	if err == nil {
		_, err = conn.Write(append(data, '\n'))
	}
	return err
}

// read keeps no buffer, because each end waits for the other's line before it sends more.
func read(conn net.Conn) (line, error) {
	in := bufio.NewReaderSize(conn, MaxLine)
	data, err := in.ReadSlice('\n')
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return line{}, api.Errorf(api.Usage, "a line of the handshake is past the limit of %d bytes", MaxLine)
	case err != nil:
		return line{}, api.Errorf(api.Unavailable, "the handshake broke off: %w", err)
	case in.Buffered() > 0:
		return line{}, api.Errorf(api.Usage, "more was sent before the handshake was answered")
	}
	l, err := rpc.Unmarshal[line](data)
	if err != nil {
		return l, api.Errorf(api.Usage, "a line of the handshake is not a JSON object of the expected form")
	}
	return l, nil
}

func exchange(conn net.Conn, out line) (line, error) {
	if err := write(conn, out); err != nil {
		return line{}, api.Errorf(api.Unavailable, "the handshake broke off: %w", err)
	}
	return read(conn)
}

func verify(did string, message, signature []byte) bool {
	key, err := ParseDID(did)
	return err == nil && ed25519.Verify(key, message, signature)
}

// Open is the machine's side, on a connection to the host's port. Nothing but a
// nonce is sent until the host has proved itself.
func Open(conn net.Conn, key ed25519.PrivateKey, host string, port uint32, request Request) error {
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	defer conn.SetDeadline(time.Time{}) //nolint:errcheck // the next read fails if this does
	nonce := rand.Text()
	offer, err := exchange(conn, line{Version: api.Version, Nonce: nonce})
	switch {
	case err != nil:
		return err
	case api.Is(errorOf(offer), api.Incompatible): // not yet known to be the host, so not in its words
		return api.Errorf(api.Incompatible, "the host's broker speaks another version of the protocol").WithHint("install one release on both")
	case !verify(host, statement("host", host, port, nonce, offer.Challenge), offer.Signature):
		return api.Errorf(api.Denied, "what listens on the host's port %d does not hold the key %s", port, host).
			WithHint("on the host, see its key and port with: agentctl machine list")
	}
	signature := ed25519.Sign(key, statement("machine", host, port, nonce, offer.Challenge))
	verdict, err := exchange(conn, line{DID: DID(key), Signature: signature, Request: request})
	if err != nil {
		return err
	}
	return errorOf(verdict)
}

func errorOf(l line) error {
	if l.Error == nil {
		return nil
	}
	return l.Error
}

// Answer is the host's side. admit is called once the machine has proved that it
// holds the key did, and says whether it may have what it asks for.
func Answer(conn net.Conn, key ed25519.PrivateKey, port uint32, admit func(did string, request Request) error) error {
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	defer conn.SetDeadline(time.Time{}) //nolint:errcheck // the next read fails if this does
	proof, err := challenge(conn, key, port)
	if err == nil {
		err = admit(proof.DID, proof.Request)
	}
	if err != nil {
		_ = write(conn, line{Error: rpc.AsError(err)})
		return err
	}
	return write(conn, line{})
}

// challenge makes a value that exists for this connection alone, and checks one answer to it.
func challenge(conn net.Conn, key ed25519.PrivateKey, port uint32) (proof line, err error) {
	hello, err := read(conn)
	if err != nil {
		return proof, err
	}
	if hello.Version != api.Version {
		return proof, api.Errorf(api.Incompatible, "the broker speaks version %d of the protocol, not %d", api.Version, hello.Version)
	}
	host, fresh := DID(key), rand.Text()
	proof, err = exchange(conn, line{Challenge: fresh, Signature: ed25519.Sign(key, statement("host", host, port, hello.Nonce, fresh))})
	if err == nil && !verify(proof.DID, statement("machine", host, port, hello.Nonce, fresh), proof.Signature) {
		err = api.Errorf(api.Denied, "the signature does not answer this connection's challenge")
	}
	return proof, err
}
