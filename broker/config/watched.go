package config

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"agentctl/broker/userfs"
)

// settle is longer than a file system's clock tick. A file that is younger can
// change again without its time changing, so it is read afresh.
const settle = 50 * time.Millisecond

// Watched is an optional file that is read again whenever it changes.
type Watched[T any] struct {
	FS   userfs.FS
	Path string
	// Parse gets no data when the file is absent.
	Parse func(name string, data []byte) (*T, error)

	mu      sync.Mutex
	seen    userfs.Info
	settled bool
	filled  bool // the last good version had content
	value   *T
	err     error
}

// Get returns the file's value. While the file does not load, it returns the
// error beside the last good value, which is nil if there has been none.
func (w *Watched[T]) Get() (*T, error) {
	info, err := w.FS.Stat(w.Path)
	absent := errors.Is(err, fs.ErrNotExist)

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && !absent {
		return w.value, badFile("cannot read %s: %w", w.Path, err)
	}
	if w.settled && info == w.seen {
		return w.value, w.err
	}
	var data []byte
	if !absent {
		if data, err = w.FS.Read(w.Path); err != nil {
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
