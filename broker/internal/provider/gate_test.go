package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"agentctl/broker/rawjson"
	"agentctl/tests/support/mock"
)

func allow(Call) Verdict { return Verdict{Allow: true} }

func TestRecordedExchangesPassByteForByte(t *testing.T) {
	dir := os.Getenv("AGENTCTL_TESTDATA")
	if dir == "" {
		t.Skip("AGENTCTL_TESTDATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "provider-streams.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var x struct{ Name, URL, Request, Response string }
		if err := json.Unmarshal(line, &x); err != nil {
			t.Fatal(err)
		}
		u, _ := url.Parse(x.URL)
		body, _ := rawjson.Parse([]byte(x.Request))
		if _, err := Locate(ForHost(u.Host), http.MethodPost, u.Path).Inspect(body); err != nil {
			t.Errorf("%s: request: %v", x.Name, err)
		}
		for _, src := range []io.Reader{strings.NewReader(x.Response), iotest.OneByteReader(strings.NewReader(x.Response))} {
			p := gated(u.Path, "", allow, src)
			if p.err != nil || p.out != x.Response {
				t.Errorf("%s changed: %v", x.Name, p.err)
			}
			if got, want := len(p.asked), len(viewOf(x.Response).calls); got != want {
				t.Errorf("%s: %d calls decided of %d", x.Name, got, want)
			}
			if usage := p.gate.TakeUsage(); usage.Input == 0 || usage.Output == 0 {
				t.Errorf("%s: usage %+v", x.Name, usage)
			}
		}
		p := gated(u.Path, "", func(Call) Verdict { return Verdict{} }, strings.NewReader(x.Response))
		if v := viewOf(p.out); p.err != nil || len(v.calls)+len(v.final) > 0 {
			t.Errorf("%s, with every call denied: %v, %+v", x.Name, p.err, v)
		}
	}
}

func TestAllowedCallsPassUnchanged(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		reply := w.reply("Let me look.", good, good)
		p := w.gate(t, policy, reply)
		if p.out != reply {
			t.Errorf("got\n%s\nwant\n%s", p.out, reply)
		}
		if len(p.asked) != 2 || p.asked[1].Tool != good.Tool || string(p.asked[1].Input) != good.Input || p.asked[1].ID != "call_mock_0_1" {
			t.Errorf("asked %q", p.asked)
		}
		if got := p.gate.TakeUsage(); got.Input != mock.InputTokens || got.Output != mock.OutputTokens {
			t.Errorf("usage %+v, want the mock's tokens", got)
		}
	})
}

func TestDeniedCallBecomesASubstituteForKnownHarnesses(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		p := w.gate(t, policy, w.reply("Let me look.", good, bad, good))
		v := viewOf(p.out)
		if len(p.asked) != 3 || len(v.calls) != 3 || v.calls[0] != good || v.calls[2] != good || v.text != "Let me look." {
			t.Fatalf("asked %q, and the client saw %+v", p.asked, v)
		}
		var input struct{ Notice string }
		_ = json.Unmarshal([]byte(v.calls[1].Input), &input)
		if v.calls[1].Tool != "agentctl_denied_no-such" || !strings.Contains(input.Notice, `Rule: no-such. Reason: it is "bad"`) {
			t.Errorf("got %+v, want a call to a missing tool that holds the notice", v.calls[1])
		}
		if !strings.Contains(p.out, "call_mock_0_1") || v.final != nil && !slices.Equal(v.final, v.calls) {
			t.Errorf("the ID is lost, or the summary differs:\n%s", p.out)
		}
	})
}

func TestDeniedCallBecomesTextForOtherClients(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		w.agent = "curl/8"
		alone := viewOf(w.gate(t, policy, w.reply("Hi.", bad)).out)
		if len(alone.calls)+len(alone.final) > 0 || !strings.HasPrefix(alone.text, "Hi.") || !strings.Contains(alone.text, "Rule: no-such") ||
			strings.Contains(alone.stop, "tool") {
			t.Errorf("alone: %+v", alone)
		}
		mixed := viewOf(w.gate(t, policy, w.reply("", bad, good, bad)).out)
		if !slices.Equal(mixed.calls, []mock.Call{good}) || strings.Count(mixed.text, "Rule: no-such") != 2 || mixed.stop != viewOf(w.reply("", good)).stop {
			t.Errorf("beside an allowed call: %+v", mixed)
		}
	})
}

func TestCodexSubstitutesRepeatTheNoticeInTheirResult(t *testing.T) {
	for _, c := range []struct {
		call mock.Call
		want string
	}{
		{mock.Call{Tool: "exec", Input: "run()"}, `"text(\"agentctl denied this exec call, and it did not run. Rule: r. Reason: it's \\\\ $(x) y\");"`},
		{mock.Call{Tool: "exec_command", Input: `{"cmd":"x"}`}, `{"cmd":"echo 'agentctl denied this exec_command call, and it did not run. Rule: r. Reason: it’s / $(x) y'"}`},
		{mock.Call{Tool: "apply_patch", Input: "patch"}, `"*** Begin Patch\nagentctl denied this apply_patch call, and it did not run. Rule: r. Reason: it's \\ $(x) y\n*** End Patch"`},
	} {
		w := wires[5]
		deny := func(Call) Verdict { return Verdict{Rule: "r", Reason: "it's \\ $(x)\ny"} }
		v := viewOf(w.gate(t, deny, w.reply("", c.call)).out)
		if want := []mock.Call{{Tool: c.call.Tool, Input: c.want}}; !slices.Equal(v.calls, want) || !slices.Equal(v.final, want) {
			t.Errorf("got %+v\nwant %+v", v, want)
		}
	}
}

