package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

func TestBodiesPastTheBudgetWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory, admitted := newBudget(), make(chan *reservation, 8)
		for range cap(admitted) {
			go func() {
				// Each starts small and grows to the limit, so all fill the budget together.
				c := &reservation{budget: memory.forRun()}
				for range 64 {
					_ = c.grow(context.Background(), maxBody/64)
				}
				admitted <- c
			}()
		}
		for range cap(admitted) {
			if synctest.Wait(); len(admitted)*maxBody > maxHeld {
				t.Fatalf("%d whole bodies are held", len(admitted))
			}
			(<-admitted).release()
		}
		if !memory.shared.TryAcquire(maxHeld-maxBody) || !memory.reserve.TryAcquire(1) {
			t.Error("some of the budget was never given back")
		}
	})
}

func TestOneRunCannotTakeTheWholeBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		greedy := newBudget()
		for range 8 {
			go (&reservation{budget: greedy}).grow(t.Context(), maxBody) //nolint:errcheck // it ends with what it serves
		}
		synctest.Wait()
		other := reservation{budget: greedy.forRun()}
		if err := other.grow(t.Context(), maxBody); err != nil {
			t.Error(err)
		}
	})
}

func TestABodyIsReadWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := 1<<rapid.IntRange(1, 19).Draw(t, "power") + rapid.IntRange(-2, 2).Draw(t, "offset")
		want := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
		c := reservation{budget: newBudget()}
		defer c.release()
		if got, err := c.read(context.Background(), iotest.HalfReader(bytes.NewReader(want)), -1); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("read %d of %d bytes: %v", len(got), size, err)
		}
		if _, err := c.read(context.Background(), io.MultiReader(bytes.NewReader(want), iotest.ErrReader(io.ErrUnexpectedEOF)), -1); err == nil {
			t.Fatal("a body that broke off was taken for whole")
		}
		ahead := readAhead(io.NopCloser(iotest.HalfReader(bytes.NewReader(want))))
		defer ahead.Close()
		if got, err := io.ReadAll(ahead); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("read ahead %d of %d bytes: %v", len(got), size, err)
		}
	})
}

func TestTheLimitIsExact(t *testing.T) {
	zeros := make([]byte, maxBody+1)
	for size, want := range map[int]error{maxBody: nil, maxBody + 1: errTooLarge} {
		for _, declared := range []int64{-1, int64(size)} {
			c := reservation{budget: newBudget()}
			if _, err := c.read(t.Context(), bytes.NewReader(zeros[:size]), declared); !errors.Is(err, want) {
				t.Errorf("%d bytes, declared as %d: %v", size, declared, err)
			}
			c.release()
		}
	}
}

func TestAHeldBodyOutlivesItsExchangeWhileItIsBeingSent(t *testing.T) {
	memory, want := newBudget(), bytes.Repeat([]byte("a"), 4*smallBody)
	b := &heldBody{reservation: reservation{budget: memory}}
	b.data = must(b.reservation.read(t.Context(), bytes.NewReader(want), int64(len(want))))
	sending := b.open()
	if b.drop(); memory.shared.TryAcquire(maxHeld - maxBody) {
		t.Fatal("its memory was given back too soon")
	}
	got := must(io.ReadAll(sending))
	if sending.Close(); !bytes.Equal(got, want) || !memory.shared.TryAcquire(maxHeld-maxBody) {
		t.Error("it was changed, or its memory was kept")
	}
}
