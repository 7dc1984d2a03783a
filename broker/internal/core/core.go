// Package core assembles the parts of a broker that every feature shares.
package core

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/budget"
	"agentctl/broker/internal/engine"
	"agentctl/broker/internal/journal"
	"agentctl/broker/internal/mcpserver"
	"agentctl/broker/scan"
	"agentctl/platform/dirs"
	"agentctl/platform/filewatch"
)

// ErrStopped is the cause of everything that ends because the broker does.
var ErrStopped = errors.New("the broker stopped")

// A Broker serves one user.
type Broker struct {
	Dirs dirs.Layout
	// Own are the directories that no run may touch, with links resolved.
	Own []string
	// User is the only uid that may connect.
	User int
	// Context ends when the broker starts to stop, and Stop ends it.
	Context context.Context
	Stop    func()

	Journal   *journal.Journal
	Runs      *authority.Registry
	Approvals *authority.Approvals
	Engine    *engine.Engine
	Budget    *budget.Budget
	MCP       *mcpserver.Servers
	// Values are redacted from every run's traffic by exact match.
	Values *scan.Values

	config   *config.Watched[config.Config]
	watch    filewatch.Watch
	scanners scanners
	endings  authority.Slot[endings]
}

// Open reads the broker's state. The caller must be its only broker.
func Open(ctx context.Context, layout dirs.Layout, adminPolicy string) (*Broker, error) {
	b := &Broker{Dirs: layout, User: os.Geteuid(), Values: new(scan.Values), config: config.WatchBroker(layout)}
	b.config.Watch = &b.watch
	_, err := b.config.Get()
	if err != nil {
		return nil, err
	}
	for _, dir := range []string{layout.Config, layout.State, layout.Run} {
		if dir, err = filepath.EvalSymlinks(dir); err != nil {
			return nil, err
		}
		b.Own = append(b.Own, dir)
	}
	if b.scanners.key, err = scan.LoadKey(layout.State); err != nil {
		return nil, err
	}
	if b.Approvals, err = authority.OpenApprovals(filepath.Join(layout.State, "approvals.json")); err != nil {
		return nil, err
	}
	if b.Budget, err = budget.Open(filepath.Join(layout.State, "usage.json"), b.config); err != nil {
		return nil, err
	}
	if b.Journal, err = journal.Open(layout); err != nil {
		return nil, err
	}
	b.Engine = engine.New(engine.Sources{
		AdminPolicy: adminPolicy, UserPolicy: layout.PolicyFile(), Own: b.Own, Watch: &b.watch,
		Journal: b.Journal, Approvals: b.Approvals, Budget: b.Budget, Config: b.Config,
	})
	b.MCP = mcpserver.New(b.Engine, layout.State)
	b.Engine.Servers = b.MCP
	ctx, cancel := context.WithCancelCause(ctx)
	b.Context, b.Stop = ctx, func() { cancel(ErrStopped) }
	b.Runs = &authority.Registry{Ended: b.runEnded}
	return b, nil
}

// Config returns the last configuration that loaded. The pointer changes when
// the file does.
func (b *Broker) Config() *config.Config {
	cfg, _ := b.config.Get()
	return cfg
}

// Problems reports the files that do not load at present.
func (b *Broker) Problems() error {
	_, err := b.config.Get()
	return errors.Join(err, b.Engine.CheckPolicies())
}

// EndRuns stops the broker and ends every run. The chain stays open.
func (b *Broker) EndRuns() {
	b.Stop()
	b.Runs.EndAll(ErrStopped)
}

// Close ends every run and closes the chain.
func (b *Broker) Close() error {
	b.EndRuns()
	b.watch.Close()
	return b.Journal.Close()
}
