package config

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"agentctl/broker/userfs"
	"agentctl/platform/filewatch"
)

// settle is longer than a file system's clock tick. A file that is younger can
// change again without its time changing, so it is read afresh.
const settle = 50 * time.Millisecond

// recheck is how long a watch alone is believed. It bounds how late a change is seen
// that raises no event: a mount, or a write through a mapping.
const recheck = time.Second

// Watched is an optional file that is read again whenever it changes.
type Watched[T any] struct {
	FS   userfs.FS
	Path string
	// Parse gets no data when the file is absent.
	Parse func(name string, data []byte) (*T, error)
	// Watch, if set, saves looking at the file, and at any Others that FS reads for
	// it, until one may have changed. FS must then be this process's own view.
	Watch  *filewatch.Watch
	Others []string

	mu      sync.Mutex
	seen    userfs.Info
	settled bool
	filled  bool // the last good version had content
	value   *T
	err     error
	// The file was looked at when the watch had counted so many changes.
	looked  time.Time
	changes uint64
	watched bool
}

// Get returns the file's value. While the file does not load, it returns the
// error beside the last good value, which is nil if there has been none.
func (w *Watched[T]) Get() (*T, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unchanged() {
		return w.value, w.err
	}
	info, err := w.FS.Stat(w.Path)
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		w.watched = false
		return w.value, badFile("cannot read %s: %w", w.Path, err)
	}
	if w.settled && info == w.seen {
		return w.value, w.err
	}
	var data []byte
	if !absent {
		if data, err = w.FS.Read(w.Path); err != nil {
			w.watched = false
			return w.value, badFile("cannot read %s: %w", w.Path, err)
		}
	}
	w.seen, w.settled = info, time.Since(time.Unix(0, info.Modified)).Abs() > settle
	if !absent && len(data) == 0 && w.filled {
		// An editor that is saving, or a full disk, must not lift the rules.
		w.err = badFile("%s is empty: to have no settings, write {} or remove it", w.Path)
		return w.value, w.err
	}
	value, err := w.Parse(w.Path, data)
	w.err = err
	if err == nil {
		w.value, w.filled = value, len(data) > 0
	}
	return w.value, w.err
}

// unchanged reports whether the watch vouches for the file. If not, it watches afresh,
// and the caller must then look.
func (w *Watched[T]) unchanged() bool {
	if w.Watch == nil {
		return false
	}
	changes := w.Watch.Changes()
	if changes == w.changes && time.Since(w.looked) < recheck {
		return w.watched && w.settled
	}
	w.looked, w.changes, w.watched = time.Now(), changes, w.Watch.Add(w.Path)
	for _, path := range w.Others {
		w.watched = w.Watch.Add(path) && w.watched
	}
	return false
}
