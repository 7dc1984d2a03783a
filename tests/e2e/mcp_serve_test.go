package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// A host is the official SDK's client, in front of agentctl mcp serve.
type host struct {
	*mcp.ClientSession
	t *testing.T
	h *rig.Home
}

func newHost(t *testing.T, h *rig.Home, options *mcp.ClientOptions, version string, prefix ...string) *host {
	t.Helper()
	cmd := h.Command("agentctl", append(prefix, "mcp", "serve")...)
	client := mcp.NewClient(&mcp.Implementation{Name: "test\x1b[2Jhost"}, options)
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	rig.Must(t, err)
	t.Cleanup(func() { session.Close() })
	return &host{session, t, h}
}

func withApps() *mcp.ClientOptions {
	capabilities := new(mcp.ClientCapabilities)
	capabilities.AddExtension("io.modelcontextprotocol/ui", map[string]any{"mimeTypes": []string{"text/html;profile=mcp-app"}})
	return &mcp.ClientOptions{Capabilities: capabilities}
}

func withForms(answer func(shown string) *mcp.ElicitResult) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return answer(r.Params.Message), nil
	}}
}

// call requires a result, or an error, that matches the pattern, and returns it
// with the pattern's groups.
func (c *host) call(tool string, arguments map[string]any, pattern string) (*mcp.CallToolResult, []string) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	var said string
	if err != nil {
		said = err.Error()
	} else {
		said = result.Content[0].(*mcp.TextContent).Text
	}
	found := regexp.MustCompile(pattern).FindStringSubmatch(said)
	if found == nil {
		c.t.Fatalf("%s: got %q, want %s", tool, said, pattern)
	}
	return result, found
}

func (c *host) code() string {
	c.t.Helper()
	_, found := c.call("enroll_harness", nil, `agentctl mcp enroll (\S+)`)
	return found[1]
}

func (c *host) tools() string {
	list, err := c.ListTools(c.t.Context(), nil)
	rig.Must(c.t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// review returns the arguments with which the App would approve a question.
func (c *host) review(id string) map[string]any {
	c.t.Helper()
	result, said := c.call("review_approval", map[string]any{"id": id}, `The user is being shown.*`)
	digest := result.Meta["agentctl/review"].(map[string]any)["digest"].(string)
	if strings.Contains(said[0], digest) || result.StructuredContent != nil {
		c.t.Error("the model was given the digest")
	}
	return map[string]any{"id": id, "digest": digest, "approve": true}
}

// heldCall has a wrapper of its own wait for an answer.
func heldCall(t *testing.T, h *rig.Home, tool string) (*wrapper, api.Pending) {
	h.Watch()
	w := wrap(t, h, "--", "cat")
	w.send(mcpCall(1, tool, `{}`), mcpPing)
	w.expect(mcpPing)
	return w, h.Pending()
}

func TestAClientWithNeitherCapabilityCannotDecide(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	_, question := heldCall(t, h, "launch")
	linksOnly := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}}}
	for _, c := range []*host{newHost(t, h, nil, ""), newHost(t, h, nil, "2025-11-25"), newHost(t, h, linksOnly, "")} {
		if got := c.tools(); got != "credential_task_result list_pending_approvals request_credential_task" {
			t.Errorf("it is offered %s", got)
		}
		for _, tool := range []string{"enroll_harness", "review_approval", "decide_approval"} {
			c.call(tool, map[string]any{"id": question.ID}, "unknown tool")
		}
		c.call("list_pending_approvals", map[string]any{"wait_for_previous": true}, "Nothing")
	}
}

func TestAnEnrolledHarnessDecidesByElicitation(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		var answer mcp.ElicitResult
		var shown string
		c := newHost(t, h, withForms(func(text string) *mcp.ElicitResult { shown = text; return &answer }), version)
		w, question := heldCall(t, h, "launch")
		target := map[string]any{"id": question.ID}
		c.call("review_approval", target, "not enrolled")
		code := c.code()
		c.call("review_approval", target, "not enrolled")
		enrolled := h.Run("mcp", "enroll", " "+strings.ToLower(code)+"\r")
		if enrolled.Exit != 0 || !strings.Contains(enrolled.Stderr, "keep decisions from its model") || strings.Contains(enrolled.Stderr, "\x1b") {
			t.Fatalf("%+v", enrolled)
		}
		if again := h.Run("mcp", "enroll", code); again.Exit != 2 {
			t.Errorf("the code worked twice: %+v", again)
		}
		c.call("decide_approval", target, "unknown tool")
		c.call("request_credential_task", map[string]any{"argv": []string{"true"}, "secrets": []string{}}, "minItems")
		c.call("review_approval", map[string]any{"id": question.ID[:5]}, "is not pending")

		answer = mcp.ElicitResult{Action: "cancel"}
		c.call("review_approval", target, "still pending")
		answer = mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer": "approve"}}
		c.call("review_approval", target, "approved")
		if w.expect(mcpCall(1, "launch", `{}`)); !strings.Contains(shown, "launch of stdio: cat") {
			t.Errorf("the user was shown %s", shown)
		}

		w, question = heldCall(t, h, "launch")
		answer = mcp.ElicitResult{Action: "decline"}
		c.call("review_approval", map[string]any{"id": question.ID}, "denied")
		w.expect("a person denied it")
	}
}

