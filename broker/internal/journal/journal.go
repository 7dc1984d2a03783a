// Package journal is the one writer of the audit chain.
//
// A record goes to the kernel before Append returns, so it outlives the
// process. It reaches the disk with the next sync, which all waiting writers
// share. Only then is a head signed, so a head never covers more than a power
// cut would leave.
package journal

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"agentctl/broker/audit"
)

const (
	// MaxFile is the size at which the chain goes on in a new file. So it does each
	// day, by UTC, which lets Prune go by days.
	MaxFile = 16 << 20
	// syncDelay leaves the disk half of the 50 ms that Append promises.
	syncDelay = 25 * time.Millisecond
)

var errClosed = errors.New("the audit chain is closed")

// A Journal appends and signs records. It is safe for concurrent use.
type Journal struct {
	dir     audit.Dir
	key     ed25519.PrivateKey
	lock    *os.File
	maxFile int64

	pruneMu sync.Mutex // one prune at a time

	// syncMu is held for one sync and its head, and is taken before mu.
	syncMu    sync.Mutex
	head      audit.Head
	listeners []chan audit.Head
	listening sync.WaitGroup

	mu     sync.Mutex
	file   *segment
	tip    tip
	timer  *time.Timer // set while a sync is due
	closed bool
	subs   map[chan audit.Record]bool
	owed   recovery
}

// A tip is the last record of a chain.
type tip struct {
	seq  uint64
	hash audit.Hash
}

// Append writes r and sets its Seq, Prev, Time and Sig. The record is on disk
// within 50 ms. If Append fails, the action that r describes must not happen;
// the next call tries again.
func (j *Journal) Append(r *audit.Record) error {
	clip(r)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return errClosed
	}
	err := j.mend()
	if err == nil {
		err = j.write(r)
	}
	if err != nil {
		if j.owed.fault != nil {
			j.owed.refused++
		}
		return fmt.Errorf("cannot write the audit record: %w", err)
	}
	return nil
}

// Commit is Append, but returns only when r is on disk and under a signed head.
func (j *Journal) Commit(r *audit.Record) error {
	if err := j.Append(r); err != nil {
		return err
	}
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if j.head.Seq >= r.Seq {
		return nil // it went with another writer's sync
	}
	if err := j.sync(false); err != nil {
		return fmt.Errorf("cannot sync the audit record: %w", err)
	}
	return nil
}

// write puts r at the end of the chain. The caller holds mu.
func (j *Journal) write(r *audit.Record) error {
	r.Seq, r.Prev, r.Time = j.tip.seq+1, j.tip.hash, now()
	line, err := r.Seal(j.key)
	if err == nil {
		if err = j.put(append(line, '\n'), r.Time); err != nil {
			j.owed.fault = err
		}
	}
	if err != nil {
		r.Seq = 0 // the number goes to the next record, so nothing may refer to it
		return err
	}
	j.tip = tip{r.Seq, audit.Sum(line)}
	if j.timer == nil {
		j.timer = time.AfterFunc(syncDelay, j.syncDue)
	}
	for sub := range j.subs {
		select {
		case sub <- *r:
		default:
		}
	}
	return nil
}

func (j *Journal) put(line []byte, at time.Time) error {
	const day = 24 * time.Hour
	full := j.file.size+int64(len(line)) > j.maxFile
	if j.file.size > 0 && (full || at.Truncate(day).After(j.file.written)) {
		if err := j.rotate(); err != nil {
			return err
		}
	}
	j.file.written = at
	return j.file.append(line)
}

func (j *Journal) rotate() error {
	// Sync first, or a power cut could leave a gap between two files.
	if err := j.file.Sync(); err != nil {
		return err
	}
	return j.switchTo(j.file.number + 1)
}

func (j *Journal) switchTo(number int) error {
	next, err := openSegment(j.dir, number)
	if err != nil {
		return err
	}
	if j.file != nil {
		j.file.Close()
	}
	j.file = next
	return nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Subscribe delivers the records written from now on, and closes the channel
// when ctx ends. A reader that falls behind misses records, which shows in Seq.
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
