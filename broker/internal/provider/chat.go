package provider

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"agentctl/broker/rawjson"
)

// chatDialect follows OpenAI's Chat Completions, and Ollama's own chat, whose
// reply is one bare choice. Nothing marks the end of a streamed call, and calls
// may interleave, so a choice's calls are whole when the choice finishes.
type chatDialect struct {
	*Gate
	choices []*choice // those that have had a call
}

type choice struct {
	index   int
	calls   []*chatCall
	settled int // how many of them have been decided
	removed int // how many of those became text
}

type chatCall struct {
	Call
	index  int // -1 for the older function_call
	custom bool
	shared bool // another call has the same index
	pieces []chatPiece
}

// A chatPiece is one appearance of a call in an event.
type chatPiece struct {
	*event
	holder  value // the delta or message
	list    value // its tool_calls
	element value // in that list, or else the same as body
	body    value // what has the name and the input
}

func (d *chatDialect) waiting() bool {
	return slices.ContainsFunc(d.choices, func(c *choice) bool { return c.settled < len(c.calls) })
}

func (d *chatDialect) read(e *event) bool {
	var m [4]value
	d.pick(e.data, m[:], "choices", "usage", "message", "error")
	choices, usage, message, failure := m[0], m[1], m[2], m[3]
	for c := range d.list(choices).Elements() {
		d.readChoice(e, c)
	}
	d.count(e.data, usage)
	if message.Kind() == rawjson.Object {
		d.whole(e, message, value{})
		d.count(e.data, e.data)
		return true
	}
	if filled(failure) {
		d.finish()
	}
	return present(choices)
}

func (d *chatDialect) readChoice(e *event, v value) {
	var m [4]value
	d.pick(v, m[:], "index", "delta", "message", "finish_reason")
	index, delta, message, finish := d.index(m[0]), m[1], m[2], m[3]
	at := slices.IndexFunc(d.choices, func(c *choice) bool { return c.index == index })
	for _, p := range d.piecesOf(e, delta) {
		if at < 0 {
			at, d.choices = len(d.choices), append(d.choices, &choice{index: index})
		}
		d.extend(d.choices[at], p)
	}
	if at >= 0 && finish.Text() != "" {
		d.settle(d.choices[at], finish, e, d.judge)
	}
	if filled(message) {
		d.whole(e, message, finish)
	}
}

// whole gates a message that comes in one piece.
func (d *chatDialect) whole(e *event, message, finish value) {
	var c choice
	for i, p := range d.piecesOf(e, message) {
		call := &chatCall{index: i}
		d.add(call, p)
		c.calls = append(c.calls, call)
	}
	if len(c.calls) > 0 {
		d.settle(&c, finish, e, d.summary())
	}
}

func (d *chatDialect) piecesOf(e *event, holder value) (pieces []chatPiece) {
	var m [2]value
	d.pick(holder, m[:], "tool_calls", "function_call")
	for element := range d.list(m[0]).Elements() {
		pieces = append(pieces, chatPiece{e, holder, m[0], element, d.chatBody(element)})
	}
	if hasContent(m[1]) {
		pieces = append(pieces, chatPiece{e, holder, value{}, m[1], m[1]})
	}
	return pieces
}

// chatBody returns what has the name and the input, in an element of tool_calls.
func (r *reader) chatBody(element value) value {
	function, custom := r.get(element, "function"), r.get(element, "custom")
	switch {
	case hasContent(function) && hasContent(custom):
		r.fail("a tool call is of two kinds at once")
	case hasContent(custom), filled(custom) && !filled(function):
		return custom
	}
	return function
}

// extend adds a streamed piece to its call. Some servers give every call the
// index 0, so a new ID starts a new call.
func (d *chatDialect) extend(c *choice, p chatPiece) {
	index, id := -1, d.text(d.get(p.element, "id"))
	if present(p.list) {
		index = d.index(d.get(p.element, "index"))
	}
	call := &chatCall{index: index}
	for i, earlier := range slices.Backward(c.calls) {
		if earlier.index != index {
			continue
		}
		if id != "" && id != earlier.ID && earlier.ID != "" {
			earlier.shared, call.shared = true, true
			d.checkShared(earlier)
			break
		}
		if i < c.settled {
			d.fail("a tool call goes on after its end")
		}
		d.add(earlier, p)
		return
	}
	if id != "" && slices.ContainsFunc(c.calls, func(other *chatCall) bool { return other.ID == id }) {
		d.fail("two tool calls have one ID")
	}
	d.add(call, p)
	c.calls = append(c.calls, call)
}

