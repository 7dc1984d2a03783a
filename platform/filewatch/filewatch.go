// Package filewatch says whether files may have changed, without looking at them.
//
// The kernel queues an event before the call that changes a file returns, and Changes
// reads that queue itself. So a change is never missed by a later call of Changes,
// as it could be if another goroutine did the reading.
package filewatch

import "sync"

// A Watch is safe for concurrent use. The zero Watch is ready, and holds no
// descriptor until a path is added.
type Watch struct {
	mu      sync.Mutex
	changes uint64
	queue
}

// Add reports whether the watch will see every change to what the absolute path
// leads to, until Changes next returns a new value. That includes its creation, and
// the replacement of a directory or link on the way. It does not include a mount,
// nor a write through a mapping.
func (w *Watch) Add(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.add(path)
}

// Changes returns a number that grows when an added path may have changed.
func (w *Watch) Changes() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.drain() {
		w.changes++
	}
	return w.changes
}

// Close frees the watch. It reports a change, and can be used again.
func (w *Watch) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reset()
	w.changes++
}
