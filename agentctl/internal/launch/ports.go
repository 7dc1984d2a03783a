package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/connect"
	"agentctl/platform/loopback"
)

// allowPorts lets the command use the shared ports, where it shares the machine's network.
func (l *launch) allowPorts() error {
	for _, shared := range l.shares() {
		if shared.Port != 0 && !ownNetwork {
			l.plan.Policy.Ports = append(l.plan.Policy.Ports, int(cmp.Or(shared.Inside, shared.Port)))
		}
	}
	return nil
}

// shareNetwork puts a share that has no path in place, or takes it back. The caller
// holds l.sharing.mu.
func (l *launch) shareNetwork(shared action.Shared, on bool) error {
	switch {
	case l.NoSandbox, shared == editorShare: // its relay looks at the list
		return nil
	case shared.Mode == action.ShareClipboard && !ownNetwork:
		return errors.New("this system cannot share the clipboard: save the image in the workspace")
	case shared.Mode == action.ShareSigning:
		return l.env.SetSigning(on)
	case !ownNetwork && on != slices.Contains(l.plan.Policy.Ports, int(cmp.Or(shared.Inside, shared.Port))):
		return errors.New("this system cannot change a sandbox that has started; start the run again")
	case !ownNetwork && (!on || cmp.Or(shared.Inside, shared.Port) == shared.Port): // the port is the machine's already
		return nil
	case shared.Mode != action.SharePublish: // the gateway knows the run's shares
		return nil
	case !on:
		return l.sharing.published[shared].Close()
	}
	inside := cmp.Or(shared.Inside, shared.Port)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", shared.Port))
	if err != nil {
		return api.Errorf(api.Failed, "--publish: %w", err).
			WithHint(fmt.Sprintf("choose another port outside: --publish PORT:%d", inside))
	}
	if l.sharing.published == nil {
		l.sharing.published = map[action.Shared]net.Listener{}
	}
	l.sharing.published[shared] = listener
	context.AfterFunc(l.ctx, func() { listener.Close() })
	go relay(listener, func() (net.Conn, error) {
		if conn, err := l.process.Dial(fmt.Sprintf("127.0.0.1:%d", inside)); err == nil {
			return conn, nil
		}
		return l.process.Dial(fmt.Sprintf("[::1]:%d", inside))
	})
	return nil
}

// offerServer asks the user, once, whether to publish a server that the run has started.
func (l *launch) offerServer(port uint16) {
	const maxTried = 20
	go func() {
		if l.notes.quiet || !l.firstOffer(port) {
			return
		}
		share := action.Shared{Mode: action.SharePublish, Port: port}
		for loopback.InUse(share.Port) && share.Port-port < maxTried {
			share.Port, share.Inside = share.Port+1, port
		}
		_ = l.requestShare(l.ctx, share, 0) // the question stays open, and its answer publishes the port
	}()
}

// firstOffer reports whether a port of the run's is still worth a question. It never is again.
func (l *launch) firstOffer(port uint16) bool {
	const maxOffers = 8 // so that a test suite's servers cannot crowd out other questions
	publishes := func(s action.Shared) bool { return s.Mode == action.SharePublish && cmp.Or(s.Inside, s.Port) == port }
	s := &l.sharing
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.offered) == maxOffers || slices.Contains(s.offered, port) || slices.ContainsFunc(s.list, publishes) {
		return false
	}
	s.offered = append(s.offered, port)
	return true
}

// relay joins each connection to one that dial makes, until the listener is closed. That ends them too.
func relay(listener net.Listener, dial func() (net.Conn, error)) {
	open, closed := context.WithCancel(context.Background())
	defer closed()
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			defer context.AfterFunc(open, func() { near.Close() })()
			if far, err := dial(); err == nil {
				Join(near, near, far)
			}
		}()
	}
}

// Join copies between a pair of streams and conn until conn's side ends, and closes conn.
func Join(in io.Reader, out io.Writer, conn net.Conn) {
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, in)
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}()
	_, _ = io.Copy(out, conn)
}

// Tunnel asks the gateway at the other end of conn for a connection to target,
// with the capability in the URL proxy. It closes conn if that is refused.
func Tunnel(conn net.Conn, proxy, target string) (_ net.Conn, err error) {
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	u, err := url.Parse(proxy)
	if err != nil {
		return nil, errors.New("the proxy's address is not a URL")
	}
	err = connect.Ask(conn, target, u.User)
	if refused, ok := errors.AsType[*connect.RefusedError](err); ok {
		return nil, api.Errorf(api.Denied, "%s", cmp.Or(refused.Reason, refused.Error()))
	}
	return conn, err
}
