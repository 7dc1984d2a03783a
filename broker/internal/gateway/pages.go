package gateway

import (
	"math/bits"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxSpare  = 64 << 20 // kept for the next bodies
	spareLife = 5 * time.Second
)

// pages hands out memory for bodies from outside Go's heap. The collector lets
// garbage grow to the size of what is live, so a body on the heap costs twice
// its size, and is not given back for minutes.
//
// Touching a buffer after put may crash the broker.
type pages struct {
	mu     sync.Mutex
	spare  map[int][][]byte // by size
	bytes  int
	expiry *time.Timer
}

// get returns an empty buffer with room for at least n bytes.
func (p *pages) get(n int) ([]byte, error) {
	// Eight sizes for each power of two, so that a growing history reuses its buffer.
	step := 1 << (bits.Len(uint(max(n, smallBody))) - 4)
	size := (n/step + 1) * step
	p.mu.Lock()
	defer p.mu.Unlock()
	if spare := p.spare[size]; len(spare) > 0 {
		p.spare[size], p.bytes = spare[:len(spare)-1], p.bytes-size
		return spare[len(spare)-1], nil
	}
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return b[:0], err
}

func (p *pages) put(b []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bytes+cap(b) > maxSpare {
		unmap(b)
		return
	}
	if p.spare == nil {
		p.spare, p.expiry = map[int][][]byte{}, time.AfterFunc(spareLife, p.expire)
	}
	p.spare[cap(b)], p.bytes = append(p.spare[cap(b)], b[:0]), p.bytes+cap(b)
	p.expiry.Reset(spareLife)
}

func (p *pages) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, spare := range p.spare {
		for _, b := range spare {
			unmap(b)
		}
	}
	clear(p.spare)
	p.bytes = 0
}

func unmap(b []byte) { _ = unix.Munmap(b[:cap(b)]) } // it fails only for memory that get did not map
