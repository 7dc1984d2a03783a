package provider

import (
	"fmt"
	"slices"
)

// messagesDialect follows Anthropic's Messages API. It goes by the members
// that an event has, since clients differ on whether its name or its type counts.
type messagesDialect struct {
	*Gate
	open []*toolUse

	next      int  // the index that the next block should have
	irregular bool // some block had another, so clients may number blocks differently
	afterCall int  // one more than the index of the latest call
	serverUse int  // one more than the index of an open block of a hosted tool

	kept, noticed bool // some call was sent; some call became text
}

// A toolUse is a streamed call.
type toolUse struct {
	index  int
	events []*event
	block  value
	input  []byte
	// odd is set if clients might assemble the events differently from the gate.
	// The call is then sent in the regular form, as it was judged.
	odd bool
}

func (d *messagesDialect) waiting() bool { return len(d.open) > 0 }

func (d *messagesDialect) read(e *event) bool {
	var m [6]value
	d.pick(e.data, m[:], "type", "index", "delta", "content_block", "message", "content")
	kind, index, delta, block, message, content := m[0], m[1], m[2], m[3], m[4], m[5]
	var dm [2]value
	d.pick(delta, dm[:], "partial_json", "stop_reason")
	piece, stopReason := dm[0], dm[1]

	shapes := 0
	for _, v := range []value{delta, block, message, content} {
		if filled(v) {
			shapes++
		}
	}
	switch {
	case shapes > 1:
		d.fail("an event is of two kinds at once")
	case filled(block):
		d.start(e, d.index(index), block)
	case present(piece):
		d.extend(e, d.index(index), delta, piece)
	case filled(message):
		d.whole(e, message)
	case filled(content):
		d.whole(e, e.data)
	case kind.Is("content_block_stop"), !present(kind) && e.name == "content_block_stop":
		d.stop(e, d.index(index))
		return shapes > 0
	case kind.Is("message_delta") || kind.Is("message_stop") || kind.Is("error"):
		d.finish()
		d.endTurn(e, stopReason)
		d.count(e.data, e.data.Get("usage"))
		return false
	}
	return shapes > 0
}

func (d *messagesDialect) start(e *event, index int, block value) {
	if index < d.afterCall {
		d.fail("a block takes the place of a tool call")
	}
	d.irregular, d.next = d.irregular || index != d.next, index+1
	switch kind := d.get(block, "type"); {
	case isToolUse(kind.Text()):
		call := &toolUse{index: index, block: block}
		call.add(e, "content_block_start")
		d.open, d.afterCall = append(d.open, call), index+1
	case present(d.get(block, "input")):
		d.serverUse = index + 1
	}
}

func (c *toolUse) add(e *event, kind string) {
	c.events = append(c.events, e)
	c.odd = c.odd || !regular(e, c.events[0], kind)
}

// regular reports whether e, of a call that began with first, says plainly what it is.
func regular(e, first *event, kind string) bool {
	switch {
	case !e.data.Get("type").Is(kind):
		return false
	case first.name == "": // a stream without names
		return e.name == ""
	}
	return e.name == kind
}

func (d *messagesDialect) find(index int) int {
	return slices.IndexFunc(d.open, func(c *toolUse) bool { return c.index == index })
}

func (d *messagesDialect) extend(e *event, index int, delta, piece value) {
	i := d.find(index)
	switch {
	case i < 0 && d.serverUse != index+1:
		d.fail("a piece of input belongs to no open tool call")
	case i < 0 && d.irregular && d.afterCall > 0:
		d.fail("a piece of a hosted tool's input could be taken for a call's")
	case i < 0: // the provider runs that tool itself
	case d.irregular && d.next != index+1:
		d.fail("a piece of input could be taken for another block's")
	default:
		call := d.open[i]
		call.add(e, "content_block_delta")
		call.odd = call.odd || !d.get(delta, "type").Is("input_json_delta") || !filled(e.data.Get("index"))
		call.input = append(call.input, d.text(piece)...)
		d.checkSize(len(call.input))
	}
}

func (d *messagesDialect) stop(e *event, index int) {
	i := d.find(index)
	if i < 0 {
		return
	}
	call := d.open[i]
	d.open = slices.Delete(d.open, i, i+1)
	call.add(e, "content_block_stop")
	proposed := d.callOf(call.block)
	if len(call.input) > 0 {
		call.odd = call.odd || string(orNoArguments(proposed.Input)) != "{}"
		proposed.Input = call.input
	}
	r := d.rule(proposed)
	if !r.changed && !call.odd {
		return
	}
	first := call.events[0]
	block, delta := `{"type":"text","text":""}`, `"text_delta","text":`+quote(r.notice)
	if r.notice == "" {
		first.set(call.block, "name", quote(r.Tool))
		first.set(call.block, "input", "{}")
		block, delta = string(first.appendJSON(nil, call.block)), `"input_json_delta","partial_json":`+quote(string(r.Input))
	}
	drop(call.events)
	first.replace(
		fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block),
		fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":%s}}`, index, delta),
		fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index))
}

func drop(events []*event) {
	for _, e := range events {
		e.replace()
	}
}

// finish drops the calls that never ended.
func (d *messagesDialect) finish() {
	for _, call := range d.open {
		drop(call.events)
		d.noticed = true
	}
	d.open = nil
}

// whole gates a message that comes in one piece.
func (d *messagesDialect) whole(e *event, message value) {
	for block := range d.list(d.get(message, "content")).Elements() {
		d.next++
		if !isToolUse(d.get(block, "type").Text()) {
			continue
		}
		d.afterCall = d.next
		switch r := d.rule(d.callOf(block)); {
		case r.notice != "":
			e.swap(block, `{"type":"text","text":`+quote(r.notice)+`}`)
		case r.changed:
			e.set(block, "name", quote(r.Tool))
			e.set(block, "input", string(r.Input))
		}
	}
	d.endTurn(e, message.Get("stop_reason"))
	d.count(message, message.Get("usage"))
}

func (d *messagesDialect) callOf(block value) Call {
	return Call{d.text(d.get(block, "id")), d.text(d.get(block, "name")), argumentsOf(d.get(block, "input"))}
}

func (d *messagesDialect) rule(c Call) ruling {
	r := d.judge(c)
	d.kept, d.noticed = d.kept || r.notice == "", d.noticed || r.notice != ""
	return r
}

// endTurn corrects the stop reason if no call is left. Claude Code would
// otherwise ask the model to try again.
func (d *messagesDialect) endTurn(e *event, stopReason value) {
	if d.noticed && !d.kept && stopReason.Is("tool_use") {
		e.swap(stopReason, `"end_turn"`)
	}
}
