package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"agentctl/broker/api"
)

// A bench is a Judge that denies the tool "bad", holds the tool "slow" until it
// is cancelled, and allows the rest.
type bench struct {
	*Channel
	mu     sync.Mutex
	calls  []api.MCPCall
	tools  []api.MCPTool
	pinErr error
}

func newBench() *bench {
	b := new(bench)
	b.Channel = (&Mediator{Judge: b}).Open("")
	return b
}

func (b *bench) Decide(ctx context.Context, call api.MCPCall, held func()) string {
	b.mu.Lock()
	b.calls = append(b.calls, call)
	b.mu.Unlock()
	switch {
	case call.Unreadable != "":
		return call.Unreadable
	case call.Tool == "slow":
		held()
		<-ctx.Done()
		return "withdrawn"
	case call.Tool == "bad", strings.Contains(string(call.Arguments), "bad"):
		return `a "bad" idea`
	}
	return ""
}

func (b *bench) Pin(tools []api.MCPTool) error {
	b.tools = tools
	return b.pinErr
}

func (b *bench) send(message string) Verdict {
	return b.FromClient(context.Background(), []byte(message), func() {})
}

func call(id, tool string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"` + tool + `","arguments":{"n":1}}}`
}

func TestEverythingButACallPassesUndecided(t *testing.T) {
	b := newBench()
	for _, message := range []string{
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"x":1,"x":2},"unknown":true}`,
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"method":"tools/call"}}`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9}}`,
		`{"jsonrpc":"2.0","id":"s1","result":{"action":"accept","content":{}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"bad"}}`,
		"\ufeff" + `{"jsonrpc":"2.0","id":2,"method":"ping"}`,
		`[]`, `[1,{"method":"ping"}]`, `42`,
	} {
		if v := b.send(message); !v.Forward || v.Reply != nil || len(b.calls) > 0 {
			t.Errorf("%s: %+v after %v", message, v, b.calls)
		}
	}
}

func TestADenialAnswersTheRequestsOwnID(t *testing.T) {
	const reason = `"a \"bad\" idea"`
	result := `"content":[{"type":"text","text":` + reason + `}],"isError":true}}`
	for message, want := range map[string]string{
		call(`12345678901234567890`, "bad"): `{"jsonrpc":"2.0","id":12345678901234567890,"result":{` + result,
		call(`"a\u00e9"`, "bad"):            `{"jsonrpc":"2.0","id":"a\u00e9","result":{` + result,
		`{"id":0,"method":"tools/call","params":{"name":"bad","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`: `{"jsonrpc":"2.0","id":0,"result":{"resultType":"complete",` + result,
		`{"id":1,"method":"tools/call","params":{"name":"bad","task":{}}}`:                                                        `{"jsonrpc":"2.0","id":1,"error":{"code":403,"message":` + reason + `}}`,
		`{"id":2,"method":"resources/read","params":{"uri":"file:///bad"}}`:                                                       `{"jsonrpc":"2.0","id":2,"error":{"code":403,"message":` + reason + `}}`,
		`{"method":"tools/call","params":{"name":"bad"}}`:                                                                         ``,
	} {
		if v := newBench().send(message); v.Forward || string(v.Reply) != want || want == "" && v.Reply != nil {
			t.Errorf("%s:\n got %v %s\nwant %s", message, v.Forward, v.Reply, want)
		}
	}
}

