package machine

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
	"agentctl/platform/durable"
	"agentctl/platform/paths"
	"agentctl/platform/vsock"
)

const joinedVersion = 1

// joined is host.json: the host whose broker governs this machine's runs.
type joined struct {
	Version int    `json:"version"`
	Address string `json:"address"`
	Host    string `json:"host"`
}

func joinedFile(dirs paths.Dirs) string { return filepath.Join(dirs.UserState, "host.json") }

// OwnKey returns this machine's key, making one the first time. No sandbox shows it.
func OwnKey(dirs paths.Dirs) (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(dirs.UserState, 0o700); err != nil {
		return nil, err
	}
	return LoadKey(filepath.Join(dirs.UserState, "machine.key"))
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
func (l *Link) Save(dirs paths.Dirs) error {
	data, err := json.Marshal(joined{Version: joinedVersion, Address: l.Address.String(), Host: l.Host})
	if err != nil {
		return err
	}
	return durable.WriteFile(joinedFile(dirs), append(data, '\n'), 0o600)
}

// Leave undoes Save. The key stays.
func Leave(dirs paths.Dirs) error { return os.Remove(joinedFile(dirs)) }

// Joined returns the saved link, or nil if there is none.
func Joined(dirs paths.Dirs) (*Link, error) {
	data, err := os.ReadFile(joinedFile(dirs))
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
	link := &Link{Host: file.Host, Sockets: filepath.Join(dirs.UserState, "host-sockets"), Dial: vsock.Dial}
	if err == nil {
		link.Address, err = vsock.ParseAddress(file.Address)
	}
	if err != nil {
		return nil, api.Errorf(api.Usage, "cannot read %s: %w", joinedFile(dirs), err).WithHint("join again, or run: agentctl machine leave")
	}
	link.Key, err = OwnKey(dirs)
	return link, err
}

// Agent is client.Agent, except that a machine which has joined a host connects to
// the host's broker, and never falls back on one of its own.
func Agent(ctx context.Context, start client.Start) (*rpc.Conn, error) {
	if dirs, err := paths.Find(); err == nil && paths.RunSocket() == "" {
		link, err := Joined(dirs)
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
	if err := Open(conn, l.Key, l.Host, l.Address.Port, request); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
