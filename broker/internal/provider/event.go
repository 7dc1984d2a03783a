package provider

import "agentctl/broker/rawjson"

// An event is one unit of a reply: a server-sent event, a JSON document, a
// WebSocket message, or the separators between them. Unless it is edited or
// replaced, it leaves as the bytes that arrived.
type event struct {
	raw     []byte
	framing framing
	name    string // of a server-sent event
	data    value  // Missing if it carries no JSON
	done    bool   // it is the marker that ends an OpenAI stream

	edits    map[int]edit // by where the value starts
	replaced bool
	instead  []string // the JSON of the events that replace it
	after    []written
}

// A written event is one that the gate adds.
type written struct{ name, json string }

type edit struct {
	json    string // the value's new text
	remove  bool   // from the object or array that holds it
	members string // added to an object, each after a comma
}

func (e *event) edit(v value, change func(*edit)) {
	if e.edits == nil {
		e.edits = map[int]edit{}
	}
	ed := e.edits[v.Start]
	change(&ed)
	e.edits[v.Start] = ed
}

// swap replaces v with other JSON.
func (e *event) swap(v value, json string) { e.edit(v, func(ed *edit) { ed.json = json }) }

// remove takes v, if it is present, out of its object or array.
func (e *event) remove(v value) {
	if present(v) {
		e.edit(v, func(ed *edit) { ed.remove = true })
	}
}

// set gives object's member a new value, adding the member if need be.
func (e *event) set(object value, name, json string) {
	if member := object.Get(name); present(member) {
		e.swap(member, json)
		return
	}
	e.edit(object, func(ed *edit) { ed.members += `,"` + name + `":` + json })
}

// replace sends other events, or none, in place of e.
func (e *event) replace(events ...string) { e.replaced, e.instead = true, events }

// appendJSON appends v with the edits that lie within it.
func (e *event) appendJSON(dst []byte, v value) []byte {
	if ed := e.edits[v.Start]; ed.json != "" {
		return append(dst, ed.json...)
	}
	if !e.touches(v) {
		return append(dst, v.Bytes()...)
	}
	open := len(dst)
	for name, member := range v.Members() {
		if !e.edits[member.Start].remove {
			dst = append(append(append(dst, ','), name.Bytes()...), ':')
			dst = e.appendJSON(dst, member)
		}
	}
	for element := range v.Elements() {
		if !e.edits[element.Start].remove {
			dst = e.appendJSON(append(dst, ','), element)
		}
	}
	dst = append(dst, e.edits[v.Start].members...)
	if len(dst) == open {
		dst = append(dst, ',')
	}
	raw := v.Bytes()
	dst[open] = raw[0] // the bracket takes the place of the first comma
	return append(dst, raw[len(raw)-1])
}

func (e *event) touches(v value) bool {
	if v.Kind() != rawjson.Object && v.Kind() != rawjson.Array {
		return false
	}
	for start := range e.edits {
		if v.Start <= start && start < v.End {
			return true
		}
	}
	return false
}

// emit gives send what the client is to receive for e.
func (e *event) emit(send func([]byte)) {
	switch {
	case e.replaced:
		for _, json := range e.instead {
			data, _ := rawjson.Parse([]byte(json))
			send(e.framing.frame(data.Get("type").Text(), []byte(json)))
		}
	case e.edits != nil:
		send(e.framing.frame(e.name, e.appendJSON(nil, e.data)))
	default:
		send(e.raw)
	}
	for _, w := range e.after {
		send(e.framing.frame(w.name, []byte(w.json)))
	}
}
