package mock

import (
	"fmt"
	"slices"
	"strings"
)

// What every answer is said to cost.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// An event is one message of a stream. A reply that is not streamed is one event.
type event struct{ name, data string }

// typed is an event whose name is also its type.
func typed(name, format string, args ...any) event {
	return event{name, `{"type":"` + name + `"` + fmt.Sprintf(format, args...) + `}`}
}

// Render returns the body with which the mock would answer r.
func Render(r *Request, turn Turn) []byte {
	var body []byte
	for _, e := range render(r, turn) {
		body = append(body, r.frame(e)...)
	}
	return body
}

func (r *Request) frame(e event) string {
	switch {
	case !r.Stream || r.Socket:
		return e.data
	case strings.HasSuffix(r.Path, "/converse-stream"):
		return AWSEvent(e.name, e.data)
	case r.invokes() && r.Format == Converse:
		return AWSChunk(`{"` + e.name + `":` + e.data + "}")
	case r.invokes() && e.data == "[DONE]":
		return ""
	case r.invokes():
		return AWSChunk(e.data)
	case e.name == "":
		return "data: " + e.data + "\n\n"
	}
	return "event: " + e.name + "\ndata: " + e.data + "\n\n"
}

func (r *Request) invokes() bool { return strings.HasSuffix(r.Path, "/invoke-with-response-stream") }

func render(r *Request, turn Turn) []event {
	events := renderFormat(r, turn)
	for i := 0; turn.Model != "" && i < len(events); i++ {
		events[i].data = strings.Replace(events[i].data, `"model":"mock"`, `"model":`+quote(turn.Model), 1)
	}
	return events
}

func renderFormat(r *Request, turn Turn) []event {
	turn.Calls = r.resolve(turn.Calls)
	switch r.Format {
	case Messages:
		return renderMessages(turn, r.Stream)
	case Chat:
		return renderChat(turn, r.Stream)
	case Converse:
		return renderConverse(turn, r.Stream)
	case Interactions:
		return renderInteractions(turn, r.Stream)
	case Responses:
		return renderResponses(turn, r.Stream)
	}
	return renderGemini(turn, r.Stream, strings.Contains(r.Path, "/v1internal"))
}

// deltas cuts text into quoted pieces so short that any placeholder is split.
func deltas(text string) []string {
	var pieces []string
	for piece := range slices.Chunk([]rune(text), 12) {
		pieces = append(pieces, quote(string(piece)))
	}
	return pieces
}

func renderMessages(turn Turn, stream bool) []event {
	const message = `{"id":"msg_mock","type":"message","role":"assistant","model":"mock","content":[%s],` +
		`"stop_reason":%s,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":%d}}`
	events := []event{typed("message_start", `,"message":`+message, "", "null", InputTokens, 1)}
	var blocks []string
	add := func(block, empty, whole, delta, text string) {
		n := len(blocks)
		blocks = append(blocks, block+whole+"}")
		events = append(events, typed("content_block_start", `,"index":%d,"content_block":%s%s}`, n, block, empty))
		for _, piece := range deltas(text) {
			events = append(events, typed("content_block_delta", `,"index":%d,"delta":{%s:%s}`, n, delta, piece))
		}
		events = append(events, typed("content_block_stop", `,"index":%d`, n))
	}
	if turn.Text != "" {
		add(`{"type":"text","text":`, `""`, quote(turn.Text), `"type":"text_delta","text"`, turn.Text)
	}
	stop := `"end_turn"`
	for _, c := range turn.Calls {
		stop = `"tool_use"`
		block := fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":`, c.id, quote(c.Tool))
		add(block, "{}", c.Input, `"type":"input_json_delta","partial_json"`, c.Input)
	}
	if !stream {
		return []event{{data: fmt.Sprintf(message, strings.Join(blocks, ","), stop, InputTokens, OutputTokens)}}
	}
	return append(events,
		typed("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null},"usage":{"output_tokens":%d}`, stop, OutputTokens),
		typed("message_stop", ""))
}

func renderChat(turn Turn, stream bool) []event {
	const head = `{"id":"chatcmpl-mock","created":1,"model":"mock","object":"chat.completion`
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, InputTokens, OutputTokens)
	var events []event
	add := func(delta, finish string) {
		events = append(events, event{data: head + `.chunk","choices":[{"index":0,"delta":{` + delta + `},"finish_reason":` + finish + `}]}`})
	}
	add(`"role":"assistant"`, "null")
	for _, piece := range deltas(turn.Text) {
		add(`"content":`+piece, "null")
	}
	finish, calls := `"stop"`, []string{}
	for i, c := range turn.Calls {
		finish = `"tool_calls"`
		call := fmt.Sprintf(`"id":%q,"type":"function","function":{"name":%s,"arguments":`, c.id, quote(c.Tool))
		calls = append(calls, "{"+call+quote(c.Input)+"}}")
		add(fmt.Sprintf(`"tool_calls":[{"index":%d,%s""}}]`, i, call), "null")
		for _, piece := range deltas(c.Input) {
			add(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, piece), "null")
		}
	}
	if !stream {
		message := `"role":"assistant","content":` + quote(turn.Text)
		if len(calls) > 0 {
			message += `,"tool_calls":[` + strings.Join(calls, ",") + "]"
		}
		return []event{{data: head + `","choices":[{"index":0,"message":{` + message + `},"finish_reason":` + finish + `}],` + usage}}
	}
	add("", finish)
	return append(events, event{data: head + `.chunk","choices":[],` + usage}, event{data: "[DONE]"})
}

