package provider

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"agentctl/broker/rawjson"
)

// readSize is the least room that a read from the provider is given.
const readSize = 16 << 10

const byteOrderMark = "\xef\xbb\xbf"

var errFraming = errors.New("it is neither JSON nor an event stream")

// A framer cuts a reply into events. It goes by the bytes and not by the
// Content-Type, which some servers leave out and no client checks.
type framer struct {
	// arrays is set if a top-level array is a stream of its elements.
	arrays bool

	buf   []byte
	start int // of the event being read
	eof   bool

	sse, bare bool // which kind of reply this has turned out to be
	indented  bool // a blank came before the first event

	// How far the search for the end of the event has come.
	scanned  int
	midLine  bool
	depth    int
	inString bool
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
	if f.eof = errors.Is(err, io.EOF); err != nil && !f.eof {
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
	var size int
	var parse func(*event) error
	switch c := rest[0]; {
	case c == '\r' || c == '\n':
		size = 1
	case !f.sse && (c == ' ' || c == '\t' || f.arrays && (c == '[' || c == ',' || c == ']')):
		size, f.indented = 1, true
	case !f.sse && !f.bare && c == byteOrderMark[0]:
		if len(rest) < len(byteOrderMark) && !f.eof {
			return false, nil
		}
		if !bytes.HasPrefix(rest, []byte(byteOrderMark)) {
			return false, errFraming
		}
		size = len(byteOrderMark)
	case c == '{' || c == '[':
		size, parse = f.documentEnd(rest), f.parseDocument
	case f.bare || f.indented:
		return false, errFraming
	default:
		size, parse = f.eventEnd(rest), f.parseEvent
	}
	if size == 0 {
		if !f.eof {
			return false, nil
		}
		size = len(rest) // some clients act on an event that was never ended
	}
	e.raw = rest[:size:size]
	if parse != nil {
		if err := parse(e); err != nil {
			return false, err
		}
	}
	f.start, f.scanned = f.start+size, 0
	return true, nil
}

// documentEnd returns the length of the object or array that starts rest, or 0.
func (f *framer) documentEnd(rest []byte) int {
	for ; f.scanned < len(rest); f.scanned++ {
		switch c := rest[f.scanned]; {
		case c == '"':
			f.inString = !f.inString
		case f.inString:
			if c == '\\' {
				f.scanned++
			}
		case c == '{' || c == '[':
			f.depth++
		case c == '}' || c == ']':
			if f.depth--; f.depth == 0 {
				return f.scanned + 1
			}
		}
	}
	return 0
}

func (f *framer) parseDocument(e *event) (err error) {
	if e.data, err = rawjson.Parse(e.raw); err != nil {
		return err
	}
	// Gemini reports a late failure as plain JSON in the midst of its events.
	// Other clients skip such lines, so they must play no part in a call.
	if f.sse && (!present(e.data.Get("error")) || holdsCall(e.data)) {
		return errFraming
	}
	f.bare = !f.sse
	return nil
}

// eventEnd returns the length of the server-sent event that starts rest, or 0.
// It does not wait to see whether a last CR is followed by LF: if so, that LF
// is a separator of its own.
func (f *framer) eventEnd(rest []byte) int {
	for f.scanned < len(rest) {
		n := lineEnd(rest[f.scanned:])
		if n == 0 && !f.midLine {
			return f.scanned + 1
		}
		f.scanned, f.midLine = f.scanned+n, true
		switch ending := rest[f.scanned:]; {
		case len(ending) == 0 || string(ending) == "\r":
			return 0
		case bytes.HasPrefix(ending, []byte("\r\n")):
			f.scanned++
		}
		f.scanned, f.midLine = f.scanned+1, false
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

// parseEvent reads the fields of a server-sent event. It refuses a field that
// the standard does not have, since lenient clients might take it for data.
func (f *framer) parseEvent(e *event) (err error) {
	lines := make([][]byte, 0, 1)
	for rest := e.raw; len(rest) > 0; {
		n := lineEnd(rest)
		field, text, _ := bytes.Cut(rest[:n], []byte(":"))
		text, rest = bytes.TrimPrefix(text, []byte(" ")), rest[min(n+1, len(rest)):]
		switch string(field) {
		case "data":
			lines = append(lines, text)
		case "event":
			e.name = text
		case "", "id", "retry":
		default:
			return errFraming
		}
	}
	f.sse, e.sse = true, true
	var data []byte
	if len(lines) == 1 {
		data = lines[0]
	} else {
		data = bytes.Join(lines, []byte("\n"))
		for _, line := range lines {
			// Some clients parse each line by itself. Rewriting joins the lines.
			if alone, _ := rawjson.Parse(line); alone.Kind() == rawjson.Object && len(alone.Bytes()) > len("{}") {
				e.edits = map[int]edit{}
			}
		}
	}
	bare := bytes.TrimSpace(data)
	if e.done = string(bare) == "[DONE]"; !e.done && len(bare) > 0 {
		e.data, err = rawjson.Parse(data)
	}
	return err
}
