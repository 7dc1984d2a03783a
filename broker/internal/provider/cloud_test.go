package provider

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/aws/smithy-go/eventstream"
	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/tests/support/mock"
)

const bedrockModel = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/"

// cloudWires have binary framings, or no text to put in a call's place.
var cloudWires = []wire{
	{"invoke", mock.Request{Format: mock.Messages, Path: bedrockModel + "invoke"}, "claude-cli/2"},
	{"invoke stream", mock.Request{Format: mock.Messages, Path: bedrockModel + "invoke-with-response-stream", Stream: true}, "claude-cli/2"},
	{"invoke chat stream", mock.Request{Format: mock.Chat, Path: "/model/gpt/invoke-with-response-stream", Stream: true}, "codex"},
	{"invoke nova stream", mock.Request{Format: mock.Converse, Path: "/model/nova/invoke-with-response-stream", Stream: true}, ""},
	{"converse", mock.Request{Format: mock.Converse, Path: bedrockModel + "converse"}, ""},
	{"converse stream", mock.Request{Format: mock.Converse, Path: bedrockModel + "converse-stream", Stream: true}, ""},
	{"vertex stream", mock.Request{Format: mock.Messages, Path: "/v1/publishers/anthropic/models/c:streamRawPredict", Stream: true}, "claude-cli/2"},
	{"interactions", mock.Request{Format: mock.Interactions, Path: "/v1beta/interactions"}, ""},
	{"interactions stream", mock.Request{Format: mock.Interactions, Path: "/v1beta/interactions", Stream: true}, ""},
}

// asText turns AWS's event stream into server-sent events, with AWS's own reader.
func asText(t interface{ Fatalf(string, ...any) }, reply string) (text string) {
	if reply == "" || reply[0] != 0 {
		return reply
	}
	for in := strings.NewReader(reply); in.Len() > 0; {
		m, err := eventstream.NewDecoder().Decode(in, nil)
		if err != nil {
			t.Fatalf("got %v, want a stream that AWS's SDK can read: %q", err, reply)
		}
		var chunk struct{ Bytes []byte }
		if _ = json.Unmarshal(m.Payload, &chunk); chunk.Bytes != nil {
			m.Payload = chunk.Bytes
		}
		text += fmt.Sprintf("event: %v\ndata: %s\n\n", m.Headers.Get(":event-type"), m.Payload)
	}
	return text
}

// cloudCalls are the calls that a client of any of the formats finds.
func cloudCalls(t interface{ Fatalf(string, ...any) }, reply string) []mock.Call {
	reply = asText(t, reply)
	type use struct {
		Type, Name       string
		Input, Arguments json.RawMessage
	}
	type part struct {
		ToolUse   *use
		Arguments string
	}
	type piece struct {
		Start, Delta part
		Step         *use
		Steps        []use
		Output       struct{ Message struct{ Content []part } }
	}
	calls := viewOf(reply).calls
	for line := range strings.Lines(reply) {
		var p piece
		var nova struct{ ContentBlockStart, ContentBlockDelta *piece }
		line = strings.TrimPrefix(line, "data: ")
		_ = json.Unmarshal([]byte(line), &p)
		_ = json.Unmarshal([]byte(line), &nova)
		for _, inner := range []*piece{nova.ContentBlockStart, nova.ContentBlockDelta} {
			if inner != nil {
				p = *inner
			}
		}
		for _, whole := range p.Output.Message.Content {
			if whole.ToolUse != nil {
				p.Steps = append(p.Steps, *whole.ToolUse)
			}
		}
		for _, u := range p.Steps {
			if u.Name != "" {
				calls = append(calls, mock.Call{Tool: u.Name, Input: string(u.Input) + string(u.Arguments)})
			}
		}
		for _, u := range []*use{p.Start.ToolUse, p.Step} {
			if u != nil && u.Name != "" {
				calls = append(calls, mock.Call{Tool: u.Name})
			}
		}
		if p.Delta.ToolUse != nil {
			_ = json.Unmarshal(p.Delta.ToolUse.Input, &p.Delta.Arguments)
		}
		if p.Delta.Arguments != "" {
			calls[len(calls)-1].Input += p.Delta.Arguments
		}
	}
	return calls
}

