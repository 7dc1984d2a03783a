// Package sse reads and writes server-sent events. Each event keeps the bytes
// that it arrived as, so that a relay can pass a stream on unchanged.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// ErrTooLarge reports an event that is past its reader's limit.
var ErrTooLarge = errors.New("an event is over the limit")

// An Event is one of a text/event-stream. A comment between events is an event
// of its own, and so is a line ending that belongs to none.
type Event struct {
	// Raw is the event as it was sent. Data may point into it.
	Raw  []byte
	Name string
	// Data is its data lines, joined by LF. It is nil if there are none.
	Data []byte
	// Foreign is set if a line is none of the standard's fields. Clients differ on what to make of one.
	Foreign bool
}

// A Cutter finds where the events of one stream end. It looks at each byte
// once, however many pieces an event comes in.
type Cutter struct {
	scanned int
	midLine bool
}

// Cut returns the length of the event that starts rest, or 0 if its end has not
// arrived: the next call must then be given the same bytes, and more. Cut does
// not wait to see whether a last CR is followed by LF.
func (c *Cutter) Cut(rest []byte) int {
	for c.scanned < len(rest) {
		n := lineEnd(rest[c.scanned:])
		blank := n == 0 && !c.midLine
		c.scanned, c.midLine = c.scanned+n, true
		ending := rest[c.scanned:]
		switch {
		case len(ending) == 0:
			return 0
		case blank, rest[0] == ':':
			size := c.scanned + 1
			*c = Cutter{}
			return size
		case string(ending) == "\r":
			return 0 // an LF that follows would not be a blank line
		case bytes.HasPrefix(ending, []byte("\r\n")):
			c.scanned++
		}
		c.scanned, c.midLine = c.scanned+1, false
	}
	return 0
}

// lineEnd returns the index of the first CR or LF, or else len(b). It looks
// through a window, so that the ending which a stream never uses is not sought
// through the whole buffer for every line.
func lineEnd(b []byte) int {
	const size = 1024
	for at := 0; at < len(b); at += size {
		window := b[at:min(len(b), at+size)]
		lf := bytes.IndexByte(window, '\n')
		if lf >= 0 {
			window = window[:lf]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			return at + cr
		}
		if lf >= 0 {
			return at + lf
		}
	}
	return len(b)
}

// Parse reads the fields of one event.
func Parse(raw []byte) Event {
	e, lines := Event{Raw: raw}, 0
	for rest := raw; len(rest) > 0; {
		n := lineEnd(rest)
		line, marked := bytes.CutPrefix(rest[:n:n], []byte("\ufeff"))
		rest = rest[min(n+1, len(rest)):]
		e.Foreign = e.Foreign || marked
		field, text, _ := bytes.Cut(line, []byte(":"))
		text = bytes.TrimPrefix(text, []byte(" "))
		switch string(field) {
		case "data":
			if lines > 0 {
				text = append(append(e.Data, '\n'), text...) // the first line has no room, so raw is never written to
			}
			e.Data = text
			lines++
		case "event":
			e.Name = string(text)
		case "", "id", "retry":
		default:
			e.Foreign = true
		}
	}
	return e
}

// Frame returns the event that carries one line of data. Its name may be empty.
func Frame(name string, line []byte) []byte {
	var framed []byte
	if name != "" {
		framed = []byte("event: " + name + "\n")
	}
	return append(append(append(framed, "data: "...), line...), "\n\n"...)
}

// Events yields each event as soon as its last byte has arrived. An event is valid
// until the next is read. An unfinished last one is dropped, and an error is last.
func Events(stream io.Reader, limit int) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var cutter Cutter
		in := bufio.NewScanner(stream)
		in.Buffer(nil, limit)
		in.Split(func(rest []byte, _ bool) (int, []byte, error) {
			if size := cutter.Cut(rest); size > 0 {
				return size, rest[:size], nil
			}
			return 0, nil, nil
		})
		for in.Scan() {
			if !yield(Parse(in.Bytes()), nil) {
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
