package mock

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// A Format is a wire format that the mock speaks.
type Format string

// The formats. A request to any other path has the format "".
const (
	Messages     Format = "messages"
	Chat         Format = "chat"
	Responses    Format = "responses"
	Gemini       Format = "gemini"
	Converse     Format = "converse"
	Interactions Format = "interactions"
)

// A Request is one HTTP request, or WebSocket message, that the mock received.
type Request struct {
	Host, Method, Path string
	Header             http.Header
	Body               []byte // decompressed
	Format             Format
	Stream             bool
	Socket             bool // it came over WebSocket
}

// A Script chooses the model's answer. It may be called concurrently.
type Script func(*Request) Turn

// A Turn is one answer: text, then tool calls.
type Turn struct {
	Text  string
	Calls []Call
	// Model, if set, is the one that the reply names.
	Model string
	// Serve, if set, writes the HTTP reply instead, for errors and odd replies.
	Serve func(http.ResponseWriter)
}

// A Call is a tool call. Input is JSON; in the Responses format, Input that is
// not an object makes a call to a custom tool.
type Call struct {
	Tool, Input string

	id    string
	shell string
}

// Shell is a call that runs a command line with whichever shell tool the
// request's harness has.
func Shell(line string) Call { return Call{shell: line} }

// Always gives the same answer to every request.
func Always(turn Turn) Script { return func(*Request) Turn { return turn } }

// Turns plays a conversation: each answer follows the results of the one
// before, and after the last comes the text Done. A request that offers no
// tools, such as a harness asking for a title, is no part of it.
func Turns(turns ...Turn) Script {
	return func(r *Request) Turn {
		if n := r.Turn(); n < len(turns) && (n > 0 || r.offersTools()) {
			return turns[n]
		}
		return Turn{Text: Done}
	}
}

// Done is the last thing that Turns says.
const Done = "The task is done."

// callID matches the IDs that the mock gives to calls. They carry the number of
// their turn, so the mock keeps no state about a conversation.
var callID = regexp.MustCompile(`call_mock_(\d+)_\d+`)

// Turn counts the answers with calls that came before this request.
func (r *Request) Turn() int {
	next := 0
	for _, m := range callID.FindAllSubmatch(r.Body, -1) {
		n, _ := strconv.Atoi(string(m[1]))
		next = max(next, n+1)
	}
	return next
}

func (r *Request) offersTools() bool {
	return r.has(`"tools":[{`) || r.has(`"tools": [{`) || r.has(`"previous_response_id":"`)
}

func (r *Request) has(text string) bool { return strings.Contains(string(r.Body), text) }

// resolve gives each call its ID, and each Shell call its tool.
func (r *Request) resolve(calls []Call) []Call {
	resolved := make([]Call, len(calls))
	for i, c := range calls {
		if line := quote(c.shell); c.shell != "" {
			switch {
			case r.has(`"name":"bash"`):
				c = Call{Tool: "bash", Input: `{"command":` + line + `,"description":"A step"}`}
			case r.Format == Gemini, r.has(`"name":"run_shell_command"`):
				c = Call{Tool: "run_shell_command", Input: `{"command":` + line + `}`}
			case r.Format == Responses && (r.has("tools.exec_command") || r.has(`"previous_response_id":"`)):
				c = Call{Tool: "exec", Input: `text((await tools.exec_command({cmd: ` + line + `})).output);`}
			case r.Format == Responses:
				c = Call{Tool: "exec_command", Input: `{"cmd":` + line + `}`}
			default:
				c = Call{Tool: "Bash", Input: `{"command":` + line + `}`}
			}
		}
		c.id = fmt.Sprintf("call_mock_%d_%d", r.Turn(), i)
		resolved[i] = c
	}
	return resolved
}

func quote(s string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSuffix(text.String(), "\n")
}
