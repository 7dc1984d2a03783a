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
	// rejoin, if set, replaces a connection that has closed.
	rejoin  func() (*rpc.Conn, error)
	joining sync.Mutex
	conn    *rpc.Conn

	mu         sync.Mutex
	lastTicket uint64
	// onHeld has what to do if a call that is being decided starts to wait.
	onHeld map[uint64]func()
}

func newBrokerJudge(conn *rpc.Conn) *brokerJudge {
	j := &brokerJudge{onHeld: map[uint64]func(){}}
	j.use(conn)
	return j
}

func (j *brokerJudge) use(conn *rpc.Conn) {
	j.conn = conn
	api.MCPHeld.Serve(conn, func(_ context.Context, call api.Ticket, _ []*os.File) (api.None, error) {
		j.mu.Lock()
		defer j.mu.Unlock()
		if held := j.onHeld[call.Ticket]; held != nil {
			delete(j.onHeld, call.Ticket)
			held()
		}
		return api.None{}, nil
	})
}

// broker returns the connection to ask on. One that has closed fails every call, which denies it.
func (j *brokerJudge) broker() *rpc.Conn {
	j.joining.Lock()
	defer j.joining.Unlock()
	if j.conn.Context().Err() != nil && j.rejoin != nil {
		if conn, err := j.rejoin(); err == nil {
			j.use(conn)
		}
	}
	return j.conn
}

func (j *brokerJudge) Decide(ctx context.Context, call api.MCPCall, held func()) string {
	conn, stopCancelling := j.broker(), func() bool { return false }
	j.mu.Lock()
	j.lastTicket++
	call.Ticket = j.lastTicket
	j.onHeld[call.Ticket] = func() {
		stopCancelling = context.AfterFunc(ctx, func() { _ = api.CancelMCP.Notify(conn, api.Ticket{Ticket: call.Ticket}) })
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
	decision, err := api.DecideMCP.Call(conn.Context(), conn, call)
	switch {
	case err != nil:
		return "agentctl denied this, because it could not be decided: " + err.Error()
	case decision.Verdict != action.Allow:
		return fmt.Sprintf("agentctl denied this (rule %s): %s", decision.Rule, decision.Reason)
	}
	return ""
}

func (j *brokerJudge) Pin(tools []api.MCPTool) error {
	conn := j.broker()
	_, err := api.PinMCP.Call(conn.Context(), conn, tools)
	return err
}

// Downstream is the judge of a relay whose server has a mediator of its own.
type Downstream struct{}

// Decide leaves the call to that mediator.
func (Downstream) Decide(context.Context, api.MCPCall, func()) string { return "" }

// Pin leaves the tools to it too.
func (Downstream) Pin([]api.MCPTool) error { return nil }
