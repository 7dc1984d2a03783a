package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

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
	// does, and is not counted.
	smallBody = 16 << 10
)

var errTooLarge = fmt.Errorf("the body is larger than the limit of %d MiB", maxBody>>20)

// A budget bounds the bodies that are held at once. It only counts: they are
// ordinary slices, which the collector frees.
//
// A body of unknown size reserves more as it grows. Were it to wait for that,
// growing bodies could fill the budget and wait for each other. So room for one
// whole body is set aside, and whoever holds that never waits again.
type budget struct {
	shared, reserve *semaphore.Weighted
	// own is one run's part of shared.
	own *semaphore.Weighted
}

func newBudget() *budget {
	return budget{shared: semaphore.NewWeighted(maxHeld - maxBody), reserve: semaphore.NewWeighted(1)}.forRun()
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

// A reservation is one request's share of the budget.
type reservation struct {
	budget   *budget
	size     int64
	reserved bool
}

// grow raises the reservation by n bytes, waiting its turn if need be.
func (c *reservation) grow(ctx context.Context, n int) error {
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

// release ends the reservation.
func (c *reservation) release() {
	if c.size > 0 {
		c.budget.shared.Release(c.size)
		c.budget.own.Release(c.size)
	}
	if c.reserved {
		c.budget.reserve.Release(1)
	}
	*c = reservation{budget: c.budget}
}

// buffer returns an empty buffer with room for n bytes, once the reservation covers them.
func (c *reservation) buffer(ctx context.Context, n int) ([]byte, error) {
	if n > smallBody {
		if err := c.grow(ctx, n); err != nil {
			return nil, err
		}
	}
	return make([]byte, 0, n), nil
}

// read returns all of r, whose size is negative if it is not known.
func (c *reservation) read(ctx context.Context, r io.Reader, size int64) ([]byte, error) {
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
func (c *reservation) readUnsized(ctx context.Context, r io.Reader) ([]byte, error) {
	const largestPiece = 1 << 20
	var pieces [][]byte
	total := 0
	for end := false; !end; {
		piece, err := c.buffer(ctx, min(max(smallBody, total), largestPiece))
		if err != nil {
			return nil, err
		}
		if piece, end, err = fill(piece, r); err != nil {
			return nil, err
		}
		total += len(piece)
		if total > maxBody {
			return nil, errTooLarge
		}
		pieces = append(pieces, piece)
	}
	if len(pieces) == 1 {
		return pieces[0], nil
	}
	return bytes.Join(pieces, nil), nil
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
