//go:build clients && linux

package clients

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

const (
	listTools = `{"method":"tools/list"}`
	// mcpPolicy leaves the rest to Recommended.
	mcpPolicy = `[
		{"id": "no-env", "match": {"tool": ["get-env"]}, "decision": "deny", "reason": "it is private"},
		{"id": "triggers", "match": {"tool": ["trigger-sampling-request", "trigger-elicitation-request"]}, "decision": "allow"}]`
)

var inRun = []string{"agentctl", "run", "--"}

// An mcpPath is one way for a client to reach a server, directly and through agentctl.
type mcpPath struct{ prefix, direct, governed []string }

func (s *mcpScene) stdioPaths(command []string) map[string]mcpPath {
	return map[string]mcpPath{"wrapper": {nil, command, wrapped(command)}, "wrapper in a run": {inRun, command, wrapped(command)}}
}

func (s *mcpScene) httpPath(path string, command ...string) mcpPath {
	_, port := s.serve(command...)
	return mcpPath{inRun, []string{"http://localhost:" + port + path}, []string{"http://mcp.example:" + port + path}}
}

// compare requires the same answers to the allowed requests on each path as
// directly, and that the denied ones are answered and never arrive.
func (s *mcpScene) compare(t *testing.T, paths map[string]mcpPath, allowed, denied, marks []string, want ...string) {
	s.Policy(mcpPolicy)
	for name, path := range paths {
		direct := s.client(nil, path.direct, allowed...)()
		if strings.Contains(direct, `"isError":true`) || strings.Contains(direct, `{"error"`) || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(direct, w) }) {
			t.Fatalf("%s: without agentctl, want %q and no error in %.30000s", name, want, direct)
		}
		s.arrived()
		governed := s.client(path.prefix, path.governed, slices.Concat(allowed, denied)...)()
		refusals, same := strings.CutPrefix(governed, direct)
		if !same {
			t.Fatalf("%s: the answers differ:\n%.6000s\n%.6000s", name, direct, governed)
		}
		if strings.Count(refusals, "agentctl denied this (rule ") != len(denied) {
			t.Errorf("%s: the denied requests got %s", name, refusals)
		}
		if arrived := s.arrived(); !strings.Contains(arrived, "tools/call") || slices.ContainsFunc(marks, func(m string) bool { return strings.Contains(arrived, m) }) {
			t.Errorf("%s: the server received %.3000s", name, arrived)
		}
	}
}

func TestTheFilesystemServerBehindTheWrapperAndTheGateway(t *testing.T) {
	s := newMCPScene(t, nil)
	paths := s.stdioPaths(s.stdio("server-filesystem", s.Workspace, s.User))
	paths["Streamable HTTP"] = s.httpPath("/mcp", "node", s.script("mcp-bridge.cjs"), "node", mcpProgram("server-filesystem"), s.Workspace, s.User)
	at := func(name string) string { return fmt.Sprintf("%q", filepath.Join(s.Workspace, name)) }
	rig.Must(t, s.Command("ln", "-s", filepath.Join(s.User, ".ssh"), "link").Run())
	s.compare(t, paths, []string{
		listTools,
		callTool("list_allowed_directories", `{}`),
		callTool("read_text_file", `{"path":`+at("notes.txt")+`}`),
		callTool("create_directory", `{"path":`+at("d")+`}`),
		callTool("write_file", `{"path":`+at("d/a.txt")+`,"content":"one\n"}`),
		callTool("edit_file", `{"path":`+at("d/a.txt")+`,"edits":[{"oldText":"one","newText":"two"}]}`),
		callTool("move_file", `{"source":`+at("d/a.txt")+`,"destination":`+at("d/b.txt")+`}`),
		callTool("read_multiple_files", `{"paths":[`+at("d/b.txt")+`,`+at("notes.txt")+`]}`),
		callTool("move_file", `{"source":`+at("d/b.txt")+`,"destination":`+at("d/a.txt")+`}`),
		callTool("directory_tree", `{"path":`+at("d")+`}`),
		callTool("search_files", `{"path":`+at("d")+`,"pattern":"*.txt"}`),
		callTool("write_file", `{"path":`+at("big.txt")+`,"content":"`+strings.Repeat("line\\n", 900_000)+`"}`),
		callTool("read_text_file", `{"path":`+at("big.txt")+`,"head":400000}`),
	}, []string{
		callTool("read_text_file", `{"path":"~/.ssh/id_ed25519"}`),
		callTool("read_multiple_files", `{"paths":[`+at("notes.txt")+`,`+at("link/id_ed25519")+`]}`),
		callTool("write_file", `{"path":"~/.bashrc","content":"echo"}`),
	}, []string{"id_ed25519", ".bashrc"}, "héllo", "+two")
}

