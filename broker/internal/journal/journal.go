// Package journal is the one writer of the audit chain.
package journal

import (
	"context"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"sync"
	"time"

	"agentctl/broker/audit"
	"agentctl/platform/durable"
	"agentctl/platform/paths"
)

// A Journal appends and signs records. It is safe for concurrent use.
type Journal struct {
	key ed25519.PrivateKey

	mu   sync.Mutex
	file *os.File
	seq  uint64
	prev audit.Hash
	subs map[chan audit.Record]bool
}

// Open takes over the chain in dirs, or starts one.
func Open(dirs paths.Dirs) (*Journal, error) {
	if err := os.MkdirAll(dirs.AuditDir(), 0o700); err != nil {
		return nil, err
	}
	seed, err := durable.Secret(filepath.Join(dirs.State, "audit.key"), ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dirs.AuditDir(), "000000000001.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &Journal{key: ed25519.NewKeyFromSeed(seed), file: file, subs: map[chan audit.Record]bool{}}, nil
}

// Append writes r and sets its Seq and Time. If it fails, the action that r
// describes must not happen.
func (j *Journal) Append(r *audit.Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	r.Seq, r.Prev, r.Time = j.seq+1, j.prev, time.Now().UTC()
	line, err := r.Seal(j.key)
	if err != nil {
		return err
	}
	if _, err := j.file.Write(append(line, '\n')); err != nil {
		return err
	}
	j.seq, j.prev = r.Seq, audit.Sum(line)
	for sub := range j.subs {
		select {
		case sub <- *r:
		default:
		}
	}
	return nil
}

// Commit is Append, but returns only when r is on disk.
func (j *Journal) Commit(r *audit.Record) error {
	if err := j.Append(r); err != nil {
		return err
	}
	return j.file.Sync()
}

// Subscribe delivers the records written from now on, and closes the channel
// when ctx ends. A reader that falls behind misses records.
func (j *Journal) Subscribe(ctx context.Context) <-chan audit.Record {
	sub := make(chan audit.Record, 256)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.subs[sub] = true
	context.AfterFunc(ctx, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.subs, sub)
		close(sub)
	})
	return sub
}

// Close gives up the chain.
func (j *Journal) Close() error { return j.file.Close() }
