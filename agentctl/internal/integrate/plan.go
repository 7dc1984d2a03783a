package integrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/level"
)

// A Plan is a set of changes that has been worked out and not yet made.
type Plan struct {
	Changes []*Change // to the user's settings
	Managed *ManagedChange
	Wraps   []string // the MCP servers that it newly wraps
	Notes   []string

	in       *Integration
	receipts []*Change
	intent   intent
}

// Options are the choices of an install.
type Options struct {
	// Profile defaults to that of the install that is there, and else to Recommended.
	Profile action.Profile
	Scope   Scope
	Servers Servers
	Wrap    bool // start stdio MCP servers through agentctl
	// Managed also installs the managed-settings file. With Replace, a file that
	// somebody else wrote is set aside until ours is removed.
	Managed, Replace bool
}

// Empty reports whether applying the plan would change nothing.
func (p *Plan) Empty() bool { return len(p.Changes)+len(p.receipts) == 0 && p.Managed == nil }

func (p *Plan) note(text string) {
	if !slices.Contains(p.Notes, text) {
		p.Notes = append(p.Notes, text)
	}
}

// Install plans an install, or brings the one that is there up to date.
func (in *Integration) Install(ctx context.Context, o Options) (*Plan, error) {
	if o.Managed && in.Managed == nil {
		return nil, api.Errorf(api.Unsupported, "agentctl has no managed settings for %s", in.Title).
			WithHint("leave out --install-managed-settings")
	}
	if err := in.usable(ctx); err != nil {
		return nil, err
	}
	p, project := &Plan{in: in}, in.projects(cmp.Or(o.Scope, User))[0]
	if project != "" && in.stateDir(project) == in.stateDir("") {
		return nil, api.Errorf(api.Usage, "%s is not a project: its settings are the user's", project).
			WithHint("run this in a project, or leave out --scope")
	}
	old, err := unseal[receipt](in.receiptPath(project))
	if errors.Is(err, errDamaged) {
		p.note(err.Error() + ": it is replaced, and what it added now counts as yours, the hook apart")
	} else if err != nil {
		return nil, err
	}
	r := &receipt{Project: project, Profile: cmp.Or(o.Profile, action.Recommended), Time: time.Now()}
	if old != nil {
		r.Profile, r.Time, r.Managed = cmp.Or(o.Profile, old.Profile), old.Time, old.Managed
	}
	if project != "" && old == nil {
		p.note("the project's settings will name this machine's path of agentctl, so do not commit them")
	}
	d := p.draft(r, old, o.Servers, func(server) bool { return o.Wrap })
	if o.Managed {
		if err := p.placeManaged(d, o.Replace); err != nil {
			return nil, err
		}
	}
	return p.finish(step{project, old, r})
}

// Repair plans putting our keys back. It never asks for root.
func (in *Integration) Repair(ctx context.Context, scope Scope, servers Servers) (*Plan, error) {
	receipts, err := in.installed(scope)
	if err != nil {
		return nil, err
	}
	if len(receipts) == 0 {
		return nil, api.Errorf(api.Failed, "%s has no install to repair here", in.Title).
			WithHint("run: agentctl integrations install " + in.Name)
	}
	if err := in.usable(ctx); err != nil {
		return nil, err
	}
	p := &Plan{in: in}
	var steps []step
	for _, old := range receipts {
		r := &receipt{Project: old.Project, Profile: old.Profile, Time: old.Time, Managed: old.Managed}
		p.draft(r, old, servers, func(s server) bool { return s.wrapped })
		if old.Managed != "" && in.managedDigest() != old.Managed {
			p.note("the managed-settings file no longer reads back; only `install --install-managed-settings` puts it back")
		}
		steps = append(steps, step{old.Project, old, r})
	}
	return p.finish(steps...)
}

// Remove plans taking out what we added. It needs neither the tool nor the broker.
func (in *Integration) Remove(scope Scope) (*Plan, error) {
	receipts, err := in.installed(scope)
	if err != nil {
		return nil, err
	}
	p := &Plan{in: in}
	var steps []step
	for _, old := range receipts {
		if old.Managed != "" {
			if err := p.removeManaged(); err != nil {
				return nil, err
			}
		}
		steps = append(steps, step{old.Project, old, nil})
	}
	return p.finish(steps...)
}

func (in *Integration) installed(scope Scope) ([]*receipt, error) {
	receipts, err := in.receipts(scope)
	if errors.Is(err, errDamaged) {
		return nil, api.Errorf(api.Failed, "the receipt %w", err).
			WithHint("write a new one with: agentctl integrations install " + in.Name)
	}
	return receipts, err
}

// usable refuses to write hooks that could not work.
func (in *Integration) usable(ctx context.Context) error {
	switch version, present := in.version(ctx); {
	case !present:
		return api.Errorf(api.Unsupported, "%s is not installed: there is no %s on PATH", in.Title, in.Command).
			WithHint("install it: npm install -g " + in.Package)
	case version != "" && level.Older(version, in.setup.Minimum):
		return api.Errorf(api.Incompatible, "%s %s is below the minimum, %s", in.Title, version, in.setup.Minimum).
			WithHint("upgrade it: npm install -g " + in.Package)
	}
	if _, err := os.Stat(in.program("agent-hook")); err != nil {
		return api.Errorf(api.Failed, "agent-hook is not beside agentctl: %w", err).WithHint("reinstall agentctl")
	}
	_, err := in.HookCommand(in.program("agent-hook"))
	return err
}

// finish edits the working copies, and keeps the changes that change something.
func (p *Plan) finish(steps ...step) (*Plan, error) {
	for _, s := range steps {
		old := clone(s.From) // the intent needs it as it was
		if err := p.retire(old, s.To); err != nil {
			return nil, err
		}
		if err := p.establish(s.To, old); err != nil {
			return nil, err
		}
		if err := p.record(s.Project, s.To); err != nil {
			return nil, err
		}
		for _, f := range s.To.files() {
			if c, err := p.change(f.Path); err == nil && p.in.ignored(f.Path, c.After) != "" {
				p.note(p.in.ignored(f.Path, c.After) + "; until you correct that, the level is " + string(level.Partial))
			}
		}
	}
	p.intent.Steps = steps
	unchanged := func(c *Change) bool { return identical(c.Before, c.After) }
	p.Changes, p.receipts = slices.DeleteFunc(p.Changes, unchanged), slices.DeleteFunc(p.receipts, unchanged)
	for _, c := range p.Changes {
		if c.mode&0o200 == 0 {
			return nil, badFile(fmt.Errorf("%s is read-only", c.Path))
		}
	}
	return p, nil
}

// record plans storing a receipt, or deleting it if r is nil.
func (p *Plan) record(project string, r *receipt) (err error) {
	c := &Change{Path: p.in.receiptPath(project), mode: 0o600}
	if r != nil {
		c.After = seal(r)
	}
	c.Before, _, err = readFile(c.Path)
	p.receipts = append(p.receipts, c)
	return err
}

func clone(r *receipt) (copied *receipt) {
	_ = json.Unmarshal(settings.Encode(r), &copied) // its own encoding
	return copied
}
