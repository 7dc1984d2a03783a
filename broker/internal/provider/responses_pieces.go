package provider

import (
	"bytes"
	"cmp"
	"slices"

	"agentctl/broker/rawjson"
)

// A streamedText is one string of an item's input that events tell in pieces.
type streamedText struct {
	stem, member string // of those events' types, and the member of the last that has it whole
	index        int
}

// in finds the string in an item.
func (t streamedText) in(item value) value {
	switch t.member {
	case "diff":
		return item.Get("operation").Get("diff")
	case "command":
		if commands := slices.Collect(item.Get("action").Get("commands").Elements()); t.index < len(commands) {
			return commands[t.index]
		}
		return value{}
	}
	return item.Get(t.member)
}

// streamedTexts are by the type of the item.
var streamedTexts = map[string]streamedText{
	"function_call":    {stem: "response.function_call_arguments", member: "arguments"},
	"tool_search_call": {stem: "response.function_call_arguments", member: "arguments"},
	"custom_tool_call": {stem: "response.custom_tool_call_input", member: "input"},
	"shell_call":       {stem: "response.shell_call_command", member: "command"},
	"apply_patch_call": {stem: "response.apply_patch_call_operation_diff", member: "diff"},
}

// agree reports whether every event of a call says what its finished item says.
func (d *responsesDialect) agree(events []*event, item value) bool {
	const mostTexts = 64 // each costs a search
	var announced value
	told := map[streamedText][]byte{}
	for _, e := range events {
		kind, early := e.data.Get("type").Text(), e.data.Get("item")
		id, name := cmp.Or(d.get(e.data, "item_id"), d.get(early, "id")), d.get(e.data, "name")
		text := streamedTexts[item.Get("type").Text()]
		text.index = d.index(d.get(e.data, "command_index"))
		if _, begun := told[text]; !begun && !present(early) {
			told[text] = []byte(text.in(announced).Text())
		}
		switch {
		case !regular(e, events[0], kind), len(told) > mostTexts:
			return false
		case present(id) && id.Text() != item.Get("id").Text(), filled(name) && !name.Is(item.Get("name").Text()):
			return false
		case early == item:
		case present(early):
			if present(announced) || len(told) > 0 || !d.announces(early, item) {
				return false
			}
			announced = early
		case kind == text.stem+".added":
			told[text] = append(told[text], d.text(d.get(e.data, text.member))...)
		case kind == text.stem+".delta":
			told[text] = append(told[text], d.text(d.get(e.data, "delta"))...)
		case kind != text.stem+".done", d.text(d.get(e.data, text.member)) != string(argumentsOf(text.in(item))):
			return false
		}
	}
	for text, pieces := range told {
		if len(pieces) > 0 && !bytes.Equal(pieces, argumentsOf(text.in(item))) {
			return false
		}
	}
	return true
}

// announces reports whether early, the item as it was first told, is the same call as item.
func (d *responsesDialect) announces(early, item value) bool {
	member, _ := inputOf(item)
	got, want := d.callOf(early), d.callOf(item)
	switch {
	case got.Tool != want.Tool, !early.Get("type").Is(item.Get("type").Text()):
		return false
	case got.ID != want.ID && !early.Get("type").Is("tool_search_call"): // which has a provisional one at first
		return false
	}
	return d.emptyOrSame(d.get(early, member), item.Get(member))
}

// emptyOrSame reports whether each part of early is either still empty, or as it is in final.
func (d *responsesDialect) emptyOrSame(early, final value) bool {
	switch {
	case !filled(early), early.Is(""), early.Kind() == rawjson.Array && !present(first(early)):
		return true
	case early.Kind() == rawjson.String:
		return final.Is(early.Text())
	case early.Kind() != rawjson.Object, len(early.Bytes()) > 4096:
		return bytes.Equal(early.Bytes(), final.Bytes())
	}
	for name, member := range early.Members() {
		if !d.emptyOrSame(member, final.Get(name.Text())) {
			return false
		}
	}
	return true
}
