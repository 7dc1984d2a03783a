package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentctl/broker/rawjson"
)

// responsesDialect follows OpenAI's Responses API. A streamed call is told up
// to four times: in pieces, as whole input, as a finished item, and in the
// final response. The finished item is judged, and the rest must agree with it.
type responsesDialect struct {
	*Gate
	open []*openItem
}

// An openItem is the events of a call that is not yet finished.
type openItem struct {
	index  string // its output_index
	id     string
	events []*event
}

// inputEvents are the prefixes of the types of events that carry a call's input.
var inputEvents = []string{
	"response.function_call_arguments.", "response.custom_tool_call_input.",
	"response.shell_call_command.", "response.apply_patch_call_operation_diff.",
}

// endings are the types of the events that end a response.
var endings = []string{"response.completed", "response.incomplete", "response.failed", "response.done", "error"}

func (d *responsesDialect) waiting() bool { return len(d.open) > 0 }

func (d *responsesDialect) read(e *event) bool {
	var m [4]value
	d.pick(e.data, m[:], "type", "item", "response", "output")
	kind, item, response, output := e.name, m[1], m[2], m[3]
	if m[0].Kind() == rawjson.String {
		kind = m[0].Text()
	}
	carries := func(prefix string) bool {
		return strings.HasPrefix(kind, prefix) || strings.HasPrefix(e.name, prefix)
	}
	isCall := d.isCall(item)
	switch isInput := slices.ContainsFunc(inputEvents, carries); {
	case (isCall || isInput) && (filled(response) || filled(output)):
		d.fail("an event is of two kinds at once")
	case isCall && kind == "response.output_item.done":
		d.settle(d.join(e, d.get(item, "id")), item)
	case isCall:
		d.join(e, d.get(item, "id"))
	case isInput:
		d.join(e, d.get(e.data, "item_id"))
	case filled(response) || filled(output) || kind == "error":
		ended := slices.Contains(endings, kind)
		if ended {
			d.finish()
		}
		d.whole(e, response)
		d.whole(e, e.data)
		if ended {
			d.rulings = nil // a socket goes on to another response
		}
	default:
		return filled(item) || kind == "response.output_text.delta"
	}
	return true
}

// isCall reports whether the client is meant to run item. Items that the
// provider runs itself have no call_id.
func (d *responsesDialect) isCall(item value) bool {
	if !filled(item) {
		return false
	}
	kind := d.text(d.get(item, "type"))
	if isCallType(kind) {
		return true
	}
	return filled(d.get(item, "call_id")) && !strings.HasSuffix(kind, "_output")
}

// join adds e to the events of its call.
func (d *responsesDialect) join(e *event, id value) *openItem {
	item := &openItem{id: d.text(id)}
	if index := d.get(e.data, "output_index"); filled(index) {
		item.index = fmt.Sprint(d.index(index))
	}
	i := slices.IndexFunc(d.open, func(o *openItem) bool {
		if o.index != "" && item.index != "" {
			return o.index == item.index
		}
		return o.id == item.id
	})
	if i < 0 {
		i, d.open = len(d.open), append(d.open, item)
	}
	d.open[i].events = append(d.open[i].events, e)
	return d.open[i]
}

// inputOf returns the name of the member that holds an item's input, and the
// stem of the types of the events that stream it.
func inputOf(item value) (member, stem string) {
	switch kind := item.Get("type"); {
	case kind.Is("function_call"):
		return "arguments", "response.function_call_arguments"
	case kind.Is("custom_tool_call"):
		return "input", "response.custom_tool_call_input"
	case present(item.Get("operation")):
		return "operation", ""
	case present(item.Get("arguments")):
		return "arguments", ""
	case present(item.Get("actions")):
		return "actions", ""
	}
	return "action", ""
}

// callOf names a built-in tool after its item's type, and an MCP tool as hooks do.
func (d *responsesDialect) callOf(item value) Call {
	member, stem := inputOf(item)
	input := d.get(item, member)
	c := Call{ID: d.text(d.get(item, "call_id")), Tool: d.text(d.get(item, "name")), Input: argumentsOf(input)}
	if member == "input" {
		c.Input = []byte(quote(d.text(input)))
	}
	if space := d.text(d.get(item, "namespace")); strings.HasPrefix(space, "mcp__") {
		c.Tool = strings.TrimSuffix(space, "__") + "__" + c.Tool
	}
	if stem == "" {
		c.Tool = strings.TrimSuffix(item.Get("type").Text(), "_call")
	}
	return c
}

