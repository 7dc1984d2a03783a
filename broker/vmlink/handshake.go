// Package vmlink is how an enrolled machine reaches its host's broker. vsock names
// a machine and not a user, so every connection is TLS 1.3, with a pinned key at each end.
package vmlink

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

const (
	// Timeout bounds a handshake.
	Timeout = 10 * time.Second
	// MaxLine bounds each of the two lines that end it.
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

// A line is the machine's request, or the host's verdict on it.
type line struct {
	Version int        `json:"version,omitzero"`
	Request Request    `json:"request,omitzero"`
	Error   *api.Error `json:"error,omitzero"`
}

var errImpostor = errors.New("the host has another key")

// Open is the machine's side, on a connection to the host whose key is the did:key host.
// Neither the machine's key nor its request is sent until the host has proved itself.
func Open(conn net.Conn, key ed25519.PrivateKey, host string, request Request) (net.Conn, error) {
	config, err := configFor(key)
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = true // no authority vouches for the host: its key is pinned
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if peerOf(state) != host {
			return errImpostor
		}
		return nil
	}
	secure := tls.Client(conn, config)
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	err = secure.Handshake()
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return nil, api.Errorf(api.Incompatible, "the host's broker does not speak TLS").
			WithHint("install one release on both")
	}
	if errors.Is(err, errImpostor) {
		return nil, api.Errorf(api.Denied, "what listens on the host's port does not hold the key %s", host).
			WithHint("on the host, see its key and port with: agentctl machine list")
	}
	if err == nil {
		err = write(secure, line{Version: api.Version, Request: request})
	}
	if err != nil {
		return nil, brokeOff(err)
	}
	verdict, err := read(secure)
	switch {
	case err != nil:
		return nil, err
	case verdict.Error != nil:
		return nil, verdict.Error
	}
	return secure, conn.SetDeadline(time.Time{})
}

// Answer is the host's side. admit is called once the machine has proved that it
// holds the key did, and says whether it may have what it asks for.
func Answer(conn net.Conn, key ed25519.PrivateKey, admit func(did string, request Request) error) (net.Conn, error) {
	config, err := configFor(key)
	if err != nil {
		return nil, err
	}
	config.ClientAuth = tls.RequireAnyClientCert
	secure := tls.Server(conn, config)
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	if err := secure.Handshake(); hungUp(err) {
		return nil, brokeOff(err)
	} else if err != nil {
		return nil, api.Errorf(api.Denied, "it proved no key: %w", err)
	}
	asked, err := read(secure)
	switch {
	case err != nil:
	case asked.Version != api.Version:
		err = api.Errorf(api.Incompatible, "the broker speaks version %d of the protocol, not %d", api.Version, asked.Version)
	default:
		err = admit(peerOf(secure.ConnectionState()), asked.Request)
	}
	if err != nil {
		_ = write(secure, line{Error: rpc.AsError(err)})
		return nil, err
	}
	return secure, errors.Join(write(secure, line{}), conn.SetDeadline(time.Time{}))
}

// configFor presents key in a certificate that says nothing else.
func configFor(key ed25519.PrivateKey) (*tls.Config, error) {
	var blank x509.Certificate
	certificate, err := x509.CreateCertificate(rand.Reader, &blank, &blank, key.Public(), key)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		SessionTicketsDisabled: true, // every connection proves the key anew
	}, err
}

// peerOf names the key that the other end signs the handshake with, or is "" if that is not Ed25519.
func peerOf(state tls.ConnectionState) string {
	if key, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok {
		return didOf(key)
	}
	return ""
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrDeadlineExceeded)
}

func brokeOff(err error) error {
	return api.Errorf(api.Unavailable, "the handshake broke off: %w", err)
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
		return line{}, brokeOff(err)
	case in.Buffered() > 0:
		return line{}, api.Errorf(api.Usage, "more was sent before the handshake was answered")
	}
	l, err := rpc.Unmarshal[line](data)
	if err != nil {
		return l, api.Errorf(api.Usage, "a line of the handshake is not a JSON object of the expected form")
	}
	return l, nil
}
