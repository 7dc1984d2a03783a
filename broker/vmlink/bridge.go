package vmlink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/peer"
)

// Agent returns a connection that acts like one to a local agent socket. What vsock
// cannot carry stays in this process: it serves each run's listeners itself, and
// joins every connection on them to one of its own to the host.
func (l *Link) Agent(ctx context.Context) (*rpc.Conn, error) {
	far, err := l.open(ctx, Request{Channel: AgentChannel})
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		far.Close()
		return nil, err
	}
	go l.bridge(ctx, ours, far, true)
	conn := rpc.New(ctx, theirs, rpc.Options{})
	go conn.Serve()
	return conn, api.Hello.Notify(conn, api.Greeting{Version: api.Version})
}

func socketPair() (a, b net.Conn, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	first, second := os.NewFile(uintptr(fds[0]), "bridge"), os.NewFile(uintptr(fds[1]), "bridge")
	defer first.Close()
	defer second.Close()
	if a, err = net.FileConn(first); err == nil {
		b, err = net.FileConn(second)
	}
	return a, b, err
}

// bridge passes calls both ways until either connection ends, and then ends the other.
func (l *Link) bridge(ctx context.Context, near, far net.Conn, outermost bool) {
	var client, host *rpc.Conn
	client = rpc.New(ctx, near, rpc.Options{Fallback: func(ctx context.Context, req *rpc.Request) (jsontext.Value, error) {
		if req.Method != api.CreateRun.Name {
			return forward(ctx, host, req)
		}
		return api.CreateRun.Answer(req, func(spec api.RunSpec) (api.RunInfo, error) {
			if len(req.Files) == 0 && !outermost { // it shares its parent's listeners
				return api.CreateRun.Call(ctx, host, spec)
			}
			return l.createRun(ctx, host, spec, req.Files)
		})
	}})
	host = rpc.New(ctx, far, rpc.Options{Fallback: func(ctx context.Context, req *rpc.Request) (jsontext.Value, error) {
		if req.Method == api.Noticed.Name {
			return api.Noticed.Answer(req, func(notice api.Notice) (api.None, error) {
				if notice.Approval != "" { // it is answered there, and not here
					notice.Text = "[on the host] " + notice.Text
				}
				return api.None{}, api.Noticed.Notify(client, notice)
			})
		}
		return forward(ctx, client, req)
	}})
	context.AfterFunc(client.Context(), func() { host.Close() })
	context.AfterFunc(host.Context(), func() { client.Close() })
	go host.Serve()
	client.Serve()
}

func forward(ctx context.Context, to *rpc.Conn, req *rpc.Request) (jsontext.Value, error) {
	if req.Notification {
		return nil, to.Notify(req.Method, req.Params)
	}
	return to.Call(ctx, req.Method, req.Params, nil)
}

// createRun serves the run's listeners until ctx ends. Those of a run that has
// ended before then lead nowhere: the host refuses its capability.
func (l *Link) createRun(
	ctx context.Context, host *rpc.Conn, spec api.RunSpec, files []*os.File,
) (info api.RunInfo, err error) {
	gateway, agent, socket, err := l.listeners(files)
	if err != nil {
		return info, err
	}
	serving, stop := context.WithCancel(ctx)
	context.AfterFunc(serving, func() { gateway.Close(); agent.Close() })
	defer func() {
		if err != nil {
			stop()
		}
	}()
	if info, err = api.CreateMachineRun.Call(ctx, host,
		api.MachineRunSpec{RunSpec: spec, Gateway: gateway.Addr().String()}); err != nil {
		return info, err
	}
	if socket == "" {
		info.Unattested = "it is in another machine"
	} else {
		if info.Env == nil {
			info.Env = map[string]string{}
		}
		info.Env[dirs.SocketVariable] = socket
	}
	go l.relay(serving, gateway, Request{GatewayChannel, info.ID, info.Capability}, splice)
	go l.relay(serving, agent, Request{AgentChannel, info.ID, info.Capability}, func(near, far net.Conn) {
		l.bridge(serving, near, far, false)
	})
	return info, nil
}

// listeners takes a sandbox's two, or makes two and says where the agent's is.
func (l *Link) listeners(files []*os.File) (gateway, agent net.Listener, socket string, err error) {
	if len(files) >= 2 {
		if gateway, err = net.FileListener(files[0]); err == nil {
			agent, err = net.FileListener(files[1])
		}
	} else if gateway, err = net.Listen("tcp", "127.0.0.1:0"); err == nil {
		agent, socket, err = ownSocket(l.Sockets)
	}
	if err != nil && gateway != nil {
		gateway.Close()
	}
	return gateway, agent, socket, err
}

// ownSocket listens in dir, and removes the sockets that earlier launchers left
// there: a process can exit before it has noticed that its run is over.
func ownSocket(dir string) (net.Listener, string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, "", err
	}
	left, _ := os.ReadDir(dir)
	for _, entry := range left {
		owner, _, _ := strings.Cut(entry.Name(), "-")
		if pid, err := strconv.Atoi(owner); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	socket := filepath.Join(dir, fmt.Sprintf("%d-%s", os.Getpid(), rand.Text()[:8]))
	ln, err := peer.Listen(socket)
	return ln, socket, err
}

func (l *Link) relay(ctx context.Context, ln net.Listener, request Request, join func(near, far net.Conn)) {
	for {
		near, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors
			continue
		}
		go func() {
			defer near.Close()
			if far, err := l.open(ctx, request); err == nil {
				defer far.Close()
				join(near, far)
			}
		}()
	}
}

// splice copies both ways until both have ended. To close on a client that is
// still sending would reset its connection, and lose it the reply.
func splice(near, far net.Conn) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(far, near)
		CloseWrite(far)
	}()
	if _, err := io.Copy(near, far); err == nil {
		CloseWrite(near)
		<-sent
	}
}

// CloseWrite tells the other end that nothing more will be sent.
func CloseWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}
