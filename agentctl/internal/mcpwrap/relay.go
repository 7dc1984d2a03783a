// Package mcpwrap relays a stdio MCP server through the mediator.
package mcpwrap

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	mediate "agentctl/broker/mcp"
)

// Linger is how long the output of a server that has exited may stay silent. A
// process that it left behind can hold the pipe open for ever.
const Linger = 100 * time.Millisecond

var errClientLeft = errors.New("the client closed the connection")

// A Server runs on the given standard input and output until it exits or ctx
// ends, and returns its exit status. It may close the two files.
type Server func(ctx context.Context, stdin, stdout *os.File) (int, error)

// A relay joins one client to one server.
type relay struct {
	channel        *mediate.Channel
	client, server *lineWriter
	// deciding is read-locked for as long as a client's message is in hand.
	deciding sync.RWMutex
	exited   atomic.Bool
}

// Relay runs a server for the client on in and out, and returns its exit status.
// When it exits, or ctx ends, every request in flight is answered with an error.
func Relay(ctx context.Context, judge mediate.Judge, in io.Reader, out io.Writer, server Server) (int, error) {
	stdin, toServer, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer toServer.Close()
	defer stdin.Close()
	fromServer, stdout, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer fromServer.Close()

	r := &relay{
		channel: (&mediate.Mediator{Judge: judge}).Open(""), client: &lineWriter{w: out}, server: &lineWriter{w: toServer},
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	calls, withdraw := context.WithCancelCause(running)
	defer withdraw(nil)
	go r.fromClient(calls, newLineReader(in), func() {
		withdraw(errClientLeft)
		r.deciding.Lock()
		defer r.deciding.Unlock()
		toServer.Close()
	})
	var output sync.WaitGroup
	output.Go(func() {
		r.fromServer(newLineReader(lingering{fromServer, &r.exited}))
		r.fail(errors.New("the server has gone"))
	})
	stopFailing := context.AfterFunc(ctx, func() { r.fail(context.Cause(ctx)) })
	defer stopFailing()

	status, err := server(running, stdin, stdout)
	stdout.Close()
	r.exited.Store(true)
	_ = fromServer.SetReadDeadline(time.Now().Add(Linger))
	stop(fmt.Errorf("the server exited with status %d", status))
	toServer.Close()
	output.Wait()
	r.deciding.Lock() // and never unlocked: nothing more is read
	return status, err
}

// fail answers the requests in flight, and all later ones.
func (r *relay) fail(why error) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	for _, reply := range r.channel.Close(why) {
		r.client.writeLocked(append(reply, '\n'))
	}
}

// fromClient keeps messages in order, except that one which has to wait for a
// person stays behind in this goroutine while another goes on reading.
func (r *relay) fromClient(ctx context.Context, in *lineReader, atEnd func()) {
	var overtaken atomic.Bool
	for !overtaken.Load() {
		line, oversized, err := in.next()
		if err != nil {
			atEnd()
			return
		}
		if oversized == nil && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		r.deciding.RLock()
		var verdict mediate.Verdict
		if oversized != nil {
			verdict = r.channel.Oversized(ctx, oversized)
		} else {
			line = oneLine(line)
			verdict = r.channel.FromClient(ctx, bytes.TrimRight(line, "\r\n"), func() {
				overtaken.Store(true)
				go r.fromClient(ctx, in, atEnd)
			})
		}
		if verdict.Forward {
			r.server.write(line)
		} else if verdict.Reply != nil {
			r.client.write(append(verdict.Reply, '\n'))
		}
		r.deciding.RUnlock()
	}
}

// oneLine returns a copy of line with a space for each carriage return before its
// end. JSON takes one for a space, but a server in Python takes it for a new line,
// and would find a message inside the message.
func oneLine(line []byte) []byte {
	text := bytes.TrimRight(line, "\r\n")
	return append(bytes.ReplaceAll(text, []byte("\r"), []byte(" ")), line[len(text):]...)
}

func (r *relay) fromServer(in *lineReader) {
	for {
		line, skimmed, err := in.next()
		if err != nil {
			return
		}
		withhold := mediate.ErrTooLarge
		if skimmed == nil {
			withhold = r.channel.FromServer(bytes.TrimRight(line, "\r\n"))
			if withhold == nil {
				r.client.write(line)
				continue
			}
			skimmed = mediate.Skim(line)
		}
		if reply := r.channel.Withheld(skimmed, withhold); reply != nil {
			r.client.write(append(reply, '\n'))
		}
	}
}

// lingering reads a server's output, and after its exit only while there is more.
type lingering struct {
	file   *os.File
	exited *atomic.Bool
}

func (l lingering) Read(p []byte) (int, error) {
	if l.exited.Load() {
		_ = l.file.SetReadDeadline(time.Now().Add(Linger))
	}
	return l.file.Read(p)
}

type lineReader struct{ in *bufio.Reader }

func newLineReader(r io.Reader) *lineReader { return &lineReader{bufio.NewReaderSize(r, 64<<10)} }

// next returns a line with its ending, valid until the next call. Of one that is
// too large to hold, it returns only what skimming finds.
func (l *lineReader) next() (line []byte, oversized *mediate.Skimmer, err error) {
	for {
		piece, err := l.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case line == nil && oversized == nil && !more:
			line = piece
		case oversized != nil:
			_, _ = oversized.Write(piece)
		default:
			line = append(line, piece...)
			if len(line) > mediate.MaxMessage+len("\r\n") {
				line, oversized = nil, mediate.Skim(line)
			}
		}
		switch {
		case more:
		case len(line) > 0 || oversized != nil:
			return line, oversized, nil
		default:
			return nil, nil, err
		}
	}
}

// A lineWriter writes whole lines. It ignores failure, which whoever waits for
// the other end is about to learn of.
type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
	// unfinished is set after the last words of a server that was cut off.
	unfinished bool
}

func (l *lineWriter) write(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writeLocked(line)
}

func (l *lineWriter) writeLocked(line []byte) {
	if l.unfinished {
		line = append([]byte("\n"), line...)
	}
	l.unfinished = !bytes.HasSuffix(line, []byte("\n"))
	_, _ = l.w.Write(line)
}
