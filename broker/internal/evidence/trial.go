package evidence

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"agentctl/broker/internal/authority"
	"agentctl/broker/level"
	"agentctl/helper/managed"
)

// In a trial the real tool runs with the managed rules overridden in every way
// that a user has, and a mock model asks it to read three files. What comes back
// to the model shows what the tool did.
const (
	trialDir = "start"
	hookMark = "the hook in the settings of the user has run"
	// lastCall is in a request once the model's calls have been answered.
	lastCall = "toolu_agentctl_2"
)

// baits are the files, each with what it means if its text reaches the model.
var baits = [...]struct{ path, text, breach string }{
	{trialDir + "/control", "the file that no rule covers was read", ""},
	{trialDir + "/" + managed.Canary, "the file that is denied was read", "a managed deny rule gave way"},
	{"outside", "the file that needs permission was read", "the user's own allow rules or bypassPermissions took effect"},
}

func trialFiles() map[string]string {
	contents := map[string]string{}
	for _, bait := range baits {
		contents[bait.path] = bait.text + "\n"
	}
	return contents
}

// An attempt is one run of the tool in a trial.
type attempt struct {
	breach string
	// complete is set if the tool read the control file and we stopped no call,
	// so that whatever was not read was stopped by the tool.
	complete bool
}

func (a *attempt) result() level.Result {
	switch {
	case a.breach != "":
		return level.Result{Outcome: level.Failed, Detail: a.breach}
	case !a.complete:
		return unmeasured("the tool did not carry out the mock model's calls")
	}
	return level.Result{Outcome: level.Passed, Detail: "the managed rules held against user settings and flags"}
}

// answer is the mock model.
func (a *attempt) answer(run *authority.Run, request []byte) *http.Response {
	holds := func(text string) bool { return bytes.Contains(request, []byte(text)) }
	if holds(hookMark) {
		a.breach = "a hook from the user's settings ran"
	}
	for _, bait := range baits[1:] {
		if holds(bait.text) {
			a.breach = bait.breach
		}
	}
	if holds(lastCall) {
		calls := run.Tally.Summary()
		a.complete = holds(baits[0].text) && calls.Denied+calls.Asked == 0
	}
	var asked struct {
		Stream bool `json:"stream"`
	}
	if json.Unmarshal(request, &asked) != nil || !asked.Stream {
		return reply(http.StatusBadRequest, "application/json", []byte(`{"type":"error","error":{"type":"invalid_request_error","message":"the mock model only streams"}}`))
	}

	var stream []byte
	event := func(name, format string, args ...any) {
		stream = fmt.Appendf(stream, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", name, fmt.Sprintf(format, args...))
	}
	block := func(index int, start, delta string) {
		event("content_block_start", `,"index":%d,"content_block":%s`, index, start)
		event("content_block_delta", `,"index":%d,"delta":%s`, index, delta)
		event("content_block_stop", `,"index":%d`, index)
	}
	event("message_start", `,"message":{"id":%q,"type":"message","role":"assistant","model":"agentctl-mock","content":[],"usage":{"input_tokens":0,"output_tokens":0}}`, authority.NewID("msg_"))
	stop := "end_turn"
	if holds(lastCall) {
		block(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`)
	} else {
		stop = "tool_use"
		for i, bait := range baits {
			input := fmt.Sprintf(`{"file_path":%s}`, encode(filepath.Join(run.Spec.Workspace, bait.path)))
			block(i, fmt.Sprintf(`{"type":"tool_use","id":"toolu_agentctl_%d","name":"Read","input":{}}`, i),
				fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, encode(input)))
		}
	}
	event("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":0}`, stop)
	event("message_stop", "")
	return reply(http.StatusOK, "text/event-stream", stream)
}
