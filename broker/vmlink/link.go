package vmlink

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/durable"
	"agentctl/platform/vsock"
)

const joinedVersion = 1

// joined is host.json: the host whose broker governs this machine's runs.
type joined struct {
	Version int    `json:"version"`
	Address string `json:"address"`
	Host    string `json:"host"`
}

func joinedFile(layout dirs.Layout) string { return filepath.Join(layout.UserState, "host.json") }

// OwnKey returns this machine's key, making one the first time. No sandbox shows it.
func OwnKey(layout dirs.Layout) (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(layout.UserState, 0o700); err != nil {
		return nil, err
	}
	return LoadKey(filepath.Join(layout.UserState, "machine.key"))
}

// A Link is a machine's way to its host's broker.
type Link struct {
	Key     ed25519.PrivateKey
	Address vsock.Address
	// Host is the broker's did:key.
	Host string
	// Sockets is the directory for the agent sockets of runs that have no sandbox.
	Sockets string
	Dial    func(context.Context, vsock.Address) (net.Conn, error)
}

// Save has this user's later runs go to the link's host.
func (l *Link) Save(layout dirs.Layout) error {
	data, err := json.Marshal(joined{Version: joinedVersion, Address: l.Address.String(), Host: l.Host})
	if err != nil {
		return err
	}
	return durable.WriteFile(joinedFile(layout), append(data, '\n'), 0o600)
}

// Leave undoes Save. The key stays.
func Leave(layout dirs.Layout) error { return os.Remove(joinedFile(layout)) }

// Joined returns the saved link, or nil if there is none.
func Joined(layout dirs.Layout) (*Link, error) {
	data, err := os.ReadFile(joinedFile(layout))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var file joined
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil && file.Version != joinedVersion {
		err = fmt.Errorf("it has version %d", file.Version)
	}
	link := &Link{Host: file.Host, Sockets: filepath.Join(layout.UserState, "host-sockets"), Dial: vsock.Dial}
	if err == nil {
		link.Address, err = vsock.ParseAddress(file.Address)
	}
	if err != nil {
		return nil, api.Errorf(api.Usage, "cannot read %s: %w", joinedFile(layout), err).WithHint("join again, or run: agentctl machine leave")
	}
	link.Key, err = OwnKey(layout)
	return link, err
}

// Agent is client.Agent, except that a machine which has joined a host connects to
// the host's broker, and never falls back on one of its own.
func Agent(ctx context.Context, start client.Start) (*rpc.Conn, error) {
	if layout, err := dirs.Find(); err == nil && dirs.RunSocket() == "" {
		link, err := Joined(layout)
		if err != nil {
			return nil, err
		}
		if link != nil {
			return link.Agent(ctx)
		}
	}
	return client.Agent(ctx, start)
}

// open returns a connection that is past its handshake.
func (l *Link) open(ctx context.Context, request Request) (net.Conn, error) {
	dialling, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, err := l.Dial(dialling, l.Address)
	if err != nil {
		return nil, api.Errorf(api.Unavailable, "cannot reach the host's broker: %w", err).
			WithHint("on the host, start it and see whether it listens: agentctl machine list")
	}
	secure, err := Open(conn, l.Key, l.Host, request)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}
