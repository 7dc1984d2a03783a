package mcp

import (
	"errors"
	"io"
	"iter"

	"agentctl/broker/sse"
)

// NewEvent returns the server-sent event that carries a message of one line.
func NewEvent(message []byte) []byte { return sse.Frame("message", message) }

// Events yields the events of a stream of messages. An error is last.
func Events(stream io.Reader) iter.Seq2[sse.Event, error] {
	const framing = 64 << 10
	return func(yield func(sse.Event, error) bool) {
		for event, err := range sse.Events(stream, MaxMessage+framing) {
			if errors.Is(err, sse.ErrTooLarge) {
				err = ErrTooLarge
			}
			if !yield(event, err) {
				return
			}
		}
	}
}
