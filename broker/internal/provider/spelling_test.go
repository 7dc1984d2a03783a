package provider

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/tests/support/mock"
	_ "agentctl/tests/support/seeded"
)

const (
	messagesPath  = "/v1/messages"
	chatPath      = "/v1/chat/completions"
	responsesPath = "/v1/responses"
	geminiPath    = "/v1beta/models/m:streamGenerateContent"

	badInput  = `{"command":"` + forbidden + `"}`
	badQuoted = `"{\"command\":\"` + forbidden + `\"}"`

	toolStart = `content_block_start {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"Bash","input":{}}}`
	toolStop  = `content_block_stop {"type":"content_block_stop","index":0}`
	badBlock  = `{"type":"tool_use","id":"a","name":"Bash","input":` + badInput + `}`
	badItem   = `{"type":"function_call","id":"fc","call_id":"a","name":"Bash","arguments":` + badQuoted + `}`
	goodItem  = `{"type":"function_call","id":"fc","call_id":"a","name":"Bash","arguments":"{}"}`
	badChat   = `{"index":0,"id":"a","function":{"name":"Bash","arguments":` + badQuoted + `}}`
	badPart   = `{"functionCall":{"name":"Bash","args":` + badInput + `}}`
)

func inputDelta(piece string) string {
	return `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":` + piece + `}}`
}

func chatChunk(delta, finish string) string {
	return `{"choices":[{"index":0,"delta":{` + delta + `},"finish_reason":` + finish + `}]}`
}

func itemEvent(stage, item string) string {
	return `{"type":"response.output_item.` + stage + `","output_index":0,"item":` + item + `}`
}

func candidates(parts ...string) string {
	return `{"candidates":[{"content":{"parts":[` + strings.Join(parts, `]}},{"content":{"parts":[`) + `]}}]}`
}

// An outcome is how the gate deals with an odd reply.
type outcome int

const (
	denied  outcome = iota // the call is found, decided and replaced
	refused                // the reply ends with an error
	mended                 // the forbidden text was not in what was judged, and is left out
)

