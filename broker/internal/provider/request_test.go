package provider

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/rawjson"
)

func parsed(t testing.TB, body string) rawjson.Value {
	t.Helper()
	root, err := rawjson.Parse([]byte(body))
	if err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	return root
}

func TestOnlyWhatTheSchemaSealsIsExempt(t *testing.T) {
	png := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n and some more bytes of an image"))
	// SEALED, THOUGHT, IMAGE and DATAURL are to be exempt wherever they stand below, and nothing else.
	fill := strings.NewReplacer(
		"SEALED", `"c2VhbGVk-_+\/"`, "IMAGE", `"`+png+`"`, "DATAURL", `"data:image/png;base64,`+png+`"`,
		"THOUGHT", `"any words at all"`, "TOKEN", `"dG9rZW4"`, "PICTURE", `"`+png[:24]+`"`, "PROSE", `"`+png+` key: value"`, "TEXT", `"dGV4dCwgbm90IGFuIGltYWdl"`)
	for _, c := range []struct{ path, body string }{
		{messagesPath, `{"messages":[
			{"content":[{"signature":SEALED,"type":"thinking","thinking":THOUGHT},{"type":"redacted_thinking","data":SEALED},
				{"type":"thinking","signature":PROSE,"thinking":TOKEN},{"type":"thinking","thinking":TOKEN},{"type":"text","signature":TOKEN,"citations":[{"type":"web_search_result_location","encrypted_index":SEALED}]},
				{"type":"web_search_tool_result","content":[{"type":"web_search_result","encrypted_content":SEALED}]},
				{"type":"tool_use","input":{"type":"thinking","signature":TOKEN}}],"role":"assistant"},
			{"role":"user","content":[{"type":"thinking","thinking":TOKEN,"signature":TOKEN},{"type":"text","text":PICTURE},
				{"type":"tool_result","content":[{"type":"image","source":{"type":"base64","data":IMAGE}}]},
				{"type":"image","source":{"type":"base64","media_type":"image/png","data":TEXT}},
				{"type":"image","source":{"type":"base64","data":PROSE}},{"type":"document","source":{"type":"text","data":PICTURE}}]}]}`},
		{messagesPath + "/batches", `{"requests":[{"params":{"messages":[{"role":"assistant","content":[{"type":"thinking","signature":SEALED}]}]}}]}`},
		{chatPath, `{"messages":[{"role":"user","content":[{"image_url":{"url":DATAURL}},{"image_url":{"url":"data:image/png;base64,dGV4dA=="}},{"text":PICTURE}]},
			{"role":"assistant","thinking_blocks":[{"type":"thinking","signature":SEALED}],"tool_calls":[{"extra_content":{"google":{"thought_signature":SEALED}}}]}]}`},
		{responsesPath, `{"input":[{"type":"reasoning","encrypted_content":SEALED},{"type":"message","encrypted_content":TOKEN},
			{"type":"function_call_output","output":[{"type":"input_image","image_url":DATAURL}]}]}`},
		{geminiPath, `{"request":{"contents":[{"role":"model","parts":[{"thoughtSignature":SEALED}]},
			{"role":"user","parts":[{"thoughtSignature":TOKEN},{"inline_data":{"data":IMAGE}},{"inlineData":{"mimeType":"image/png","data":TEXT}},
				{"functionResponse":{"response":{"inlineData":{"data":PICTURE}}}}]}]}}`},
		{"/api/event_logging/v2/batch", `{"messages":[{"role":"assistant","content":[{"type":"thinking","signature":TOKEN}]}]}`},
		{messagesPath, `{"messages":[{"role":"assistant","content":[{"type":"text","type":"thinking","signature":TOKEN}]}]}`},
	} {
		var want, got []string
		for word := range strings.FieldsFuncSeq(c.body, func(r rune) bool { return r < 'A' || r > 'Z' }) {
			if word == "SEALED" || word == "THOUGHT" || word == "IMAGE" || word == "DATAURL" {
				want = append(want, fill.Replace(word))
			}
		}
		body := fill.Replace(c.body)
		for _, span := range Locate(Anthropic, http.MethodPost, c.path).Exempt(parsed(t, body)) {
			got = append(got, body[span.Start:span.End])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q\nwant %q", c.path, got, want)
		}
	}
}

func TestHostedToolsAreFoundWithTheirReach(t *testing.T) {
	for _, c := range []struct{ path, body, want string }{
		{messagesPath, `{"tools":[{"name":"mcp__a__web_fetch","input_schema":{}},{"type":"bash_20250124"},{"type":"mcp_toolset"}]}`, ""},
		{messagesPath, `{"tools":[{"type":"web_search_20250305"},{"type":"web_f\u0065tch_20250910"}]}`, "web_search, web_fetch GET *"},
		{messagesPath, `{"tools":[{"type":"web_fetch_20250910","allowed_domains":["Docs.example.com/a"]}],"mcp_servers":[{"url":"https://m.example.com:8/x"}]}`,
			"web_fetch GET docs.example.com, mcp POST m.example.com"},
		{messagesPath, `{"messages":[{"content":[{"type":"tool_result","content":[{"type":"image","source":{"url":"https://i.example.com/?data"}}]}]}]}`, "url GET i.example.com"},
		{chatPath, `{"web_search_options":{},"messages":[{"content":[{"image_url":{"url":"https://a.example.com\\@b.example.com"}}]}]}`, "url GET *, web_search"},
		{responsesPath, `{"tools":[{"type":"function","name":"mcp"},{"type":"mcp","connector_id":"c"}],
			"input":[{"type":"additional_tools","tools":[{"type":"mcp","server_url":"https://m.example.com"}]}]}`, "mcp POST *, mcp POST m.example.com"},
		{responsesPath, `{"tools":[{"type":"shell","environment":{"network_policy":{"type":"allowlist","allowed_domains":["example.com"]}}}]}`, "code_execution POST example.com"},
		{geminiPath, `{"request":{"tools":[{"functionDeclarations":[{"name":"urlContext"}],"url_context":{}},{"googleSearch":{}}]}}`, "web_fetch GET *, web_search"},
		{geminiPath, `{"tools":{"mcpServers":[{"streamableHttpTransport":{"url":"https://m.example.com"}}]},
			"contents":[{"parts":[{"fileData":{"fileUri":"https://generativelanguage.googleapis.com/v1beta/files/f"}}]}]}`, "mcp POST m.example.com"},
		{"/v1beta/interactions", `{"tools":[{"type":"url_context"},"text"]}`, "web_fetch GET *"},
	} {
		r, err := Locate(OpenAI, http.MethodPost, c.path).Inspect(parsed(t, c.body))
		var got []string
		for _, p := range r.Hosted {
			got = append(got, strings.TrimSpace(p.Command+" "+p.Method+" "+p.Host))
			if !p.Has(action.HostedTool) || p.Has(action.ModelHost) != (p.Host == "") || p.Has(action.Fetches) != (p.Method == http.MethodGet) {
				t.Errorf("marks of %+v", p)
			}
		}
		if err != nil || strings.Join(got, ", ") != c.want {
			t.Errorf("%s: %v: %q, want %q", c.body, err, got, c.want)
		}
	}
}