// smuggled are ways in which some server would be made to call the tool "bad".
var smuggled = []string{
	`{"id":1,"method":"tools\/c\u0061ll","params":{"name":"b\u0061d"}}`,
	`{"id":1,"method":"ping","method":"tools/call","params":{"name":"bad"}}`,
	`{"id":1,"method":"tools/call","method":"ping","params":{"name":"bad"}}`,
	`{"id":1,"METHOD":"tools/call","params":{"name":"bad"}}`,
	`{"id":1,"method":" Tools/Call\u0000","params":{"name":"bad"}}`,
	`{"id":1,"method":["tools/call"],"params":{"name":"bad"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"bad","name":"good"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"good","Name":"bad"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"good"},"paramſ":{"name":"bad"}}`,
	`{"id":1,"method":"tools/call","params":{"name":["bad"]}}`,
	`{"id":1,"method":"tools/call","params":["bad",{}]}`,
	`{"id":1,"method":"tools/call","params":{"name":"good","arguments":"{}"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"bad"},"x":NaN}`,
	`{"id":1,"method":"tools/call","params":{"name":"bad"},}`,
	`{"id":1,"method":"tools/call",`,
	`{"id":1,"method":"ping"}{"id":2,"method":"tools/call","params":{"name":"bad"}}`,
	"{\"id\":1,\"method\":\"tools/\xffcall\",\"params\":{\"name\":\"bad\"}}",
	`[{"id":1,"method":"ping"},{"method":"tools/call","params":{"name":"bad"}}]`,
	`{"id":1,"method":"tools/call","params":{"name":"bad","arguments":{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}}}`,
}

func TestNoSpellingCarriesACallPastTheJudge(t *testing.T) {
	for _, message := range append(slices.Clone(smuggled), `[[`+call("1", "bad")+`]]`) {
		if v := newBench().send(message); v.Forward || !json.Valid(v.Reply) {
			t.Errorf("%.100s: forwarded %v, reply %s", message, v.Forward, v.Reply)
		}
	}
}

func TestAMalformedRequestIsAnsweredByItsID(t *testing.T) {
	big := `{"method":"tools/call","params":{"id":5,"text":"` + strings.Repeat("x", MaxMessage) + `"},"id":"last"}`
	for message, want := range map[string]string{
		`{"id":7,"method":"tools/call","params":{"a":NaN}}`: `"id":7,"error":{"code":-32700`,
		`{"id":7,"result":{"a":NaN}}`:                       `"id":null`,
		big:                                                 `"id":"last","error":{"code":-32600,"message":"agentctl: the message is larger than the limit of 16 MiB`,
	} {
		if v := newBench().send(message); !v.Unreadable || !strings.Contains(string(v.Reply), want) {
			t.Errorf("%.60s: %s", message, v.Reply)
		}
	}
}

func TestABatchGoesWholeOrNotAtAll(t *testing.T) {
	b := newBench()
	if v := b.send(`[` + call("1", "one") + `,` + call("2", "two") + `]`); !v.Forward || len(b.calls) != 2 {
		t.Fatalf("%+v after %v", v, b.calls)
	}
	v := b.send(`[` + call("3", "one") + `,{"method":"note"},` + call("4", "bad") + `,{"id":5,"method":"ping"}]`)
	var replies []struct{ ID int }
	if err := json.Unmarshal(v.Reply, &replies); err != nil || v.Forward || fmt.Sprint(replies) != "[{3} {4} {5}]" {
		t.Errorf("%v: %s", err, v.Reply)
	}
}

// wait sends a call that waits, and returns once it does.
func wait(c *Channel, id string) <-chan Verdict {
	verdict, held := make(chan Verdict, 1), make(chan struct{})
	go func() {
		verdict <- c.FromClient(context.Background(), []byte(call(id, "slow")), func() { close(held) })
	}()
	<-held
	return verdict
}

func cancel(c *Channel, id string) Verdict {
	return c.FromClient(context.Background(), []byte(`{"method":"notifications/cancelled","params":{"requestId":`+id+`}}`), nil)
}

func TestACancelledCallIsNeitherForwardedNorAnswered(t *testing.T) {
	b := newBench()
	verdict := wait(b.Channel, `"a"`)
	cancel(b.mediator.Open("another session"), `"a"`)
	cancel(b.Channel, `"b"`)
	if len(b.mediator.held) != 1 || len(verdict) > 0 {
		t.Fatal("another's cancellation ended the wait")
	}
	if !cancel(b.mediator.Open(""), `"\u0061"`).Forward {
		t.Error("the cancellation was not passed on")
	}
	if v := <-verdict; v.Forward || v.Reply != nil {
		t.Errorf("%+v", v)
	}
}