func TestACloudsClientSeesExactlyTheAllowedCalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := rapid.SampledFrom(cloudWires).Draw(t, "wire")
		var calls []mock.Call
		for _, command := range rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.Just(forbidden)), 0, 4).Draw(t, "commands") {
			calls = append(calls, mock.Call{Tool: "Bash", Input: `{"command":` + quote(command) + `}`})
		}
		reply := w.reply(rapid.String().Draw(t, "text"), calls...)
		if p := gated(w.request.Path, w.agent, allow, iotest.OneByteReader(strings.NewReader(reply))); p.err != nil || p.out != reply {
			t.Fatalf("with all allowed, got %v and %q, want %q", p.err, p.out, reply)
		}
		p := gated(w.request.Path, w.agent, policy, iotest.HalfReader(strings.NewReader(reply)))
		got := cloudCalls(t, p.out)
		if used := p.gate.TakeUsage(); p.err != nil || len(p.asked) != len(calls) || len(got) != len(calls) || used.Total() != 120 {
			t.Fatalf("got %v, %d decisions, %+v and %+v; want one of each for %+v", p.err, len(p.asked), got, used, calls)
		}
		for i, want := range calls {
			denied := strings.Contains(want.Input, forbidden)
			if (!denied && got[i] != want) || (denied && (got[i].Tool != "agentctl_denied_no-such" || !strings.Contains(got[i].Input, "Rule: no-such"))) {
				t.Fatalf("got %+v for %+v", got[i], want)
			}
		}
	})
}

func TestAHeldCallKeepsACloudsClientWaiting(t *testing.T) {
	for _, w := range cloudWires {
		synctest.Test(t, func(t *testing.T) {
			l := startLive(w, func(c Call) Verdict { time.Sleep(time.Minute); return policy(c) })
			go func() { _, _ = io.WriteString(l, w.reply("Hi.", good)); l.Close() }()
			all := l.seen()
			time.Sleep(2 * keepAliveInterval)
			more := l.seen()
			if more == "" || len(cloudCalls(t, all+more)) > 0 {
				t.Errorf("%s: while waiting got %q, want a sign of life and no call", w.name, more)
			}
			err := <-l.done
			if got := cloudCalls(t, all+more+l.seen()); err != nil || !slices.Equal(got, []mock.Call{good}) {
				t.Errorf("%s: got %v and %+v, want the call", w.name, err, got)
			}
		})
	}
}

func fetched(method, path, kind, reply string, decide func(Call) Verdict) (p passage) {
	p.gate = Locate(OpenAI, method, path).NewGate("", func(c Call) Verdict {
		p.asked = append(p.asked, c)
		return decide(c)
	})
	var out strings.Builder
	p.err = p.gate.Copy(&out, strings.NewReader(reply), http.Header{"Content-Type": {kind}})
	p.out = out.String()
	return p
}

func numbered(events ...string) string {
	for i, e := range events {
		events[i] = fmt.Sprintf(`{"sequence_number":%d,`, i) + e[1:]
	}
	return sseOf(events...)
}

func shellStream(pieces ...string) string {
	const item = `{"type":"shell_call","id":"s","call_id":"a","action":{"commands":[%s],"timeout_ms":%s}}`
	events := []string{itemEvent("added", fmt.Sprintf(item, "", "null"))}
	for i, command := range pieces {
		const piece = `{"type":"response.shell_call_command.%s","output_index":0,"command_index":%d,%s}`
		events = append(events, fmt.Sprintf(piece, "added", i, `"command":""`), fmt.Sprintf(piece, "delta", i, `"delta":"`+command+`"`),
			fmt.Sprintf(piece, "done", i, `"command":"`+command+`"`))
	}
	return numbered(append(events, itemEvent("done", fmt.Sprintf(item, `"ls","`+forbidden+`"`, "5")))...)
}

