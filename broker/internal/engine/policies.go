package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
	"agentctl/platform/filewatch"
)

type layer = config.Watched[policy.File]

// policies follows the three layers' files.
type policies struct {
	admin, user *layer
	watch       *filewatch.Watch
	projects    authority.Slot[project]
	// kept holds a *policy.File for each keeping.
	kept sync.Map
}

// A keeping is a live run's having changed a project's policy file.
type keeping struct {
	run     *authority.Run
	project string
}

type project struct {
	once  sync.Once
	layer *layer
	// reported holds the failures to load that the run's user has been told of.
	reported sync.Map
}

func newPolicies(admin, user string, watch *filewatch.Watch) *policies {
	p := &policies{admin: watchLayer(userfs.Settings, admin), user: watchLayer(userfs.Settings, user), watch: watch}
	p.admin.Watch, p.user.Watch = watch, watch
	return p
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
	own.once.Do(func() {
		own.layer = watchLayer(run.Files, dirs.ProjectPolicy(run.Spec.Workspace))
		if run.Files == userfs.Local {
			own.layer.Watch = p.watch
		}
	})
	return own
}

// projectRules returns the rules of a project for run: its file's, unless a live run has changed that.
func (p *policies) projectRules(run *authority.Run, project string) (file *policy.File, err error) {
	for key, kept := range p.kept.Range {
		if k := key.(keeping); k.project == project && k.run.Machine == run.Machine {
			return kept.(*policy.File), nil
		}
	}
	if project == run.Spec.Workspace {
		return p.project(run).layer.Get()
	}
	return watchLayer(run.Files, dirs.ProjectPolicy(project)).Get()
}

// KeepPolicy has a project's present rules bind all of its runs until run ends, whatever becomes of their file.
func (e *Engine) KeepPolicy(run *authority.Run, project string) error {
	file, err := e.policies.projectRules(run, project)
	if file == nil {
		return err
	}
	key := keeping{run, project}
	if _, had := e.policies.kept.LoadOrStore(key, file); !had {
		context.AfterFunc(run.Context(), func() { e.policies.kept.Delete(key) })
		e.Warn(run, "git is changing "+dirs.ProjectPolicy(project)+"; the rules stay as they are until this run ends")
	}
	return nil
}

// load returns a run's layers. One that does not load keeps its last good rules.
// If it has had none, the layers are not usable.
func (p *policies) load(run *authority.Run) (l policy.Layers, usable bool, err error) {
	var adminErr, userErr, ownErr error
	l.Admin, adminErr = p.admin.Get()
	l.User, userErr = p.user.Get()
	l.Project, ownErr = p.projectRules(run, run.Spec.Workspace)
	usable, err = l.Admin != nil && l.User != nil && l.Project != nil, errors.Join(adminErr, userErr, ownErr)
	if run.Parent == nil {
		return l, usable, err
	}
	l.Outer = map[string]*policy.File{}
	for outer := range run.Parent.Lineage() {
		file, outerErr := p.projectRules(outer, outer.Spec.Workspace)
		l.Outer[outer.Spec.Workspace] = file
		usable, err = usable && file != nil, errors.Join(err, outerErr)
	}
	return l, usable, err
}

// outerWorkspaces lists the workspaces of the runs around run, other than its own.
func outerWorkspaces(run *authority.Run) (outer []string) {
	for r := range run.Lineage() {
		if w := r.Spec.Workspace; w != run.Spec.Workspace && !slices.Contains(outer, w) {
			outer = append(outer, w)
		}
	}
	return outer
}

// Profile returns the profile that a new run gets: the one that it chose, raised
// to what each policy file and its parent set. It fails if a file does not load.
func (e *Engine) Profile(run *authority.Run) (action.Profile, error) {
	layers, _, err := e.policies.load(run)
	profile := layers.Profile(run.Spec.Profile)
	if run.Parent != nil {
		profile = profile.AtLeast(run.Parent.Profile)
	}
	return profile, err
}

// KeepDays is how long the administrator wants records kept.
func (e *Engine) KeepDays() (int, error) {
	admin, err := e.policies.admin.Get()
	if err != nil {
		return 0, err
	}
	return int(admin.KeepDays), nil
}

// CheckPolicies reports whether the administrator's and the user's files load.
func (e *Engine) CheckPolicies() error {
	_, adminErr := e.policies.admin.Get()
	_, userErr := e.policies.user.Get()
	return errors.Join(adminErr, userErr)
}

// rule applies the policy that is in force.
func (e *Engine) rule(run *authority.Run, a *action.Action) policy.Judgement {
	layers, usable, err := e.policies.load(run)
	if !usable {
		broken := denial("policy-error", err.Error())
		return policy.Judgement{Ruled: broken, Enforced: broken}
	}
	if err != nil {
		if _, told := e.policies.project(run).reported.LoadOrStore(err.Error(), true); !told {
			e.Warn(run, err.Error()+"; the rules that last loaded stay in force")
		}
	}
	return layers.Judge(a)
}