var spellings = []struct {
	name, path, reply string
	want              outcome
}{
	{"escaped key and type", messagesPath, sseOf(`content_block_start {"typ\u0065":"content_block_start","index":0,"c\u006fntent_block":{"type":"tool_\u0075se","name":"Bash","input":`+badInput+`}}`, toolStop), denied},
	{"call under the name ping", messagesPath, sseOf(`ping {"type":"content_block_start","index":0,"content_block":`+badBlock+`}`, toolStop), denied},
	{"call under the type ping", messagesPath, sseOf(`content_block_start {"type":"ping","index":0,"content_block":`+badBlock+`}`, toolStop), denied},
	{"call in message_start", messagesPath, sseOf(`message_start {"type":"message_start","message":{"content":[` + badBlock + `]}}`), denied},
	{"call in message_delta", messagesPath, sseOf(`message_delta {"type":"message_delta","delta":{"content":[` + badBlock + `]}}`), refused},
	{"input as a string", messagesPath, `{"content":[{"type":"tool_use","name":"Bash","input":` + badQuoted + `}]}`, denied},
	{"input in the start and in deltas", messagesPath, sseOf(`content_block_start {"type":"content_block_start","index":0,"content_block":`+badBlock+`}`, "content_block_delta "+inputDelta(`"{}"`), toolStop), mended},
	{"input after the stop", messagesPath, sseOf(toolStart, toolStop, "content_block_delta "+inputDelta(badQuoted)), refused},
	{"input through a hosted tool's block", messagesPath, sseOf(strings.Replace(toolStart, ":0", ":1", 1), strings.Replace(toolStop, ":0", ":1", 1), strings.Replace(toolStart, "tool_use", "server_tool_use", 1), "content_block_delta "+inputDelta(badQuoted)), refused},
	{"call that never stops", messagesPath, sseOf(toolStart, "content_block_delta "+inputDelta(badQuoted), `message_stop {"type":"message_stop"}`), mended},
	{"repeated type", messagesPath, `{"content":[{"type":"tool_use","type":"text","name":"Bash","input":` + badInput + `}]}`, refused},
	{"repeated content", messagesPath, `{"content":[` + badBlock + `],"content":[]}`, refused},
	{"object for a list", messagesPath, `{"content":{"0":` + badBlock + `}}`, refused},
	{"fractional index", messagesPath, sseOf(toolStart, "content_block_delta "+strings.Replace(inputDelta(badQuoted), ":0", ":0.0", 1), toolStop), refused},
	{"two kinds at once", messagesPath, sseOf(`{"content_block":{"type":"text"},"message":{"content":[` + badBlock + `]}}`), refused},
	{"results of a batch", messagesPath + "/batches/b/results", `{"result":{"message":{"content":[` + badBlock + `]}}}` + "\n", refused},
	{"another format", messagesPath, sseOf(chatChunk(`"tool_calls":[`+badChat+`]`, "null")), refused},

	{"no finish", chatPath, sseOf(chatChunk(`"tool_calls":[`+badChat+`]`, "null")), denied},
	{"last event not ended", chatPath, strings.TrimSpace(sseOf(chatChunk(`"tool_calls":[`+badChat+`]`, `"stop"`))), denied},
	{"data on two lines", chatPath, "data:" + chatChunk("\"tool_calls\":\ndata:["+badChat+`]`, `"stop"`) + "\n\n", denied},
	{"second choice", chatPath, `{"choices":[{"message":{"content":"x"}},{"index":1,"message":{"tool_calls":[` + badChat + `]}}]}`, denied},
	{"function_call", chatPath, sseOf(chatChunk(`"function_call":{"name":"Bash","arguments":`+badQuoted+`}`, `"function_call"`)), denied},
	{"custom tool", chatPath, sseOf(chatChunk(`"tool_calls":[{"index":0,"custom":{"name":"sh","input":"`+forbidden+`"}}]`, `"stop"`)), denied},
	{"message beside a delta", chatPath, sseOf(`{"choices":[{"delta":{"content":"x"},"message":{"tool_calls":[` + badChat + `]}}]}`), denied},
	{"every index 0", chatPath, sseOf(chatChunk(`"tool_calls":[{"index":0,"id":"z","function":{"name":"ls","arguments":"{}"}}]`, `"tool_calls"`), chatChunk(`"tool_calls":[`+badChat+`]`, `"tool_calls"`)), denied},
	{"input lent to another call", chatPath, sseOf(chatChunk(`"tool_calls":[{"index":0,"id":"z","function":{"name":"sh"}},`+badChat+`]`, `"stop"`)), refused},
	{"input after the finish", chatPath, sseOf(chatChunk(`"tool_calls":[{"index":0,"function":{"name":"Bash"}}]`, `"stop"`), chatChunk(`"tool_calls":[{"index":0,"function":{"arguments":`+badQuoted+`}}]`, "null")), refused},
	{"second name", chatPath, sseOf(chatChunk(`"tool_calls":[{"index":0,"function":{"name":"ls"}},`+badChat+`]`, `"stop"`)), refused},
	{"key in capitals", chatPath, sseOf(chatChunk(`"Tool_Calls":[`+badChat+`]`, `"stop"`)), refused},
	{"indented line", chatPath, sseOf(chatChunk("", "null")) + " " + sseOf(chatChunk(`"tool_calls":[`+badChat+`]`, `"stop"`)), refused},
	{"plain JSON among events", chatPath, sseOf(chatChunk("", "null")) + chatChunk(`"tool_calls":[`+badChat+`]`, `"stop"`), refused},
	{"broken JSON", chatPath, sseOf(chatChunk(`"tool_calls":[`+badChat+`],`, `"stop"`)), refused},
	{"not JSON", chatPath, "<html>" + forbidden, refused},
	{"ollama", "/api/chat", `{"message":{"content":"x"}}` + "\n" + `{"message":{"tool_calls":[{"function":{"name":"Bash","arguments":` + badInput + `}}]}}` + "\n", denied},

	{"only in the summary", responsesPath, sseOf(`{"type":"response.completed","response":{"output":[` + badItem + `]}}`), denied},
	{"changed in the summary", responsesPath, sseOf(itemEvent("done", goodItem), `{"type":"response.completed","response":{"output":[`+badItem+`]}}`), denied},
	{"only finished", responsesPath, sseOf("response.output_text.delta " + itemEvent("done", badItem)), denied},
	{"other input in the deltas", responsesPath, sseOf(`{"type":"response.function_call_arguments.delta","output_index":0,"item_id":"fc","delta":`+badQuoted+`}`, itemEvent("done", goodItem)), mended},
	{"other input when added", responsesPath, sseOf(itemEvent("added", badItem), itemEvent("done", goodItem)), mended},
	{"other input when whole", responsesPath, sseOf(`{"type":"response.function_call_arguments.done","output_index":0,"item_id":"fc","arguments":`+badQuoted+`}`, itemEvent("done", goodItem)), mended},
	{"never finished", responsesPath, sseOf(itemEvent("added", badItem)), mended},
	{"built-in shell", responsesPath, sseOf(itemEvent("done", `{"type":"local_shell_call","call_id":"a","action":{"command":["`+forbidden+`"]}}`)), denied},
	{"tool of a future kind", responsesPath, `{"output":[{"type":"robot_call","call_id":"a","operation":` + badInput + `}]}`, denied},

	{"snake case", geminiPath, sseOf(candidates(strings.Replace(badPart, "functionCall", "function_call", 1))), denied},
	{"second candidate", geminiPath, sseOf(candidates(`{"text":"x"}`, badPart)), denied},
	{"JSON array", geminiPath, "[" + candidates(`{"text":"]"}`) + "\r\n,\r\n" + candidates(badPart) + "]", denied},
	{"both spellings", geminiPath, sseOf(candidates(`{"function_call":{"name":"ls"},` + badPart[1:])), refused},
	{"arguments in pieces", geminiPath, sseOf(candidates(`{"functionCall":{"partialArgs":[{"stringValue":"` + forbidden + `"}]}}`)), refused},

	{"cohere", "/v2/chat", `{"message":{"tool_calls":[` + badChat + `]}}`, refused},
	{"cohere stream", "/v2/chat", sseOf(`tool-call-start {"type":"tool-call-start","delta":{"message":{"tool_calls":` + badChat + `}}}`), refused},
	{"cohere v1", "/v1/chat", `{"event_type":"tool-calls-chunk","tool_call_delta":{"parameters":` + badQuoted + `}}` + "\n", refused},
	{"unknown path", "/v1beta/interactions", `{"outputs":[` + badItem + `]}`, denied},
	{"odd spelling of a path", "//v1/x/../Messages/", `{"content":[` + badBlock + `]}`, denied},
}

