package mcp

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/broker/rawjson"
)

// The methods that the mediator acts on.
const (
	methodCall   = "tools/call"
	methodRead   = "resources/read"
	methodList   = "tools/list"
	methodCancel = "notifications/cancelled"
)

// MaxMessage is the size of the largest message, in bytes.
const MaxMessage = 16 << 20

// ErrTooLarge is the fault of a message past MaxMessage.
var ErrTooLarge = fmt.Errorf("the message is larger than the limit of %d MiB", MaxMessage>>20)

// A message is one of a client's, as far as the mediator reads it.
type message struct {
	id     rawjson.Value // Missing unless it is a request
	params rawjson.Value
	call   *api.MCPCall
	key    string // the same for two calls of one tool with the same arguments
	// cancels is the request that a cancellation names.
	cancels rawjson.Value
	// fault says why it might be a call, and cannot be judged as one.
	fault error
}

// read returns the messages in what a client sent: one, or the members of a batch.
func read(data []byte) (messages []message, batch bool, _ error) {
	if len(data) > MaxMessage {
		return nil, false, ErrTooLarge
	}
	if !utf8.Valid(data) { // a server might drop the odd bytes, and so read other words
		return nil, false, errors.New("the message is not in UTF-8")
	}
	root, err := rawjson.Parse(data)
	if err != nil {
		return nil, false, err
	}
	if root.Kind() != rawjson.Array {
		return []message{readOne(root)}, false, nil
	}
	for element := range root.Elements() {
		if len(messages) == MaxBatch {
			return nil, false, fmt.Errorf("the batch is past the limit of %d messages", MaxBatch)
		}
		messages = append(messages, readOne(element))
	}
	return messages, true, nil
}

func readOne(v rawjson.Value) (m message) {
	if v.Kind() == rawjson.Array {
		return message{fault: errors.New("the batch holds another batch")}
	}
	method := m.member(v, "method")
	if method.Kind() == rawjson.Missing || method.Kind() == rawjson.Null {
		return m
	}
	m.id, m.params = v.Get("id"), v.Get("params")
	switch name := method.Text(); {
	case method.Kind() != rawjson.String:
		m.fault = errors.New(`its "method" is not a string`)
	case rawjson.MayMean(name, methodCall):
		params := m.member(v, "params")
		tool, arguments := m.member(params, "name"), m.member(params, "arguments")
		m.call = &api.MCPCall{Tool: tool.Text()}
		switch kind := arguments.Kind(); {
		case tool.Text() == "":
			m.fault = errors.New("the call does not name a tool")
		case kind == rawjson.Object:
			m.call.Arguments = arguments.Bytes()
		case kind != rawjson.Missing && kind != rawjson.Null:
			m.fault = errors.New("the call's arguments are not an object")
		}
	case rawjson.MayMean(name, methodRead):
		uri := m.member(m.member(v, "params"), "uri")
		if uri.Text() == "" {
			m.fault = errors.New("the request does not name a resource")
		}
		m.call = &api.MCPCall{Resource: true, Arguments: jsontext.Value(`{"uri":` + string(uri.Bytes()) + `}`)}
	case name == methodCancel:
		m.cancels = m.params.Get("requestId")
	}
	return m
}

// member returns an object's member, and notes a fault if two parsers could disagree on which that is.
func (m *message) member(object rawjson.Value, name string) rawjson.Value {
	found, err := object.Only(name)
	if err != nil {
		m.fault = fmt.Errorf("%w, and the server might read the other one", err)
	}
	return found
}

func (m *message) isRequest() bool {
	return m.id.Kind() == rawjson.String || m.id.Kind() == rawjson.Number
}

// idKey is the same for every spelling of a string ID.
func idKey(id rawjson.Value) string {
	if id.Kind() == rawjson.String {
		return `"` + id.Text()
	}
	return string(id.Bytes())
}
