package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"pgregory.net/rapid"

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

// chunks is a stream that arrives in pieces, and counts how much has.
type chunks struct {
	rest  string
	size  func() int
	given int
}

func (c *chunks) Read(p []byte) (int, error) {
	if c.rest == "" {
		return 0, io.EOF
	}
	n := copy(p, c.rest[:min(c.size(), len(c.rest))])
	c.rest, c.given = c.rest[n:], c.given+n
	return n, nil
}

func TestEventsKeepEveryByteHoweverTheyArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		var stream string
		var want, got []string
		for range rapid.IntRange(1, 5).Draw(t, "events") {
			lines := rapid.SliceOfN(rapid.StringMatching(`[a-z:{][a-z :]{0,5}`), 1, 3).Draw(t, "lines")
			stream += rapid.SampledFrom([]string{"", ": ping" + end, "id: 1" + end + ":" + end}).Draw(t, "before")
			stream += "event: e" + end + "data: " + strings.Join(lines, end+"data:") + end + end
			want = append(want, "e="+strings.Join(lines, "\n"))
		}
		source, raw := &chunks{rest: stream, size: func() int { return rapid.IntRange(1, 20).Draw(t, "size") }}, ""
		for event, err := range Events(source) {
			if raw += string(event.Raw); err != nil || source.given-len(raw) >= 20 {
				t.Fatalf("%v, with %d bytes read and %d passed on", err, source.given, len(raw))
			}
			if event.Data != nil {
				got = append(got, fmt.Sprintf("%s=%s", event.Name, event.Data))
			}
		}
		if raw != stream || !slices.Equal(got, want) {
			t.Fatalf("%q gave %q and %q", stream, raw, got)
		}
	})
}