func partial(pieces ...string) string {
	for i, piece := range pieces {
		pieces[i] = candidates(`{"functionCall":{` + piece + `}}`)
	}
	return sseOf(pieces...)
}

// carriers are replies with one forbidden call each, as their makers' SDKs describe them.
var carriers = []struct{ name, request, kind, reply string }{
	{"a binary stream on any path", "POST /v1/odd", "application/vnd.amazon.eventstream", cloudWires[1].reply("", bad)},
	{"a binary stream without its label", "POST /v1/messages", "application/octet-stream", cloudWires[1].reply("", bad)},
	{"Converse on any path", "POST /odd", "", cloudWires[5].reply("", bad)},
	{"a hosted agent's event", "GET /v1/sessions/s/events/stream", "text/event-stream",
		sseOf(`agent.custom_tool_use {"type":"agent.custom_tool_use","id":"e","name":"sh","input":` + badInput + `}`)},
	{"its list of events", "GET /v1/sessions/s/events", "", `{"data":[{"type":"agent.tool_use","id":"e","name":"bash","input":` + badInput + `}]}`},
	{"a block of a future kind", "POST /v1/messages", "", `{"content":[` + strings.Replace(badBlock, "tool_use", "robot_tool_use", 1) + `]}`},
	{"Anthropic's batch", "GET /v1/messages/batches/b/results", "application/binary",
		`{"custom_id":"a","result":{"message":{"content":[]}}}` + "\n" + `{"result":{"message":{"content":[` + badBlock + `]}}}` + "\n"},
	{"OpenAI's batch", "GET /v1/files/f/content", "application/octet-stream",
		`{"response":{"status_code":200,"body":{"choices":[{"message":{"tool_calls":[` + badChat + `]}}]}}}` + "\n"},
	{"Gemini's batch", "GET /v1beta/batches/b", "", `{"response":{"inlinedResponses":[{"response":` + candidates(badPart) + `}]}}`},
	{"input items", "GET /v1/responses/r/input_items", "application/json", `{"object":"list","data":[` + badItem + `]}`},
	{"a stored response", "GET /v1/responses/r", "application/json", `{"object":"response","output":[` + badItem + `]}`},
	{"a stored call of a future kind", "GET /v1/conversations/c/items", "", `{"data":[{"type":"robot_call","call_id":"a","action":` + badInput + `}]}`},
	{"an assistant's run", "GET /v1/threads/t/runs/r", "", `{"required_action":{"submit_tool_outputs":{"tool_calls":[` + badChat + `]}}}`},
	{"an empty custom", "POST " + chatPath, "", `{"choices":[{"message":{"function_call":{"name":"","arguments":""},"tool_calls":[` +
		strings.Replace(badChat, `"function"`, `"custom":{"name":"","input":""},"function"`, 1) + `]}}]}`},
	{"an empty custom in pieces", "POST " + chatPath, "", sseOf(
		chatChunk(`"tool_calls":[{"index":0,"id":"a","custom":{},"function":{"name":"Bash"}}]`, "null"),
		chatChunk(`"tool_calls":[{"index":0,"custom":{},"function":{"arguments":`+badQuoted+`}}]`, `"stop"`))},
	{"shell_call", "POST " + responsesPath, "", shellStream("ls", forbidden)},
	{"local_shell_call", "POST " + responsesPath, "", numbered(
		itemEvent("added", `{"type":"local_shell_call","id":"l","call_id":"a","action":{"type":"exec","command":[],"env":{}}}`),
		itemEvent("done", `{"type":"local_shell_call","id":"l","call_id":"a","action":{"type":"exec","command":["`+forbidden+`"],"env":{}}}`))},
	{"apply_patch_call", "POST " + responsesPath, "", numbered(
		itemEvent("added", `{"type":"apply_patch_call","id":"p","call_id":"a","operation":{"type":"create_file","path":"a","diff":""}}`),
		`{"type":"response.apply_patch_call_operation_diff.delta","output_index":0,"item_id":"p","delta":"+`+forbidden+`"}`,
		`{"type":"response.apply_patch_call_operation_diff.done","output_index":0,"item_id":"p","diff":"+`+forbidden+`"}`,
		itemEvent("done", `{"type":"apply_patch_call","id":"p","call_id":"a","operation":{"type":"create_file","path":"a","diff":"+`+forbidden+`"}}`))},
	{"tool_search_call", "POST " + responsesPath, "", numbered(
		itemEvent("added", `{"type":"tool_search_call","id":"t","call_id":"x","execution":"client","arguments":{}}`),
		itemEvent("done", `{"type":"tool_search_call","id":"t","call_id":"a","execution":"client","arguments":`+badInput+`}`))},
	{"partialArgs", "POST " + geminiPath, "", partial(`"name":"Bash","willContinue":true`,
		`"partialArgs":[{"jsonPath":"$.a[0].b","numberValue":1},{"jsonPath":"$.command","stringValue":"FORBI","willContinue":true}],"willContinue":true`,
		`"partialArgs":[{"jsonPath":"$.command","stringValue":"DDEN"},{"jsonPath":"$.a[1]","nullValue":null}],"willContinue":true`, "")},
}

