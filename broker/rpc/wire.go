package rpc

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"agentctl/platform/peer"
)

// MaxMessage is the longest line, in bytes.
const MaxMessage = 16 << 20

// freeBytes is how much of a line is not charged to Options.Memory.
const freeBytes = 64 << 10

// lenient lets a tool's input travel as its harness wrote it, so that the
// classifier is the one to refuse a duplicate key, and the refusal is recorded.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Marshal encodes parameters or a result.
func Marshal[T any](v T) (jsontext.Value, error) { return json.Marshal(v, lenient) }

// Unmarshal decodes parameters or a result. Absent data is the zero value.
func Unmarshal[T any](data jsontext.Value) (v T, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &v, lenient)
	}
	return v, err
}

// message is one line: a request, a notification or a response.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *Error         `json:"error,omitzero"`
	// Files counts the descriptors that were sent with this line.
	Files int `json:"files,omitzero"`
}

func parse(line []byte) (message, *Error) {
	m, err := Unmarshal[message](line)
	switch {
	case err != nil:
		return m, &Error{Code: ParseError, Message: "not one JSON-RPC object on one line: " + err.Error()}
	case m.Version != "2.0":
		return m, &Error{Code: InvalidRequest, Message: `"jsonrpc" must be "2.0"`}
	case m.Method == "" && m.Result == nil && m.Error == nil:
		return m, &Error{Code: InvalidRequest, Message: "a message needs a method, a result or an error"}
	}
	return m, nil
}

var (
	errTooLong = &Error{
		Code: InvalidRequest, Message: fmt.Sprintf("a message is larger than the limit of %d MiB", MaxMessage>>20),
	}
	errMemory = &Error{Code: Failed, Message: "too many large messages are in flight on this socket"}
	errFiles  = &Error{Code: InvalidRequest, Message: `the descriptors sent do not match "files"`}
)

// A reader splits a connection into lines, and keeps what came with them.
type reader struct {
	conn   net.Conn
	sender int
	memory *semaphore.Weighted

	buf     []byte
	start   int // of the current line in buf
	scanned int // buf[start:scanned] has no newline
	charged int64
	files   []*os.File
	// foreignEnd is the offset in buf after the last byte that another process wrote.
	foreignEnd int
}

// A line is valid until the next call of next.
type line struct {
	text    []byte
	foreign bool  // some of it came from a process other than the connection's
	charged int64 // what its receiver must give back to Options.Memory
}

func (r *reader) next() (line, error) {
	for {
		if i := bytes.IndexByte(r.buf[r.scanned:], '\n'); i >= 0 {
			end := r.scanned + i
			if end-r.start > MaxMessage {
				return line{}, errTooLong
			}
			l := line{text: r.buf[r.start:end], foreign: r.foreignEnd > r.start, charged: r.charged}
			r.start, r.scanned, r.charged = end+1, end+1, 0
			return l, nil
		}
		if err := r.fill(); err != nil {
			return line{}, err
		}
	}
}

func (r *reader) fill() error {
	if r.start > 0 {
		rest, front := r.buf[r.start:], r.buf[:0]
		if cap(front) > freeBytes {
			front = nil
		}
		front = append(front, rest...)
		r.buf, r.foreignEnd, r.start = front, r.foreignEnd-r.start, 0
	}
	r.scanned = len(r.buf)
	if len(r.buf) > MaxMessage {
		return errTooLong
	}
	if owed := int64(len(r.buf)-freeBytes) - r.charged; owed > 0 && r.memory != nil {
		if !r.memory.TryAcquire(owed) {
			return errMemory
		}
		r.charged += owed
	}
	if len(r.buf) == cap(r.buf) {
		r.buf = slices.Grow(r.buf, max(4096, len(r.buf)))
	}
	got, err := r.receive(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+got.N]
	r.files = append(r.files, got.Files...)
	if r.sender != 0 && got.Sender >= 0 && got.Sender != r.sender {
		r.foreignEnd = len(r.buf)
	}
	switch {
	case len(r.files) > 2*peer.MaxFiles:
		return errFiles
	case err == nil && got.N == 0:
		return io.EOF
	}
	return err
}

func (r *reader) receive(p []byte) (peer.Received, error) {
	if unix, ok := r.conn.(*net.UnixConn); ok {
		return peer.Receive(unix, p)
	}
	n, err := r.conn.Read(p)
	return peer.Received{N: n, Sender: -1}, err
}

// take removes the next n descriptors from those received.
func (r *reader) take(n int) ([]*os.File, *Error) {
	if n < 0 || n > len(r.files) {
		return nil, errFiles
	}
	taken := r.files[:n:n]
	r.files = r.files[n:]
	return taken, nil
}

func (r *reader) refund(charged int64) {
	if charged > 0 {
		r.memory.Release(charged)
	}
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
