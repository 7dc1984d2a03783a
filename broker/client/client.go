// Package client connects to the broker. The typed calls are in package api.
package client

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/peer"
)

// Start says whether a broker that is not running should be started.
type Start bool

// The choices of Start.
const (
	StartBroker Start = true
	IfRunning   Start = false
)

// ErrStopped means that no broker is listening.
var ErrStopped = api.Errorf(api.Unavailable, "the broker is not running").
	WithHint("it starts with your next: agentctl run -- COMMAND")

// ErrInsideRun refuses an operator's command to a governed process.
var ErrInsideRun = api.Errorf(api.Denied, "operator commands do not work inside a run").
	WithHint("ask the person at the keyboard to run it in a terminal of their own")

// Agent connects to the agent socket. Inside a run that is the run's own
// socket, with its token, and no broker is ever started.
func Agent(ctx context.Context, start Start) (*rpc.Conn, error) {
	if socket := dirs.RunSocket(); socket != "" {
		return Dial(ctx, socket, os.Getenv(dirs.TokenVariable))
	}
	return connect(ctx, dirs.Layout.AgentSocket, start)
}

// Operator connects to the operator socket.
func Operator(ctx context.Context, start Start) (*rpc.Conn, error) {
	if dirs.RunSocket() != "" {
		return nil, ErrInsideRun
	}
	return connect(ctx, dirs.Layout.OperatorSocket, start)
}

func connect(ctx context.Context, socket func(dirs.Layout) string, start Start) (*rpc.Conn, error) {
	layout, err := dirs.Find()
	if err != nil {
		return nil, api.Errorf(api.Unavailable, "%w", err)
	}
	dial := func() (*rpc.Conn, error) { return Dial(ctx, socket(layout), "") }
	if layout.System && start == IfRunning {
		if _, err := os.Stat(layout.Awake()); errors.Is(err, fs.ErrNotExist) {
			return nil, ErrStopped
		}
	}
	conn, err := dial()
	switch {
	case !errors.Is(err, ErrStopped) || start == IfRunning:
		return conn, err
	case layout.System:
		return nil, api.Errorf(api.Unavailable, "you are enrolled, but nothing is listening on %s", socket(layout)).
			WithHint("ask an administrator to run: agentctl-enroll " + cmp.Or(os.Getenv("USER"), "NAME"))
	}
	return startAndDial(layout, dial)
}

// mayServe reports whether an account can be the broker behind a socket. Root
// is the service manager, which holds a system broker's sockets. An enrolled
// user's own account never is: their agent runs under it.
func mayServe(uid int, socket string) bool {
	if uid == 0 {
		return true
	}
	self := os.Geteuid()
	if filepath.Dir(socket) != dirs.OfSystem(self).Run {
		return uid == self
	}
	account, err := dirs.BrokerUID(self)
	return err == nil && uid == account && uid != self
}

// Dial connects to one socket and greets the broker, without waiting for its
// answer: a failed handshake is the error of the first call. The connection
// ends with ctx.
func Dial(ctx context.Context, socket, token string) (*rpc.Conn, error) {
	raw, err := peer.Dial(socket)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrStopped
	}
	if err != nil {
		return nil, api.Errorf(api.Unavailable, "cannot reach the broker: %w", err).WithHint("run: agentctl doctor")
	}
	if cred, err := peer.Identify(raw); err != nil || !mayServe(cred.UID, socket) {
		raw.Close()
		return nil, api.Errorf(api.Unavailable, "%s is served by another user than your broker's (uid %d)", socket, cred.UID).
			WithHint("if you are enrolled, tell an administrator; if not, set AGENTCTL_HOME to a directory of your own")
	}
	conn := rpc.New(ctx, raw, rpc.Options{})
	if err := api.Hello.Notify(conn, api.Greeting{Version: api.Version, Token: token}); err != nil {
		return nil, err
	}
	go conn.Serve()
	return conn, nil
}

// Pending returns the open questions that conn may see, oldest first.
func Pending(ctx context.Context, conn *rpc.Conn) ([]api.Pending, error) {
	ids, err := api.ListPending.Call(ctx, conn, api.None{})
	if err != nil {
		return nil, err
	}
	return Questions(ctx, conn, ids)
}

// Questions returns those with the IDs that have not been answered.
func Questions(ctx context.Context, conn *rpc.Conn, ids []string) ([]api.Pending, error) {
	all := make([]api.Pending, 0, len(ids))
	for _, id := range ids {
		pending, err := api.GetPending.Call(ctx, conn, api.Target{ID: id})
		switch {
		case err == nil:
			all = append(all, pending)
		case !api.Is(err, api.Usage): // otherwise it was answered meanwhile
			return nil, err
		}
	}
	return all, nil
}
