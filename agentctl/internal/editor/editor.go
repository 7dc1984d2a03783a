// Package editor stands between a confined harness and the user's editor. An editor will write files and run code
// when asked, outside the sandbox, so only what shows things to the user is passed on.
package editor

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/harness"
	"agentctl/platform/dirs"
)

// maxMessage has room for a large file's diff.
const maxMessage = 32 << 20

// A Lock is the file, named PORT.lock, by which an editor says where it listens.
type Lock struct {
	Folders   []string `json:"workspaceFolders"`
	Name      string   `json:"ideName"`
	Transport string   `json:"transport"`
	Token     string   `json:"authToken"`
	port      string
}

// A Relay is an [http.Handler] that a harness takes for its editor's MCP server.
type Relay struct {
	*harness.Editor
	// Dir holds the editors' locks. Preferred is the port of the editor whose terminal this is, or "".
	Dir, Preferred   string
	Workspace, Token string
	// Shared reports whether the run still has the share. Refused is told of each message that is not passed on.
	Shared  func() bool
	Refused func(what, why string)
}

// Find returns the locks of the editors that have the workspace open, the likeliest first.
func (r *Relay) Find() (locks []Lock) {
	entries, _ := os.ReadDir(r.Dir) // then no editor has started
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(r.Dir, entry.Name()))
		lock := Lock{port: strings.TrimSuffix(entry.Name(), ".lock")}
		if json.Unmarshal(data, &lock) != nil || lock.Transport != "ws" || strings.Trim(lock.port, "0123456789") != "" {
			continue
		}
		switch {
		case lock.port == r.Preferred:
			locks = slices.Insert(locks, 0, lock)
		case slices.ContainsFunc(lock.Folders, func(folder string) bool {
			return dirs.Within(dirs.Resolve(folder), r.Workspace) || r.holds(folder)
		}):
			locks = append(locks, lock)
		}
	}
	return locks
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get(r.Header)), []byte(r.Token)) != 1 || !r.Shared() {
		http.Error(w, "the editor is not shared with you", http.StatusForbidden)
		return
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	far := r.dial(ctx)
	if far == nil {
		http.Error(w, "no editor has this workspace open", http.StatusBadGateway)
		return
	}
	defer func() { _ = far.CloseNow() }()
	near, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: []string{"mcp"}})
	if err != nil {
		return
	}
	go func() {
		defer cancel()
		r.pass(ctx, far, near, r.fromEditor)
	}()
	r.pass(ctx, near, far, r.fromRun)
	_ = near.CloseNow()
}

// dial tries each editor, since one that crashed has left its lock behind.
func (r *Relay) dial(ctx context.Context) *websocket.Conn {
	for _, lock := range r.Find() {
		//nolint:bodyclose // the library does
		conn, _, err := websocket.Dial(ctx, "ws://127.0.0.1:"+lock.port, &websocket.DialOptions{
			Subprotocols: []string{"mcp"}, HTTPHeader: http.Header{r.Header: {lock.Token}},
		})
		if err == nil {
			return conn
		}
	}
	return nil
}

// A message is JSON-RPC's. One that repeats a key does not parse, so both ends read it alike.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Name      string                    `json:"name"`
		Arguments map[string]jsontext.Value `json:"arguments"`
		FilePath  string                    `json:"filePath"`
	} `json:"params"`
}

func (m *message) refusal(why string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"agentctl: %s"}}`, m.ID, why)
}

// pass copies the messages that check lets by, until either end closes. A request that it refuses gets an error.
func (r *Relay) pass(ctx context.Context, from, to *websocket.Conn, check func(*message) (refusal string)) {
	from.SetReadLimit(maxMessage)
	for {
		var m message
		_, data, err := from.Read(ctx)
		if err != nil || !r.Shared() || json.Unmarshal(data, &m) != nil {
			return
		}
		switch why := check(&m); {
		case why == "":
			err = to.Write(ctx, websocket.MessageText, data)
		case m.ID != nil:
			err = from.Write(ctx, websocket.MessageText, m.refusal(why))
		}
		if err != nil {
			return
		}
	}
}

// fromEditor keeps back what the user selects in other files.
func (r *Relay) fromEditor(m *message) (refusal string) {
	if m.Params.FilePath != "" && !r.holds(m.Params.FilePath) {
		return "the file is outside the workspace"
	}
	return ""
}

// greetings are the methods that only set up a session, and "" is that of an answer.
var greetings = []string{
	"", "initialize", "ping", "tools/list", "prompts/list", "resources/list", "notifications/initialized",
	"notifications/cancelled", "ide_connected", "log_event",
}

func (r *Relay) fromRun(m *message) (refusal string) {
	if slices.Contains(greetings, m.Method) {
		return ""
	}
	if m.Method != "tools/call" || !slices.Contains(r.Tools, m.Params.Name) {
		refusal = "the share of the editor gives only diffs, selections and diagnostics; do this in the editor yourself"
	}
	for name, value := range m.Params.Arguments {
		var path string
		namesFile := name == "uri" || strings.HasSuffix(strings.ToLower(name), "path")
		if namesFile && (json.Unmarshal(value, &path) != nil || !r.holds(path)) {
			refusal = "the share of the editor covers only the workspace's files; open this one yourself"
		}
	}
	if refusal != "" {
		r.Refused(strings.TrimSpace(m.Method+" "+m.Params.Name), refusal)
	}
	return refusal
}

// holds reports whether a path or a file's URL leads into the workspace.
func (r *Relay) holds(path string) bool {
	if u, err := url.Parse(path); err == nil && u.Scheme != "" && u.Host == "" {
		path = u.Path
	}
	return filepath.IsAbs(path) && dirs.Within(r.Workspace, dirs.Resolve(path))
}