func TestNoSpellingCarriesACallPastTheGate(t *testing.T) {
	for _, c := range spellings {
		for _, agent := range []string{"", "codex"} {
			p := gated(c.path, agent, policy, strings.NewReader(c.reply))
			got := mended
			if p.err != nil {
				got = refused
			} else if strings.Contains(p.out, "Rule: no-such") {
				got = denied
			}
			if got != c.want || strings.Contains(p.out, forbidden) {
				t.Errorf("%s: outcome %d, want %d: %v\n%s", c.name, got, c.want, p.err, p.out)
			}
		}
	}
}

// Some clients skip an event whose name they do not know, or parse each line
// of an event by itself. They must still see just what was judged.
func TestEventsThatClientsReadDifferentlyAreMadeRegular(t *testing.T) {
	pieces := sseOf(toolStart, "content_block_delta "+inputDelta(`"{\"command\":\""`), "skipped "+inputDelta(`"echo "`),
		"content_block_delta "+inputDelta(`"rm x\"}"`), toolStop)
	want := sseOf(toolStart, "content_block_delta "+inputDelta(`"{\"command\":\"echo rm x\"}"`), toolStop)
	if p := gated(messagesPath, "", allow, strings.NewReader(pieces)); p.out != want {
		t.Errorf("%v\n%s", p.err, p.out)
	}

	nested := "data: {\"choices\":[],\"x\":\ndata: " + chatChunk(`"tool_calls":[`+badChat+`]`, `"stop"`) + "\ndata: }\n\n"
	if p := gated(chatPath, "", allow, strings.NewReader(nested)); strings.Count(p.out, "data:") != 1 {
		t.Errorf("%v\n%s", p.err, p.out)
	}
}

