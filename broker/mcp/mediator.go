// Package mcp stands between an MCP client and a server, on any transport. It
// has each tools/call and resources/read decided before it is forwarded, reports
// the tools that the server lists, and leaves every other message as it is.
package mcp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"agentctl/broker/api"
	"agentctl/broker/rawjson"
)

const (
	// MaxBatch is how many messages one batch can hold.
	MaxBatch = 1024
	// MaxHeld is how many messages to one server can be waiting for a person.
	MaxHeld = 64
	// maxOpen is how many unanswered requests are remembered.
	maxOpen = 4096
)

var (
	errCancelled = errors.New("the client cancelled it")
	errCrowded   = fmt.Errorf("this server is at the limit of %d calls waiting for approval", MaxHeld)

	byteOrderMark = []byte("\xef\xbb\xbf")
)

// A Judge is the decision path, as one server's calls reach it.
type Judge interface {
	// Decide returns the words of a denial, or "" if the call may go ahead. If it
	// has to wait for a person it calls held, and then gives up when ctx ends.
	// It does not call held after it has returned.
	Decide(ctx context.Context, call api.MCPCall, held func()) (denial string)
	// Pin is told of tools before the client is.
	Pin(tools []api.MCPTool) error
}

// A Mediator stands in front of one server. It is safe for concurrent use.
type Mediator struct {
	Judge Judge

	mu   sync.Mutex
	held []*hold
	// resumable are the calls that the server has asked to be sent again.
	resumable []string
}

// A hold is a message that is waiting for a person.
type hold struct {
	waits   bool
	session string
	ids     []string
	cancel  context.CancelCauseFunc
}

// A Channel is a way to the server on which replies come back: a pair of pipes, a
// WebSocket, an event stream or one HTTP exchange. It is safe for concurrent use.
type Channel struct {
	mediator *Mediator
	session  string

	mu     sync.Mutex
	open   map[string]request
	closed error
}

// A request has been forwarded, and not answered.
type request struct {
	id   []byte
	call string // its key, if it is a call
}

// Open returns a new Channel. Those of one session can cancel each other's calls.
func (m *Mediator) Open(session string) *Channel {
	return &Channel{mediator: m, session: session, open: map[string]request{}}
}

// A Verdict says what becomes of a client's message. It may be neither forwarded
// nor answered, as a denied notification and a cancelled request are not.
type Verdict struct {
	Forward bool
	// Reply is for the client, and is one line.
	Reply []byte
	// Unreadable says that the message itself was at fault.
	Unreadable bool
}

// FromClient decides a message, or a batch: that goes whole or not at all. If
// the decision has to wait for a person it calls held, once, so that the caller
// can go on to later messages.
func (c *Channel) FromClient(ctx context.Context, data []byte, held func()) Verdict {
	messages, batch, err := read(bytes.TrimPrefix(data, byteOrderMark))
	if err != nil {
		return c.unreadable(ctx, Skim(data), err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	waiting := &hold{session: c.session, cancel: cancel}
	c.mediator.keep(waiting, messages) // from the start, or a cancellation could come just before it waits
	defer c.mediator.release(waiting)
	wait := sync.OnceFunc(func() {
		c.mediator.beginWait(waiting)
		held()
	})
	for i := range messages {
		m := &messages[i]
		if m.cancels.Kind() != rawjson.Missing {
			c.answered(m.cancels)
			c.mediator.cancel(c.session, idKey(m.cancels))
		}
		denial := c.mediator.decide(ctx, m, wait)
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, errCancelled) && !batch:
			return Verdict{}
		case cause != nil:
			denial = "agentctl did not forward this: " + cause.Error()
		}
		if denial != "" {
			return refuse(messages, batch, i, denial)
		}
	}
	if err := c.expect(messages); err != nil {
		return refuse(messages, batch, -1, "agentctl: "+err.Error())
	}
	return Verdict{Forward: true}
}

// Oversized refuses a client's message that was too large to hold.
func (c *Channel) Oversized(ctx context.Context, skimmed *Skimmer) Verdict {
	return c.unreadable(ctx, skimmed, ErrTooLarge)
}

func (c *Channel) unreadable(ctx context.Context, skimmed *Skimmer, fault error) Verdict {
	denial := c.mediator.Judge.Decide(ctx, api.MCPCall{Unreadable: fault.Error()}, func() {})
	code := codeParse
	if errors.Is(fault, ErrTooLarge) {
		code, denial = codeInvalid, "agentctl: "+fault.Error()
	}
	switch {
	case denial == "":
		return Verdict{Forward: true} // the run only observes
	case !skimmed.hasMethod: // any ID is that of a request of the server's
		skimmed.id = nil
	}
	return Verdict{Reply: errorReply(skimmed.id, code, denial), Unreadable: true}
}