func TestRestoredInputIsWrittenBackPerCall(t *testing.T) {
	const placeholder, secret = "[REDACTED:PrivateKey#9f3a1c2b]", `line \"one\"\nline \\two é`
	restore := func(c Call) Verdict {
		return Verdict{Allow: true, Input: bytes.ReplaceAll(c.Input, []byte(placeholder), []byte(secret))}
	}
	write := func(text string) mock.Call { return mock.Call{Tool: "Write", Input: `{"content":"a ` + text + ` b"}`} }
	eachWire(t, func(t *testing.T, w wire) {
		v := viewOf(w.gate(t, restore, w.reply("", write(placeholder), good, write(placeholder+placeholder))).out)
		want := []mock.Call{write(secret), good, write(secret + secret)}
		if !slices.Equal(v.calls, want) || v.final != nil && !slices.Equal(v.final, want) {
			t.Errorf("got %+v", v)
		}
	})

	chunk := func(index int, function string) string {
		return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":%d,"function":{%s}}]}}]}`, index, function)
	}
	block := func(index int, kind, members string) string {
		return fmt.Sprintf(`content_block_%s {"type":"content_block_%[1]s","index":%d%s}`, kind, index, members)
	}
	const start = `,"content_block":{"type":"tool_use","name":"Write","input":{}}`
	chat := []string{chunk(0, `"name":"Write"`), chunk(1, `"name":"Write"`)}
	messages := []string{block(0, "start", start), block(1, "start", start)}
	for _, c := range write(placeholder).Input {
		for index := range 2 {
			chat = append(chat, chunk(index, `"arguments":`+quote(string(c))))
			messages = append(messages, block(index, "delta", `,"delta":{"type":"input_json_delta","partial_json":`+quote(string(c))+`}`))
		}
	}
	for i, reply := range map[int]string{3: sseOf(append(chat, "[DONE]")...), 1: sseOf(append(messages, block(1, "stop", ""), block(0, "stop", ""))...)} {
		if v := viewOf(wires[i].gate(t, restore, reply).out); !slices.Equal(v.calls, []mock.Call{write(secret), write(secret)}) {
			t.Errorf("%s, interleaved: %+v", wires[i].name, v)
		}
	}

	patch := viewOf(wires[5].gate(t, restore, wires[5].reply("", mock.Call{Tool: "apply_patch", Input: "+" + placeholder})).out)
	if len(patch.calls) != 1 || patch.calls[0].Input != `"+`+secret+`"` {
		t.Errorf("free text: %+v", patch)
	}
}

func TestInputWithARepeatedKeyIsDeniedWhateverDecideSays(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		p := w.gate(t, allow, w.reply("", mock.Call{Tool: "Bash", Input: `{"command":"ls","comm\u0061nd":"rm"}`}))
		if v := viewOf(p.out); len(v.calls) != 1 || v.calls[0].Tool != "agentctl_denied_unreadable-input" {
			t.Errorf("%+v", v)
		}
	})
}

func TestEverySplitAndLineEndingGivesTheSameResult(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		plain := w.reply("Hi.", bad, good)
		want := viewOf(w.gate(t, policy, plain).out)
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			reply := strings.ReplaceAll(plain, "\n", ending)
			if out := w.gate(t, allow, byteOrderMark+reply).out; out != byteOrderMark+reply {
				t.Fatalf("%q: changed to %q", ending, out)
			}
			whole := w.gate(t, policy, reply).out
			if got := viewOf(whole); !slices.Equal(got.calls, want.calls) || got.text != want.text {
				t.Fatalf("%q: got %+v, want %+v", ending, got, want)
			}
			if p := gated(w.request.Path, w.agent, policy, iotest.OneByteReader(strings.NewReader(reply))); p.err != nil || p.out != whole {
				t.Fatalf("%q, a byte at a time: %v\n%s", ending, p.err, p.out)
			}
			for i := 0; ending == "\r\n" && i < len(reply); i++ {
				if p := gated(w.request.Path, w.agent, policy, io.MultiReader(strings.NewReader(reply[:i]), strings.NewReader(reply[i:]))); p.out != whole {
					t.Fatalf("split at %d: %v\n%s", i, p.err, p.out)
				}
			}
		}
	})
}

func TestCallsOfAnySizeAroundTheBuffersPassWhole(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		for _, size := range []int{readSize - 100, 2*readSize + 1} {
			reply := w.reply("", mock.Call{Tool: "Write", Input: `{"content":"` + strings.Repeat("x", size) + `"}`}, good)
			if p := w.gate(t, allow, reply); p.out != reply || len(p.asked) != 2 {
				t.Errorf("a call of %d bytes changed", size)
			}
		}
	})
}