func TestOnlyTheHarnessThatShowedAQuestionCanDecideIt(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	w, question := heldCall(t, h, "launch")
	_, other := heldCall(t, h, "other")
	c, different, unenrolled := newHost(t, h, withApps(), ""), newHost(t, h, withApps(), "2025-11-25"), newHost(t, h, withApps(), "")
	h.OK("mcp", "enroll", c.code())
	h.OK("mcp", "enroll", different.code())
	unenrolled.code()

	stale, ruling := c.review(question.ID), c.review(question.ID)
	unenrolled.call("decide_approval", ruling, "not enrolled")
	different.call("decide_approval", ruling, "digest is not")
	different.review(question.ID)
	different.call("decide_approval", ruling, "digest is not")
	c.call("decide_approval", stale, "digest is not")
	for _, digest := range []any{"", question.Digest, c.review(other.ID)["digest"]} {
		c.call("decide_approval", map[string]any{"id": question.ID, "digest": digest, "approve": true}, "digest is not")
	}
	w.passes(mcpPing)
	c.call("decide_approval", ruling, "approved")
	w.expect(mcpCall(1, "launch", `{}`))
	c.call("decide_approval", ruling, "digest is not")

	list, err := c.ListTools(t.Context(), nil)
	rig.Must(t, err)
	for _, tool := range list.Tools {
		ui, _ := tool.Meta["ui"].(map[string]any)
		if visibility, _ := ui["visibility"].([]any); (tool.Name == "decide_approval") != (len(visibility) == 1 && visibility[0] == "app") {
			t.Errorf("%s is visible to %v", tool.Name, visibility)
		}
	}
}

// enrol enrols a bare connection, as a harness written against the protocol might.
func enrol(t *testing.T, h *rig.Home, conn *rpc.Conn, flags ...string) (api.HarnessEnrolment, rig.Result) {
	t.Helper()
	e, err := api.BeginEnrolment.Call(t.Context(), conn, api.Harness{Name: "bare"})
	rig.Must(t, err)
	return e, h.Feed(tokenhost.Passphrase+"\n", append([]string{"--passphrase-fd", "0", "mcp", "enroll", e.Code}, flags...)...)
}

func TestAnEnrolmentEnds(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	_, question := heldCall(t, h, "launch")
	for name, end := range map[string]func(id string){
		"expired": func(string) {},
		"revoked": func(id string) { h.OK("revoke", id) },
	} {
		conn := h.Agent()
		var review api.Review
		// An enrolment that is to expire may do so before it has adopted anything.
		for lifetime := 100; review.Digest == ""; lifetime *= 2 {
			e, _ := enrol(t, h, conn, "--for", map[string]string{"expired": fmt.Sprint(lifetime, "ms"), "revoked": "1h"}[name])
			review, _ = api.Adopt.Call(t.Context(), conn, api.Target{ID: question.ID})
			end(e.ID)
			rig.Eventually(t, "it is "+name, func() bool { return !strings.Contains(h.OK("mcp", "enroll"), e.ID) })
		}
		if _, err := api.DecideAdopted.Call(t.Context(), conn, api.Ruling{ID: question.ID, Digest: review.Digest, Approve: true}); !api.Is(err, api.Denied) {
			t.Errorf("%s: %v", name, err)
		}
	}

	var conns []*rpc.Conn
	for i := range 5 {
		conns = append(conns, h.Agent())
		if _, result := enrol(t, h, conns[i]); (result.Exit == 0) != (i < 4) {
			t.Errorf("enrolment %d: %+v", i+1, result)
		}
	}
	conns[0].Close()
	rig.Eventually(t, "a closed connection's place is free", func() bool { _, result := enrol(t, h, conns[4]); return result.Exit == 0 })
	if _, result := enrol(t, h, h.Agent(), "--for", "13h"); result.Exit != 2 {
		t.Errorf("%+v", result)
	}
}

