package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
)

// An Event is one of a text/event-stream.
type Event struct {
	// Raw is the event as it was sent. It is valid until the next one is read.
	Raw  []byte
	Name string
	Data []byte
}

// NewEvent returns the event that carries a message of one line.
func NewEvent(message []byte) []byte {
	return slices.Concat([]byte("event: message\ndata: "), message, []byte("\n\n"))
}

// Events yields each event as soon as its last byte has arrived, whatever the
// line ending. A comment between events is an event of its own. An error is last.
func Events(stream io.Reader) iter.Seq2[Event, error] {
	const framing = 64 << 10
	return func(yield func(Event, error) bool) {
		in, s := bufio.NewScanner(stream), splitter{}
		in.Buffer(nil, MaxMessage+framing)
		in.Split(s.split)
		for in.Scan() {
			event := s.event
			s.event, event.Raw, event.Data = Event{}, in.Bytes(), bytes.TrimSuffix(event.Data, []byte("\n"))
			if !yield(event, nil) {
				return
			}
		}
		if err := in.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Event{}, ErrTooLarge)
		} else if err != nil {
			yield(Event{}, err)
		}
	}
}

// A splitter looks at each byte once, however many pieces an event comes in.
type splitter struct {
	event         Event
	line, scanned int // where the current line starts, and how far it has no end
	afterCR       bool
}

// split drops an unfinished last event, as a client would.
func (s *splitter) split(data []byte, _ bool) (int, []byte, error) {
	for s.scanned < len(data) {
		if s.afterCR && data[s.scanned] == '\n' {
			s.line, s.scanned = s.line+1, s.scanned+1
			if s.line == 1 { // it belongs to the event before
				return s.take(data, false)
			}
		}
		s.afterCR = false
		n := bytes.IndexAny(data[s.scanned:], "\r\n")
		if n < 0 {
			s.scanned = len(data)
			break
		}
		end := s.scanned + n
		line := data[s.line:end]
		last := len(line) == 0 || s.line == 0 && line[0] == ':'
		s.line, s.scanned, s.afterCR = end+1, end+1, data[end] == '\r'
		if last {
			return s.take(data, s.afterCR)
		}
		name, value, _ := bytes.Cut(bytes.TrimPrefix(line, byteOrderMark), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(name) {
		case "event":
			s.event.Name = string(value)
		case "data":
			s.event.Data = append(append(s.event.Data, value...), '\n')
		}
	}
	return 0, nil, nil
}

func (s *splitter) take(data []byte, afterCR bool) (int, []byte, error) {
	n := s.line
	if afterCR && n < len(data) && data[n] == '\n' {
		n, afterCR = n+1, false
	}
	s.line, s.scanned, s.afterCR = 0, 0, afterCR
	return n, data[:n], nil
}
