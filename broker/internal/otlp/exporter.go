// Package otlp sends the audit chain to an OpenTelemetry collector as logs.
//
// The chain is the queue. The exporter reads it from disk and stores how far the
// collector has acknowledged, so an outage of any length loses nothing and holds
// no memory. Delivery is at least once.
package otlp

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/store"
)

const (
	// A request is sent once it holds this many records, or bytes of them.
	maxBatch      = 512
	maxBatchBytes = 1 << 20
	// A failure is retried after Pause, then twice as long each time up to this many Pauses.
	maxBackoff = 30

	cursorVersion = 1
)

// An Exporter follows one chain. It is not safe for concurrent use.
type Exporter struct {
	Dir audit.Dir
	// Config returns the current configuration, as a new pointer after a change.
	Config func() *config.Config
	// Outage is told of the first failure after a success.
	Outage func(error)
	// Pause is the rest after each delivery, during which records gather.
	Pause time.Duration

	client  *client
	failing bool
}

// A cursor, stored in otlp.json, names the last line that a collector took.
type cursor struct {
	// Collector is the hash of its URL. Another collector gets the whole chain.
	Collector audit.Hash `json:"collector"`
	// The line is the first after Before. If its hash differs, the files have
	// changed, and the chain is sent again from its start.
	Before audit.Position `json:"before"`
	Line   audit.Hash     `json:"line"`
}

// Send delivers the records up to head that the collector lacks, and then head.
// It retries until that is done; once ctx has ended it tries only once.
func (e *Exporter) Send(ctx context.Context, head audit.Head) {
	for backoff := 1; ; backoff = min(2*backoff, maxBackoff) {
		cfg := e.Config()
		if cfg.OTLP.Endpoint == "" {
			return
		}
		err := e.catchUp(cfg, head)
		wait := e.Pause
		if err != nil {
			wait = time.Duration(backoff)*e.Pause - rand.N(e.Pause)/2
			if refusal, ok := errors.AsType[*refusal](err); ok {
				wait = max(wait, refusal.retryAfter)
			}
			if !e.failing && ctx.Err() == nil {
				e.Outage(err)
			}
		} else if e.failing {
			slog.Info("the collector has caught up", "record", head.Seq)
		}
		e.failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			if err == nil {
				return
			}
		}
	}
}

func (e *Exporter) catchUp(cfg *config.Config, head audit.Head) (err error) {
	if e.client == nil || e.client.config != cfg {
		if e.client != nil {
			e.client.http.CloseIdleConnections()
		}
		if e.client, err = newClient(cfg, head.Key); err != nil {
			return err
		}
	}
	chain, err := audit.Open(e.Dir)
	if err != nil {
		return err
	}
	at, from, err := e.load(chain)
	if err != nil {
		return err
	}
	var batch []logRecord
	size := 0
	for line, err := range chain.Lines(from) {
		if err != nil {
			return err
		}
		r, notRecord := line.Decode()
		// A power cut could take back what no head covers yet.
		pastHead := notRecord == nil && r.Seq == head.Seq+1 && r.Prev == head.Hash
		if line.Torn || pastHead {
			break
		}
		at.Before, at.Line, from = from, audit.Sum(line.Text), line.End
		if notRecord != nil {
			continue
		}
		batch = append(batch, recordLog(r, line.Text))
		size += len(line.Text)
		if len(batch) == maxBatch || size >= maxBatchBytes {
			if err := e.deliver(batch, at); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return e.deliver(append(batch, headLog(head)), at)
}

// deliver moves the cursor only after the collector's answer. A crash in
// between sends the batch twice.
func (e *Exporter) deliver(batch []logRecord, at cursor) error {
	if err := e.client.send(batch); err != nil {
		return err
	}
	return cursorFile(e.Dir).Write(at)
}

// Undelivered returns the name of the first file that a collector may still need.
func Undelivered(dir audit.Dir) string {
	at, _ := cursorFile(dir).Read() // without a cursor, all is sent again
	return max(at.Before.File, audit.FileName(1))
}

func cursorFile(dir audit.Dir) store.File[cursor] {
	return store.File[cursor]{Path: filepath.Join(dir.State, "otlp.json"), Version: cursorVersion}
}

// load returns the stored cursor, if it still fits, and the place after it.
func (e *Exporter) load(chain *audit.Chain) (cursor, audit.Position, error) {
	fresh := cursor{Collector: audit.Sum([]byte(e.client.url))}
	stored, err := cursorFile(e.Dir).Read()
	if api.Is(err, api.Incompatible) {
		return fresh, audit.Position{}, err
	}
	if err == nil && stored.Collector == fresh.Collector {
		for line, err := range chain.Lines(stored.Before) {
			if err == nil && audit.Sum(line.Text) == stored.Line {
				return stored, line.End, nil
			}
			break
		}
	}
	return fresh, audit.Position{}, nil
}
