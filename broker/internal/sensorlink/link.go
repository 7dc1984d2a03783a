// Package sensorlink is the broker's side of agent-sensor: it has each run watched,
// and records what is reported. It decides nothing, and no run waits long for it.
package sensorlink

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/rpc"
	"agentctl/platform/peer"
)

const (
	// Patience is how long the start or the end of a run waits for the sensor.
	Patience = 5 * time.Second
	// redial is how soon a sensor that has been started is noticed.
	redial = 2 * time.Second
)

var (
	errStopped = api.Errorf(api.Unavailable, "agent-sensor is not running").
			WithHint("it is optional; to start it: sudo systemctl enable --now agentctl-sensor")
	errSilent = api.Errorf(api.Unavailable, "agent-sensor did not answer within %v", Patience).
			WithHint("restart it: sudo systemctl restart agentctl-sensor")
	errNotLinux = api.Errorf(api.Unsupported, "the sensor is for Linux only")
)

// A Link is a broker's connection to the sensor, for as long as there is one.
type Link struct {
	broker  *core.Broker
	socket  string
	account func() (int, error)
	// ctx outlasts the broker's, so that the runs which end with it are reported in full.
	ctx  context.Context
	stop func()

	dialling sync.Mutex

	mu     sync.Mutex
	conn   *rpc.Conn
	absent error
	// runs are those that have started and whose end is not recorded yet.
	runs map[string]*authority.Run
}

// NewLink links a broker to the sensor at socket, which must run as account.
func NewLink(b *core.Broker, socket string, account func() (int, error)) *Link {
	ctx, stop := context.WithCancel(context.Background())
	l := &Link{broker: b, socket: socket, account: account, ctx: ctx, stop: stop, runs: map[string]*authority.Run{}}
	if runtime.GOOS != "linux" {
		stop()
		l.absent = errNotLinux
	}
	return l
}

// Close ends the link. Call it once every run has ended.
func (l *Link) Close() { l.stop() }

// Keep connects whenever there is a sensor to connect to, until the broker stops.
func (l *Link) Keep() {
	for tick := time.Tick(redial); l.ctx.Err() == nil; <-tick {
		l.connect()
	}
}

// Status asks the sensor how it is.
func (l *Link) Status() api.SensorStatus {
	conn, err := l.current()
	if err == nil {
		var status api.SensorStatus
		if status, err = call(l, conn, api.GetSensor, api.None{}); err == nil {
			return status
		}
	}
	failure := rpc.AsError(err)
	return api.SensorStatus{Reason: failure.Message, Hint: failure.Data.Hint}
}

// current returns the connection, making one if it can. A sensor that has hung
// is left to the background, so that it delays one run and not each.
func (l *Link) current() (*rpc.Conn, error) {
	if conn, err := l.state(); conn != nil || errors.Is(err, errSilent) || errors.Is(err, errNotLinux) {
		return conn, err
	}
	l.connect()
	return l.state()
}

func (l *Link) state() (*rpc.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn, l.absent
}

func (l *Link) connect() {
	l.dialling.Lock()
	defer l.dialling.Unlock()
	if conn, _ := l.state(); conn != nil {
		return
	}
	conn, err := l.dial()
	l.mu.Lock()
	l.conn, l.absent = conn, err
	unwatched := l.live()
	l.mu.Unlock()
	if err != nil {
		return
	}
	context.AfterFunc(conn.Context(), func() { l.drop(conn, errStopped) })
	for _, run := range unwatched {
		if l.watch(conn, run) {
			l.gap(run, "the sensor is watching from here on")
		}
	}
}

// live lists the started runs, each after those around it.
func (l *Link) live() (runs []*authority.Run) {
	for _, run := range l.broker.Runs.List() {
		if l.runs[run.ID] != nil {
			runs = append(runs, run)
		}
	}
	return runs
}

func (l *Link) dial() (*rpc.Conn, error) {
	raw, err := peer.Dial(l.socket)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, errStopped
	}
	if err != nil {
		return nil, err
	}
	// Nothing is read from any other account, so none can write into the chain.
	cred, err := peer.Identify(raw)
	if account, unknown := l.account(); err != nil || unknown != nil || cred.UID != account {
		raw.Close()
		return nil, api.Errorf(api.Denied, "%s is not served by the account %s", l.socket, api.SensorAccount).
			WithHint("start the sensor from its own unit: sudo systemctl restart agentctl-sensor")
	}
	conn := rpc.New(l.ctx, raw, rpc.Options{})
	api.Report.Serve(conn, func(_ context.Context, sighting api.Sighting, _ []*os.File) (api.None, error) {
		l.record(&sighting)
		return api.None{}, nil
	})
	go conn.Serve()
	if _, err := call(l, conn, api.Subscribe, api.Subscription{Version: api.Version, User: l.broker.User}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func call[P, R any](l *Link, conn *rpc.Conn, method api.Method[P, R], params P) (R, error) {
	ctx, cancel := context.WithTimeoutCause(l.ctx, Patience, errSilent)
	defer cancel()
	result, err := method.Call(ctx, conn, params)
	switch {
	case errors.Is(err, errSilent):
		l.drop(conn, err)
	case err != nil && conn.Context().Err() != nil && api.Is(err, api.Unavailable):
		err = errStopped
	}
	return result, err
}

// drop gives up a connection, and marks in each run where its reports stop.
func (l *Link) drop(conn *rpc.Conn, why error) {
	var blind []*authority.Run
	l.mu.Lock()
	if l.conn == conn {
		l.conn, l.absent = nil, why
		for _, run := range l.runs {
			blind = append(blind, run)
		}
	}
	l.mu.Unlock()
	conn.Close()
	for _, run := range blind {
		l.gap(run, "the sensor has stopped watching, and its last events may be missing: "+why.Error())
	}
}

// RunStarted has the sensor watch a run, if there is a sensor.
func (l *Link) RunStarted(run *authority.Run, _ *api.RunInfo) error {
	if run.Machine != "" {
		return nil // its processes are another kernel's
	}
	l.broker.AtEnd(run, func() { l.runEnded(run) })
	_, _ = l.current()
	l.mu.Lock()
	conn := l.conn
	if run.Alive() { // or else runEnded may have come and gone
		l.runs[run.ID] = run
	} else {
		conn = nil
	}
	l.mu.Unlock()
	if conn != nil {
		l.watch(conn, run)
	}
	return nil
}

func (l *Link) watch(conn *rpc.Conn, run *authority.Run) bool {
	_, err := call(l, conn, api.WatchRun, api.Watched{Run: run.ID, Owner: run.OwnerPID, Keeper: run.Spec.PID})
	switch {
	case err != nil && conn.Context().Err() == nil:
		l.gap(run, "the sensor cannot watch this run: "+err.Error())
	case err == nil && !run.Alive(): // its end may have overtaken this
		_, _ = call(l, conn, api.UnwatchRun, api.Target{ID: run.ID})
	}
	return err == nil
}

func (l *Link) runEnded(run *authority.Run) {
	l.mu.Lock()
	conn, started := l.conn, l.runs[run.ID] != nil
	l.mu.Unlock()
	if conn != nil && started {
		_, _ = call(l, conn, api.UnwatchRun, api.Target{ID: run.ID}) // a failure is recorded as a gap
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.runs, run.ID)
}
