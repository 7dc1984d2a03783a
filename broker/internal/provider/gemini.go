package provider

import (
	"bytes"
	"cmp"
	"slices"
)

// geminiDialect follows Gemini's generateContent. A call comes whole, or on Vertex
// in pieces, each of which says whether another will follow.
type geminiDialect struct {
	*Gate
	open []*geminiCall
}

type geminiCall struct {
	Call
	candidate int
	pieces    []geminiPiece
	args      argument // what the pieces have set
	size      int
	// odd is set if clients might assemble the pieces differently from the gate.
	// The call is then sent whole, as it was judged.
	odd bool
}

// A geminiPiece is one appearance of a call in an event.
type geminiPiece struct {
	*event
	part, call value
}

func (d *geminiDialect) waiting() bool { return len(d.open) > 0 }

func (d *geminiDialect) read(e *event) bool { return d.readChunk(e, e.data) }

func (d *geminiDialect) readChunk(e *event, chunk value) (known bool) {
	var m [3]value
	d.pick(chunk, m[:], "candidates", "usageMetadata", "response")
	for candidate := range d.list(m[0]).Elements() {
		for part := range d.list(d.get(d.get(candidate, "content"), "parts")).Elements() {
			if call := d.either(part, "functionCall", "function_call"); filled(call) {
				d.extend(d.index(d.get(candidate, "index")), geminiPiece{e, part, call})
			}
		}
	}
	d.count(chunk, m[1])
	wrapped := filled(m[2]) && d.readChunk(e, m[2]) // Code Assist has an envelope
	return wrapped || present(m[0])
}

func (d *geminiDialect) extend(candidate int, p geminiPiece) {
	id, name, whole := d.text(d.get(p.call, "id")), d.text(d.get(p.call, "name")), argumentsOf(d.get(p.call, "args"))
	i := slices.IndexFunc(d.open, func(c *geminiCall) bool { return c.candidate == candidate })
	switch {
	case i < 0 && name == "" && !hasContent(p.call):
		return // an end of nothing
	case i < 0 && name == "":
		d.fail("a piece of input belongs to no open tool call")
		return
	case i < 0:
		i, d.open = len(d.open), append(d.open, &geminiCall{Call: Call{ID: id, Tool: name}, candidate: candidate})
	case name != "" && name != d.open[i].Tool, id != "" && d.open[i].ID != "" && id != d.open[i].ID:
		d.open[i].odd = true // the next call has begun, and this one was never ended
		d.settle(i)
		d.extend(candidate, p)
		return
	case name != "":
		d.open[i].odd = true // some clients take a name for a new call
	}
	c, more := d.open[i], isTrue(d.either(p.call, "willContinue", "will_continue"))
	c.ID, c.pieces = cmp.Or(c.ID, id), append(c.pieces, p)
	if string(orNoArguments(whole)) != "{}" {
		c.Input, c.odd = whole, c.odd || more || len(c.pieces) > 1
	}
	for piece := range d.list(d.either(p.call, "partialArgs", "partial_args")).Elements() {
		c.size += len(piece.Bytes())
		d.checkSize(c.size)
		continues := d.setArgument(c, piece)
		c.odd = c.odd || (continues && !more)
		more = more || (continues && !present(p.call.Get("willContinue")))
	}
	if !more {
		d.settle(i)
	}
}

// settle has an open call decided. The first part's thought signature stays where it is.
func (d *geminiDialect) settle(i int) {
	c := d.open[i]
	d.open = slices.Delete(d.open, i, i+1)
	if c.Input == nil {
		c.Input = c.args.appendJSON(nil)
	} else if c.args.children != nil {
		c.odd = true
	}
	r := d.judge(c.Call)
	if !r.changed && !c.odd {
		return
	}
	for _, p := range c.pieces[1:] {
		p.remove(p.call)
		p.set(p.part, "text", `""`)
	}
	first, id := c.pieces[0], ""
	if r.ID != "" {
		id = `"id":` + quote(r.ID) + ","
	}
	if r.notice != "" {
		first.remove(first.call)
		first.set(first.part, "text", quote(r.notice))
		return
	}
	first.swap(first.call, `{`+id+`"name":`+quote(r.Tool)+`,"args":`+string(bytes.TrimSpace(r.Input))+`}`)
}

// finish drops the calls that never ended.
func (d *geminiDialect) finish() {
	for _, c := range d.open {
		for _, p := range c.pieces {
			p.remove(p.call)
			p.set(p.part, "text", `""`)
		}
	}
	d.open = nil
}
