// Package mcpserve is agentctl as an MCP server. It gives a model tools to request a
// credential task and to see what is pending, and gives an enrolled harness a way
// to put a question to its user.
package mcpserve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

// The tools' names.
const (
	toolRequest = "request_credential_task"
	toolResult  = "credential_task_result"
	toolPending = "list_pending_approvals"
	toolEnroll  = "enroll_harness"
	toolReview  = "review_approval"
	toolDecide  = "decide_approval"
)

const instructions = `agentctl governs this agent. To run a command that needs a credential, call ` + toolRequest +
	`: you never see the value, and a person approves each task. Only a person can answer a pending question.`

// A service is the server's state.
type service struct {
	// ctx ends with the server, and every task with it.
	ctx     context.Context
	running sync.WaitGroup

	mu    sync.Mutex
	conn  *rpc.Conn
	tasks []*task
}

// Run serves one client on standard input and output, until it leaves or ctx ends.
func Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	s := &service{ctx: ctx}
	defer s.running.Wait()
	defer stop()
	server := mcp.NewServer(&mcp.Implementation{Name: "agentctl", Version: api.Release},
		&mcp.ServerOptions{Instructions: instructions})
	s.addTaskTools(server)
	s.addApprovalTools(server)
	server.AddReceivingMiddleware(byCapability)
	if dirs.RunSocket() != "" {
		s.announce()
	}
	if err := server.Run(ctx, &mcp.StdioTransport{}); ctx.Err() == nil {
		return err
	}
	return nil
}

// broker returns the connection that an enrolment belongs to. After a broker has
// gone it makes a new one, which has none.
func (s *service) broker() (_ *rpc.Conn, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil || s.conn.Context().Err() != nil {
		s.conn, err = client.Agent(s.ctx, client.StartBroker)
	}
	return s.conn, err
}

// announce tells the run that calling these tools needs no question of its own:
// whatever they could do, the broker decides anyway. If it fails, they ask.
func (s *service) announce() {
	var tools []api.MCPTool
	for _, name := range []string{toolRequest, toolResult, toolPending, toolEnroll, toolReview} {
		tools = append(tools, api.MCPTool{Name: name, Digest: "built in", ReadOnly: true})
	}
	if conn, err := s.broker(); err == nil {
		if _, err := api.OpenMCP.Call(s.ctx, conn, api.MCPServer{Command: "agentctl mcp serve"}); err == nil {
			_, _ = api.PinMCP.Call(s.ctx, conn, tools)
		}
	}
}

// addTool adds a tool whose errors reach the model with their next step.
func addTool[In any](
	server *mcp.Server, tool *mcp.Tool, serve func(context.Context, *mcp.CallToolRequest, In) (*mcp.CallToolResult, error),
) {
	mcp.AddTool(server, tool,
		func(ctx context.Context, req *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
			result, err := serve(ctx, req, in)
			if failure, ok := errors.AsType[*api.Error](err); ok && failure.Data.Hint != "" {
				err = fmt.Errorf("%s; %s", failure.Message, failure.Data.Hint)
			}
			return result, nil, err
		})
}

// schema describes an object. Unlike one that the SDK infers, it allows other
// members, such as the one that Gemini CLI adds to every call.
func schema(required, properties string) json.RawMessage {
	return json.RawMessage(`{"type": "object", "required": [` + required + `], "properties": {` + properties + `}}`)
}

func text(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

// byCapability hides and refuses the tools that would let a client decide, unless
// it has a way to keep that from its model.
func byCapability(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil &&
			!offered(call.Params.Name, call.ClientCapabilities()) {
			return nil, &jsonrpc.Error{
				Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %q", call.Params.Name),
			}
		}
		result, err := next(ctx, method, req)
		if list, ok := req.(*mcp.ListToolsRequest); ok && err == nil {
			tools := result.(*mcp.ListToolsResult)
			tools.Tools = slices.DeleteFunc(slices.Clone(tools.Tools), func(t *mcp.Tool) bool {
				return !offered(t.Name, list.ClientCapabilities())
			})
		}
		return result, err
	}
}

func offered(tool string, c *mcp.ClientCapabilities) bool {
	outside := dirs.RunSocket() == "" // inside a run, the broker enrols nobody
	switch tool {
	case toolDecide:
		return outside && hostsApps(c)
	case toolEnroll, toolReview:
		return outside && (hostsApps(c) || elicits(c))
	}
	return true
}

func hostsApps(c *mcp.ClientCapabilities) bool {
	if c == nil {
		return false
	}
	settings, _ := c.Extensions[appsExtension].(map[string]any)
	types, _ := settings["mimeTypes"].([]any)
	return slices.ContainsFunc(types, func(t any) bool { return t == appType })
}

// elicits reports whether the client shows forms. One that names no mode does.
func elicits(c *mcp.ClientCapabilities) bool {
	return c != nil && c.Elicitation != nil && (c.Elicitation.Form != nil || c.Elicitation.URL == nil)
}
