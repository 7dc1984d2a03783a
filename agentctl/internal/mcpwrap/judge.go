package mcpwrap

import (
	"context"
	"fmt"
	"os"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// A brokerJudge puts a server's calls to the broker.
type brokerJudge struct {
	conn *rpc.Conn

	mu         sync.Mutex
	lastTicket uint64
	// onHeld has what to do if a call that is being decided starts to wait.
	onHeld map[uint64]func()
}

func newBrokerJudge(conn *rpc.Conn) *brokerJudge {
	j := &brokerJudge{conn: conn, onHeld: map[uint64]func(){}}
	api.MCPHeld.Serve(conn, func(_ context.Context, call api.Ticket, _ []*os.File) (api.None, error) {
		j.mu.Lock()
		defer j.mu.Unlock()
		if held := j.onHeld[call.Ticket]; held != nil {
			delete(j.onHeld, call.Ticket)
			held()
		}
		return api.None{}, nil
	})
	return j
}

func (j *brokerJudge) Decide(ctx context.Context, call api.MCPCall, held func()) string {
	stopCancelling := func() bool { return false }
	j.mu.Lock()
	j.lastTicket++
	call.Ticket = j.lastTicket
	j.onHeld[call.Ticket] = func() {
		stopCancelling = context.AfterFunc(ctx, func() { _ = api.CancelMCP.Notify(j.conn, api.Ticket{Ticket: call.Ticket}) })
		held()
	}
	j.mu.Unlock()
	defer func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.onHeld, call.Ticket)
		stopCancelling()
	}()

	// Not under ctx: a wait is ended at the broker, which then has its record.
	decision, err := api.DecideMCP.Call(j.conn.Context(), j.conn, call)
	switch {
	case err != nil:
		return "agentctl denied this, because it could not be decided: " + err.Error()
	case decision.Verdict != action.Allow:
		return fmt.Sprintf("agentctl denied this (rule %s): %s", decision.Rule, decision.Reason)
	}
	return ""
}

func (j *brokerJudge) Pin(tools []api.MCPTool) error {
	_, err := api.PinMCP.Call(j.conn.Context(), j.conn, tools)
	return err
}

// Downstream is the judge of a relay whose server has a mediator of its own.
type Downstream struct{}

// Decide leaves the call to that mediator.
func (Downstream) Decide(context.Context, api.MCPCall, func()) string { return "" }

// Pin leaves the tools to it too.
func (Downstream) Pin([]api.MCPTool) error { return nil }