// checkShared makes sure that a client which joins calls of one index cannot
// get the name of one with the input of another.
func (d *chatDialect) checkShared(call *chatCall) {
	if _, err := rawjson.Parse(call.Input); call.shared && (err != nil || call.custom) {
		d.fail("two tool calls have one index")
	}
}

func (d *chatDialect) add(call *chatCall, p chatPiece) {
	call.pieces = append(call.pieces, p)
	call.ID = cmp.Or(call.ID, d.text(d.get(p.element, "id")))
	if !filled(p.body) || (p.body.Kind() == rawjson.Object && !hasContent(p.body)) {
		return
	}
	custom := p.body.Span == p.element.Get("custom").Span
	name := d.text(d.get(p.body, "name"))
	switch {
	case call.Tool == "": // this piece may be the first to name it
	case name != "" && name != call.Tool:
		d.fail("a tool call has two names")
	case custom != call.custom:
		d.fail("a tool call is of two kinds at once")
	}
	call.Tool, call.custom = cmp.Or(call.Tool, name), custom
	call.Input = append(call.Input, argumentsOf(d.get(p.body, call.inputName()))...)
	d.checkSize(len(call.Input))
}

func (c *chatCall) inputName() string {
	if c.custom {
		return "input"
	}
	return "arguments"
}

// settle has a choice's new calls decided, and rewrites their pieces. finish
// is the reason that e gives for the end of the choice.
func (d *chatDialect) settle(c *choice, finish value, e *event, judge func(Call) ruling) {
	notices := map[*event]map[value]string{}
	for _, call := range c.calls[c.settled:] {
		d.checkShared(call)
		proposed := call.Call
		if call.custom {
			proposed.Input = []byte(quote(string(call.Input)))
		}
		r := judge(proposed)
		if r.notice != "" {
			first := call.pieces[0]
			if notices[first.event] == nil {
				notices[first.event] = map[value]string{}
			}
			notices[first.event][first.holder] += "\n\n" + r.notice
			call.remove()
			c.removed++
			continue
		}
		if r.changed {
			call.rewrite(r)
		}
		call.renumber(c.removed)
	}
	c.settled = len(c.calls)
	for event, holders := range notices {
		for holder, text := range holders {
			event.set(holder, "content", quote(holder.Get("content").Text()+text))
		}
	}
	if c.removed == len(c.calls) && (finish.Is("tool_calls") || finish.Is("function_call")) {
		e.swap(finish, `"stop"`)
	}
}

// rewrite puts the whole input in the first piece that can take it.
func (c *chatCall) rewrite(r ruling) {
	input := string(r.Input)
	if c.custom {
		input = textOf(r.Input)
	}
	for _, p := range c.pieces {
		if p.body.Kind() != rawjson.Object {
			p.remove(p.body)
			continue
		}
		if !hasContent(p.body) {
			continue
		}
		if p.body.Get("name").Text() != "" {
			p.set(p.body, "name", quote(r.Tool))
		}
		wasObject := p.body.Get(c.inputName()).Kind() == rawjson.Object
		if wasObject && strings.HasPrefix(input, "{") && !c.custom {
			p.set(p.body, c.inputName(), input)
		} else {
			p.set(p.body, c.inputName(), quote(input))
		}
		input = ""
	}
}

// remove takes the call out, and with it any list that is then empty.
func (c *chatCall) remove() {
	for _, p := range c.pieces {
		p.remove(p.element)
		empty := true
		for element := range p.list.Elements() {
			empty = empty && p.edits[element.Start].remove
		}
		if empty {
			p.remove(p.list)
		}
	}
}

// renumber closes the gap left by calls that were removed: clients use the
// index as a position in a list.
func (c *chatCall) renumber(removed int) {
	for _, p := range c.pieces {
		if index := p.element.Get("index"); removed > 0 && present(index) && !c.shared {
			p.swap(index, strconv.Itoa(max(c.index-removed, 0)))
		}
	}
}

func (d *chatDialect) finish() {
	for _, c := range d.choices {
		d.settle(c, value{}, nil, d.judge)
	}
}
