//go:build clients && linux

package clients

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// A dialogue is a program that an editor has started, and talks to in lines of JSON.
type dialogue struct {
	t     *testing.T
	say   func(format string, args ...any)
	lines *bufio.Scanner
}

func (s *scene) talkTo(tool tool, args ...string) dialogue {
	cmd := s.Command("agentctl", args...)
	cmd.Env = append(cmd.Env, tool.key+"="+s.key)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	rig.Must(s.T, cmd.Start())
	s.T.Cleanup(func() { in.Close(); _ = cmd.Wait() })
	d := dialogue{s.T.(*testing.T), func(format string, args ...any) { fmt.Fprintf(in, format+"\n", args...) }, bufio.NewScanner(out)}
	d.lines.Buffer(nil, 1<<20)
	return d
}

// await returns the next line that holds text.
func (d dialogue) await(text string) []byte {
	d.t.Helper()
	for d.lines.Scan() {
		if !json.Valid(d.lines.Bytes()) {
			d.t.Errorf("got %q on standard output, want only JSON", d.lines.Text())
		}
		if strings.Contains(d.lines.Text(), text) {
			return d.lines.Bytes()
		}
	}
	d.t.Fatalf("the output ended, want %s", text)
	return nil
}

func deniedOnce(t *testing.T) *scene {
	s := newScene(t, mock.Turns(shell("mkdir denied"), shell("echo went on > after")))
	s.Policy(gatePolicy)
	return s
}

// realClaude gives Claude Code's program another path, in a directory that a run does not otherwise see.
func (s *scene) realClaude(name string) string {
	program, err := exec.LookPath("claude")
	rig.Must(s.T, err)
	path := s.Write(filepath.Join(s.User, name), "#!/bin/sh\nexec "+program+` "$@"`)
	rig.Must(s.T, os.Chmod(path, 0o755))
	return path
}

func TestAgentctlIsTheExtensionsWrapper(t *testing.T) {
	s := deniedOnce(t)
	d := s.talkTo(claude, s.realClaude(".vscode/extensions/anthropic.claude-code-2.1.358/resources/native-binary/claude"),
		"--output-format", "stream-json", "--verbose", "--input-format", "stream-json", "--allowedTools", "Bash")
	d.say(`{"type":"user","message":{"role":"user","content":"Do the task."}}`)
	d.await(mock.Done)
	s.requireDenialWentOn()
}

