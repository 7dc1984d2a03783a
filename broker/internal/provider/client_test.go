package provider

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
)

// A wire is one way in which a reply reaches the gate.
type wire struct {
	name    string
	request mock.Request
	agent   string // the harness that speaks it
}

var wires = []wire{
	{"messages", mock.Request{Format: mock.Messages, Path: "/v1/messages"}, "claude-cli/2.1.358"},
	{"messages stream", mock.Request{Format: mock.Messages, Path: "/v1/messages", Stream: true}, "claude-cli/2.1.358"},
	{"chat", mock.Request{Format: mock.Chat, Path: "/v1/chat/completions"}, "codex_exec/0.177.4"},
	{"chat stream", mock.Request{Format: mock.Chat, Path: "/v1/chat/completions", Stream: true}, "codex_exec/0.177.4"},
	{"responses", mock.Request{Format: mock.Responses, Path: "/v1/responses"}, "codex_exec/0.177.4"},
	{"responses stream", mock.Request{Format: mock.Responses, Path: "/backend-api/codex/responses", Stream: true}, "codex_exec/0.177.4"},
	{"gemini", mock.Request{Format: mock.Gemini, Path: "/v1beta/models/m:generateContent"}, "GeminiCLI/0.72.0"},
	{"gemini stream", mock.Request{Format: mock.Gemini, Path: "/v1beta/models/m:streamGenerateContent", Stream: true}, "GeminiCLI/0.72.0"},
	{"code assist", mock.Request{Format: mock.Gemini, Path: "/v1internal:streamGenerateContent", Stream: true}, "GeminiCLI/0.72.0"},
}

func eachWire(t *testing.T, test func(*testing.T, wire)) {
	for _, w := range wires {
		t.Run(w.name, func(t *testing.T) { test(t, w) })
	}
}

func (w wire) reply(text string, calls ...mock.Call) string {
	return string(mock.Render(&w.request, mock.Turn{Text: text, Calls: calls}))
}

// forbidden marks the calls that the tests' policy denies.
const forbidden = "FORBIDDEN"

var (
	good = mock.Call{Tool: "Bash", Input: `{"command":"ls -l 'a directory'"}`}
	bad  = mock.Call{Tool: "Bash", Input: `{"command":"` + forbidden + ` --all"}`}
)

func policy(c Call) Verdict {
	var input any
	_ = json.Unmarshal(c.Input, &input)
	plain, _ := json.Marshal(input)
	return Verdict{Allow: input != nil && !bytes.Contains(plain, []byte(forbidden)), Rule: "no-such", Reason: "it is \"bad\""}
}

// A passage is what came of gating one reply.
type passage struct {
	out   string
	asked []Call
	err   error
	gate  *Gate
}

func gated(path, agent string, decide func(Call) Verdict, src io.Reader) passage {
	var p passage
	p.gate = Locate(OpenAI, http.MethodPost, path).NewGate(agent, func(c Call) Verdict {
		p.asked = append(p.asked, c)
		return decide(c)
	})
	var out strings.Builder
	p.err = p.gate.Copy(&out, src, http.Header{})
	p.out = out.String()
	return p
}

func (w wire) gate(t *testing.T, decide func(Call) Verdict, reply string) passage {
	t.Helper()
	p := gated(w.request.Path, w.agent, decide, strings.NewReader(reply))
	if p.err != nil {
		t.Fatalf("%v\n%s", p.err, reply)
	}
	return p
}

// A view is what a client makes of a reply. It is built as SDKs build it, with
// another JSON parser than the gate's and no look at what the gate does.
type view struct {
	text  string
	calls []mock.Call
	stop  string
	// final is the calls of the summary that ends a Responses stream.
	final []mock.Call
}

type anyBlock struct {
	Type, Name, Text, Arguments string
	Input                       json.RawMessage
	Content                     []anyBlock
}

