package sensord

import (
	"context"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/ebpf"
	"agentctl/platform/peer"
)

const (
	// MaxConnections is how many connections one account can have.
	MaxConnections = 8
	// MaxQueued is the bytes of reports that can wait for one broker. More are lost.
	MaxQueued = 4 << 20

	nobody = -1
)

// A subscriber is one broker's connection.
type subscriber struct {
	conn    *rpc.Conn
	account int // as the kernel says

	// The Service's lock guards these.
	user    int // whom it serves, or nobody until it has subscribed
	watches map[string]*watch
	lost    uint64

	mu      sync.Mutex
	changed *sync.Cond
	queue   [][]byte
	// The bytes that have been queued, and written, since the connection opened.
	queued, written int
}

// outranks keeps an agent, which has its user's uid, from taking its own processes
// away from the system broker.
func (sub *subscriber) outranks(other *subscriber) bool {
	return sub.account != sub.user && other.account == other.user
}

// send never waits, so that a broker that has stopped reading holds up no other.
func (sub *subscriber) send(sighting api.Sighting) bool {
	data, err := rpc.Marshal(sighting)
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if err != nil || sub.queued-sub.written+len(data) > MaxQueued {
		return false
	}
	sub.queue, sub.queued = append(sub.queue, data), sub.queued+len(data)
	sub.changed.Broadcast()
	return true
}

// await waits, with the lock held, until ready holds or the connection ends.
func (sub *subscriber) await(ready func() bool) (open bool) {
	for !ready() && sub.conn.Context().Err() == nil {
		sub.changed.Wait()
	}
	return sub.conn.Context().Err() == nil
}

func (sub *subscriber) write() {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	for sub.await(func() bool { return len(sub.queue) > 0 }) {
		batch, end := sub.queue, sub.queued
		sub.queue = nil
		sub.mu.Unlock()
		for _, data := range batch {
			_ = sub.conn.Notify(api.Report.Name, data) // a failure ends the connection
		}
		sub.mu.Lock()
		sub.written = end
		sub.changed.Broadcast()
	}
}

// drain waits until what is queued now has been written.
func (sub *subscriber) drain() {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	end := sub.queued
	sub.await(func() bool { return sub.written >= end })
}

// Serve serves brokers until ctx ends or the kernel's events cannot be read. It closes ln.
func (s *Service) Serve(ctx context.Context, ln *net.UnixListener) error {
	s.init()
	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	context.AfterFunc(serving, func() { ln.Close() })
	if s.Absent == nil {
		go func() { fail(s.read()) }()
		go s.tend(serving)
	}
	memory := semaphore.NewWeighted(1 << 20) // no request is large
	for serving.Err() == nil {
		conn, err := ln.AcceptUnix()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // closed, or out of descriptors
			continue
		}
		if cred, err := peer.Identify(conn); err != nil {
			conn.Close()
		} else {
			go s.serve(rpc.New(serving, conn, rpc.Options{Memory: memory}), cred)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}

func (s *Service) serve(conn *rpc.Conn, cred peer.Cred) {
	defer conn.Close()
	sub := &subscriber{conn: conn, account: cred.UID, user: nobody, watches: map[string]*watch{}}
	sub.changed = sync.NewCond(&sub.mu)
	if !s.join(sub) {
		return
	}
	defer s.leave(sub)
	context.AfterFunc(conn.Context(), func() {
		sub.mu.Lock()
		defer sub.mu.Unlock()
		sub.changed.Broadcast()
	})
	api.Subscribe.Serve(conn, func(_ context.Context, want api.Subscription, _ []*os.File) (api.None, error) {
		return api.None{}, s.subscribe(sub, cred.PID, want)
	})
	go sub.write()
	conn.Serve()
}

func (s *Service) join(sub *subscriber) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := 0
	for _, other := range s.subscribers {
		if other.account == sub.account {
			open++
		}
	}
	if open < MaxConnections {
		s.subscribers = append(s.subscribers, sub)
	}
	return open < MaxConnections
}

func (s *Service) leave(sub *subscriber) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range sub.watches {
		s.remove(w)
	}
	s.subscribers = slices.DeleteFunc(s.subscribers, func(other *subscriber) bool { return other == sub })
}

// subscribe admits a user's own broker, or their service account. No other
// method exists for a connection until then.
func (s *Service) subscribe(sub *subscriber, pid int, want api.Subscription) error {
	switch process, _ := ebpf.ReadProcess(pid); {
	case want.Version != api.Version:
		return api.Errorf(api.Incompatible, "the sensor (%s) speaks version %d of the protocol, not %d", api.Release,
			api.Version, want.Version).
			WithHint("install one release of both, then: sudo systemctl restart agentctl-sensor")
	case s.Absent != nil:
		return api.Errorf(api.Unsupported, "%s", s.Absent.Cause).WithHint(s.Absent.Fix)
	case len(process.PIDs) != 1:
		return api.Errorf(api.Unsupported, "the sensor cannot see the broker's processes").
			WithHint("run the broker outside any container, and mount /proc without hidepid")
	}
	if want.User != sub.account {
		if account, err := s.BrokerOf(want.User); err != nil || account != sub.account {
			return api.Errorf(api.Denied, "account %d is not the broker of user %d", sub.account, want.User)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if sub.user != nobody {
		return api.Errorf(rpc.InvalidRequest, "this connection has subscribed already")
	}
	sub.user = want.User
	s.tellLaunches(sub)
	api.WatchRun.Serve(sub.conn, func(_ context.Context, want api.Watched, _ []*os.File) (api.None, error) {
		return api.None{}, s.watch(sub, want)
	})
	api.UnwatchRun.Serve(sub.conn, func(_ context.Context, run api.Target, _ []*os.File) (api.None, error) {
		s.unwatch(sub, run.ID)
		return api.None{}, nil
	})
	api.GetSensor.Serve(sub.conn, func(context.Context, api.None, []*os.File) (api.SensorStatus, error) {
		s.attaching.Lock()
		defer s.attaching.Unlock()
		s.mu.Lock()
		defer s.mu.Unlock()
		return api.SensorStatus{Present: true, TLSAbsent: s.Kernel.TLSAbsent(), Lost: sub.lost}, nil
	})
	return nil
}
