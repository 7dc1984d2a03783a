package engine

import (
	"errors"
	"slices"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

type layer = config.Watched[policy.File]

// policies follows the three layers' files.
type policies struct {
	admin, user *layer
	projects    authority.Slot[project]
}

type project struct {
	once  sync.Once
	layer *layer
	// reported holds the failures to load that the run's user has been told of.
	reported sync.Map
}

func newPolicies(admin, user string) *policies {
	return &policies{admin: watchLayer(userfs.Settings, admin), user: watchLayer(userfs.Settings, user)}
}

func watchLayer(fs userfs.FS, path string) *layer {
	return &layer{FS: fs, Path: path, Parse: func(name string, data []byte) (*policy.File, error) {
		if len(data) == 0 {
			return &policy.File{}, nil
		}
		return policy.Parse(name, data)
	}}
}

func (p *policies) project(run *authority.Run) *project {
	own := p.projects.Of(run)
	own.once.Do(func() { own.layer = watchLayer(run.Files, dirs.ProjectPolicy(run.Spec.Workspace)) })
	return own
}

// load returns a run's layers. One that does not load keeps its last good
// rules, or is nil if it has had none.
func (p *policies) load(run *authority.Run) (policy.Layers, error) {
	admin, adminErr := p.admin.Get()
	user, userErr := p.user.Get()
	own, ownErr := p.project(run).layer.Get()
	return policy.Layers{Admin: admin, User: user, Project: own}, errors.Join(adminErr, userErr, ownErr)
}

// Floor returns the administrator's lowest profile, if there is one.
func (e *Engine) Floor() (action.Profile, error) {
	admin, err := e.policies.admin.Get()
	if err != nil {
		return "", err
	}
	return admin.Profile, nil
}

// CheckPolicies reports the policy files that do not load: the administrator's,
// the user's and, if run is not nil, its project's.
func (e *Engine) CheckPolicies(run *authority.Run) error {
	if run != nil {
		_, err := e.policies.load(run)
		return err
	}
	_, adminErr := e.policies.admin.Get()
	_, userErr := e.policies.user.Get()
	return errors.Join(adminErr, userErr)
}

// rule applies policy. A nested run is also held to the project policy of each
// workspace around it. The function gives what still holds under Observe.
func (e *Engine) rule(run *authority.Run, a *action.Action) (action.Decision, func() action.Decision) {
	layers, err := e.policies.load(run)
	if layers.Admin == nil || layers.User == nil || layers.Project == nil {
		broken := denial("policy-error", err.Error())
		return broken, func() action.Decision { return broken }
	}
	if err != nil {
		if _, told := e.policies.project(run).reported.LoadOrStore(err.Error(), true); !told {
			e.warn(run, err.Error()+"; the rules that last loaded stay in force")
		}
	}
	d := layers.Decide(a)
	if run.Parent != nil {
		outer := *a
		outer.Workspace = run.Parent.Spec.Workspace
		above, _ := e.rule(run.Parent, &outer)
		d = strictest(d, above)
	}
	return d, func() action.Decision { return layers.Binding(a) }
}

func strictest(d, other action.Decision) action.Decision {
	switch {
	case other.Verdict.Stricter(d.Verdict):
		return other
	case other.Verdict == action.Ask && d.Verdict == action.Ask:
		d.Asked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Asked, other.Asked))))
	}
	return d
}

// warn tells the run's user, and the chain.
func (e *Engine) warn(run *authority.Run, text string) {
	run.Notify(text)
	_ = e.Note(run, audit.Record{Event: audit.EventWarning, Note: text})
}