// refuse answers every request among messages. The one at index denied is the cause.
func refuse(messages []message, batch bool, denied int, denial string) (v Verdict) {
	var replies [][]byte
	for i := range messages {
		m, text := &messages[i], denial
		if denied >= 0 && i != denied {
			text = "this was not forwarded, because another message of its batch was refused: " + denial
		}
		if m.isRequest() {
			replies = append(replies, m.refusal(text))
		} else if m.fault != nil {
			replies = append(replies, errorReply(nil, codeInvalid, text))
		}
	}
	if replies == nil {
		return Verdict{}
	}
	v.Reply = bytes.Join(replies, []byte(","))
	if batch {
		v.Reply = slices.Concat([]byte("["), v.Reply, []byte("]"))
	}
	v.Unreadable = !batch && messages[0].fault != nil && !messages[0].isRequest()
	return v
}

func (m *Mediator) decide(ctx context.Context, msg *message, held func()) (denial string) {
	switch {
	case msg.fault != nil:
		return m.Judge.Decide(ctx, api.MCPCall{Unreadable: msg.fault.Error()}, held)
	case msg.call == nil:
		return ""
	}
	sum := sha256.Sum256(msg.call.Arguments) // a client sends the same bytes again
	msg.key = string(sum[:]) + msg.call.Tool
	msg.call.Resumes = m.resume(msg.key)
	return m.Judge.Decide(ctx, *msg.call, held)
}

func (m *Mediator) resume(key string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.Index(m.resumable, key)
	if i >= 0 {
		m.resumable = slices.Delete(m.resumable, i, i+1)
	}
	return i >= 0
}

func (m *Mediator) suspend(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resumable = append(m.resumable[max(0, len(m.resumable)+1-MaxHeld):], key)
}

func (m *Mediator) keep(h *hold, messages []message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range messages {
		h.ids = append(h.ids, idKey(messages[i].id))
	}
	m.held = append(m.held, h)
}

// beginWait counts a hold as waiting for a person, or cancels it if too many do.
func (m *Mediator) beginWait(h *hold) {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := 0
	for _, other := range m.held {
		if other.waits {
			waiting++
		}
	}
	h.waits = waiting < MaxHeld
	if !h.waits {
		h.cancel(errCrowded)
	}
}

func (m *Mediator) release(h *hold) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = slices.DeleteFunc(m.held, func(other *hold) bool { return other == h })
}

func (m *Mediator) cancel(session, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, h := range m.held {
		if h.session == session && slices.Contains(h.ids, id) {
			h.cancel(errCancelled)
		}
	}
}

// expect remembers the requests that are about to be forwarded.
func (c *Channel) expect(messages []message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range messages {
		m := &messages[i]
		if c.closed != nil || !m.isRequest() || len(c.open) >= maxOpen {
			continue
		}
		c.open[idKey(m.id)] = request{id: bytes.Clone(m.id.Bytes()), call: m.key}
	}
	return c.closed
}

func (c *Channel) answered(id rawjson.Value) request {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := idKey(id)
	r := c.open[key]
	delete(c.open, key)
	return r
}

// FromServer looks at a server's message. An error means that the client must
// not see it, and should be sent Withheld instead.
func (c *Channel) FromServer(data []byte) error {
	if len(data) > MaxMessage {
		return ErrTooLarge
	}
	root, err := rawjson.Parse(bytes.TrimPrefix(data, byteOrderMark))
	if err != nil {
		// Stray output does no harm, unless a more lenient parser might find a listing in it.
		if Skim(data).id != nil && (bytes.Contains(data, []byte(`"tools"`)) || bytes.Contains(data, []byte(`\u00`))) {
			return err
		}
		return nil
	}
	replies := []rawjson.Value{root}
	if root.Kind() == rawjson.Array {
		replies = slices.Collect(root.Elements())
	}
	for _, reply := range replies {
		if tools := listed(reply); len(tools) > 0 {
			if err := c.mediator.Judge.Pin(tools); err != nil {
				return err
			}
		}
		if reply.Get("method").Kind() == rawjson.String {
			continue
		}
		if r := c.answered(reply.Get("id")); r.call != "" && reply.Get("result").Get("resultType").Is("input_required") {
			c.mediator.suspend(r.call)
		}
	}
	return nil
}

// Withheld returns the error that takes the place of a server's message, or nil
// if it answered no request.
func (c *Channel) Withheld(skimmed *Skimmer, why error) []byte {
	id, err := rawjson.Parse(skimmed.id)
	if err != nil || skimmed.hasMethod {
		return nil
	}
	c.answered(id)
	return errorReply(skimmed.id, codeInternal, "agentctl withheld the server's reply: "+why.Error())
}

// Resend says that the server has turned the open requests away, to be sent again
// to another address or with a credential. Their decisions hold for that.
func (c *Channel) Resend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.open {
		if r.call != "" {
			c.mediator.suspend(r.call)
		}
	}
	clear(c.open)
}

// Close returns an error reply for each request that is still unanswered, and has
// later ones refused.
func (c *Channel) Close(why error) (replies [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(c.open)) {
		replies = append(replies, errorReply(c.open[key].id, codeInternal, "agentctl: "+why.Error()))
	}
	clear(c.open)
	c.closed = why
	return replies
}
