package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
)

const (
	longChain     = 1_000_000
	callsPerStart = 100
)

func init() {
	rows = append(rows,
		row{order: 500, name: "chain: verify a million records", unit: "ms", goal: 3000, measure: measureVerify},
		row{order: 501, name: "chain: start and append 100, at a million", unit: "ms", baseline: "a new chain", goal: 1.2, measure: measureAppend},
		row{order: 502, name: "chain: a turn that writes 22 KB", unit: "KB", goal: 3, measure: measureTurn},
	)
}

var chainHomes = map[int]*home{}

// homeWithChain returns the home whose chain began with so many records.
func (b *bench) homeWithChain(records int) (*home, error) {
	if h := chainHomes[records]; h != nil {
		return h, nil
	}
	h, err := b.newHome("")
	if err == nil {
		_, err = chain.Write(dirs.Under(h.state), records, chain.PerFile, chain.Workday)
	}
	if err == nil {
		chainHomes[records] = h
	}
	return h, err
}

func measureVerify(b *bench) (figures, error) {
	h, err := b.homeWithChain(longChain)
	if err != nil {
		return figures{}, err
	}
	ms, err := b.medians(wallTime(func() *exec.Cmd { return h.command("agentctl", "audit", "verify") }))
	if err != nil {
		return figures{}, err
	}
	return figures{Value: ms[0]}, nil
}

func measureAppend(b *bench) (figures, error) {
	long, longErr := b.homeWithChain(longChain)
	fresh, freshErr := b.homeWithChain(0)
	if err := cmp.Or(longErr, freshErr); err != nil {
		return figures{}, err
	}
	return b.compare(long.startAndAppend, fresh.startAndAppend)
}

// startAndAppend times a broker from its start until it has recorded some calls.
func (h *home) startAndAppend() (float64, error) {
	ctx, start := h.bench.ctx, time.Now()
	broker := h.command("agent-broker")
	if err := broker.Start(); err != nil {
		return 0, err
	}
	defer broker.Wait()                          //nolint:errcheck // the sample is taken by then
	defer broker.Process.Signal(syscall.SIGTERM) //nolint:errcheck // it may have ended already
	socket := dirs.Under(h.state).AgentSocket()
	conn, err := client.Dial(ctx, socket, "")
	for ; errors.Is(err, client.ErrStopped) && time.Since(start) < 20*time.Second; time.Sleep(time.Millisecond) {
		conn, err = client.Dial(ctx, socket, "")
	}
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	run, err := api.CreateRun.Call(ctx, conn, api.RunSpec{Command: []string{"bench"}, Workspace: h.work, Home: h.dir})
	for i := 0; err == nil && i < callsPerStart; i++ {
		_, err = api.DecideCall.Call(ctx, conn, api.Call{Run: run.ID, Tool: "Bash", Input: fmt.Appendf(nil, `{"command": "echo %d"}`, i)})
	}
	return milliseconds(time.Since(start)), err
}
