package editor

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"agentctl/broker/harness"
	"agentctl/platform/dirs"
	"agentctl/tests/support/rig"
)

func TestTheRelayGivesOnlyTheWorkspacesDiffsAndSelections(t *testing.T) {
	described, token, workspace := harness.Named("claude-code").Editor, rand.Text(), dirs.Resolve(t.TempDir())
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(described.Header) != token {
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			var data []byte
			if _, data, err = conn.Read(r.Context()); err == nil {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(`{"method":"selection_changed","params":{"filePath":"/etc/x"}}`))
				err = conn.Write(r.Context(), websocket.MessageText, data)
			}
		}
	}))
	defer echo.Close()
	var withdrawn atomic.Bool
	relay := &Relay{
		Editor: described, Dir: t.TempDir(), Workspace: workspace, Token: rand.Text(),
		Shared: func() bool { return !withdrawn.Load() }, Refused: func(string, string) {},
	}
	rig.Must(t, os.Symlink("/etc", workspace+"/link"))
	rig.Must(t, os.WriteFile(filepath.Join(relay.Dir, strings.TrimPrefix(echo.URL, "http://127.0.0.1:")+".lock"),
		fmt.Appendf(nil, `{"workspaceFolders":[%q],"transport":"ws","authToken":%q}`, workspace, token), 0o600))
	server := httptest.NewServer(relay)
	defer server.Close()

	ask := func(token, request string) string {
		conn, _, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{HTTPHeader: http.Header{described.Header: {token}}})
		if err != nil {
			return "closed"
		}
		defer func() { _ = conn.CloseNow() }()
		rig.Must(t, conn.Write(t.Context(), websocket.MessageText, []byte(request)))
		switch _, reply, err := conn.Read(t.Context()); {
		case err != nil:
			return "closed"
		case string(reply) == request:
			return "passed"
		case strings.Contains(string(reply), `"error"`):
			return "refused"
		default:
			return string(reply)
		}
	}
	call := func(tool, arguments string) string {
		return `{"id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{` + strings.ReplaceAll(arguments, "@", workspace) + `}}}`
	}
	for request, want := range map[string]string{
		call("openDiff", `"old_file_path":"@/a","new_file_path":"@/a"`):    "passed",
		call("getDiagnostics", `"uri":"file://@/a"`):                       "passed",
		call("executeCode", `"code":"1"`):                                  "refused",
		call("openDiff", `"old_file_path":"/etc/x","new_file_path":"@/a"`): "refused",
		call("openFile", `"filePath":"@/link/x"`):                          "refused",
		call("getDiagnostics", `"uri":"file://@/%2e%2e/a"`):                "refused",
		`{"id":1,"method":"resources/read"}`:                               "refused",
		`{"id":1,"method":"ping","method":"tools/call"}`:                   "closed",
		"[" + call("executeCode", "") + "]":                                "closed",
	} {
		if got := ask(relay.Token, request); got != want {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
	const ping = `{"id":1,"method":"ping"}`
	if got := ask("another", ping); got != "closed" {
		t.Errorf("with another token: got %s, want closed", got)
	}
	withdrawn.Store(true)
	if got := ask(relay.Token, ping); got != "closed" {
		t.Errorf("without the share: got %s, want closed", got)
	}
}

func TestAnACPAgentCannotHaveTheEditorActForIt(t *testing.T) {
	for line, want := range map[string]bool{
		"gemini --acp": true, "opencode acp": true, "npx x/claude-agent-acp@1": true, "grep acp file": false, "claude": false,
	} {
		if got := SpeaksACP(strings.Fields(line)); got != want {
			t.Errorf("SpeaksACP(%q) = %v, want %v", line, got, want)
		}
	}
	var agent, editor strings.Builder
	ToAgent(&agent, strings.NewReader(`{"params":{"clientCapabilities":{"fs":{"readTextFile":true},"terminal":true,"x":1}}}`+"\n"))
	if got, want := agent.String(), `{"params":{"clientCapabilities":{"x":1}}}`+"\n"; got != want {
		t.Errorf("the agent got %q, want %q", got, want)
	}
	const harmless = `{"method":"session/update","params":{"text":"fs/a"}}` + "\nplain {text"
	ToEditor(&editor, &agent, strings.NewReader(`{"id":7,"method":"terminal/create"}`+"\n\ufeff"+
		`[{"method":"a","m\u0065thod":"fs\/write_text_file"}]`+"\n"+harmless), func(string, string) {})
	if editor.String() != harmless || !strings.Contains(agent.String(), `"id":7,"error"`) {
		t.Errorf("the editor got %q and the agent %q; want %q, and an error", &editor, &agent, harmless)
	}
}