func renderResponses(turn Turn, stream bool) []event {
	const response = `{"id":"resp_mock","object":"response","model":"mock","status":%q,"output":[%s],"usage":%s}`
	events := []event{typed("response.created", `,"response":`+response, "in_progress", "", "null")}
	var items []string
	// add streams one item. %s in item stands for its text, and kind names its events.
	add := func(id, item, kind, field, text string) {
		at := fmt.Sprintf(`,"output_index":%d`, len(items))
		with := func(text string) string {
			return `{"id":"` + id + `",` + strings.Replace(item, "%s", quote(text), 1) + "}"
		}
		items = append(items, with(text))
		events = append(events, typed("response.output_item.added", `%s,"item":%s`, at, with("")))
		for _, piece := range deltas(text) {
			events = append(events, typed("response."+kind+".delta", `%s,"item_id":%q,"delta":%s`, at, id, piece))
		}
		events = append(events,
			typed("response."+kind+".done", `%s,"item_id":%q,%q:%s`, at, id, field, quote(text)),
			typed("response.output_item.done", `%s,"item":%s`, at, with(text)))
	}
	if turn.Text != "" {
		add("msg_mock", `"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]`, "output_text", "text", turn.Text)
	}
	for _, c := range turn.Calls {
		call := fmt.Sprintf(`"call_id":%q,"name":%s,`, c.id, quote(c.Tool))
		if strings.HasPrefix(c.Input, "{") {
			add("fc_"+c.id, `"type":"function_call",`+call+`"arguments":%s`, "function_call_arguments", "arguments", c.Input)
		} else {
			add("ctc_"+c.id, `"type":"custom_tool_call",`+call+`"input":%s`, "custom_tool_call_input", "input", c.Input)
		}
	}
	usage := fmt.Sprintf(`{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}`, InputTokens, OutputTokens, InputTokens+OutputTokens)
	whole := fmt.Sprintf(response, "completed", strings.Join(items, ","), usage)
	if !stream {
		return []event{{data: whole}}
	}
	return append(events, typed("response.completed", `,"response":%s`, whole))
}

// renderGemini wraps each chunk as Code Assist does, if wrapped is set.
func renderGemini(turn Turn, stream, wrapped bool) []event {
	chunk := func(last bool, parts ...string) event {
		data := `{"candidates":[{"content":{"role":"model","parts":[` + strings.Join(parts, ",") + `]},"index":0`
		if last {
			data += fmt.Sprintf(`,"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d}}`, InputTokens, OutputTokens)
		} else {
			data += "}]}"
		}
		if wrapped {
			data = `{"response":` + data + "}"
		}
		return event{data: data}
	}
	var parts []string
	for _, piece := range deltas(turn.Text) {
		parts = append(parts, `{"text":`+piece+"}")
	}
	for _, c := range turn.Calls {
		parts = append(parts, fmt.Sprintf(`{"functionCall":{"id":%q,"name":%s,"args":%s}}`, c.id, quote(c.Tool), c.Input))
	}
	if !stream {
		return []event{chunk(true, parts...)}
	}
	var events []event
	for _, part := range parts {
		events = append(events, chunk(false, part))
	}
	return append(events, chunk(true, `{"text":""}`))
}
