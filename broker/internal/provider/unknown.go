package provider

import (
	"bytes"
	"slices"
	"strings"
)

// unknown serves every path without a known schema.
var unknown = format{
	request: (*walk).unknownRequest,
	dialect: func(g *Gate) dialect { return unknownDialect{Gate: g} },
	errors:  errorShape{body: plainError},
}

// cohere is Cohere's chat, whose requests are read and whose calls are refused.
var cohere = format{
	paths:   []string{"/v1/chat/", "/v2/chat/"},
	request: (*walk).chatRequest,
	dialect: func(g *Gate) dialect { return unknownDialect{Gate: g, cohere: true} },
	errors:  errorShape{body: plainError},
}

func plainError(_ int, quoted string) string { return `{"message":` + quoted + `}` }

func (w *walk) unknownRequest(body value) {
	tools := w.get(body, "tools")
	w.tools(tools)
	w.toolsByMember(tools)
}

// wholeCalls is embedded by the dialects in which a call never spans events.
type wholeCalls struct{}

func (wholeCalls) waiting() bool { return false }
func (wholeCalls) finish()       {}

// unknownDialect serves Cohere, and every path without a known schema. It
// knows no event, so the gate refuses any that holds a call.
type unknownDialect struct {
	*Gate
	wholeCalls
	cohere bool
}

func (d unknownDialect) read(e *event) bool {
	d.count(e.data.Get("usage"), &chatTariff)
	if d.cohere {
		for _, holder := range []value{e.data, e.data.Get("delta"), e.data.Get("response")} {
			d.count(holder.Get("usage").Get("tokens"), &plainTariff)
			d.count(holder.Get("meta").Get("tokens"), &plainTariff)
		}
	}
	return false
}

// What marks a tool call in the formats of any vendor, in lower case.
var (
	callKeys = []string{
		"tool_calls", "toolcalls", "toolcall", "tool_call_delta", "tooluse", "function_call", "functioncall", "functioncalls",
	}
	callTypes = []string{
		"tool_use", "input_json_delta", "function_call", "custom_tool_call", "local_shell_call", "shell_call",
		"apply_patch_call", "computer_call", "response.function_call_arguments.delta",
		"response.function_call_arguments.done",
	}
)

// holdsCall reports whether anything in v, at any depth, looks like a tool call.
func holdsCall(v value) bool {
	afterType := false
	for s := range v.Strings() {
		if s.End-s.Start > 256 {
			afterType = false
			continue
		}
		word := strings.ToLower(strings.ToUpper(s.Text())) // as Go's JSON folds case
		rest, isKey := bytes.CutPrefix(bytes.TrimSpace(v.Document()[s.End:v.End]), []byte(":"))
		switch {
		case isKey && slices.Contains(callKeys, word) && startsFilledContainer(rest):
			return true
		case afterType && slices.Contains(callTypes, word):
			return true
		}
		afterType = isKey && word == "type"
	}
	return false
}

func startsFilledContainer(json []byte) bool {
	json = bytes.TrimSpace(json)
	if json[0] != '{' && json[0] != '[' {
		return false
	}
	next := bytes.TrimSpace(json[1:])[0]
	return next != '}' && next != ']'
}
