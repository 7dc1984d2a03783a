package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/semaphore"
)

const (
	// maxBody bounds a body that is inspected whole, after decompression.
	maxBody = 64 << 20
	// maxHeld bounds the bodies that are held at once. More wait their turn.
	maxHeld = 256 << 20
	// maxHeldByRun keeps the stalled uploads of one run from starving the others.
	maxHeldByRun = 128 << 20
	// smallBody is the size up to which a body costs less than its connection
	// does, and is neither counted nor pooled.
	smallBody = 16 << 10
)

var errTooLarge = fmt.Errorf("the body is larger than the limit of %d MiB", maxBody>>20)

// A budget shares out the memory for bodies.
//
// A body of unknown size claims more as it grows. Were it to wait for that,
// growing bodies could fill the budget and wait for each other. So room for one
// whole body is set aside, and whoever holds that never waits again.
type budget struct {
	shared, reserve *semaphore.Weighted
	*pages
	// own is one run's part of shared.
	own *semaphore.Weighted
}

func newBudget() *budget {
	return budget{shared: semaphore.NewWeighted(maxHeld - maxBody), reserve: semaphore.NewWeighted(1), pages: new(pages)}.forRun()
}

// forRun returns the same budget as another run sees it.
func (b budget) forRun() *budget {
	b.own = semaphore.NewWeighted(maxHeldByRun)
	return &b
}

func (b *budget) acquire(ctx context.Context, n int64) error {
	if err := b.own.Acquire(ctx, n); err != nil {
		return err
	}
	err := b.shared.Acquire(ctx, n)
	if err != nil {
		b.own.Release(n)
	}
	return err
}

func (b *budget) tryAcquire(n int64) bool {
	if !b.own.TryAcquire(n) {
		return false
	}
	ok := b.shared.TryAcquire(n)
	if !ok {
		b.own.Release(n)
	}
	return ok
}

// A claim is one request's share of the budget, and the buffers that it bought.
type claim struct {
	budget   *budget
	size     int64
	reserved bool
	buffers  [][]byte
}

// grow raises the claim by n bytes, waiting its turn if need be.
func (c *claim) grow(ctx context.Context, n int) error {
	switch {
	case c.reserved:
		return nil
	case c.size == 0:
		if err := c.budget.acquire(ctx, int64(n)); err != nil {
			return err
		}
	case !c.budget.tryAcquire(int64(n)):
		err := c.budget.reserve.Acquire(ctx, 1)
		c.reserved = err == nil
		return err
	}
	c.size += int64(n)
	return nil
}

// release ends the claim. Nothing that read returned may be used afterwards.
func (c *claim) release() {
	c.keepOnly(nil)
	if c.size > 0 {
		c.budget.shared.Release(c.size)
		c.budget.own.Release(c.size)
	}
	if c.reserved {
		c.budget.reserve.Release(1)
	}
	*c = claim{budget: c.budget}
}

// keepOnly gives back every buffer but the one that data is in.
func (c *claim) keepOnly(data []byte) {
	c.buffers = slices.DeleteFunc(c.buffers, func(b []byte) bool {
		unused := len(data) == 0 || &b[:1][0] != &data[0]
		if unused {
			c.budget.put(b)
		}
		return unused
	})
}

// buffer returns an empty buffer with room for n bytes, which the claim keeps.
func (c *claim) buffer(ctx context.Context, n int) ([]byte, error) {
	if n <= smallBody {
		return make([]byte, 0, n), nil
	}
	if err := c.grow(ctx, n); err != nil {
		return nil, err
	}
	return c.spare(n)
}

// spare is buffer for a copy of what has been counted already.
func (c *claim) spare(n int) ([]byte, error) {
	b, err := c.budget.get(n)
	if err == nil {
		c.buffers = append(c.buffers, b)
	}
	return b, err
}

// read returns all of r, whose size is negative if it is not known.
func (c *claim) read(ctx context.Context, r io.Reader, size int64) ([]byte, error) {
	if size > maxBody {
		return nil, errTooLarge
	}
	if size < 0 {
		return c.readUnsized(ctx, r)
	}
	b, err := c.buffer(ctx, int(size))
	if err != nil {
		return nil, err
	}
	_, err = io.ReadFull(r, b[:size])
	return b[:size], err
}

// readUnsized collects pieces and joins them once, so that a body past the
// limit costs the limit and no more.
func (c *claim) readUnsized(ctx context.Context, r io.Reader) ([]byte, error) {
	const largestPiece = 1 << 20
	var pieces [][]byte
	total, kept := 0, len(c.buffers)
	for end := false; !end; {
		piece, err := c.buffer(ctx, min(max(smallBody, total), largestPiece))
		if err != nil {
			return nil, err
		}
		if piece, end, err = fill(piece, r); err != nil {
			return nil, err
		}
		if total += len(piece); total > maxBody {
			return nil, errTooLarge
		}
		pieces = append(pieces, piece)
	}
	if len(pieces) == 1 {
		return pieces[0], nil
	}
	whole, err := c.spare(total)
	if err != nil {
		return nil, err
	}
	for _, piece := range pieces {
		whole = append(whole, piece...)
	}
	last := len(c.buffers) - 1
	for _, b := range c.buffers[kept:last] {
		c.budget.put(b)
	}
	c.buffers = slices.Delete(c.buffers, kept, last)
	return whole, nil
}

// fill reads until b is full or r ends. Unlike io.ReadFull, it tells a stream
// that ended from one that was cut short.
func fill(b []byte, r io.Reader) (_ []byte, end bool, err error) {
	for len(b) < cap(b) && err == nil {
		var n int
		n, err = r.Read(b[len(b):cap(b)])
		b = b[:len(b)+n]
	}
	if errors.Is(err, io.EOF) {
		return b, true, nil
	}
	return b, false, err
}
