package mcp

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	_ "agentctl/tests/support/seeded"
)

// lenientCalls returns the tools that a server written with encoding/json would
// call. That ignores letter case, takes the last duplicate and reads on after a value.
func lenientCalls(data []byte) (tools []string) {
	type request struct {
		Method string
		Params struct{ Name string }
	}
	for in := json.NewDecoder(bytes.NewReader(data)); ; {
		var value json.RawMessage
		if in.Decode(&value) != nil {
			return tools
		}
		batch := make([]request, 1)
		if value[0] == '[' {
			_ = json.Unmarshal(value, &batch)
		} else {
			_ = json.Unmarshal(value, &batch[0])
		}
		for _, r := range batch {
			if r.Method == methodCall {
				tools = append(tools, r.Params.Name)
			}
		}
	}
}

// FuzzMessage holds that a forwarded message has no call that was not decided,
// that skimming notices every call, and that the mediator's own words are JSON.
func FuzzMessage(f *testing.F) {
	for _, message := range append(slices.Clone(smuggled), call("1", "good"), `{"id":1,"result":{"tools":[{"name":"t"}]}}`) {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Contains(data, []byte("slow")) || bytes.Contains(data, []byte(`sl\`)) || bytes.Contains(data, []byte(`\u006`)) {
			t.Skip("it might wait")
		}
		b := newBench()
		v := b.send(string(data))
		var decided []string
		for _, call := range b.calls {
			decided = append(decided, call.Tool)
		}
		for _, tool := range lenientCalls(data) {
			if v.Forward && (tool == "bad" || !slices.Contains(decided, tool) && !strings.Contains(tool, "\ufffd")) {
				t.Errorf("%q was forwarded, and only %q decided", tool, decided)
			}
			if first := bytes.TrimSpace(data)[0]; (first == '{' || first == '[') && json.Valid(data) && !Skim(data).Calls {
				t.Errorf("skimming missed the call of %q", tool)
			}
		}
		replies := append(b.Close(io.EOF), v.Reply, b.Withheld(Skim(data), io.EOF))
		for _, reply := range replies {
			if reply != nil && (!json.Valid(reply) || bytes.ContainsAny(reply, "\r\n")) {
				t.Errorf("the reply %q", reply)
			}
		}
		_ = b.FromServer(data)
		for range Events(bytes.NewReader(data)) {
			continue
		}
	})
}

func TestSkimmingFindsACallWhereAServerWould(t *testing.T) {
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(`{"∀":"≜","method":"tools/call"}`)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	late := ` {"params":{"a":"` + strings.Repeat(`\"\\`, 5000) + `"},"method":"resources/read"}`
	for _, message := range append(slices.Clone(smuggled), wide, late) {
		var s Skimmer
		if _, _ = io.Copy(&s, iotest.OneByteReader(strings.NewReader(message))); !s.Calls {
			t.Errorf("missed the call in %.100q", message)
		}
	}
	for _, other := range []string{
		`{"log":[{"method":"tools/call"}]}`, `{"text":"\"method\":\"tools/call\""}`, `{"method":"GET","path":"tools/call"}`,
		`# {"method":"tools/call"}`,
	} {
		if Skim([]byte(other)).Calls {
			t.Errorf("found a call in %s", other)
		}
	}
}
