package provider

import (
	"encoding/base64"
	"fmt"
	"slices"

	"agentctl/broker/rawjson"
)

// converse is Bedrock's Converse API. Amazon's own models speak it through InvokeModel too.
var converse = format{
	paths:   []string{"/model/*/converse/", "/model/*/converse-stream/"},
	request: (*walk).converseRequest,
	dialect: func(g *Gate) dialect { return &blockDialect{Gate: g, grammar: converseEvent} },
	errors:  errorShape{body: plainError},
}

// converseEvents are the types of the events of a stream, which InvokeModel gives as the one member of an object.
var converseEvents = []string{
	"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata",
}

func converseEvent(r *reader, e *event) blockEvent {
	name, data, wrapper := e.name, e.data, "%s"
	for key, member := range e.data.Members() {
		if e.name != "" || !slices.Contains(converseEvents, key.Text()) {
			continue
		}
		if name != "" {
			r.fail("an event is of two kinds at once")
		}
		name, data, wrapper = key.Text(), member, `{"contentBlockDelta":%s}`
	}
	var m [3]value
	r.pick(data, m[:], "contentBlockIndex", "start", "delta")
	b := blockEvent{index: m[0], call: r.get(m[1], "toolUse"), piece: r.get(r.get(m[2], "toolUse"), "input")}
	switch {
	case filled(b.call):
		b.id, b.input, b.plain = r.get(b.call, "toolUseId"), r.get(b.call, "input"), name == "contentBlockStart"
		b.pieceEvent = func(index int, quoted string) written {
			piece := fmt.Sprintf(`{"contentBlockIndex":%d,"delta":{"toolUse":{"input":%s}}}`, index, quoted)
			return written{"contentBlockDelta", fmt.Sprintf(wrapper, piece)}
		}
	case present(b.piece):
		b.plain = name == "contentBlockDelta"
	case name == "contentBlockStop" && !holdsCall(e.data):
		b.stops, b.plain = true, true
	}
	return b
}

func (w *walk) converseRequest(body value) {
	var m [3]value
	w.pick(body, m[:], "messages", "toolConfig", "additionalModelRequestFields")
	w.tools(w.get(m[2], "tools"))
	for tool := range w.get(m[1], "tools").Elements() {
		spec := w.get(tool, "toolSpec")
		w.offers(spec.Get("name"), spec)
		if present(w.get(tool, "systemTool")) {
			w.staysWithProvider("system_tool")
		}
	}
	for turn := range m[0].Elements() {
		model := w.get(turn, "role").Is("assistant")
		if model {
			w.Results = w.Results[:0]
		}
		w.converseBlocks(w.get(turn, "content"), model)
	}
}

func (w *walk) converseBlocks(blocks value, model bool) {
	for block := range blocks.Elements() {
		var m [5]value
		w.pick(block, m[:], "toolResult", "reasoningContent", "image", "document", "video")
		if result := m[0]; filled(result) {
			failed := result.Get("status").Is("error")
			w.Results = append(w.Results, Result{ID: result.Get("toolUseId").Text(), Failed: failed})
			w.converseBlocks(w.get(result, "content"), false)
		}
		if reasoning := w.get(m[1], "reasoningText"); model {
			w.spare(w.get(m[1], "redactedContent"), isToken)
			w.spare(w.get(reasoning, "signature"), isToken)
			w.signedText(w.get(reasoning, "text"), reasoning.Get("signature"))
		}
		for _, media := range m[2:] {
			w.spare(w.get(w.get(media, "source"), "bytes"), isMedia)
		}
	}
}

// Unwrap returns the request that Bedrock's CountTokens carries in base64, or nil, and a function
// that wraps one again. Secrets must be sought in that, and not in its encoding.
func (e Endpoint) Unwrap(body rawjson.Value) (inner []byte, wrap func([]byte) []byte, err error) {
	if e.format != &relayed {
		return nil, nil, nil
	}
	var r reader
	encoded := r.get(r.get(r.get(body, "input"), "invokeModel"), "body")
	if r.err != nil || !present(encoded) {
		return nil, nil, r.err
	}
	inner, err = base64.StdEncoding.DecodeString(encoded.Text())
	return inner, func(inner []byte) []byte {
		return []byte(`{"input":{"invokeModel":{"body":"` + base64.StdEncoding.EncodeToString(inner) + `"}}}`)
	}, err
}