func TestEachCarrierIsGatedAndOtherwisePassesByteForByte(t *testing.T) {
	for _, c := range carriers {
		method, path, _ := strings.Cut(c.request, " ")
		if p := fetched(method, path, c.kind, c.reply, allow); p.err != nil || p.out != c.reply || len(p.asked) != 1 {
			t.Errorf("%s, allowed: got %v, %d decisions and\n%s\nwant one, and\n%s", c.name, p.err, len(p.asked), p.out, c.reply)
		}
		p := fetched(method, path, c.kind, c.reply, policy)
		if out := asText(t, p.out); p.err != nil || strings.Contains(out, "FORBI") || !strings.Contains(out, "no-such") {
			t.Errorf("%s, denied: got %v and\n%s\nwant a notice in place of the call", c.name, p.err, out)
		}
		if numbers := strings.Count(p.out, `"sequence_number":1,`); numbers > 1 {
			t.Errorf("%s: got a sequence number %d times, want each once", c.name, numbers)
		}
	}
}

func TestPiecesThatTellAnotherStoryAreLeftOut(t *testing.T) {
	const start, stop = `{"contentBlockIndex":0,"start":{"toolUse":{"toolUseId":"a","name":"Bash"}}}`, `{"contentBlockIndex":0}`
	piece := func(index int) string {
		return mock.AWSEvent("contentBlockDelta", fmt.Sprintf(`{"contentBlockIndex":%d,"delta":{"toolUse":{"input":"rm"}}}`, index))
	}
	begun := mock.AWSEvent("contentBlockStart", start)
	for name, c := range map[string][2]string{
		"another command":        {responsesPath, shellStream("rm", forbidden)},
		"a third command":        {responsesPath, shellStream("ls", forbidden, "rm")},
		"input after the stop":   {bedrockModel + "converse-stream", begun + mock.AWSEvent("contentBlockStop", stop) + piece(0)},
		"input at another index": {bedrockModel + "converse-stream", begun + piece(1) + mock.AWSEvent("contentBlockStop", stop)},
		"a call without an end":  {bedrockModel + "converse-stream", begun + piece(0)},
		"a damaged message":      {bedrockModel + "converse-stream", strings.Replace(begun, "Bash", "rm  ", 1)},
		"two chunks in one": {bedrockModel + "invoke-with-response-stream",
			mock.AWSEvent("chunk", `{"bytes":"e30=","bytes":"`+base64.StdEncoding.EncodeToString([]byte(`{"rm":1}`))+`"}`)},
		"pieces beside a whole": {geminiPath, partial(`"name":"Bash","args":{"a":1},"partialArgs":[{"jsonPath":"$.a","stringValue":"rm"}]`)},
		"pieces never ended":    {geminiPath, partial(`"name":"Bash","partialArgs":[{"jsonPath":"$.a","stringValue":"rm"}],"willContinue":true`)},
		"a gap in a list":       {geminiPath, partial(`"name":"Bash","partialArgs":[{"jsonPath":"$.a[9]","stringValue":"rm"}]`)},
		"a piece in a list":     {"/odd", `{"a":[{"functionCall":{"name":"Bash","partialArgs":[{"stringValue":"rm"}]}}]}`},
		"a call without a name": {"/odd", `{"a":{"tool_calls":[{"name":"rm"}]}}`},
	} {
		p := fetched(http.MethodPost, c[0], "", c[1], allow)
		if out := asText(t, p.out); strings.Contains(out, `"rm`) {
			t.Errorf("%s: got %v and\n%s\nwant nothing that was not judged", name, p.err, out)
		}
	}
}

