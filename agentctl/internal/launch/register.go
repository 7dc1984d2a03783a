package launch

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/broker/vmlink"
)

// A registration is the run as one broker knows it.
type registration struct {
	conn *rpc.Conn
	info api.RunInfo
}

// broker is the connection that owns the run. It is nil until the run is registered.
// Ask again for each call, since a run may be registered anew.
func (l *launch) broker() *rpc.Conn {
	if r := l.registered.Load(); r != nil {
		return r.conn
	}
	return nil
}

// info is what the broker made of the run, which must have been registered.
func (l *launch) info() *api.RunInfo { return &l.registered.Load().info }

// dial reaches a broker. The connection outlives l.ctx, so that the run can still be finished.
func (l *launch) dial() (*rpc.Conn, error) {
	conn, err := vmlink.Agent(context.WithoutCancel(l.ctx), l.Start)
	if err == nil {
		client.ServeFiles(conn) // a system broker asks for some before there is a run, to read the project's policy
	}
	return conn, err
}

// connect reaches the first broker.
func (l *launch) connect() (*rpc.Conn, error) {
	conn, err := l.dial()
	if err == nil {
		l.afterwards(func() { cmp.Or(l.broker(), conn).Close() })
	}
	return conn, err
}

// enter registers the run for the first time.
func (l *launch) enter(conn *rpc.Conn) error {
	l.afterwards(l.notifying.Lock)
	// The keeper is building the sandbox meanwhile.
	if l.later != nil {
		l.tips.Go(l.later.ReadTips)
	}
	described := l.describe()
	if err := cmp.Or(described, l.process.Ready()); err != nil {
		return err
	}
	if l.Fixed != nil {
		if err := l.listenFixed(); err != nil {
			return err
		}
	}
	if err := l.register(conn); err != nil {
		return err
	}
	l.notes.begin(l.info())
	return nil
}

// register has the broker at conn create the run from l.spec and the sandbox's
// listeners. It depends on no earlier connection.
func (l *launch) register(conn *rpc.Conn) error {
	l.serve(conn)
	l.serveClouds(conn)
	files := []*os.File{l.process.Gateway, l.process.Agent, l.process.Handle}
	files = slices.DeleteFunc(files, func(f *os.File) bool { return f == nil })
	info, err := api.CreateRun.Call(l.ctx, conn, l.spec, files...)
	if err != nil {
		return err
	}
	if l.NoSandbox {
		info.Unattested = "" // none was offered
	}
	l.registered.Store(&registration{conn, info})
	return nil
}

func (l *launch) serveNotices(conn *rpc.Conn) {
	api.Ended.Serve(conn, func(_ context.Context, n api.Notice, _ []*os.File) (api.None, error) {
		l.end(errors.New(n.Text))
		return api.None{}, nil
	})
	api.Noticed.Serve(conn, func(_ context.Context, n api.Notice, _ []*os.File) (api.None, error) {
		l.notes.notice(n)
		if n.Approval != "" {
			l.notifyDesktop(conn.Context(), n)
		}
		return api.None{}, nil
	})
}
