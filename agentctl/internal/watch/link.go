// Package watch is the operator's live view: runs, decisions, and the questions
// that are waiting.
package watch

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
)

const (
	feedLength = 200
	// refreshGap is the shortest time between two looks, however busy the broker is.
	refreshGap = 50 * time.Millisecond
	idleGap    = 500 * time.Millisecond
)

// Follow counts as an operator watching, and passes each new record to seen,
// until ctx ends. It calls connected for each connection, which lasts until that
// returns. The first starts the broker; later ones wait for it to come back.
func Follow(ctx context.Context, seen func(jsontext.Value), connected func(*rpc.Conn)) error {
	for start := client.StartBroker; ctx.Err() == nil; start = client.IfRunning {
		conn, err := client.Operator(ctx, start)
		if err == nil {
			api.Recorded.Serve(conn, func(_ context.Context, record jsontext.Value, _ []*os.File) (api.None, error) {
				seen(record)
				return api.None{}, nil
			})
			if _, err = api.Watch.Call(ctx, conn, api.None{}); err == nil {
				connected(conn)
			}
			conn.Close()
		}
		if err != nil && start == client.StartBroker {
			return err
		}
		time.Sleep(idleGap / 2)
	}
	return nil
}

// A Snapshot is what the broker is doing. Its Conn is nil while there is no broker.
type Snapshot struct {
	Conn    *rpc.Conn
	Runs    []api.RunStatus
	Pending []api.Pending
	Feed    []Event
}

// Poll is Follow that sends a Snapshot soon after each change, and now and then. The
// feed begins with the earlier records.
func Poll(ctx context.Context, earlier []*audit.Record, send func(Snapshot)) error {
	p := &poller{send: send, kick: make(chan struct{}, 1)}
	for _, record := range earlier {
		p.feed = addEvent(p.feed, record)
	}
	return Follow(ctx, p.seen, p.poll)
}

// A poller turns a connection into snapshots.
type poller struct {
	send func(Snapshot)
	kick chan struct{}

	mu   sync.Mutex
	feed []Event
}

func (p *poller) seen(data jsontext.Value) {
	record, err := rpc.Unmarshal[audit.Record](data)
	if err != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.feed = addEvent(p.feed, &record)
	select {
	case p.kick <- struct{}{}:
	default:
	}
}

func (p *poller) poll(conn *rpc.Conn) {
	ctx := conn.Context()
	for {
		var now Snapshot
		var err error
		if now.Runs, err = api.ListRuns.Call(ctx, conn, api.None{}); err == nil {
			now.Pending, err = client.Pending(ctx, conn)
		}
		p.mu.Lock()
		now.Feed = slices.Clone(p.feed)
		p.mu.Unlock()
		if err != nil {
			p.send(Snapshot{Feed: now.Feed})
			return
		}
		now.Conn = conn
		p.send(now)
		time.Sleep(refreshGap)
		select {
		case <-p.kick:
		case <-ctx.Done():
		case <-time.After(idleGap):
		}
	}
}
