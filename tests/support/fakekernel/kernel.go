// Package fakekernel stands in for the sensor's eBPF programs, which only the
// guest loads.
package fakekernel

import (
	"io"
	"sync"

	"agentctl/platform/ebpf"
)

// A Kernel keeps tags, and reports what a test says that a process did.
type Kernel struct {
	mu   sync.Mutex
	tags map[int]ebpf.Tag
	lost map[uint32]uint64 // of each open watch
	ring chan *ebpf.Event  // nil is a flush
	done <-chan struct{}
}

// New returns a Kernel whose events end with done.
func New(done <-chan struct{}) *Kernel {
	return &Kernel{tags: map[int]ebpf.Tag{}, lost: map[uint32]uint64{}, ring: make(chan *ebpf.Event, 1024), done: done}
}

// Do has a process do something, which is reported as its tag says.
func (k *Kernel) Do(pid int, e ebpf.Event) {
	k.mu.Lock()
	tag := k.tags[pid]
	_, watched := k.lost[tag.Outer]
	k.mu.Unlock()
	if e.PID, e.Outer, e.Inner = pid, tag.Outer, tag.Inner; watched && tag.Quiet == 0 || e.Kind == ebpf.Harness {
		k.ring <- &e
	}
}

// Lose drops n of a process's events.
func (k *Kernel) Lose(pid int, n uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lost[k.tags[pid].Outer] += n
}

// Watches counts the open outermost watches.
func (k *Kernel) Watches() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.lost)
}

// Attach does nothing.
func (k *Kernel) Attach() error { return nil }

// Detach does nothing.
func (k *Kernel) Detach() {}

// TLSAbsent is empty.
func (k *Kernel) TLSAbsent() string { return "" }

// Open is as for ebpf.Probes.
func (k *Kernel) Open(outer uint32) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lost[outer] = 0
	return nil
}

// Close is as for ebpf.Probes.
func (k *Kernel) Close(outer uint32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.lost, outer)
}

// Lost is as for ebpf.Probes.
func (k *Kernel) Lost(outer uint32) uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.lost[outer]
}

// TagOf is as for ebpf.Probes.
func (k *Kernel) TagOf(pid int) ebpf.Tag {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.tags[pid]
}

// SetTag is as for ebpf.Probes.
func (k *Kernel) SetTag(pid int, tag ebpf.Tag) error {
	if err := tag.Fits(pid); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tags[pid] = tag
	return nil
}

// Next is as for ebpf.Probes.
func (k *Kernel) Next() (ebpf.Event, error) {
	select {
	case e := <-k.ring:
		if e == nil {
			return ebpf.Event{}, ebpf.ErrFlushed
		}
		return *e, nil
	case <-k.done:
		return ebpf.Event{}, io.EOF
	}
}

// Flush is as for ebpf.Probes.
func (k *Kernel) Flush() error {
	k.ring <- nil
	return nil
}