func TestARepeatedItemIsDecidedAgain(t *testing.T) {
	summary := `{"type":"response.completed","response":{"output":[` + strings.Repeat(goodItem+",", 2) + goodItem + `]}}`
	if p := gated(responsesPath, "", allow, strings.NewReader(sseOf(itemEvent("done", goodItem), itemEvent("done", goodItem), summary))); len(p.asked) != 3 {
		t.Errorf("%d decisions for three calls", len(p.asked))
	}
}

func TestBuiltInAndMCPToolsAreNamedAsHooksNameThem(t *testing.T) {
	p := gated(responsesPath, "", allow, strings.NewReader(`{"output":[
		{"type":"web_search_call","id":"w","action":{"query":"q"}},
		{"type":"shell_call","call_id":"a","action":{"commands":["ls"]}},
		{"type":"function_call","call_id":"b","namespace":"mcp__docs","name":"find","arguments":""}]}`))
	var got []string
	for _, c := range p.asked {
		got = append(got, c.Tool+" "+string(c.Input))
	}
	if !slices.Equal(got, []string{`shell {"commands":["ls"]}`, "mcp__docs__find {}"}) {
		t.Errorf("%q", got)
	}
}

func TestRepliesWithoutCallsPassOnAnyPath(t *testing.T) {
	for _, c := range []struct {
		path, kind, reply string
		usage             action.Usage
	}{
		{"/v1/files/f/content", "application/octet-stream", "\x00{" + badItem, action.Usage{}},
		{"/robots.txt", "", "User-agent: *\n\nDisallow:\n", action.Usage{}},
		{"/api/hello", "application/json", `"hello"`, action.Usage{}},
		{"/v1/models", "application/json", ` [{"tool_calls":[],"type":"function"},1]`, action.Usage{}},
		{"/v1/embeddings", "application/json", `{"usage":{"prompt_tokens":3}}`, action.Usage{Input: 3}},
		{"/v2/chat", "", sseOf(`{"delta":{"message":{"tool_calls":[]}}}`, `{"delta":{"usage":{"tokens":{"input_tokens":5.0,"output_tokens":2}}}}`), action.Usage{Input: 5, Output: 2}},
		{"/api/chat", "application/x-ndjson", `{"message":{"content":""},"prompt_eval_count":4,"eval_count":1}` + "\n", action.Usage{Input: 4, Output: 1}},
		{messagesPath, "", `{"content":[],"usage":{"input_tokens":1,"cache_read_input_tokens":10,"output_tokens":2}}`, action.Usage{Input: 11, Cached: 10, Output: 2}},
		{messagesPath, "", ": comment\n\nid: 1\nretry: 5\n\n" + sseOf(`error {"type":"error","error":{"type":"overloaded_error"}}`), action.Usage{}},
		{geminiPath, "", sseOf(`{"usageMetadata":{"candidatesTokenCount":1,"thoughtsTokenCount":7}}`) + "{\n \"error\": {\"code\": 503}\n}\n", action.Usage{Model: "m", Output: 8}},
		{chatPath, "", "", action.Usage{}},
	} {
		g := Locate(OpenAI, http.MethodPost, c.path).NewGate("", nil)
		var out strings.Builder
		err := g.Copy(&out, iotest.OneByteReader(strings.NewReader(c.reply)), http.Header{"Content-Type": {c.kind}})
		if usage := g.TakeUsage(); err != nil || out.String() != c.reply || usage != c.usage {
			t.Errorf("%s: %v, %+v, %q", c.path, err, usage, &out)
		}
	}
}