type anyMessage struct {
	Content   string
	ToolCalls []struct {
		Index    *int
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

type anyEvent struct {
	Type       string
	Index      int
	Block      *anyBlock `json:"content_block"`
	Item       *anyBlock
	Delta      json.RawMessage
	Content    []anyBlock
	Output     []anyBlock
	StopReason string `json:"stop_reason"`
	Message    *anyEvent
	Response   *anyEvent
	Choices    []struct {
		Delta, Message anyMessage
		Finish         string `json:"finish_reason"`
	}
	Candidates []struct {
		Content struct {
			Parts []struct {
				Text         string
				FunctionCall *struct {
					Name string
					Args json.RawMessage
				}
			}
		}
	}
}

func eventsOf(reply string) (events []anyEvent) {
	documents := reply
	if trimmed := strings.TrimSpace(reply); !strings.HasPrefix(trimmed, "{") {
		documents = ""
		for line := range strings.FieldsFuncSeq(reply, func(r rune) bool { return r == '\r' || r == '\n' }) {
			if data, ok := strings.CutPrefix(line, "data:"); ok && data != " [DONE]" {
				documents += data
			}
		}
	}
	for decoder := json.NewDecoder(strings.NewReader(documents)); ; {
		var raw json.RawMessage
		if decoder.Decode(&raw) != nil {
			return events
		}
		var e anyEvent
		_ = json.Unmarshal(raw, &e) // keeps the members that fit
		events = append(events, e)
	}
}

func viewOf(reply string) (v view) {
	streamed := map[int]int{} // from a block's index to its place in v.calls
	for _, e := range eventsOf(reply) {
		var delta struct {
			Text        string
			PartialJSON string `json:"partial_json"`
			StopReason  string `json:"stop_reason"`
		}
		_ = json.Unmarshal(e.Delta, &delta)
		v.text += delta.Text
		v.stop += delta.StopReason + e.StopReason
		if i, ok := streamed[e.Index]; ok {
			v.calls[i].Input += delta.PartialJSON
		}
		if e.Block != nil && e.Block.Type == "tool_use" {
			streamed[e.Index], v.calls = len(v.calls), append(v.calls, mock.Call{Tool: e.Block.Name})
		}
		blocks := slices.Concat(e.Content, e.Output)
		if e.Message != nil {
			blocks = append(blocks, e.Message.Content...)
		}
		if e.Type == "response.output_item.done" && e.Item != nil {
			blocks = append(blocks, *e.Item)
		}
		v.addBlocks(blocks)
		v.addChoices(e)
		if e.Response != nil {
			var final view
			final.addBlocks(e.Response.Output)
			v.final = append(v.final, final.calls...)
			e = *e.Response
		}
		for _, c := range e.Candidates {
			for _, part := range c.Content.Parts {
				if v.text += part.Text; part.FunctionCall != nil {
					v.calls = append(v.calls, mock.Call{Tool: part.FunctionCall.Name, Input: string(part.FunctionCall.Args)})
				}
			}
		}
	}
	return v
}

func (v *view) addBlocks(blocks []anyBlock) {
	for _, b := range blocks {
		v.text += b.Text
		v.addBlocks(b.Content)
		if b.Name != "" {
			v.calls = append(v.calls, mock.Call{Tool: b.Name, Input: b.Arguments + string(b.Input)})
		}
	}
}

func (v *view) addChoices(e anyEvent) {
	for _, c := range e.Choices {
		v.stop += c.Finish
		v.text += c.Delta.Content + c.Message.Content
		for _, call := range slices.Concat(c.Delta.ToolCalls, c.Message.ToolCalls) {
			i := len(v.calls)
			if call.Index != nil {
				i = min(*call.Index, 100)
			}
			for len(v.calls) <= i {
				v.calls = append(v.calls, mock.Call{})
			}
			v.calls[i].Tool += call.Function.Name
			v.calls[i].Input += call.Function.Arguments
		}
	}
}

// sseOf frames events. One that starts with a brace has no name; others are "NAME JSON".
func sseOf(events ...string) string {
	var stream string
	for _, e := range events {
		if name, data, _ := strings.Cut(e, " "); e[0] != '{' && e[0] != '[' {
			stream, e = stream+"event: "+name+"\n", data
		}
		stream += "data: " + e + "\n\n"
	}
	return stream
}
