package provider

import "slices"

// blockDialect follows the formats that stream a call as a start, pieces of its
// input and a stop. What they tell in one piece is found by its shape.
type blockDialect struct {
	*Gate
	grammar func(r *reader, e *event) blockEvent
	open    []*block
}

// A blockEvent is what a grammar makes of one event. At most one of call, piece and stops is set.
type blockEvent struct {
	index value
	call  value // what has the name, in the event that starts a call
	id    value
	input value // that the start already has
	piece value
	stops bool
	// plain is set if the event's name and type say what its members do.
	plain bool
	// pieceEvent makes an event with input for the call that starts.
	pieceEvent func(index int, quoted string) written
}

// A block is a streamed call.
type block struct {
	blockEvent // its start
	at         int
	events     []*event
	pieces     []byte
	// odd is set if clients might assemble the events differently from the gate.
	// The call is then sent in the regular form, as it was judged.
	odd bool
}

func (d *blockDialect) waiting() bool { return len(d.open) > 0 }

func (d *blockDialect) read(e *event) bool {
	b := d.grammar(&d.reader, e)
	at := d.index(b.index)
	i := slices.IndexFunc(d.open, func(open *block) bool { return open.at == at })
	for _, other := range d.open { // some clients ignore the index
		other.odd = other.odd || other.at != at || !b.plain || !filled(b.index)
	}
	switch {
	case filled(b.call) && (i >= 0 || present(b.piece)):
		d.fail("a block takes the place of a tool call")
	case filled(b.call):
		d.open = append(d.open, &block{blockEvent: b, at: at, events: []*event{e}, odd: !b.plain || len(d.open) > 0})
	case present(b.piece) && i < 0:
		d.fail("a piece of input belongs to no open tool call")
	case present(b.piece):
		call := d.open[i]
		call.events, call.pieces = append(call.events, e), append(call.pieces, d.text(b.piece)...)
		d.checkSize(len(call.pieces))
	case b.stops && i >= 0:
		call := d.open[i]
		d.open = slices.Delete(d.open, i, i+1)
		d.countAnywhere(e.data)
		d.settle(call, e)
	default:
		d.gateShapes(e)
	}
	return true
}

func (d *blockDialect) settle(call *block, stop *event) {
	proposed := Call{d.text(call.id), d.text(d.get(call.call, "name")), argumentsOf(call.input)}
	if len(call.pieces) > 0 {
		call.odd = call.odd || string(orNoArguments(proposed.Input)) != "{}"
		proposed.Input = call.pieces
	}
	d.callsOnly = true
	r := d.judge(proposed)
	if !r.changed && !call.odd {
		return
	}
	first := call.events[0]
	drop(append(call.events[1:], stop))
	first.set(call.call, "name", quote(r.Tool))
	if present(call.input) && len(call.pieces) == 0 {
		first.swap(call.input, string(r.Input))
	} else {
		if present(call.input) {
			first.swap(call.input, "{}")
		}
		first.after = append(first.after, call.pieceEvent(call.at, quote(string(r.Input))))
	}
	first.after = append(first.after, written{stop.name, string(stop.data.Bytes())})
}

// finish drops the calls that never ended.
func (d *blockDialect) finish() {
	for _, call := range d.open {
		drop(call.events)
	}
	d.open = nil
}
