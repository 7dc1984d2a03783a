package panics

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestAPanicInTheBackgroundReachesWhoeverWaits(t *testing.T) {
	err := Catch(func() error {
		Go(func() { panic("in a parser") })()
		return nil
	})
	if !errors.Is(err, ErrCaught) {
		t.Errorf("got %v, want %v", err, ErrCaught)
	}
}

type faulty struct{ reads int }

func (f *faulty) Read([]byte) (int, error) {
	if f.reads++; f.reads == 1 {
		panic("in a parser")
	}
	return 0, io.EOF
}

func TestAReaderThatPanickedNeverEndsCleanly(t *testing.T) {
	r := Reader(io.MultiReader(strings.NewReader("a"), new(faulty)))
	for range 2 {
		if _, err := io.ReadAll(r); !errors.Is(err, ErrCaught) {
			t.Errorf("got %v, want %v", err, ErrCaught)
		}
	}
}
