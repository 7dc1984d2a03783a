package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/connect"
)

func parsePublish(flag string) (outside, inside int, err error) {
	first, second, _ := strings.Cut(flag, ":")
	a, errA := strconv.ParseUint(first, 10, 16)
	b, errB := strconv.ParseUint(cmp.Or(second, first), 10, 16)
	if errA != nil || errB != nil || a == 0 || b == 0 {
		return 0, 0, api.Errorf(api.Usage, "--publish: %q is not a port", flag).
			WithHint("use --publish 3000, or --publish 8080:3000")
	}
	return int(a), int(b), nil
}

// allowPorts lets the command use the published ports, where it shares the
// machine's network.
func (l *launch) allowPorts() error {
	for _, flag := range l.Publish {
		_, inside, err := parsePublish(flag)
		if err != nil {
			return err
		}
		if !ownNetwork {
			l.plan.Policy.Ports = append(l.plan.Policy.Ports, inside)
		}
	}
	return nil
}

// openPorts serves each published port on the machine's loopback.
func (l *launch) openPorts() error {
	process := l.process
	for _, flag := range l.Publish {
		outside, inside, err := parsePublish(flag)
		if err != nil {
			return err
		}
		if l.NoSandbox || !ownNetwork {
			continue
		}
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", outside))
		if err != nil {
			return api.Errorf(api.Failed, "--publish: %w", err).
				WithHint(fmt.Sprintf("choose another port outside: --publish PORT:%d", inside))
		}
		l.relay(listener, func() (net.Conn, error) {
			if conn, err := process.Dial(fmt.Sprintf("127.0.0.1:%d", inside)); err == nil {
				return conn, nil
			}
			return process.Dial(fmt.Sprintf("[::1]:%d", inside))
		})
	}
	return nil
}

// relay joins each connection to one that dial makes, for as long as the run lasts.
func (l *launch) relay(listener net.Listener, dial func() (net.Conn, error)) {
	l.afterwards(func() { listener.Close() })
	go relay(listener, dial)
}

func relay(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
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
