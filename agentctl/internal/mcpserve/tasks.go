package mcpserve

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
)

const (
	// maxTasks is how many tasks can be open, or have a result that was not collected.
	maxTasks = 16
	// maxOutput is how much of the end of a task's output is kept.
	maxOutput = 64 << 10
	// patience is how long a tool waits for a task. Clients give up after a minute.
	patience = 40 * time.Second
)

// waitingLine is the first thing that agentctl run says, if a person must be asked.
var waitingLine = regexp.MustCompile(`^agentctl: [^\n]* agentctl approve (\w+)\n`)

// A task is requested by a child process. That has a connection of its own, so
// the connection that may be enrolled never has anything to execute.
type task struct {
	id          string
	asked, done chan struct{}
	status      int // once done

	mu       sync.Mutex
	question string
	output   []byte
	cut      bool
}

func (t *task) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.output = append(t.output, p...)
	if found := waitingLine.FindSubmatch(t.output); found != nil && t.question == "" {
		t.question, t.output = string(found[1]), t.output[len(found[0]):]
		close(t.asked)
	}
	if extra := len(t.output) - maxOutput; extra > 0 {
		t.output, t.cut = t.output[extra:], true
	}
	return len(p), nil
}

type taskRequest struct {
	Argv      []string `json:"argv"`
	Secrets   []string `json:"secrets"`
	Directory string   `json:"directory"`
}

type taskTarget struct {
	Task string `json:"task"`
}

func (s *service) addTaskTools(server *mcp.Server) {
	addTool(server, &mcp.Tool{
		Name: toolRequest, Title: "Request a credential task",
		Description: "Ask to run one command with secrets from the user's vault. " +
			"It runs in a sandbox as soon as a person approves it, " +
			"with stand-ins that work only at each secret's own host. Collect its output with " + toolResult + ".",
		InputSchema: schema(`"argv", "secrets"`, `
			"argv": {"type": "array", "items": {"type": "string"}, "minItems": 1, "description": "The program and its arguments. No shell reads them"},
			"secrets": {"type": "array", "items": {"type": "string"}, "minItems": 1, "description": "Names in the vault. Each is put in the variable of that name"},
			"directory": {"type": "string", "description": "Where it runs. By default, where this server started"}`),
	}, s.request)
	addTool(server, &mcp.Tool{
		Name: toolResult, Title: "Wait for a credential task", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		Description: "Wait a while for a requested task, and return its exit status and output if it has finished.",
		InputSchema: schema(`"task"`, `"task": {"type": "string", "description": "The task's ID"}`),
	}, s.result)
}

func (s *service) request(ctx context.Context, req *mcp.CallToolRequest, in taskRequest) (*mcp.CallToolResult, error) {
	t, err := s.start(in)
	if err != nil {
		return nil, err
	}
	return s.await(ctx, req, t, t.asked)
}

func (s *service) start(in taskRequest) (*task, error) {
	program, err := dirs.Program("agentctl")
	if err != nil {
		return nil, err
	}
	args := []string{"run"}
	for _, name := range in.Secrets {
		args = append(args, "--secret="+name)
	}
	t := &task{id: "t" + strings.ToLower(rand.Text()[:8]), asked: make(chan struct{}), done: make(chan struct{})}
	cmd := exec.CommandContext(s.ctx, program, slices.Concat(args, []string{"--"}, in.Argv)...)
	// With no terminal, it cannot take whoever sits at the harness's for its operator.
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = in.Directory, t, t, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Second

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tasks) >= maxTasks {
		return nil, fmt.Errorf("the limit of %d tasks has been reached; collect one with %s", maxTasks, toolResult)
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s.tasks = append(s.tasks, t)
	s.running.Go(func() {
		defer close(t.done)
		_ = cmd.Wait() // the status says what happened
		t.status = cmd.ProcessState.ExitCode()
	})
	return t, nil
}

func (s *service) ownTasks() []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.tasks)
}

func (s *service) result(ctx context.Context, req *mcp.CallToolRequest, in taskTarget) (*mcp.CallToolResult, error) {
	for _, t := range s.ownTasks() {
		if t.id == in.Task {
			return s.await(ctx, req, t, nil)
		}
	}
	return nil, api.Errorf(api.Usage, "this server has no task %.64q, or has given its result already", in.Task)
}

// await says how a task stands once it is over, early is closed, or a while has passed.
func (s *service) await(
	ctx context.Context, req *mcp.CallToolRequest, t *task, early <-chan struct{},
) (*mcp.CallToolResult, error) {
	select {
	case <-t.done:
		return s.collect(t), nil
	case <-early:
	case <-time.After(patience):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	question, err := s.questionOf(ctx, t)
	if err != nil {
		return text("Task %s is running. Call %s for its output.", t.id, toolResult), nil
	}
	return text("Task %s is waiting for a person to answer question %s. %s Then call %s.", t.id, question.ID,
		howToAnswer(req, question.ID), toolResult), nil
}

func (s *service) collect(t *task) *mcp.CallToolResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
	heading := "Its output"
	if t.cut {
		heading = fmt.Sprintf("The last %d KiB of its output", maxOutput>>10)
	}
	result := text("Task %s ended with status %d. %s:\n%s", t.id, t.status, heading,
		strings.ToValidUTF8(string(t.output), "?"))
	result.IsError = t.status != 0
	return result
}

// questionOf returns the question that a task is waiting on. Outside a run only
// the operator socket shows it, and looking there needs no rights.
func (s *service) questionOf(ctx context.Context, t *task) (api.Pending, error) {
	connect := client.Operator
	if dirs.RunSocket() != "" {
		connect = client.Agent
	}
	conn, err := connect(ctx, client.IfRunning)
	if err != nil {
		return api.Pending{}, err
	}
	defer conn.Close()
	t.mu.Lock()
	id := t.question
	t.mu.Unlock()
	return api.GetPending.Call(ctx, conn, api.Target{ID: id})
}