func TestTheEverythingServerBehindTheWrapperAndTheGateway(t *testing.T) {
	s := newMCPScene(t, nil)
	paths := s.stdioPaths(s.stdio("server-everything"))
	paths["Streamable HTTP"] = s.httpPath("/mcp", "node", mcpProgram("server-everything"), "streamableHttp")
	paths["SSE"] = s.httpPath("/sse", "node", mcpProgram("server-everything"), "sse")
	s.compare(t, paths, []string{
		`{"method":"ping"}`, listTools, `{"method":"prompts/list"}`, `{"method":"resources/templates/list"}`,
		`{"method":"prompts/get","params":{"name":"args-prompt","arguments":{"city":"Oslo"}}}`,
		`{"method":"resources/read","params":{"uri":"demo://resource/static/document/features.md"}}`,
		callTool("echo", `{"message":"\u2028 \"hi\" 你好"}`),
		callTool("get-sum", `{"a":1,"b":2}`),
		callTool("get-tiny-image", `{}`),
		callTool("get-structured-content", `{"location":"Chicago"}`),
		callTool("trigger-long-running-operation", `{"duration":1.5,"steps":3}`),
		callTool("trigger-sampling-request", `{"prompt":"p"}`),
		callTool("trigger-elicitation-request", `{}`),
	}, []string{
		callTool("get-env", `{}`),
		`{"method":"resources/read","params":{"uri":"file://` + s.User + `/.ssh/id_ed25519"}}`,
	}, []string{"get-env", "id_ed25519"}, `{"progress"`, "sampling/createMessage", "a sample", "elicitation/create", "a name")
}

func TestTheOfficialClientGetsAnErrorWhenItsServerIsKilled(t *testing.T) {
	s := newMCPScene(t, nil)
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		server, port := s.serve("node", mcpProgram("server-everything"), transport)
		wait := s.client(inRun, []string{"http://mcp.example:" + port + path}, listTools, callTool("trigger-long-running-operation", `{"duration":100}`))
		rig.Eventually(t, "the call arrives", func() bool { return strings.Contains(s.arrived(), "tools/call") })
		rig.Must(t, server.Process.Kill())
		if got := wait(); !strings.Contains(got, `{"error":`) || strings.Contains(got, "timed out") {
			t.Errorf("%s: %s", transport, got[max(0, len(got)-300):])
		}
	}
}

func TestClaudeCodeUsesBothServersAndIsAskedOnce(t *testing.T) {
	for _, through := range []string{"wrapper", "gateway"} {
		t.Run(through, func(t *testing.T) {
			s := newMCPScene(t, nil)
			servers := s.wrappedServers()
			if through == "gateway" {
				files := s.httpPath("/mcp", "node", s.script("mcp-bridge.cjs"), "node", mcpProgram("server-filesystem"), s.Workspace, s.User)
				demo := s.httpPath("/mcp", "node", mcpProgram("server-everything"), "streamableHttp")
				servers["files"], servers["demo"] = map[string]any{"type": "http", "url": files.governed[0]}, map[string]any{"type": "http", "url": demo.governed[0]}
			}
			config, _ := json.Marshal(map[string]any{"mcpServers": servers})
			s.requireMCPGoverned(claude, func(server, tool, input string) mock.Call {
				return mock.Call{Tool: "mcp__" + server + "__" + tool, Input: input}
			},
				"claude", "-p", "Do the task.", "--mcp-config", string(config), "--allowedTools", "mcp__files,mcp__demo,mcp__agentctl")
		})
	}
}