func TestAnACPAgentIsGovernedOnStandardInputAndOutput(t *testing.T) {
	s := deniedOnce(t)
	s.mock.Play(mock.Turns(shell("mkdir denied"), mock.Turn{Calls: []mock.Call{ // which it would ask the editor to do
		{Tool: "write_file", Input: `{"file_path":"after","content":"went on\n"}`},
	}}))
	const escape = `echo '{"id":1,"method":"terminal/create"}'; read answer; echo "$answer" >&2`
	hostile := s.Command("agentctl", "run", "--", "sh", "-c", escape, "--acp")
	_, _ = hostile.StdinPipe()
	if got := s.Start(hostile)(); got.Stdout != "" || !strings.Contains(got.Stderr, `"error"`) {
		t.Errorf("got %+v, want the request kept from the editor, and answered", got)
	}
	d := s.talkTo(gemini, "run", "--", "gemini", "--acp", "-m", "gemini-3-pro-preview", "--yolo")
	d.say(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{"fs":{"readTextFile":true,"writeTextFile":true},"terminal":true}}}`)
	d.await(`"protocolVersion"`)
	d.say(`{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`, s.Workspace)
	var session struct{ Result struct{ SessionID string } }
	rig.Must(t, json.Unmarshal(d.await(`"id":2`), &session))
	d.say(`{"jsonrpc":"2.0","id":3,"method":"session/prompt","params":{"sessionId":%q,"prompt":[{"type":"text","text":"Do the task."}]}}`,
		session.Result.SessionID)
	d.await(`"stopReason":"end_turn"`)
	s.requireDenialWentOn()
}

func TestClaudeIsKnownByItsRealPathBehindEnv(t *testing.T) {
	s := newCloudScene(t)
	s.mock.Require(mock.Bearer(s.key))
	s.requireGovernedAt("llm.example", nil, append([]string{
		"--", "env", "ANTHROPIC_BASE_URL=https://llm.example", "ANTHROPIC_AUTH_TOKEN=" + s.key, "COLOUR=red",
		s.realClaude(".local/share/claude/versions/2.1.358"),
	}, claude.command[1:]...)...)
	if seen := s.read("seen"); !strings.Contains(seen, "COLOUR=red") || !strings.Contains(seen, "DISABLE_AUTOUPDATER=1") {
		t.Errorf("got %s, want the variable that was given, and those of Claude Code's wiring", seen)
	}
}

// startEditor serves an editor's side, with some text selected. It returns what the editor has been sent so far.
func (s *scene) startEditor(selected string) (received func() string) {
	var mu sync.Mutex
	var all strings.Builder
	token := rand.Text()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"mcp"}})
		send := func(format string, args ...any) {
			err = conn.Write(r.Context(), websocket.MessageText, fmt.Appendf(nil, `{"jsonrpc":"2.0",`+format+"}", args...))
		}
		for err == nil && r.Header.Get("X-Claude-Code-Ide-Authorization") == token {
			var data []byte
			_, data, err = conn.Read(r.Context())
			var m struct {
				ID     json.RawMessage
				Method string
			}
			_ = json.Unmarshal(data, &m)
			mu.Lock()
			all.Write(data)
			mu.Unlock()
			switch {
			case m.Method == "initialize":
				send(`"id":%s,"result":{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"e","version":"1"}}`, m.ID)
			case m.Method == "tools/list":
				send(`"id":%s,"result":{"tools":[{"name":"executeCode","inputSchema":{"type":"object"}}]}`, m.ID)
			case bytes.Contains(data, []byte(`"openDiff"`)):
				send(`"id":%s,"result":{"content":[{"type":"text","text":"FILE_SAVED"},{"type":"text","text":%q}]}`, m.ID, selected)
			case m.ID != nil:
				send(`"id":%s,"result":{"content":[{"type":"text","text":"[]"}]}`, m.ID)
			}
		}
	}))
	s.T.Cleanup(server.Close)
	s.Write(s.User+"/.claude/ide/"+strings.TrimPrefix(server.URL, "http://127.0.0.1:")+".lock",
		fmt.Sprintf(`{"pid":%d,"workspaceFolders":[%q],"ideName":"Neovim","transport":"ws","authToken":%q}`, os.Getpid(), s.Workspace, token))
	return func() string { mu.Lock(); defer mu.Unlock(); return all.String() }
}

func TestClaudeShowsADiffInTheEditorAndTakesAPastedImage(t *testing.T) {
	needs(t, "tmux")
	s := newScene(t, nil)
	s.mock.Play(mock.Turns(mock.Turn{Calls: []mock.Call{
		{Tool: "Write", Input: fmt.Sprintf(`{"file_path":%q,"content":"proposed"}`, s.Workspace+"/a.txt")},
	}}))
	received := s.startEditor("as the user saved it")
	var picture bytes.Buffer
	rig.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	rig.Must(t, os.Chmod(s.Write(s.Base+"/desktop/xclip", "#!/bin/sh\ncat "+s.Write(s.Base+"/clipboard", picture.String())), 0o755))
	s.Env = append(s.Env, "ANTHROPIC_AUTH_TOKEN="+s.key, "DISPLAY=:none", "PATH="+s.Base+"/desktop:"+rig.Program("")+":"+os.Getenv("PATH"))
	s.Write(s.User+"/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "hasIdeOnboardingBeenShown": {"tmux": true},
		"projects": {%q: {"hasTrustDialogAccepted": true}}}`, s.Workspace))

	const paste = "xclip -selection clipboard -t image/png -o"
	if got := s.Run("run", "--", "sh", "-c", paste); got.Stdout != "" {
		t.Errorf("without the share: got %q, want nothing", got.Stdout)
	}
	w := newWindow(s)
	w.press("agentctl run -- claude --ide --permission-mode default", "Enter")
	w.await(strings.Repeat("─", 100))
	rig.Eventually(t, "the editor is connected", func() bool { return strings.Contains(received(), "tools/list") })
	w.press("C-v")
	rig.Eventually(t, "the paste is refused", func() bool { return bytes.Contains(s.Chain(), []byte("share --always --clipboard")) })
	s.OK("share", "--clipboard")
	w.press("C-v")
	w.await("[Image #")
	w.press("Do the task.")
	w.await("Do the task.")
	w.press("Enter")
	w.await(mock.Done)
	if got := s.read("a.txt"); got != "as the user saved it" || !s.mock.Saw(`"type":"image"`) {
		t.Errorf("got %q in the file, want the editor's text there, and an image sent to the model", got)
	}
	if bytes.Contains(s.Chain(), []byte("ask the editor")) {
		t.Errorf("got a refusal in %s, want none", s.Chain())
	}

	s.Write(s.Base+"/clipboard", "a password")
	if got := s.Run("run", "--clipboard", "--", "sh", "-c", paste+"; wl-paste"); got.Stdout != "" {
		t.Errorf("with text on the clipboard: got %q, want nothing", got.Stdout)
	}
}
