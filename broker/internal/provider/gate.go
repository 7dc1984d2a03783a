package provider

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/rawjson"
)

// The limits on a reply, in bytes.
const (
	MaxCall  = 16 << 20  // the input of one tool call
	MaxEvent = 64 << 20  // one event, or a reply that is not streamed
	MaxHeld  = 256 << 20 // the events that wait for a call to be whole
)

// keepAliveInterval is how long a client hears nothing while a call is held.
const keepAliveInterval = 5 * time.Second

// ErrCut reports a reply that broke off. Nothing is known to be wrong with it,
// so the client should see a broken connection and try again.
var ErrCut = errors.New("the provider's reply broke off")

// A Call is one whole tool call that a model proposed.
type Call struct {
	ID   string // empty if the format gave it none
	Tool string
	// Input is the call's arguments as the model wrote them, which should be a
	// JSON object. Free text, such as a patch or a script, is a JSON string.
	Input []byte
}

// A Verdict is the answer about one call. The zero Verdict denies.
type Verdict struct {
	Allow        bool
	Rule, Reason string // what the model is told of a denial
	Input        []byte // if not nil, replaces the input of an allowed call
}

// A Gate passes one reply, or one WebSocket's messages, on to a client. Each
// tool call is held until it is whole and has been decided. With nothing to
// deny or restore, the client receives the provider's own bytes.
type Gate struct {
	// Observe makes the gate pass everything on at once and unchanged. Calls are
	// still put to decide, for as long as the reply can be read.
	Observe bool
	// Last, if set, writes in place of dst the bytes that end a reply which Copy
	// has read without fault.
	Last func([]byte) error
	// Asked is the request that is being answered, as far as it is known.
	Asked Request

	reader
	endpoint Endpoint
	client   client
	decide   func(Call) Verdict
	dialect  dialect
	usage    action.Usage
	rulings  []ruling
	// callsOnly is set where text cannot take the place of a call.
	callsOnly bool

	held      []*event
	heldBytes int
	out       output
	interval  time.Duration
	quiet     time.Time // since when the client has heard nothing of held events
}

// A dialect follows the replies of one format.
type dialect interface {
	// read has the calls that e completes decided, and edits e and the held
	// events to suit. It reports whether e has a shape that it knows.
	read(e *event) bool
	// waiting reports whether a call has begun and is not yet whole.
	waiting() bool
	// finish settles such calls when no more of them can come.
	finish()
}

// An output takes events to the client.
type output interface {
	send([]byte)
	flush()
	keepAlive()
}

// NewGate returns a gate for the client that sent userAgent. The gate calls
// decide once for each call, in order, and decide may take minutes.
func (e Endpoint) NewGate(userAgent string, decide func(Call) Verdict) *Gate {
	g := &Gate{endpoint: e, client: clientOf(userAgent), decide: decide, interval: keepAliveInterval}
	g.dialect = e.format.dialect(g)
	if e.stored && e.format != &cohere {
		g.dialect = &shapeDialect{Gate: g}
	}
	return g
}

// pass takes in one event, and reports whether the gate keeps it.
func (g *Gate) pass(e *event) (kept bool) {
	switch {
	case e.done:
		g.dialect.finish()
	case present(e.data) && !g.dialect.read(e) && holdsCall(e.data):
		g.fail("%w", errUngated)
	}
	if g.err != nil {
		return false
	}
	if !g.dialect.waiting() {
		g.release()
		e.emit(g.out.send)
		return false
	}
	if len(g.held) == 0 {
		g.quiet = time.Now()
	} else if time.Since(g.quiet) >= g.interval {
		g.out.keepAlive()
		g.quiet = time.Now()
	}
	const overhead = 200 // of the event itself, so that tiny ones count too
	g.heldBytes += len(e.raw) + overhead
	if g.heldBytes > MaxHeld {
		g.fail("a tool call's events are over the limit of %d MiB", MaxHeld>>20)
	}
	g.held = append(g.held, e)
	return true
}

func (g *Gate) release() {
	for _, e := range g.held {
		e.emit(g.out.send)
	}
	g.held, g.heldBytes = nil, 0
}

// A ruling says what the client gets for a proposed call.
type ruling struct {
	proposed Call
	Call            // what is sent, unless there is a notice
	changed  bool   // it differs from what was proposed
	notice   string // text that is sent in place of any call
}

// judge has a call decided. Input that is empty stands for no arguments.
func (g *Gate) judge(c Call) ruling {
	c.Input = orNoArguments(c.Input)
	g.checkSize(len(c.Input))
	if g.err != nil {
		return ruling{Call: c} // the event will not be sent
	}
	v := g.await(c)
	if v.Allow && !rawjson.Unambiguous(c.Input) {
		v = Verdict{Rule: "unreadable-input", Reason: "the input is not valid JSON, or repeats a key"}
	}
	r := ruling{proposed: c, Call: c}
	switch {
	case !v.Allow:
		r.changed = true
		r.Call, r.notice = g.substitute(c, v)
	case v.Input != nil && !bytes.Equal(v.Input, c.Input):
		r.changed, r.Input = true, v.Input
	}
	g.rulings = append(g.rulings, r)
	return r
}

// orNoArguments returns a copy of input, or {} if it is blank.
func orNoArguments(input []byte) []byte {
	if len(bytes.TrimSpace(input)) == 0 {
		return []byte("{}")
	}
	return bytes.Clone(input)
}

func (g *Gate) checkSize(input int) {
	if input > MaxCall {
		g.fail("a tool call is over the limit of %d MiB", MaxCall>>20)
	}
}

// summary returns a judge for a list of calls that may repeat earlier ones.
// Each earlier ruling answers for one exact repeat; the rest are decided.
func (g *Gate) summary() func(Call) ruling {
	earlier := slices.Clone(g.rulings)
	return func(c Call) ruling {
		input := orNoArguments(c.Input)
		i := slices.IndexFunc(earlier, func(r ruling) bool {
			return r.proposed.ID == c.ID && r.proposed.Tool == c.Tool && bytes.Equal(r.proposed.Input, input)
		})
		if i < 0 {
			return g.judge(c)
		}
		r := earlier[i]
		earlier = slices.Delete(earlier, i, i+1)
		return r
	}
}

// await sends the text so far, and keeps the client waiting until decide returns.
func (g *Gate) await(c Call) Verdict {
	g.out.flush()
	decided := make(chan struct{})
	var pulse sync.WaitGroup
	defer pulse.Wait()
	defer close(decided)
	pulse.Go(func() {
		for tick := time.Tick(g.interval); ; {
			select {
			case <-decided:
				return
			case <-tick:
				g.out.keepAlive()
			}
		}
	})
	return g.decide(c)
}
