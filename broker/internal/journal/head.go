package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"agentctl/broker/audit"
)

// headSize is the size of the head's file, which is padded with spaces. It is
// overwritten in place: that needs no free space, and is atomic within a sector.
const headSize = 512

// listenerGrace is how long Close waits for OnHead's callers to take the last head.
const listenerGrace = time.Second

// syncDue is the sync that Append promises.
func (j *Journal) syncDue() {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if err := j.sync(false); err != nil && !errors.Is(err, errClosed) {
		slog.Error("cannot sync the audit chain", "error", err)
	}
}

// sync puts every record so far on disk, and then signs a head for them.
// Appends go on meanwhile. The caller holds syncMu.
func (j *Journal) sync(last bool) error {
	j.mu.Lock()
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
	var err error
	if j.closed && !last {
		err = errClosed
	} else if j.owed.fault != nil {
		err = j.file.rewrite()
	}
	file, size, tip := j.file, j.file.size, j.tip
	j.mu.Unlock()
	if err != nil {
		return err
	}

	// A file that has been closed since was synced first.
	if err = file.Sync(); err == nil || errors.Is(err, os.ErrClosed) {
		err = j.signHead(tip, last, overwrite)
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.owed.fault = err
		return err
	}
	file.synced(size)
	return nil
}

// signHead signs a head, stores it and tells the listeners. The caller holds syncMu.
func (j *Journal) signHead(t tip, closed bool, store func(path string, data []byte) error) error {
	head := audit.Head{Seq: t.seq, Hash: t.hash, Time: now(), Closed: closed}
	if err := head.Seal(j.key); err != nil {
		return err
	}
	padded := bytes.Repeat([]byte(" "), headSize)
	copy(padded, head.Line)
	padded[headSize-1] = '\n'
	if err := store(j.dir.HeadFile(), padded); err != nil {
		return err
	}
	j.head = head
	for _, listener := range j.listeners {
		select {
		case <-listener: // drop the one that it has not taken
		default:
		}
		listener <- head
	}
	return nil
}

// overwrite stores a head without syncing it: an older head is still true.
// A head that someone removed stays removed, for verify and the next start to find.
func overwrite(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// OnHead calls fn with the current signed head and then with each new one, the
// last of which is Closed. Calls are made in order from one goroutine and never
// delay a writer: while fn is busy, only the newest head waits for it.
func (j *Journal) OnHead(fn func(audit.Head)) {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	listener := make(chan audit.Head, 1)
	listener <- j.head
	j.listeners = append(j.listeners, listener)
	j.listening.Go(func() {
		for head := range listener {
			fn(head)
		}
	})
}

// Close syncs the chain, marks its head as closed and lets another writer open it.
func (j *Journal) Close() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.mu.Lock()
	if j.closed {
		j.mu.Unlock()
		return nil
	}
	j.closed = true
	// If a recovery cannot be recorded now, the head stays open and the next start records one.
	err := j.mend()
	j.mu.Unlock()
	if err == nil {
		err = j.sync(true)
	}

	for _, listener := range j.listeners {
		close(listener)
	}
	done := make(chan struct{})
	go func() { j.listening.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(listenerGrace):
	}
	return errors.Join(err, j.file.Close(), j.lock.Close())
}
