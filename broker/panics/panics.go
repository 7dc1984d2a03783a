// Package panics keeps a fault in a parser from ending the broker, and with it
// every run. Each goroutine that reads what an agent or a server wrote starts in
// Catch or Go, so that a panic costs the one request.
package panics

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
)

// ErrCaught is what a panic becomes. The panic's own words go only to standard
// error, which is the broker's log, since they may quote the input.
var ErrCaught = errors.New("the broker failed while reading it, and its log has the details")

// Catch returns f's error, or ErrCaught if f panics.
func Catch(f func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			fmt.Fprintf(os.Stderr, "caught a panic: %v\n%s", fault, debug.Stack())
			err = ErrCaught
		}
	}()
	return f()
}

// Go runs f beside its caller, who must call wait. If f panicked, so does wait:
// half of a search must not pass for the whole.
func Go(f func()) (wait func()) {
	done := make(chan error, 1)
	go func() { done <- Catch(func() error { f(); return nil }) }()
	return sync.OnceFunc(func() {
		if err := <-done; err != nil {
			panic(err)
		}
	})
}

// Reader makes a parser safe to hand to a goroutine that is not ours, such as
// the one in which net/http sends a body. After a panic, every Read fails.
func Reader(r io.Reader) io.Reader { return &reader{source: r} }

type reader struct {
	source io.Reader
	broken bool
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.broken {
		return 0, ErrCaught
	}
	err = Catch(func() (err error) {
		n, err = r.source.Read(p)
		return err
	})
	r.broken = errors.Is(err, ErrCaught)
	return n, err
}