// settle has a finished item decided. If it changes, or if its earlier events
// tell another story, they are all written anew from the item.
func (d *responsesDialect) settle(open *openItem, item value) {
	d.open = slices.DeleteFunc(d.open, func(o *openItem) bool { return o == open })
	r := d.judge(d.callOf(item))
	if d.err != nil {
		return
	}
	if !r.changed && d.agree(open.events, item) {
		return
	}
	head, last := open.events[0], open.events[len(open.events)-1]
	final, _ := rawjson.Parse([]byte(rewriteItem(item, r)))
	place := ""
	if index := cmp.Or(head.data.Get("output_index"), last.data.Get("output_index")); present(index) {
		place = `,"output_index":` + string(index.Bytes())
	}
	events := itemEvents(final, place)
	if present(head.data.Get("sequence_number")) && len(events) > len(open.events) && len(open.events) > 1 {
		events = []string{events[0], events[len(events)-1]} // there are numbers for no more
	}
	for i := range events {
		// They take the numbers of the events that they replace.
		if number := open.events[min(i, len(open.events)-1)].data.Get("sequence_number"); present(number) {
			events[i] = `{"sequence_number":` + string(number.Bytes()) + "," + events[i][1:]
		}
	}
	drop(open.events)
	head.replace(events...)
}

// rewriteItem returns the item that carries out a ruling.
func rewriteItem(item value, r ruling) string {
	member, stem := inputOf(item)
	renamed := r.Tool != r.proposed.Tool
	var e event
	switch {
	case r.notice != "":
		return `{"id":"msg_` + identifier(r.ID) + `","type":"message","role":"assistant","status":"completed",` +
			`"content":[{"type":"output_text","annotations":[],"text":` + quote(r.notice) + `}]}`
	case !r.changed:
	case renamed && stem == "", renamed && member == "input" && !isText(r.Input):
		return `{"type":"function_call","call_id":` + quote(r.ID) + `,"name":` + quote(r.Tool) + `,"arguments":` + quote(string(r.Input)) + `}`
	case member != "input" && (stem != "" || item.Get(member).Kind() == rawjson.String):
		e.set(item, member, quote(string(r.Input)))
	default:
		e.set(item, member, string(r.Input))
	}
	if renamed {
		e.set(item, "name", quote(r.Tool))
		e.remove(item.Get("namespace"))
	}
	return string(e.appendJSON(nil, item))
}

// itemEvents streams an item. at holds the members that place it in the response.
func itemEvents(item value, at string) []string {
	with := func(kind, members string) string { return `{"type":"` + kind + `"` + at + "," + members + "}" }
	id := `"item_id":` + quote(item.Get("id").Text())
	var empty event
	var middle []string
	if member, stem := inputOf(item); stem != "" {
		input := quote(string(argumentsOf(item.Get(member))))
		empty.set(item, member, `""`)
		middle = []string{with(stem+".delta", id+`,"delta":`+input), with(stem+".done", id+`,"`+member+`":`+input)}
	}
	if item.Get("type").Is("message") {
		empty.set(item, "content", "[]")
		id += `,"content_index":0`
		for part := range item.Get("content").Elements() {
			text := string(part.Get("text").Bytes())
			middle = []string{
				with("response.content_part.added", id+`,"part":{"type":"output_text","annotations":[],"text":""}`),
				with("response.output_text.delta", id+`,"delta":`+text),
				with("response.output_text.done", id+`,"text":`+text),
				with("response.content_part.done", id+`,"part":`+string(part.Bytes())),
			}
		}
	}
	added := with("response.output_item.added", `"item":`+string(empty.appendJSON(nil, item)))
	return slices.Concat([]string{added}, middle, []string{with("response.output_item.done", `"item":`+string(item.Bytes()))})
}

// whole gates the output of a response.
func (d *responsesDialect) whole(e *event, response value) {
	judge := d.summary()
	for item := range d.list(d.get(response, "output")).Elements() {
		if !d.isCall(item) {
			continue
		}
		if r := judge(d.callOf(item)); r.changed {
			e.swap(item, rewriteItem(item, r))
		}
	}
	d.count(response, response.Get("usage"))
}

// finish drops the calls that never ended.
func (d *responsesDialect) finish() {
	for _, item := range d.open {
		drop(item.events)
	}
	d.open = nil
}
