package main

// A format is one provider's way to write a conversation and a reply.
type format struct {
	path string
	// A request is open, any number of turns, and end. open takes whether to
	// stream; turn, a number and the text of a result; end, the last words.
	open, turn, end string
	reply           string
	// A stream is first, any number of delta with a number in it, and last.
	first, last []event
	delta       event
}

type event struct{ name, data string }

var formats = map[string]*format{
	"messages": {
		path: "/v1/messages",
		open: `{"model":"mock","max_tokens":1024,"stream":%t,"messages":[{"role":"user","content":"Review this code."}`,
		turn: `,{"role":"assistant","content":[{"type":"tool_use","id":"toolu_%[1]d","name":"Read","input":{"file_path":"f%[1]d.go"}}]}` +
			`,{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_%[1]d","content":"// part %[1]d\n%[2]s"}]}`,
		end: `,{"role":"user","content":"%s"}]}`,
		reply: `{"id":"msg_1","type":"message","role":"assistant","model":"mock","content":[{"type":"text","text":"The function looks correct."}],` +
			`"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":1}}`,
		first: []event{
			typed("message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1}}`),
			typed("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		},
		delta: typed("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"`+deltaText+`"}`),
		last: []event{
			typed("content_block_stop", `,"index":0`),
			typed("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}`),
			typed("message_stop", ""),
		},
	},
	"chat": {
		path: "/v1/chat/completions",
		open: `{"model":"mock","stream":%t,"messages":[{"role":"user","content":"Review this code."}`,
		turn: `,{"role":"assistant","tool_calls":[{"id":"call_%[1]d","type":"function","function":{"name":"read","arguments":"{\"path\":\"f%[1]d.go\"}"}}]}` +
			`,{"role":"tool","tool_call_id":"call_%[1]d","content":"// part %[1]d\n%[2]s"}`,
		end: `,{"role":"user","content":"%s"}]}`,
		reply: `{"id":"c1","object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"It looks correct."},"finish_reason":"stop"}],` +
			`"usage":{"prompt_tokens":1,"completion_tokens":1}}`,
		delta: event{data: `{"id":"c1","object":"chat.completion.chunk","model":"mock","choices":[{"index":0,"delta":{"content":"` + deltaText + `"},"finish_reason":null}]}`},
		last: []event{
			{data: `{"id":"c1","choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`},
			{data: "[DONE]"},
		},
	},
	"responses": {
		path: "/v1/responses",
		open: `{"type":"response.create","model":"mock","stream":%t,"input":[{"role":"user","content":"Review this code."}`,
		turn: `,{"type":"function_call","call_id":"call_%[1]d","name":"read","arguments":"{\"path\":\"f%[1]d.go\"}"}` +
			`,{"type":"function_call_output","call_id":"call_%[1]d","output":"// part %[1]d\n%[2]s"}`,
		end:   `,{"role":"user","content":"%s"}]}`,
		reply: response,
		delta: typed("response.output_text.delta", `,"item_id":"msg_1","output_index":0,"content_index":0,"delta":"`+deltaText+`"`),
		last:  []event{typed(lastOnSocket, `,"response":`+response)},
	},
	"gemini": {
		path: "/v1beta/models/mock:generateContent",
		open: `{"labels":{"stream":"%t"},"contents":[{"role":"user","parts":[{"text":"Review this code."}]}`,
		turn: `,{"role":"model","parts":[{"functionCall":{"name":"read_file","args":{"file_path":"f%[1]d.go"}}}]}` +
			`,{"role":"user","parts":[{"functionResponse":{"name":"read_file","response":{"output":"// part %[1]d\n%[2]s"}}}]}`,
		end:   `,{"role":"user","parts":[{"text":"%s"}]}]}`,
		reply: candidate("It looks correct."),
		delta: event{data: candidate(deltaText)},
	},
}

const (
	deltaMark    = " looks right, "
	deltaText    = "line %d" + deltaMark
	lastOnSocket = "response.completed"
	response     = `{"id":"resp_1","object":"response","status":"completed","output":[{"id":"msg_1","type":"message","role":"assistant",` +
		`"content":[{"type":"output_text","text":"It looks correct."}]}],"usage":{"input_tokens":1,"output_tokens":1}}`
)

func typed(name, members string) event { return event{name, `{"type":"` + name + `"` + members + "}"} }

func candidate(text string) string {
	return `{"candidates":[{"content":{"role":"model","parts":[{"text":"` + text + `"}]}}],"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":1}}`
}