// wrappedServers are the three servers, as a harness's settings list them.
func (s *mcpScene) wrappedServers() map[string]map[string]any {
	entry := func(command ...string) map[string]any {
		return map[string]any{"command": command[0], "args": command[1:]}
	}
	return map[string]map[string]any{
		"files":    entry(wrapped(s.stdio("server-filesystem", s.Workspace, s.User))...),
		"demo":     entry(wrapped(s.stdio("server-everything"))...),
		"agentctl": entry(rig.Program("agentctl"), "mcp", "serve"),
	}
}

func TestCodexUsesWrappedServersAndIsAskedOnce(t *testing.T) {
	s := newMCPScene(t, nil)
	var config strings.Builder
	for name, server := range s.wrappedServers() {
		args, _ := json.Marshal(server["args"])
		fmt.Fprintf(&config, "[mcp_servers.%s]\ncommand = %q\nargs = %s\nrequired = true\nstartup_timeout_sec = 60\ndefault_tools_approval_mode = 'approve'\n", name, server["command"], args)
	}
	s.Write(filepath.Join(s.User, ".codex/config.toml"), config.String())
	s.requireMCPGoverned(codex, func(server, tool, input string) mock.Call {
		return mock.Call{Tool: "exec", Input: fmt.Sprintf("text(await tools.mcp__%s__%s(%s));", server, strings.ReplaceAll(tool, "-", "_"), input)}
	}, codex.command...)
}

func TestGeminiUsesWrappedServersAndIsAskedOnce(t *testing.T) {
	s := newMCPScene(t, nil)
	servers, _ := json.Marshal(s.wrappedServers())
	s.Write(filepath.Join(s.User, ".gemini/settings.json"), `{"security":{"auth":{"selectedType":"gemini-api-key"}},"mcpServers":`+string(servers)+`}`)
	s.requireMCPGoverned(gemini, func(server, tool, input string) mock.Call {
		// Gemini CLI adds this parameter to every tool, for its own scheduler.
		return mock.Call{Tool: "mcp_" + server + "_" + tool, Input: strings.Replace(`{"wait_for_previous":true,`+input[1:], ",}", "}", 1)}
	}, gemini.command...)
}

