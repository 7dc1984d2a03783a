// Package rpc speaks newline-delimited JSON-RPC 2.0 in both directions over one
// connection. On a Unix socket a request can carry descriptors.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"agentctl/broker/panics"
	"agentctl/platform/peer"
)

// Handshake is the one request that is answered before the next line is read,
// so that a client can send it and its first call together.
const Handshake = "hello"

const (
	// MaxInFlight is how many requests of one connection are served at once.
	MaxInFlight = 256
	// A flood must leave the processors to others: a connection rests for
	// busyPause when it is turned away, and yields after linesPerTurn.
	busyPause    = 100 * time.Millisecond
	linesPerTurn = 16
	// writeTimeout ends a connection whose other end has stopped reading.
	writeTimeout = 30 * time.Second
)

// A Request is a call from the other end. Its files are closed when the
// handler returns.
type Request struct {
	Method string
	Params jsontext.Value
	Files  []*os.File
	// Notification says that no answer is expected.
	Notification bool
}

// A Handler answers a request. Requests are served concurrently; notifications
// are served in order, and hold up the connection while they are.
type Handler func(context.Context, *Request) (jsontext.Value, error)

// Options are for the serving side.
type Options struct {
	// Sender, if set, is the only process whose messages are served, where the
	// kernel names senders.
	Sender int
	// Memory, if set, bounds the bytes of messages across connections. A request
	// in flight counts as at least 64 KiB, which bounds their number too.
	Memory *semaphore.Weighted
	// Fallback serves methods that have no handler of their own.
	Fallback Handler
}

// A Conn is safe for concurrent use.
type Conn struct {
	conn    net.Conn
	options Options
	ctx     context.Context
	cancel  context.CancelCauseFunc
	writing sync.Mutex

	mu       sync.Mutex
	lastID   uint64
	waiting  map[string]chan message
	handlers map[string]Handler
}

// New wraps conn. Nothing is read until Serve is called.
func New(ctx context.Context, conn net.Conn, options Options) *Conn {
	c := &Conn{conn: conn, options: options, waiting: map[string]chan message{}, handlers: map[string]Handler{}}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	return c
}

// Context ends when the connection does.
func (c *Conn) Context() context.Context { return c.ctx }

// Close ends the connection.
func (c *Conn) Close() error {
	c.cancel(ErrClosed)
	return c.conn.Close()
}

// Handle serves the other end's calls of one method.
func (c *Conn) Handle(method string, handler Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handlers[method] = handler
}

// Call sends a request and waits for its result.
func (c *Conn) Call(
	ctx context.Context, method string, params jsontext.Value, files []*os.File,
) (jsontext.Value, error) {
	reply := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	id := strconv.FormatUint(c.lastID, 10)
	c.waiting[id] = reply
	c.mu.Unlock()
	defer c.forget(id)

	if err := c.send(message{ID: jsontext.Value(id), Method: method, Params: params}, files); err != nil {
		return nil, err
	}
	var m message
	select {
	case m = <-reply:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.ctx.Done():
		if len(reply) == 0 {
			return nil, context.Cause(c.ctx)
		}
		m = <-reply
	}
	if m.Error != nil {
		return nil, m.Error
	}
	return m.Result, nil
}

// Notify sends a request that gets no answer.
func (c *Conn) Notify(method string, params jsontext.Value) error {
	return c.send(message{Method: method, Params: params}, nil)
}

func (c *Conn) forget(id string) chan message {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply := c.waiting[id]
	delete(c.waiting, id)
	return reply
}

func (c *Conn) send(m message, files []*os.File) error {
	m.Version, m.Files = "2.0", len(files)
	data, err := Marshal(&m)
	if err != nil {
		return err
	}
	if len(data) > MaxMessage {
		return errTooLong
	}
	unix, ok := c.conn.(*net.UnixConn)
	if len(files) > 0 && !ok {
		return errors.New("this connection cannot carry descriptors")
	}
	data = append(data, '\n')

	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if len(files) > 0 {
		err = peer.Send(unix, data, files)
	} else {
		_, err = c.conn.Write(data)
	}
	if err != nil {
		c.Close()
		return context.Cause(c.ctx)
	}
	return nil
}

