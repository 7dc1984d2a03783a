package provider

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"agentctl/broker/rawjson"
)

// unknown serves every path without a known schema.
var unknown = format{
	request: (*walk).unknownRequest,
	dialect: func(g *Gate) dialect { return &shapeDialect{Gate: g} },
	errors:  errorShape{body: plainError},
}

// cohere is Cohere's chat, whose requests are read and whose calls are refused.
var cohere = format{
	paths:   []string{"/v1/chat/", "/v2/chat/"},
	request: (*walk).chatRequest,
	dialect: func(g *Gate) dialect { return cohereDialect{g} },
	errors:  errorShape{body: plainError},
}

func plainError(_ int, quoted string) string { return `{"message":` + quoted + `}` }

func (w *walk) unknownRequest(body value) {
	tools := w.get(body, "tools")
	w.tools(tools)
	w.toolsByMember(tools)
}

// cohereDialect knows no event, so the gate refuses any that holds a call.
type cohereDialect struct{ *Gate }

func (cohereDialect) waiting() bool { return false }
func (cohereDialect) finish()       {}

func (d cohereDialect) read(e *event) bool {
	for _, holder := range []value{e.data, e.data.Get("delta"), e.data.Get("response")} {
		d.count(holder, holder.Get("usage").Get("tokens"))
		d.count(holder, holder.Get("meta").Get("tokens"))
	}
	return false
}

var errUngated = errors.New("it holds a tool call in a format that cannot be gated")

// What marks a tool call in the formats of any vendor, in lower case.
var (
	callKeys = []string{
		"tool_calls", "toolcalls", "toolcall", "tool_call", "tool_call_delta", "tooluse", "tool_use", "function_call",
		"functioncall", "functioncalls",
	}
	callTypes = []string{
		"input_json_delta", "arguments_delta", "tool_call", "tool-call", "toolcall",
		"function_call", "custom_tool_call", "local_shell_call", "shell_call",
		"apply_patch_call", "computer_call", "response.function_call_arguments.delta",
		"response.function_call_arguments.done",
	}
)

func isCallType(kind string) bool { return slices.Contains(callTypes, kind) }

// isToolUse reports whether a block or event of Anthropic's has the client run a tool.
func isToolUse(kind string) bool {
	hosted := strings.HasSuffix(kind, "server_tool_use") || strings.HasSuffix(kind, "mcp_tool_use")
	return strings.HasSuffix(kind, "tool_use") && !hosted
}

// folded is a name as Go's JSON compares it.
func folded(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// hasContent reports whether v is an object or array with more in it than null and empty strings.
// Some servers write out every member of every kind of call.
func hasContent(v value) bool {
	for _, member := range v.Members() {
		if filled(member) && (member.Kind() != rawjson.String || !member.Is("")) {
			return true
		}
	}
	return present(first(v))
}

// holdsCall reports whether anything in v, at any depth, looks like a tool call.
func holdsCall(v value) bool {
	afterType, namesCall := false, false
	for s := range v.Strings() {
		if s.End-s.Start > 256 {
			afterType = false
			continue
		}
		word := folded(s.Text())
		rest, isKey := bytes.CutPrefix(bytes.TrimSpace(v.Document()[s.End:v.End]), []byte(":"))
		switch {
		case isKey && word == "call_id" && namesCall:
			return true
		case isKey && slices.Contains(callKeys, word) && startsFilledContainer(rest):
			return true
		case afterType && (isCallType(word) || isToolUse(word)):
			return true
		}
		if afterType {
			namesCall = strings.HasSuffix(word, "_call")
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