// live gates a reply that the test writes piece by piece, in a synctest bubble.
type live struct {
	*io.PipeWriter
	out  chan string
	done chan error
}

func (l *live) seen() (all string) {
	for synctest.Wait(); len(l.out) > 0; {
		all += <-l.out
	}
	return all
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func startLive(w wire, decide func(Call) Verdict) *live {
	r, pw := io.Pipe()
	l := &live{pw, make(chan string, 1000), make(chan error, 1)}
	dst := writerFunc(func(p []byte) (int, error) { l.out <- string(p); return len(p), nil })
	go func() {
		l.done <- Locate(OpenAI, http.MethodPost, w.request.Path).NewGate(w.agent, decide).Copy(dst, r, http.Header{})
	}()
	return l
}

func TestEachTextEventIsSentAtOnce(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			synctest.Test(t, func(t *testing.T) {
				l := startLive(w, policy)
				defer l.Close()
				for event := range strings.SplitAfterSeq(strings.ReplaceAll(w.reply("Some text in three pieces."), "\n", ending), ending+ending) {
					_, _ = io.WriteString(l, event)
					if got := l.seen(); got != event {
						t.Fatalf("after %q the client has %q", event, got)
					}
				}
			})
		}
	})
}

func TestAHeldCallKeepsTheClientWaiting(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		synctest.Test(t, func(t *testing.T) {
			l := startLive(w, func(c Call) Verdict { time.Sleep(2 * time.Minute); return policy(c) })
			go func() { _, _ = io.WriteString(l, w.reply("Hi.", good)); l.Close() }()
			all := l.seen()
			if w.request.Stream && !strings.Contains(all, "Hi.") || strings.Contains(all, good.Tool) {
				t.Errorf("before the decision the client has %q", all)
			}
			for range 11 {
				time.Sleep(2 * keepAliveInterval)
				more := l.seen()
				if all += more; more == "" || strings.Contains(more, good.Tool) {
					t.Fatalf("while waiting the client got %q", more)
				}
			}
			err := <-l.done
			if v := viewOf(all + l.seen()); err != nil || !slices.Equal(v.calls, []mock.Call{good}) || v.text != "Hi." {
				t.Errorf("%v: %+v", err, v)
			}
		})
	})
}

func TestASlowCallKeepsTheClientWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(wires[1], policy)
		defer l.Close()
		events := strings.SplitAfter(wires[1].reply("", good), "\n\n")
		_, _ = io.WriteString(l, events[0]+events[1])
		l.seen()
		time.Sleep(keepAliveInterval)
		_, _ = io.WriteString(l, events[2])
		if got := l.seen(); got != sseOf(`ping {"type":"ping"}`) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAReplyThatBreaksOffGivesUpItsCall(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		start, _, _ := strings.Cut(w.reply("Hi.", good), "ectory")
		cut := io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF))
		if p := gated(w.request.Path, w.agent, allow, cut); !errors.Is(p.err, ErrCut) || strings.Contains(p.out, good.Tool) || strings.Contains(p.out, "agentctl") {
			t.Errorf("%v: %s", p.err, p.out)
		}
	})
}

func TestObserveChangesNothing(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		reply, asked := w.reply("Hi.", bad)+"data: {broken\n\nmore", 0
		g := Locate(OpenAI, http.MethodPost, w.request.Path).NewGate(w.agent, func(Call) Verdict { asked++; return Verdict{} })
		g.Observe = true
		var out strings.Builder
		if err := g.Copy(&out, iotest.OneByteReader(strings.NewReader(reply)), http.Header{}); err != nil || out.String() != reply || asked != 1 {
			t.Errorf("%v, %d asked: %s", err, asked, &out)
		}
	})
}

func TestASocketGatesEachResponse(t *testing.T) {
	w, asked := wires[5], 0
	g := Locate(OpenAI, http.MethodGet, "/v1/responses").NewGate(w.agent, func(c Call) Verdict { asked++; return policy(c) })
	var out []string
	send := func(m []byte) error { out = append(out, string(m)); return nil }
	for turn := range 2 {
		out = nil
		for line := range strings.Lines(w.reply("Hi.", bad, good)) {
			if message, ok := strings.CutPrefix(line, "data: "); ok {
				if err := g.Message([]byte(message), send); err != nil {
					t.Fatal(err)
				}
			}
		}
		v := viewOf(strings.Join(out, ""))
		if asked != 2*(turn+1) || len(v.calls) != 2 || v.calls[0] == bad || v.calls[1] != good || !slices.Equal(v.final, v.calls) {
			t.Errorf("%d asked: %+v", asked, v)
		}
		if got := g.TakeUsage(); got.Total() != mock.InputTokens+mock.OutputTokens {
			t.Errorf("usage %+v", got)
		}
	}
	if out = nil; g.Message([]byte(`{"type":`), send) == nil || out != nil {
		t.Errorf("a broken message passed: %q", out)
	}
}

func BenchmarkTextStream(b *testing.B) {
	for _, w := range wires {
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
