package provider

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// readSize is the least room that a read from the provider is given.
const readSize = 16 << 10

const byteOrderMark = "\xef\xbb\xbf"

var errFraming = errors.New("it is neither JSON nor an event stream")

// A framing is one way in which a reply is divided into events.
type framing interface {
	// cut reads into e the event that starts rest, and returns its length. That is 0 if
	// more must arrive, and the next call is then given the same bytes and more. last says that none will.
	cut(rest []byte, last bool, e *event) (int, error)
	// frame makes an event of JSON that the gate has written.
	frame(name string, json []byte) []byte
	// idle returns what keeps a client waiting. ping is the type of the format's event for that, or "".
	idle(ping string) []byte
	// failure returns the event that ends a reply with an error.
	failure(e Endpoint, message string) []byte
}

// A framer cuts a reply into events. It chooses the framing by the bytes and not
// by the Content-Type, which some servers leave out and no client checks.
type framer struct {
	format  *format
	framing framing // nil until the first event begins
	begun   bool    // an event has been read

	buf      []byte
	start    int // of the event being read
	eof      bool
	indented bool // a blank came before the first event
}

// fill reads more of the reply. Earlier events stay valid only if keep is set.
func (f *framer) fill(src io.Reader, keep bool) error {
	rest := f.buf[f.start:]
	if len(rest) > MaxEvent {
		return fmt.Errorf("one part of it is over the limit of %d MiB", MaxEvent>>20)
	}
	if cap(f.buf)-len(f.buf) < readSize {
		room := f.buf[:0]
		if keep || cap(room) < len(rest)+readSize {
			room = make([]byte, 0, 2*(len(rest)+readSize))
		}
		room = append(room, rest...)
		f.buf, f.start = room, 0
	}
	n, err := src.Read(f.buf[len(f.buf):cap(f.buf)])
	f.buf = f.buf[:len(f.buf)+n]
	f.eof = errors.Is(err, io.EOF)
	if err != nil && !f.eof {
		return fmt.Errorf("%w: %w", ErrCut, err)
	}
	return nil
}

// next sets e to the next event, and reports whether a whole one has arrived.
func (f *framer) next(e *event) (bool, error) {
	rest := f.buf[f.start:]
	if len(rest) == 0 {
		return false, nil
	}
	*e = event{}
	size, err := f.cut(rest, e)
	if size == 0 || err != nil {
		return false, err
	}
	e.raw, e.framing = rest[:size:size], f.framing
	f.start += size
	f.begun = f.begun || present(e.data) || e.name != ""
	return true, nil
}

func (f *framer) cut(rest []byte, e *event) (int, error) {
	if f.framing != nil {
		return f.framing.cut(rest, f.eof, e)
	}
	switch c := rest[0]; {
	case c == '\r' || c == '\n':
		return 1, nil
	case c == ' ' || c == '\t':
		f.indented = true
		return 1, nil
	case bytes.HasPrefix(rest, []byte(byteOrderMark)):
		return len(byteOrderMark), nil
	case bytes.HasPrefix([]byte(byteOrderMark), rest) && !f.eof:
		return 0, nil
	case c == '{' || c == '[':
		f.framing = &jsonFraming{arrays: f.format.arrays}
	case f.indented:
		return 0, errFraming // clients differ on whether such a line is a field
	case c <= MaxEvent>>24: // the first byte of a length
		f.framing = new(awsFraming)
	case strings.IndexByte(":deir", c) >= 0: // a comment, or a field
		f.framing = &sseFraming{noComments: f.format.noComments}
	default:
		return 0, errFraming
	}
	return f.framing.cut(rest, f.eof, e)
}
