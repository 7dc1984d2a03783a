// Package doctor checks what agentctl needs of a machine, and what on it would
// weaken agentctl. It contacts nothing but the broker and the user's own proxy.
package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
)

// A Status says how much a finding matters.
type Status string

// The statuses. Only Fail keeps agentctl from working.
const (
	OK     Status = "ok"
	Absent Status = "absent" // something optional is not there
	Warn   Status = "warn"
	Fail   Status = "fail"
)

// A Finding is the result of one check. All but an OK have a fix.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitzero"`
}

func found(check string, status Status, format string, args ...any) Finding {
	return Finding{Check: check, Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(fix string) Finding {
	f.Fix = fix
	return f
}

// failed takes the fix from the error, or else uses otherwise.
func failed(check string, err error, otherwise string) Finding {
	failure := rpc.AsError(err)
	if failure.Data.Hint != "" {
		otherwise = failure.Data.Hint
	}
	return found(check, Fail, "%s", failure.Message).fix(otherwise)
}

// An examination is what the checks share. Its broker is nil if none would start.
type examination struct {
	ctx       context.Context
	dirs      dirs.Layout
	workspace string
	broker    *rpc.Conn
	// joined is set in a VM whose broker is its host's, which has the vault and the network.
	joined bool
}

// Examine runs every check. It starts the broker, and one run that does nothing.
func Examine(ctx context.Context, layout dirs.Layout, workspace string) []Finding {
	e := &examination{ctx: ctx, dirs: layout, workspace: workspace}
	checks := []func() []Finding{e.parentProxy, e.harnesses, e.waysToRoot}
	if err := e.connect(); err != nil {
		log := layout.LogFile()
		if layout.System {
			log = fmt.Sprintf("sudo journalctl -u agent-broker@%d", os.Geteuid())
		}
		checks = slices.Insert(checks, 0, func() []Finding { return []Finding{failed("broker", err, "read its log: "+log)} })
	} else {
		defer e.broker.Close()
		checks = slices.Insert(checks, 0, e.status, e.trialRun, e.keystore, e.sensor)
		if e.joined {
			checks = []func() []Finding{e.status, e.trialRun, e.harnesses, e.waysToRoot}
		}
	}
	results := make([][]Finding, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		all.Go(func() { results[i] = check() })
	}
	all.Wait()
	return slices.Concat(results...)
}

func (e *examination) connect() error {
	link, err := vmlink.Joined(e.dirs)
	switch e.joined = link != nil; {
	case err != nil:
	case e.joined:
		e.broker, err = link.Agent(e.ctx)
	default:
		e.broker, err = client.Operator(e.ctx, client.StartBroker)
	}
	return err
}