func TestAnAdopterCanNeitherExecuteNorAdminister(t *testing.T) {
	t.Parallel()
	h, ctx := rig.New(t), t.Context()
	tokenhost.Start(h).Store()
	requester, adopter := h.Agent(), h.Agent()
	waiting := make(chan api.Waiting, 1)
	api.TaskWaiting.Serve(requester, func(_ context.Context, w api.Waiting, _ []*os.File) (api.None, error) {
		waiting <- w
		return api.None{}, nil
	})
	api.PinTask.Serve(requester, func(context.Context, api.TaskLaunch, []*os.File) (api.Pin, error) {
		return api.Pin{Argv: []string{"true"}, Dir: h.Workspace, Workspace: h.Workspace}, nil
	})
	api.StartTask.Serve(requester, func(context.Context, api.TaskLaunch, []*os.File) (api.TaskExit, error) {
		return api.TaskExit{Status: 42}, nil
	})
	approved := make(chan error, 1)
	go func() {
		_, err := api.RequestTask.Call(ctx, requester, api.TaskSpec{Command: []string{"true"}, Dir: h.Workspace, Secrets: []string{"TOKEN"}})
		approved <- err
	}()
	w := <-waiting

	e, err := api.BeginEnrolment.Call(ctx, adopter, api.Harness{})
	rig.Must(t, err)
	for _, conn := range []*rpc.Conn{adopter, h.Operator()} { // the second has not shown the passphrase
		if _, err := api.Enrol.Call(ctx, conn, api.Confirmation{Code: e.Code}); !api.Is(err, api.Denied) {
			t.Errorf("confirming its own code: %v", err)
		}
	}
	enrol(t, h, adopter)
	review, err := api.Adopt.Call(ctx, adopter, api.Target{ID: w.Approval})
	rig.Must(t, err)
	_, err = api.DecideAdopted.Call(ctx, adopter, api.Ruling{ID: w.Approval, Digest: review.Digest, Approve: true})
	rig.Must(t, errors.Join(err, <-approved))

	for _, method := range []string{"task.execute", "task.signal", "task.finish", "secret.list", "secret.remove", "vault.backup", "policy.set", "approve"} {
		if _, err := adopter.Call(ctx, method, []byte(`{"id":"`+w.Task+`"}`), nil); !api.Is(err, api.Denied) {
			t.Errorf("%s: %v", method, err)
		}
	}
	if exit, err := api.ExecuteTask.Call(ctx, requester, api.Target{ID: w.Task}); exit.Status != 42 {
		t.Errorf("the requester: %v", err)
	}
}

func TestAModelRequestsATaskAndItsUserApprovesItInTheHarness(t *testing.T) {
	t.Parallel()
	h := rig.NewOrdinary(t)
	if _, err := exec.LookPath("curl"); err != nil || runtime.GOOS != "linux" {
		t.Skip("this needs curl and a Linux sandbox")
	}
	h.NeedSandbox()
	service := tokenhost.Start(h)
	service.Store()
	wrap(t, h, "--", "cat").send(mcpCall(1, "launch", `{}`))
	foreign := h.Pending()
	request := map[string]any{"secrets": []string{"TOKEN"}, "argv": []string{"sh", "-c", `curl -s -H "Authorization: Bearer $TOKEN" https://` + tokenhost.Bound}}
	for _, prefix := range [][]string{nil, {"run", "--", "agentctl"}} {
		c := newHost(t, h, withApps(), "", prefix...)
		c.call("request_credential_task", map[string]any{"secrets": []string{"NONE"}, "argv": []string{"true"}}, "(?s)status 125.*no secret named")
		_, ids := c.call("request_credential_task", request, `Task (\w+) is waiting .* question (\w+)`)
		if _, listed := c.call("list_pending_approvals", nil, `(?s)`+ids[2]+`.*only when a person approves it.*`); strings.Contains(listed[0], foreign.ID) {
			t.Errorf("it was told of another run's question: %s", listed[0])
		}
		if prefix == nil {
			tokenhost.Operate(h, "", "mcp", "enroll", c.code())
			c.call("decide_approval", c.review(ids[2]), "approved")
		} else if tokenhost.Operate(h, "", "approve", ids[2]); strings.Contains(c.tools(), "enroll") {
			t.Errorf("inside a run it is offered %s; want no way to enrol", c.tools())
		}
		c.call("credential_task_result", map[string]any{"task": ids[1]}, "status 0. Its output:\nok\n")
		if got := service.Got(); len(got) != 1 {
			t.Errorf("the host was sent the secret by %v", got)
		}
	}
	service.WantNowhere()
}

func TestAHarnessInsideARunCannotBeEnrolled(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	_, run := h.NewRun(api.RunSpec{})
	inside, err := client.Dial(t.Context(), h.Dirs.AgentSocket(), run.Token)
	rig.Must(t, err)
	if got, err := api.BeginEnrolment.Call(t.Context(), inside, api.Harness{}); !api.Is(err, api.Denied) {
		t.Errorf("got %+v, %v; want a denial", got, err)
	}
}
