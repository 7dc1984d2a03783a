package network

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/loopback"
)

// A Network is one sandbox's. It is safe for concurrent use.
type Network struct {
	gateway netip.AddrPort
	cookie  uint64 // of the network namespace
	names   *names
	serving func(port uint16)

	mu    sync.Mutex
	login string
	ports map[uint16]*port
}

// A port is one of the loopback's. Its context ends when the run binds it: from then
// on it is the run's own, even while its server restarts.
type port struct {
	unbound context.Context
	bind    context.CancelFunc
}

// Start sets up the network namespace of this process, whose loopback device is
// up. serving is told of each port that the run chose for a server which stays.
func Start(gateway netip.AddrPort, serving func(port uint16)) (*Network, error) {
	hostname, _ := os.Hostname()
	n := &Network{gateway: gateway, names: newNames(hostname), serving: serving, ports: map[uint16]*port{}}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n.cookie, _ = unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE) // 0 for all, on an older kernel
	// With no address but 127.0.0.1, the C library takes the machine to be offline.
	err = errors.Join(
		configure(fd, unix.SIOCSIFADDR, ownAddress().AsSlice()),
		configure(fd, unix.SIOCSIFNETMASK, net.CIDRMask(32, 32)))
	if err != nil {
		return nil, fmt.Errorf("give the sandbox an address: %w", err)
	}
	dns, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(Nameserver), 53)))
	if err != nil {
		return nil, fmt.Errorf("answer DNS in the sandbox: %w", err)
	}
	go n.names.serve(dns)
	return n, nil
}

func configure(fd int, request uint, address []byte) error {
	device, err := unix.NewIfreq("lo:run")
	if err != nil {
		return err
	}
	if err := device.SetInet4Addr(address); err != nil {
		return err
	}
	return unix.IoctlIfreq(fd, request, device)
}

// LogIn sets the USER:PASSWORD that the gateway wants, if it wants any.
func (n *Network) LogIn(login string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.login = login
}

func (n *Network) request(target, entry string) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	text := fmt.Appendf(nil, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s: %s\r\n", target, loopback.EntryHeader, entry)
	if n.login != "" {
		text = fmt.Appendf(text, "Proxy-Authorization: Basic %s\r\n", base64.StdEncoding.EncodeToString([]byte(n.login)))
	}
	return append(text, "\r\n"...)
}

func (n *Network) port(number uint16) *port {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ports[number] == nil {
		p := new(port)
		p.unbound, p.bind = context.WithCancel(context.Background())
		n.ports[number] = p
	}
	return n.ports[number]
}

// carries reports whether a socket is TCP's, and in this network rather than one that the run made.
func (n *Network) carries(socket int) bool {
	protocol, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	cookie, _ := unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	return (protocol == unix.IPPROTO_TCP || protocol == unix.IPPROTO_MPTCP) && cookie == n.cookie
}

// Bound notes that the run has bound a socket. at is what it asked for.
func (n *Network) Bound(socket int, at netip.AddrPort) {
	// A test's server lets the kernel choose its port, or is gone in a moment.
	const settled = 500 * time.Millisecond
	number := at.Port()
	if number == 0 || !n.carries(socket) {
		return
	}
	n.port(number).bind()
	time.AfterFunc(settled, func() {
		if loopback.InUse(number) {
			n.serving(number)
		}
	})
}

// A caller is a program that is waiting in connect, with what connects its socket.
type caller struct {
	socket int
	dial   func(netip.AddrPort) error
}

// Connect makes a program's connection. What it returns is the call's result.
func (n *Network) Connect(socket int, to netip.AddrPort, dial func(netip.AddrPort) error) error {
	c, address := caller{socket, dial}, to.Addr()
	switch {
	case !n.carries(c.socket), to.Port() == 0, address == ownAddress(), address.IsMulticast():
		return c.dial(to)
	case address.IsLoopback(), address.IsUnspecified():
		return n.connectLoopback(c, to)
	}
	return n.handOver(c, net.JoinHostPort(n.names.host(address), strconv.Itoa(int(to.Port()))))
}

// connectLoopback tries the run's own servers first, and then asks after the user's.
func (n *Network) connectLoopback(c caller, to netip.AddrPort) error {
	err := c.dial(to)
	// The loopback answers within the call, even one that does not wait. Polling leaves the error to be read.
	refused := errors.Is(err, unix.ECONNREFUSED) || (errors.Is(err, unix.EINPROGRESS) && polls(c.socket, unix.POLLERR, 0))
	if !refused || !n.offered(to) {
		return err
	}
	disconnect := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(c.socket), uintptr(unsafe.Pointer(&disconnect)),
		unsafe.Sizeof(disconnect))
	return n.handOver(c, to.String())
}

// offered asks the gateway whether a port outside may be reached, which may be a question for the user.
func (n *Network) offered(to netip.AddrPort) bool {
	const yes = "HTTP/1.1 200"
	unbound := n.port(to.Port()).unbound
	conn, err := new(net.Dialer).DialContext(unbound, "tcp4", n.gateway.String())
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(unbound, func() { conn.Close() })()
	reply := make([]byte, len(yes))
	if _, err = conn.Write(n.request(to.String(), loopback.Ask)); err == nil {
		_, err = io.ReadFull(conn, reply)
	}
	return err == nil && string(reply) == yes && unbound.Err() == nil
}

// handOver connects the program's own socket to the gateway, and says on it where
// the program was going. Nothing relays what follows.
func (n *Network) handOver(c caller, target string) error {
	const patience = 10 * time.Second
	_ = unix.SetsockoptInt(c.socket, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0) // the gateway has an IPv4 address
	err := c.dial(n.gateway)
	if errors.Is(err, unix.EINPROGRESS) && polls(c.socket, unix.POLLOUT, patience) {
		err = c.dial(n.gateway) // which completes it, so that the program's next connect finds it made
	}
	if err == nil {
		_, err = unix.SendmsgN(c.socket, n.request(target, loopback.Direct), nil, nil, unix.MSG_NOSIGNAL)
	}
	return err
}

func polls(socket int, event int16, patience time.Duration) bool {
	for {
		fds := []unix.PollFd{{Fd: int32(socket), Events: event}}
		if _, err := unix.Poll(fds, int(patience.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&event != 0
		}
	}
}

func (n *names) serve(conn net.PacketConn) {
	for query := make([]byte, 1500); ; {
		size, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		if reply := n.answer(query[:size]); reply != nil {
			_, _ = conn.WriteTo(reply, from) // the client asks again
		}
	}
}