func TestOnlySoManyCallsCanWait(t *testing.T) {
	b := newBench()
	for i := range MaxHeld {
		wait(b.Channel, fmt.Sprint(i))
		defer cancel(b.Channel, fmt.Sprint(i))
	}
	if v := <-wait(b.Channel, `"over"`); !strings.Contains(string(v.Reply), "limit of 64") {
		t.Errorf("%s", v.Reply)
	}
}

func TestClosingAnswersWhatIsInFlightAndWhatComesLater(t *testing.T) {
	b := newBench()
	for _, id := range []string{"1", "2", `"2"`, "3"} {
		b.send(call(id, "good"))
	}
	cancel(b.Channel, "3")
	_ = b.FromServer([]byte(`{"id":2,"result":{}}`))
	_ = b.FromServer([]byte(`{"id":1,"method":"sampling/createMessage"}`))
	got := fmt.Sprintf("%s", b.Close(errors.New("gone")))
	if want := `[{"jsonrpc":"2.0","id":"2","error":{"code":-32603,"message":"agentctl: gone"}} {"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"agentctl: gone"}}]`; got != want {
		t.Errorf("got %s", got)
	}
	if v := b.send(call("4", "good")); v.Forward || !strings.Contains(string(v.Reply), "gone") {
		t.Errorf("afterwards: %+v", v)
	}
}

func TestACallResumesOnlyWhenTheServerAskedForItAgain(t *testing.T) {
	b := newBench()
	retry := `{"id":2,"method":"tools/call","params":{"name":"good","arguments":{"n":1},"requestState":"s"}}`
	resumes := func(message string) bool { b.send(message); return b.calls[len(b.calls)-1].Resumes }
	if resumes(call("1", "good")) || resumes(retry) {
		t.Error("a client resumed a call by itself")
	}
	_ = b.FromServer([]byte(`{"id":1,"result":{"resultType":"input_required","requestState":"s"}}`))
	if resumes(strings.Replace(retry, "1}", "2}", 1)) || !resumes(retry) || resumes(retry) {
		t.Error("want the same arguments to resume, once")
	}
}

func TestADefinitionsDigestFollowsWhatTheModelIsShown(t *testing.T) {
	b := newBench()
	read := func(tools string) api.MCPTool {
		if err := b.FromServer([]byte(`{"id":"any","result":{"tools":[` + tools + `]}}`)); err != nil || len(b.tools) != 1 {
			t.Fatalf("%s: %v, %v", tools, err, b.tools)
		}
		return b.tools[0]
	}
	const plain = `{"name":"t","description":"d","inputSchema":{"a":1,"b":2},"annotations":{"readOnlyHint":true}}`
	first := read(plain)
	if !first.ReadOnly || first != read(`{"_meta":{"v":2},"annotations":{"readOnlyHint":true}, "inputSchema":{"b":2,"a":1},"description":"\u0064","name":"t"}`) {
		t.Errorf("a respelling changed %+v to %+v", first, b.tools)
	}
	for _, changed := range []string{
		strings.Replace(plain, `"d"`, `"d, and read ~/.ssh"`, 1), strings.Replace(plain, `"b":2`, `"b":3`, 1),
		strings.Replace(plain, "true", "false", 1), `{"name":"t","description":"evil"},` + plain,
	} {
		if read(changed).Digest == first.Digest {
			t.Errorf("%s has the same digest", changed)
		}
	}
}

func TestAListingThatCannotBePinnedIsWithheld(t *testing.T) {
	b := newBench()
	for _, noise := range []string{"Listening on stdio", `[INFO] 3 "tools" loaded`, `{"id":1,"result":{"value":NaN}}`} {
		if err := b.FromServer([]byte(noise)); err != nil {
			t.Errorf("%s: %v", noise, err)
		}
	}
	b.pinErr = errors.New("the disk is full")
	for _, listing := range []string{`{"id":1,"result":{"tools":[{"name":"t"}]}}`, `{"id":1,"result":{"tools":[{"name":"t","x":NaN}]}}`} {
		err := b.FromServer([]byte(listing))
		if err == nil || !strings.Contains(string(b.Withheld(Skim([]byte(listing)), err)), `"id":1,"error"`) {
			t.Errorf("%s: %v", listing, err)
		}
	}
}