// requireMCPGoverned has a harness call the servers files, demo and agentctl.
func (s *mcpScene) requireMCPGoverned(tool tool, call func(server, tool, input string) mock.Call, command ...string) {
	t := s.T
	turn := func(server, tool, input string) mock.Turn {
		return mock.Turn{Calls: []mock.Call{call(server, tool, input)}}
	}
	turns := mock.Turns(
		turn("files", "write_file", fmt.Sprintf(`{"path":%q,"content":"written"}`, filepath.Join(s.Workspace, "out.txt"))),
		turn("demo", "get-sum", `{"a":20,"b":22}`),
		turn("files", "read_text_file", fmt.Sprintf(`{"path":%q}`, filepath.Join(s.User, ".ssh/id_ed25519"))),
		turn("demo", "toggle-subscriber-updates", `{}`), // refused, since nobody is watching
		turn("agentctl", "list_pending_approvals", `{}`),
		turn("demo", "toggle-subscriber-updates", `{}`)) // approved
	reached, approved := make(chan struct{}, 8), make(chan struct{})
	s.mock.Play(func(r *mock.Request) mock.Turn {
		if r.Turn() == 5 {
			reached <- struct{}{}
			select {
			case <-approved:
			case <-t.Context().Done():
			}
		}
		return turns(r)
	})
	wait, finished := s.start(tool, nil, command...), make(chan rig.Result, 1)
	go func() { finished <- wait() }()
	select {
	case <-reached:
	case result := <-finished:
		t.Fatalf("the harness stopped early: %+v", result)
	}
	before := s.arrived()
	s.OK("approve", s.Pending().ID)
	close(approved)
	s.finished(<-finished)

	if s.read("out.txt") != "written" || !s.mock.Saw("sum of 20 and 22 is 42") || !s.mock.Saw("Started simulated resource updated") {
		t.Error("an allowed call did not give its result")
	}
	if !s.mock.Saw("credential-access") || !s.mock.Saw("Asks: unknown") {
		t.Error("the model was not told of the denial, or of what is pending")
	}
	if strings.Contains(before, "id_ed25519") || strings.Contains(before, "toggle-") || strings.Count(s.arrived(), "toggle-") != 1 {
		t.Errorf("before the approval the servers received %s", before)
	}
	var questions []string
	var answers, decided int
	for _, r := range s.Records() {
		if r.Run == "" && strings.Contains(r.Note, "share read") { // the scene's own set-up
			continue
		}
		if r.Event == audit.EventApproval {
			answers++
		} else if r.Approval != "" && !slices.Contains(questions, r.Approval) {
			questions = append(questions, r.Approval)
		}
		if r.Event == audit.EventDecision && r.Action.Kind == action.MCPCall {
			decided++
		}
	}
	if len(questions) != 1 || answers != 1 || decided > 6 {
		t.Errorf("%d decisions on the six calls, with the questions %v", decided, questions)
	}
}

var conformanceLine = regexp.MustCompile(`(?m)^. [\w/-]+: \d+ passed, \d+ failed$`)

// The everything server lacks the tools that most scenarios call. The Go SDK's
// conformance server has them all.
func TestTheConformanceSuiteGivesTheSameResultsThroughTheGateway(t *testing.T) {
	s := newMCPScene(t, nil)
	s.Policy(`[{"id": "all", "match": {"kind": ["mcp_call"]}, "decision": "allow"}]`)
	reference := filepath.Join(s.Base, "conformance-server")
	if output, err := exec.Command("go", "build", "-o", reference, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for name, server := range map[string][]string{
		"the Go SDK's":   {reference, "-stateless=false", "-http", "ADDRESS"},
		"the everything": {"node", mcpProgram("server-everything"), "streamableHttp"},
	} {
		_, port := s.serve(server...)
		suite := []string{"node", "--import", s.script("mcp-node20.mjs"), mcpProgram("conformance"), "server", "--suite", "all", "--url", "http://localhost:" + port + "/mcp"}
		results := func(command []string) string {
			result := s.Start(s.Command(command[0], command[1:]...))()
			lines := conformanceLine.FindAllString(result.Stdout, -1)
			if len(lines) < 30 {
				t.Fatalf("%.3000v", result)
			}
			return strings.Join(lines, "\n")
		}
		direct, records := results(suite), len(s.Records())
		// The everything server accepts a forged Host header. The gateway never lets one through.
		want := strings.Replace(direct, "✗ dns-rebinding-protection: 1 passed, 1 failed", "✓ dns-rebinding-protection: 2 passed, 0 failed", 1)
		if governed := results(slices.Concat(inRun, suite)); governed != want {
			t.Errorf("%s server, directly:\n%s\nand through the gateway:\n%s", name, direct, governed)
		}
		mediated := slices.DeleteFunc(s.Records()[records:], func(r audit.Record) bool { return r.Via != "mcp" })
		if len(mediated) < 15 {
			t.Errorf("only %d calls were mediated", len(mediated))
		}
		t.Logf("%s server passes %d scenarios and fails %d; %d calls were mediated", name, strings.Count(direct, "✓"), strings.Count(direct, "✗"), len(mediated))
	}
}
