package provider

import (
	"fmt"

	"agentctl/broker/rawjson"
)

// interactions is Gemini's Interactions API.
var interactions = format{
	paths:      []string{"/interactions/"},
	request:    (*walk).interactionsRequest,
	dialect:    func(g *Gate) dialect { return &blockDialect{Gate: g, grammar: interactionsEvent} },
	noComments: true,
	errors: errorShape{body: googleError, eventName: "error", event: func(quoted string) string {
		return `{"event_type":"error","error":{"code":"invalid_request","message":` + quoted + `}}`
	}},
}

func interactionsEvent(r *reader, e *event) blockEvent {
	var m [4]value
	r.pick(e.data, m[:], "event_type", "index", "step", "delta")
	kind, step, delta := m[0], m[2], m[3]
	says := func(want string) bool { return kind.Is(want) && (e.name == "" || e.name == want) }
	b := blockEvent{index: m[1]}
	switch {
	case filled(step) && filled(delta):
		r.fail("an event is of two kinds at once")
	case r.get(step, "type").Is("function_call"):
		b.call, b.id, b.input, b.plain = step, r.get(step, "id"), r.get(step, "arguments"), says("step.start")
		b.pieceEvent = func(index int, quoted string) written {
			const piece = `{"event_type":"step.delta","index":%d,"delta":{"type":"arguments_delta","arguments":%s}}`
			return written{"step.delta", fmt.Sprintf(piece, index, quoted)}
		}
	case r.get(delta, "type").Is("arguments_delta"), r.get(delta, "arguments").Kind() == rawjson.String:
		b.piece, b.plain = r.get(delta, "arguments"), says("step.delta") && delta.Get("type").Is("arguments_delta")
	case kind.Is("step.stop") && !holdsCall(e.data):
		b.stops, b.plain = true, says("step.stop")
	}
	return b
}

func (w *walk) interactionsRequest(body value) {
	var m [4]value
	w.pick(body, m[:], "tools", "input", "agent", "previous_interaction_id")
	w.tools(m[0])
	w.interactionsSteps(m[1])
	w.StartsAgent, w.OffersTools = filled(m[2]), w.OffersTools || filled(m[3])
}

func (w *walk) interactionsSteps(steps value) {
	for step := range oneOrMany(steps) {
		var m [6]value
		w.pick(step, m[:], "type", "content", "result", "signature", "data", "uri")
		switch kind := m[0]; {
		case kind.Is("function_result"):
			w.Results = append(w.Results, Result{ID: step.Get("call_id").Text(), Failed: isTrue(step.Get("is_error"))})
		case kind.Is("thought"), kind.Is("model_output"):
			w.Results = w.Results[:0]
			w.spare(m[3], isToken)
		case kind.Is("image"), kind.Is("audio"), kind.Is("video"), kind.Is("document"):
			w.spare(m[4], isMedia)
			w.googleFile(m[5])
		}
		w.interactionsSteps(m[1])
		w.interactionsSteps(m[2])
	}
}
