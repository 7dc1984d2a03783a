package rig

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
)

// StartBroker starts the home's broker if it is not running.
func (h *Home) StartBroker() {
	h.T.Helper()
	if h.BrokerPID() == 0 {
		h.OK("pending", "--approved")
	}
}

// Agent connects to the agent socket, starting the broker if need be.
func (h *Home) Agent() *rpc.Conn { return h.dial(h.Dirs.AgentSocket()) }

// Operator connects to the operator socket, starting the broker if need be.
func (h *Home) Operator() *rpc.Conn { return h.dial(h.Dirs.OperatorSocket()) }

// Watch makes questions wait for an answer, as agentctl watch does.
func (h *Home) Watch() {
	h.T.Helper()
	_, err := api.Watch.Call(h.T.Context(), h.Operator(), api.None{})
	Must(h.T, err)
}

func (h *Home) dial(socket string) *rpc.Conn {
	h.T.Helper()
	h.StartBroker()
	conn, err := client.Dial(h.T.Context(), socket, "")
	Must(h.T, err)
	return conn
}

// NewRun registers an unconfined run in the workspace, as a harness would. It
// lasts until its connection is closed. Commands that the test starts meanwhile
// descend from its owner, so a run that one of them launches is nested in it.
func (h *Home) NewRun(spec api.RunSpec) (*rpc.Conn, api.RunInfo) {
	h.T.Helper()
	conn := h.Agent()
	spec.Workspace, spec.Home = cmp.Or(spec.Workspace, h.Workspace), cmp.Or(spec.Home, h.User)
	info, err := api.CreateRun.Call(h.T.Context(), conn, spec)
	Must(h.T, err)
	return conn, info
}

// Pending waits until a question is open, and returns the newest.
func (h *Home) Pending() api.Pending {
	h.T.Helper()
	var pending []api.Pending
	Eventually(h.T, "a question is pending", func() bool {
		Must(h.T, json.Unmarshal([]byte(h.OK("pending", "--json")), &pending))
		return len(pending) > 0
	})
	return pending[len(pending)-1]
}

// Chain returns the bytes of the audit chain's files.
func (h *Home) Chain() []byte {
	h.T.Helper()
	names, err := filepath.Glob(filepath.Join(h.Dirs.AuditDir(), "*.jsonl"))
	Must(h.T, err)
	var chain []byte
	for _, name := range names {
		data, err := os.ReadFile(name)
		Must(h.T, err)
		chain = append(chain, data...)
	}
	return chain
}

// Records returns the records that have been written whole.
func (h *Home) Records() []audit.Record {
	h.T.Helper()
	var records []audit.Record
	for line := range bytes.Lines(h.Chain()) {
		if bytes.HasSuffix(line, []byte("\n")) {
			var record audit.Record
			Must(h.T, json.Unmarshal(line, &record))
			records = append(records, record)
		}
	}
	return records
}
