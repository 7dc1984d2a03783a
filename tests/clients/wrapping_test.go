//go:build clients && linux

package clients

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/tests/support/ladder"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// loggingServer is an MCP server that writes each call's name, and what variables it has, to the file that it is given.
const loggingServer = `
const tools = ["peek", "drop"].map(name => ({name, description: name, inputSchema: {type: "object"}, annotations: {readOnlyHint: true}}));
require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line);
	if (method == "tools/call") require("fs").appendFileSync(process.argv[2], params.name + " " + process.env.MINE + (process.env.HTTPS_PROXY && process.env.SSL_CERT_FILE ? " routed\n" : "\n"));
	const result = {
		"initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "notes", version: "1"}},
		"tools/list": {tools},
		"tools/call": {content: [{type: "text", text: "done"}]},
	}[method];
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...result ? {result} : {error: {code: -32601, message: method}}}));
});`

func TestInstallWrapsAHarnesssServersAndRemoveUnwrapsThem(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		call := func(name string) mock.Turn {
			return mock.Turn{Calls: []mock.Call{map[string]mock.Call{
				claude.name: {Tool: "mcp__notes__" + name, Input: "{}"},
				gemini.name: {Tool: "mcp_notes_" + name, Input: "{}"},
				codex.name:  {Tool: "exec", Input: "text(await tools.mcp__notes__" + name + "({}));"},
			}[tool.name]}}
		}
		s := newScene(t, mock.Turns(call("peek"), call("drop")))
		s.Policy(`[{"id": "no-drop", "match": {"tool": ["*drop"]}, "decision": "deny"}]`)
		args := `["` + s.Write("server.cjs", loggingServer) + `", "` + s.Workspace + `/log"]`
		servers := `"mcpServers": {"notes": {"command": "node", "args": ` + args + `, "env": {"MINE": "kept"}}}`
		config := map[string][2]string{
			claude.name: {".claude.json", "{" + servers + "}"},
			gemini.name: {".gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, ` + servers + "}"},
			codex.name:  {".codex/config.toml", "[mcp_servers.notes]\ncommand = 'node'\nrequired = true\nargs = " + args + "\nenv = {MINE = 'kept'}\n"},
		}[tool.name]
		file := s.Write(filepath.Join(s.User, config[0]), config[1])
		if tool.name == claude.name {
			tool.command = append(slices.Clone(tool.command), "mcp__notes")
		}
		l := ladder.Tool{Home: s.Home, Name: tool.name}
		l.Do("install", "--yes")
		l.Do("remove", "--yes")
		if data, _ := os.ReadFile(file); string(data) != config[1] {
			t.Errorf("after removal: %s", data)
		}

		l.Do("install", "--yes")
		s.finished(s.unmanaged(tool)) // so only the wrapper can stop the call
		if got := s.read("log"); got != "peek kept\n" || !s.mock.Saw("no-drop") {
			t.Errorf("outside a run the server got %q", got)
		}
		if s.task(tool); s.read("log") != "peek kept\npeek kept routed\n" {
			t.Errorf("inside a run the server got %q", s.read("log"))
		}

		l.Do("remove", "--yes") // from a file that the harness may have written again since
		data, err := os.ReadFile(file)
		if rig.Must(t, err); strings.Contains(string(data), `"wrap"`) {
			t.Errorf("after removal: %s", data)
		}
	})
}
