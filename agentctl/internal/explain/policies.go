// Package explain says what policy makes of calls and of recorded actions, with no
// run: the logic of check, audit replay and policy suggest. Every verdict comes
// from policy.Layers.Judge, as the engine's does.
package explain

import (
	"errors"
	"io/fs"

	"agentctl/broker/api"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// ReadPolicy reads a policy file that may be absent.
func ReadPolicy(path string) (api.PolicyFile, error) {
	text, err := userfs.Settings.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return api.PolicyFile{}, api.Errorf(api.Usage, "%w", err).WithHint("repair or remove the file")
	}
	return api.PolicyFile{Path: path, Text: text}, nil
}

// LoadPolicy parses a policy file that may be absent.
func LoadPolicy(path string) (*policy.File, error) {
	file, err := ReadPolicy(path)
	if err != nil {
		return nil, err
	}
	return policy.Parse(path, file.Text)
}

// Policies are the administrator's and a user's, and each project's once it is needed.
type Policies struct {
	admin, user *policy.File
	projects    map[string]*policy.File
}

// NewPolicies takes user as the user's policy.
func NewPolicies(user api.PolicyFile) (p *Policies, err error) {
	p = &Policies{projects: map[string]*policy.File{}}
	if p.admin, err = LoadPolicy(dirs.AdminPolicy); err != nil {
		return nil, err
	}
	p.user, err = policy.Parse(user.Path, user.Text)
	return p, err
}

// Layers returns the layers for a workspace, inside the outer ones. None is nil.
func (p *Policies) Layers(workspace string, outer ...string) (policy.Layers, error) {
	for _, dir := range append([]string{workspace}, outer...) {
		if p.projects[dir] != nil {
			continue
		}
		file, err := LoadPolicy(dirs.ProjectPolicy(dir))
		if err != nil {
			return policy.Layers{}, err
		}
		p.projects[dir] = file
	}
	return policy.Layers{Admin: p.admin, User: p.user, Project: p.projects[workspace], Outer: p.projects}, nil
}