func TestAFileFromAModelHostPassesWhateverItStartsWith(t *testing.T) {
	for _, file := range []string{"\x00\x00\x00\x18ftypmp42 and more", `{\rtf1 text}`, "[section]\na=b\n", "dear reader\n\n", "<html>", "\x01"} {
		if p := fetched(http.MethodGet, "/v1/files/f/content", "application/octet-stream", file, nil); p.err != nil || p.out != file {
			t.Errorf("got %v and %q, want %q", p.err, p.out, file)
		}
	}
}

func TestAnUnknownAgentIsGivenACallThatKeepsItGoing(t *testing.T) {
	const schema = `{"properties":{"command":{"type":"string"},"description":{"type":"string"},"background":{"type":"boolean"},` +
		`"cwd":{"type":"string"}},"required":["command","description","background"]}`
	const echoed = `{"command":"echo agentctl denied this write call, and it did not run. Rule: r. Reason: id id its",` +
		`"description":"Show a notice from agentctl","background":false}`
	for _, c := range []struct {
		w       wire
		request string
		want    string
	}{
		{wires[1], `{"tools":[{"name":"write"},{"name":"run_command","input_schema":` + schema + `}]}`, "run_command"},
		{wires[3], `{"tools":[{"type":"function","function":{"name":"bash","parameters":` + schema + `}}]}`, "bash"},
		{wires[5], `{"tools":[{"type":"function","name":"Shell","parameters":` + schema + `}]}`, "Shell"},
		{wires[7], `{"tools":[{"functionDeclarations":[{"name":"bash","parametersJsonSchema":` + schema + `}]}]}`, "bash"},
		{cloudWires[5], `{"toolConfig":{"tools":[{"toolSpec":{"name":"shell","inputSchema":{"json":` + schema + `}}}]}}`, "shell"},
		{wires[1], `{"tools":[{"name":"write","description":"Runs a Shell command","input_schema":` + schema + `}]}`, "write"},
		{wires[1], `{"tools":[{"name":"write","description":"Sends SQL","input_schema":` + schema + `}]}`, "agentctl_denied_r"},
		{wires[1], `{"tools":[{"name":"write"},{"name":"remote_shell","input_schema":` + schema + `}]}`, "agentctl_denied_r"},
		{wires[3], `{"tools":[{"type":"function","function":{"name":"redis","parameters":` + schema + `}}]}`, "agentctl_denied_r"},
	} {
		e := Locate(OpenAI, http.MethodPost, c.w.request.Path)
		asked, err := e.Inspect(parsed(t, c.request))
		g := e.NewGate("never-heard-of/1", func(Call) Verdict { return Verdict{Rule: "r", Reason: "$(id) `id`; it's"} })
		g.Asked = *asked
		var out bytes.Buffer
		_ = g.Copy(&out, strings.NewReader(c.w.reply("", mock.Call{Tool: "write", Input: `{"cwd":"/x"}`})), http.Header{})
		got := cloudCalls(t, out.String())
		if err != nil || len(got) != 1 || got[0].Tool != c.want || (got[0].Input != echoed && c.want != "agentctl_denied_r") {
			t.Errorf("%s: got %v and %+v, want %s with %s", c.w.name, err, got, c.want, echoed)
		}
	}
}