func TestARequestThatReadsInTwoWaysIsAnError(t *testing.T) {
	for _, body := range []string{`{"tools":[{"type":"web_fetch"}],"tools":[]}`, `{"Tools":[]}`, `{"tools":[{"type":"web_fetch","type":"custom"}]}`} {
		if _, err := Locate(Anthropic, http.MethodPost, messagesPath).Inspect(parsed(t, body)); err == nil {
			t.Errorf("accepted %s", body)
		}
	}
}

func TestOnlyTheNewestResultsAreReported(t *testing.T) {
	for _, c := range []struct {
		path, body string
		want       []Result
	}{
		{messagesPath, `{"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"old"}]},{"role":"assistant","content":"x"},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"},{"type":"tool_result","tool_use_id":"b","is_error":true}]}]}`,
			[]Result{{ID: "a"}, {ID: "b", Failed: true}}},
		{chatPath, `{"messages":[{"role":"tool","tool_call_id":"old"},{"role":"assistant"},{"role":"tool","tool_call_id":"a"}]}`, []Result{{ID: "a"}}},
		{responsesPath, `{"input":[{"type":"function_call_output","call_id":"old"},{"role":"assistant"},
			{"type":"function_call","call_id":"a"},{"type":"function_call_output","call_id":"a"},
			{"type":"custom_tool_call","call_id":"b"},{"type":"custom_tool_call_output","call_id":"b"}]}`, []Result{{ID: "a"}, {ID: "b"}}},
		{geminiPath, `{"contents":[{"parts":[{"functionResponse":{"name":"old"}}]},{"role":"model"},
			{"parts":[{"functionResponse":{"name":"ls","response":{"error":"x"}}}]}]}`, []Result{{Tool: "ls", Failed: true}}},
	} {
		if r, err := Locate(OpenAI, http.MethodPost, c.path).Inspect(parsed(t, c.body)); err != nil || !slices.Equal(r.Results, c.want) {
			t.Errorf("%s: %v: %+v", c.path, err, r.Results)
		}
	}
}

func TestUploadsAreKnownByPathAndMethod(t *testing.T) {
	for request, want := range map[string]bool{
		"POST /v1/files": true, "POST /v1//Files/": true, "PUT /upload/v1beta/files": true, "POST /v1/uploads/u/parts": true,
		"POST /v1/containers/c/files": true, "POST /v1beta/files:register": true, "POST /v1/skills": true,
		"GET /v1/files": false, "DELETE /v1/files/f": false, "POST /v1/messages": false, "POST /v1/profiles": false,
	} {
		if method, path, _ := strings.Cut(request, " "); Locate(OpenAI, method, path).Upload != want {
			t.Errorf("%s: want %v", request, want)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"messages":[{"role":"assistant","content":[{"type":"thinking","signature":"a"},{"type":"image","source":{"type":"base64","data":"R0lGODlh"}}]}]}`)
	f.Add(`{"input":[{"type":"reasoning","encrypted_content":"a","output":[{"image_url":"data:;base64,"}]}],"tools":[{"type":"mcp"}]}`)
	f.Add(`{"request":{"contents":[{"role":"model","parts":[{"thoughtSignature":"a","fileData":{"fileUri":"x"}}]}]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		root, err := rawjson.Parse([]byte(body))
		if err != nil {
			return
		}
		for _, path := range []string{messagesPath, chatPath, responsesPath, geminiPath} {
			e := Locate(OpenAI, http.MethodPost, path)
			_, _ = e.Inspect(root)
			end := 0
			for _, span := range e.Exempt(root) {
				if span.Start < end || body[span.Start] != '"' {
					t.Fatalf("%s: span %v overlaps, or is no string", path, span)
				}
				end = span.End
			}
		}
	})
}

func BenchmarkInspect(b *testing.B) {
	text := quote(strings.Repeat("a line of \"text\"\n", 60))
	turns := fmt.Sprintf(`{"role":"assistant","content":[{"type":"text","text":%s},{"type":"tool_use","id":"a","name":"Read","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":%[1]s}]},`, text)
	body := `{"messages":[` + strings.Repeat(turns, 100) + `{}]}`
	root, e := parsed(b, body), Locate(Anthropic, http.MethodPost, messagesPath)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		_, _ = e.Inspect(root)
	}
}