// Serve reads until the connection or its context ends. The context is
// cancelled at once; requests in flight may still answer before Serve closes
// the connection and returns. A malformed line is answered, and ends it too.
func (c *Conn) Serve() {
	in := &reader{conn: c.conn, sender: c.options.Sender, memory: c.options.Memory}
	stop := context.AfterFunc(c.ctx, func() { _ = c.conn.SetReadDeadline(time.Now()) })
	defer stop()
	slots := semaphore.NewWeighted(MaxInFlight)

	var err error
	for n := 1; err == nil; n++ {
		if n%linesPerTurn == 0 {
			runtime.Gosched()
		}
		var l line
		if l, err = in.next(); err == nil {
			err = panics.Catch(func() error { return c.receive(in, l, slots) })
		}
	}
	c.cancel(ErrClosed)
	if fault, ok := errors.AsType[*Error](err); ok {
		c.answer(jsontext.Value("null"), nil, fault)
	}
	in.refund(in.charged)
	closeAll(in.files)
	_ = slots.Acquire(context.Background(), MaxInFlight)
	c.conn.Close()
}

var (
	errForeign = &Error{
		Code: Denied, Message: "the message came from a process other than the one that opened this connection",
	}
	errCrowded = &Error{Code: Failed, Message: "too many requests are in flight on this socket"}
	errBusy    = &Error{
		Code: Failed, Message: fmt.Sprintf("this connection is past the limit of %d requests in flight", MaxInFlight),
	}
)

// receive acts on one line. An error ends the connection.
func (c *Conn) receive(in *reader, l line, slots *semaphore.Weighted) error {
	m, fault := parse(l.text)
	var files []*os.File
	if fault == nil {
		files, fault = in.take(m.Files)
	}
	done := func() {
		closeAll(files)
		in.refund(l.charged)
	}
	switch {
	case fault != nil:
		done()
		return fault
	case m.Method == "":
		if !l.foreign {
			c.deliver(m)
		}
	case l.foreign:
		c.answer(m.ID, nil, errForeign)
	case m.ID == nil || m.Method == Handshake:
		c.serve(m, files)
	case !slots.TryAcquire(1):
		c.turnAway(m.ID, errBusy)
	case c.options.Memory != nil && !c.options.Memory.TryAcquire(freeBytes):
		slots.Release(1)
		c.turnAway(m.ID, errCrowded)
	default:
		if c.options.Memory != nil {
			l.charged += freeBytes
		}
		go func() {
			defer slots.Release(1)
			defer done()
			c.serve(m, files)
		}()
		return nil
	}
	done()
	return nil
}

// turnAway answers a request that there is no room for, and slows its sender down.
func (c *Conn) turnAway(id jsontext.Value, fault *Error) {
	c.answer(id, nil, fault)
	time.Sleep(busyPause)
}

func (c *Conn) deliver(m message) {
	if reply := c.forget(string(m.ID)); reply != nil {
		reply <- m
	} else if m.Error != nil && m.ID.Kind() == 'n' {
		c.cancel(m.Error) // the other end's reason for hanging up
	}
}

func (c *Conn) serve(m message, files []*os.File) {
	c.mu.Lock()
	handler := c.handlers[m.Method]
	c.mu.Unlock()
	if handler == nil {
		handler = c.options.Fallback
	}
	if handler == nil {
		c.answer(m.ID, nil, &Error{Code: MethodNotFound, Message: fmt.Sprintf("there is no method %.64q", m.Method)})
		return
	}
	var result jsontext.Value
	err := panics.Catch(func() (err error) {
		result, err = handler(c.ctx, &Request{Method: m.Method, Params: m.Params, Files: files, Notification: m.ID == nil})
		return err
	})
	c.answer(m.ID, result, err)
}

func (c *Conn) answer(id, result jsontext.Value, err error) {
	if id == nil {
		return
	}
	if err == nil {
		err = c.send(message{ID: id, Result: result}, nil)
	}
	if err != nil {
		_ = c.send(message{ID: id, Error: AsError(err)}, nil)
	}
}