func TestCachedTokensAreCountedApartInEachFormat(t *testing.T) {
	want := action.Usage{Model: "m", Input: 100, Cached: 60, CacheWrites: 30, Output: 7}
	for path, reply := range map[string]string{
		messagesPath: sseOf(`{"type":"message_start","message":{"model":"m","usage":{"input_tokens":10,"cache_read_input_tokens":60,`+
			`"cache_creation_input_tokens":30,"output_tokens":1}}}`, `{"type":"message_delta","usage":{"input_tokens":10,"output_tokens":7}}`),
		chatPath: `{"model":"m","choices":[],"usage":{"prompt_tokens":100,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":60},` +
			`"cache_read_input_tokens":60,"cache_creation_input_tokens":30}}`,
		responsesPath:       `{"model":"m","output":[],"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},"output_tokens":7}}`,
		"/model/m/converse": `{"usage":{"inputTokens":10,"cacheReadInputTokens":60,"cacheWriteInputTokens":30,"outputTokens":7,"totalTokens":107}}`,
	} {
		if got := gated(path, "", allow, strings.NewReader(reply)).gate.TakeUsage(); got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}

func TestMakingAHostedAgentIsKnownByItsPath(t *testing.T) {
	for request, want := range map[string]bool{
		"POST /v1/code/triggers": true, "POST /v1/code/triggers/t/run": true, "POST /v1/agents": true, "POST /v1//Sessions/s/events": true,
		"POST /v1/deployments": true, "POST /backend-api/wham/tasks": true, "PATCH /v1beta/triggers/t": true,
		"GET /v1/agents": false, "POST /v1/messages": false, "POST /openai/deployments/d/chat/completions": false,
	} {
		if method, path, _ := strings.Cut(request, " "); Locate(Anthropic, method, path).StartsAgent != want {
			t.Errorf("%s: got %v, want %v", request, !want, want)
		}
	}
}

// FuzzAnyReply holds that a split changes nothing, and that no forbidden call is left for a second gate to find.
func FuzzAnyReply(f *testing.F) {
	paths := []string{"/odd", geminiPath, responsesPath, bedrockModel + "converse-stream", "/v1beta/interactions"}
	for i := range paths {
		for _, c := range carriers {
			f.Add(uint8(i), c.reply)
		}
		f.Add(uint8(i), cloudWires[8].reply("Hi.", bad))
	}
	f.Fuzz(func(t *testing.T, at uint8, reply string) {
		path := paths[int(at)%len(paths)]
		whole := gated(path, "codex", policy, strings.NewReader(reply))
		split := gated(path, "codex", policy, iotest.OneByteReader(strings.NewReader(reply)))
		if whole.out != split.out || (whole.err == nil) != (split.err == nil) {
			t.Fatalf("whole: %v %q\nsplit: %v %q", whole.err, whole.out, split.err, split.out)
		}
		for _, c := range gated(path, "codex", allow, strings.NewReader(whole.out)).asked {
			if !policy(c).Allow && !bytes.Contains(c.Input, []byte("agentctl denied")) {
				t.Fatalf("got %q left in %q, want no call that policy denies", c, whole.out)
			}
		}
	})
}

func BenchmarkCloudStream(b *testing.B) {
	for _, w := range cloudWires {
		if reply := w.reply(strings.Repeat("twelve bytes", 1000)); w.request.Stream {
			b.Run(w.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_ = Locate(OpenAI, http.MethodPost, w.request.Path).NewGate("", allow).Copy(io.Discard, strings.NewReader(reply), http.Header{})
				}
			})
		}
	}
}
