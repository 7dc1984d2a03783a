package vmlink

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/broker/store"
	"agentctl/platform/dirs"
	"agentctl/platform/vsock"
)

// joined is host.json: the host whose broker governs this machine's runs.
type joined struct {
	Address string `json:"address"`
	Host    string `json:"host"`
}

func joinedFile(layout dirs.Layout) store.File[joined] {
	path := filepath.Join(layout.UserState, "host.json")
	return store.File[joined]{Path: path, Version: 1, Remedy: "join again, or run: agentctl machine leave"}
}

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
	return joinedFile(layout).Write(joined{Address: l.Address.String(), Host: l.Host})
}

// Leave undoes Save. The key stays.
func Leave(layout dirs.Layout) error { return os.Remove(joinedFile(layout).Path) }

// Joined returns the saved link, or nil if there is none.
func Joined(layout dirs.Layout) (*Link, error) {
	file := joinedFile(layout)
	if _, err := os.Stat(file.Path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	host, err := file.Read()
	if err != nil {
		return nil, err
	}
	link := &Link{Host: host.Host, Sockets: filepath.Join(layout.UserState, "host-sockets"), Dial: vsock.Dial}
	if link.Address, err = vsock.ParseAddress(host.Address); err != nil {
		return nil, api.Errorf(api.Usage, "cannot read %s: %w", file.Path, err).WithHint(file.Remedy)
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