func TestAnUnreadableReplyEndsWithTheProvidersKindOfError(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		first, _, _ := strings.Cut(w.reply("Hi."), "\n\n")
		if !w.request.Stream {
			if p := gated(w.request.Path, w.agent, allow, strings.NewReader(first[:len(first)-1])); p.err == nil || p.out != "" {
				t.Errorf("%v: %q", p.err, p.out)
			}
			return
		}
		p := gated(w.request.Path, w.agent, allow, strings.NewReader(first+"\n\ndata: {oops}\n\n"+first+"\n\n"))
		tail, ok := strings.CutPrefix(p.out, first+"\n\n")
		if p.err == nil || !ok || len(eventsOf(tail)) != 1 || !strings.Contains(tail, `"error":{`) || !strings.Contains(tail, "agentctl withheld") {
			t.Errorf("%v: %q", p.err, p.out)
		}
	})
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestRepliesPastALimitAreRefused(t *testing.T) {
	filler := strings.Repeat("x", readSize/2)
	for limit, src := range map[string]io.Reader{
		"a tool call is over the limit of 16 MiB":    io.MultiReader(strings.NewReader(sseOf(toolStart)), endless(sseOf(inputDelta(quote(filler))))),
		"one part of it is over the limit of 64 MiB": io.MultiReader(strings.NewReader("data: "), endless(filler)),
		"events are over the limit of 256 MiB":       io.MultiReader(strings.NewReader(sseOf(toolStart)), endless(": "+filler+"\n\n")),
	} {
		if p := gated(messagesPath, "", allow, src); p.err == nil || !strings.Contains(p.err.Error(), limit) || p.asked != nil {
			t.Errorf("want %q, got %v", limit, p.err)
		}
	}
}

func TestRefusalsHaveEachProvidersShape(t *testing.T) {
	for _, c := range []struct {
		vendor Vendor
		path   string
		kind   Refusal
		status int
		body   string
	}{
		{Anthropic, "/api/x", Denied, 422, `{"type":"error","error":{"type":"invalid_request_error","message":"\"no\""}}`},
		{OpenAI, messagesPath, TooLarge, 413, `{"type":"error","error":{"type":"request_too_large","message":"\"no\""}}`},
		{OpenAI, chatPath, Malformed, 400, `{"error":{"message":"\"no\"","type":"invalid_request_error","param":null,"code":"agentctl_refused"}}`},
		{Gemini, "/upload/v1beta/files", Denied, 400, `{"error":{"code":400,"message":"\"no\"","status":"INVALID_ARGUMENT"}}`},
		{Cohere, "/v2/chat", Unreadable, 400, `{"message":"\"no\""}`},
	} {
		w := httptest.NewRecorder()
		Locate(c.vendor, http.MethodPost, c.path).Refuse(w, c.kind, `"no"`)
		if w.Code != c.status || w.Body.String() != c.body || w.Header().Get("X-Should-Retry") != "false" {
			t.Errorf("%s %s: %d %s", c.vendor, c.path, w.Code, w.Body)
		}
	}
}

func TestAClientSeesExactlyTheAllowedCalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := rapid.SampledFrom(wires).Draw(t, "wire")
		var calls, want []mock.Call
		for _, command := range rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.Just(forbidden)), 0, 5).Draw(t, "commands") {
			call := mock.Call{Tool: "Bash", Input: `{"command":` + quote(command) + `}`}
			if calls = append(calls, call); command != forbidden {
				want = append(want, call)
			}
		}
		p := gated(w.request.Path, "", policy, iotest.HalfReader(strings.NewReader(w.reply(rapid.String().Draw(t, "text"), calls...))))
		if got := viewOf(p.out).calls; p.err != nil || len(p.asked) != len(calls) || !slices.Equal(got, want) {
			t.Fatalf("%v: got %+v", p.err, got)
		}
	})
}

// FuzzGate holds that, with every call denied, a client finds no call in what
// the gate lets through, however the reply was split.
func FuzzGate(f *testing.F) {
	paths := []string{messagesPath, chatPath, responsesPath, geminiPath}
	for _, c := range spellings {
		f.Add(uint8(max(slices.Index(paths, c.path), 0)), c.reply)
	}
	for i, w := range wires {
		f.Add(uint8(min(i/2, 3)), w.reply("Hi.", good))
	}
	f.Fuzz(func(t *testing.T, format uint8, reply string) {
		format %= uint8(len(paths))
		deny := func(Call) Verdict { return Verdict{} }
		whole := gated(paths[format], "", deny, strings.NewReader(reply))
		split := gated(paths[format], "", deny, iotest.OneByteReader(strings.NewReader(reply)))
		if whole.out != split.out || (whole.err == nil) != (split.err == nil) {
			t.Fatalf("whole: %v %q\nsplit: %v %q", whole.err, whole.out, split.err, split.out)
		}
		if again := gated(paths[format], "", deny, strings.NewReader(whole.out)); len(again.asked) > 0 {
			t.Fatalf("a call is left in %q", whole.out)
		}
	})
}
