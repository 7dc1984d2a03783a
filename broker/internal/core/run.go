package core

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/learned"
	"agentctl/broker/policy"
	"agentctl/broker/rpc"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// Origin is what the broker itself knows of a new run, as against its spec.
type Origin struct {
	// Context bounds the run's life: the owner's own, or one derived from it.
	Context  context.Context
	Owner    *rpc.Conn
	OwnerPID int
	Parent   *authority.Run
	// Machine is the enrolled machine that the owner is in, or "" for this one.
	Machine string
	// Entry is the run whose listener the owner arrived on.
	Entry *authority.Run
	// Gateway is the address of the run's own listener, if it brought one.
	Gateway string
	// Attested says that the broker has inspected the run's own sandbox.
	Attested bool
}

// NewRun registers a run, with no more than its parent has. It decides nothing
// and serves nothing.
func (b *Broker) NewRun(origin Origin, spec api.RunSpec) (*authority.Run, error) {
	if err := b.Problems(); err != nil {
		return nil, err
	}
	spec.Profile = cmp.Or(spec.Profile, action.Recommended)
	if spec.Profile.Title() == "" {
		return nil, api.Errorf(api.Usage, "%.40q is not a profile", spec.Profile).
			WithHint("use recommended, strict or observe-only")
	}
	run := &authority.Run{
		Parent: origin.Parent, Owner: origin.Owner, OwnerPID: origin.OwnerPID, Machine: origin.Machine,
		Files: b.filesOf(origin),
		Entry: origin.Entry, Gateway: origin.Gateway,
		// Whatever arrives on a confined run's listener is inside its sandbox.
		Confined: origin.Attested || (origin.Entry != nil && origin.Entry.Confined),
	}
	if origin.Gateway != "" {
		run.Entry = run
	}
	if err := resolve(run.Files, &spec); err != nil {
		return nil, err
	}
	if parent := origin.Parent; parent != nil {
		narrow(&spec, &parent.Spec)
	}
	run.Spec = spec
	for _, host := range spec.Models {
		run.Models = append(run.Models, config.ModelRoutes(host.Provider, host.URL)...)
	}
	profile, err := b.Engine.Profile(run)
	if err != nil {
		return nil, err
	}
	run.Profile = profile

	scanner, err := b.Scanner(run.Profile)
	if err != nil {
		return nil, err
	}
	run.Secrets = scanner.NewSession(b.Values)
	for _, key := range run.Root().Spec.Keys {
		run.Secrets.Withhold("ProviderKey", key.Value)
	}
	for _, value := range spec.Given {
		run.Secrets.Trust("", value)
	}
	leftOut := map[string]string{}
	for ancestor := range run.Lineage() {
		maps.Copy(leftOut, ancestor.Spec.LeftOut)
	}
	run.Learned = learned.New(run.Secrets, learned.Project{
		Files: run.Files, Workspace: spec.Workspace, Dir: spec.Dir, Home: spec.Home, Confined: run.Confined,
		Variables: leftOut, Tell: run.Notify,
	})
	if err := b.Runs.Add(origin.Context, run); err != nil {
		return run, err
	}
	run.Learned.Start()
	return run, nil
}

// Limits returns the rules that would bind the scripts of a run with this origin and spec.
func (b *Broker) Limits(origin Origin, spec api.RunSpec) (*policy.Limits, error) {
	run := &authority.Run{Files: b.filesOf(origin), Spec: spec}
	run.Spec.Profile = cmp.Or(spec.Profile, action.Recommended)
	if err := resolve(run.Files, &run.Spec); err != nil {
		return nil, err
	}
	if origin.Parent != nil {
		narrow(&run.Spec, &origin.Parent.Spec)
		run.Spec.Profile = run.Spec.Profile.AtLeast(origin.Parent.Profile)
	}
	return b.Engine.Limits(run)
}

func (b *Broker) filesOf(origin Origin) userfs.FS {
	switch {
	case origin.Parent != nil:
		return origin.Parent.Files // a nested owner is the agent itself
	case b.Dirs.System, origin.Machine != "":
		return ownerFiles{origin.Owner}
	}
	return userfs.Local
}

// resolve follows the links in a spec's paths, as it will in a call's.
func resolve(fs userfs.FS, spec *api.RunSpec) error {
	spec.Dir = cmp.Or(spec.Dir, spec.Workspace)
	if len(spec.Temp) == 0 {
		spec.Temp = []string{"/tmp"}
	}
	layout := []*string{&spec.Workspace, &spec.Dir}
	if spec.Home != "" {
		layout = append(layout, &spec.Home)
	}
	for i := range spec.Temp {
		layout = append(layout, &spec.Temp[i])
	}
	for _, dir := range layout {
		if !filepath.IsAbs(*dir) {
			return api.Errorf(api.Usage, "a run needs a workspace, and absolute paths: %.200q is not one", *dir)
		}
		var err error
		if *dir, err = fs.Resolve(*dir); err != nil {
			return err
		}
	}
	return nil
}

// narrow replaces whatever a nested run could state in order to gain something.
func narrow(spec, parent *api.RunSpec) {
	if !dirs.Within(parent.Workspace, spec.Workspace) {
		spec.Workspace = parent.Workspace
	}
	spec.Home, spec.Temp, spec.Keys, spec.Given = parent.Home, parent.Temp, nil, parent.Given
	spec.Remotes, spec.Registries, spec.Proxy = parent.Remotes, parent.Registries, parent.Proxy
	spec.PushRemotes = parent.PushRemotes
	spec.Models, spec.Clouds = parent.Models, nil
}

// endings is the work that waits for one run's end.
type endings struct {
	mu   sync.Mutex
	work []func()
}

// AtEnd has work done once the run's authority has gone, and before its end is
// recorded. Work that is added after the run has ended may never be done.
func (b *Broker) AtEnd(run *authority.Run, work func()) {
	e := b.endings.Of(run)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.work = append(e.work, work)
}

func (e *endings) do() {
	e.mu.Lock()
	waiting := e.work
	e.mu.Unlock()
	for _, work := range waiting {
		work()
	}
}

func (b *Broker) runEnded(run *authority.Run) {
	b.Approvals.Sweep()
	b.endings.Of(run).do()
	cause := context.Cause(run.Context())
	why := cause.Error()
	if errors.Is(cause, rpc.ErrClosed) {
		why = "its owner's connection closed"
	} else if !errors.Is(cause, authority.ErrFinished) && run.Owner != nil {
		go api.Ended.Notify(run.Owner, api.Notice{Run: run.ID, Text: why}) //nolint:errcheck // the owner may be gone too
	}
	_ = b.Engine.Note(run, audit.Record{Event: audit.EventRunEnd, Claim: audit.Observed, Note: why})
}
