// Package confine writes a sandbox's policy: what a run can see, change and reach.
package confine

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync/atomic"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/homecopy"
	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/policy"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// A Plan is one run's confinement while it is being made. FindWritable comes first,
// and is all that an unconfined run needs; Survey and Confine then write Policy.
type Plan struct {
	Policy *sandbox.Policy // nil for an unconfined run
	// Program is the command's first word, or the harness that it starts by the words in Starters.
	Program  string
	Starters []string
	// Needs are other programs that must be in sight.
	Needs []string
	// Task is the command, if it is a task.
	Task                 []string
	Limits               *policy.Limits
	Workspace, Dir, Home string
	Dirs                 dirs.Layout
	// Vars is the command's environment, which the plan adjusts. Given are the --env flags.
	Vars  toolenv.Variables
	Given []string
	// Shares are those that the run starts with, as they were named.
	Shares []action.Shared
	// Write are the paths that are shared to write. FindWritable sets it.
	Write   []string
	Harness *harness.Harness // nil if the command is none
	// Wired is set when the command is the harness's own command line, and Nested
	// when the launcher is itself confined.
	Wired, Nested bool
	Repo          *gitrepo.Repository
	Git           gitrepo.Git
	Scratch       *rundir.Scratch
	// Afterwards registers what is to be done when the run has ended.
	Afterwards func(cleanup func())

	// Writable is what the command may change, apart from caches and its temporary
	// directories.
	Writable []string
	// PrivateHome is the directory that the command has for its home, where the system can
	// show one. Earlier runs have written it, links included.
	PrivateHome string
	// Copy is that of the harness's own directory, if the run has one. Copies are all that the run can change.
	Copy   *homecopy.Copy
	Copies []*homecopy.Copy

	resolver dirs.Resolver
	// homes are $HOME and the account's. Own are agentctl's directories, which ownLinks lead to.
	homes, own, ownLinks []string
	// credentials are hidden wherever they are shown, and unchanging are read-only.
	credentials, unchanging []string
	store                   string
	searched                map[string]bool // the directories of programs that have been looked through
	failure                 error           //nolint:unused,nolintlint // only Linux furnishes a home

	// given holds what is mounted for each share. View and written take the place of Policy
	// and Writable once there are more.
	given   map[action.Shared][]string
	view    atomic.Pointer[sandbox.Policy]
	written atomic.Pointer[[]string]
}

// FindWritable sets Writable.
func (c *Plan) FindWritable() error {
	c.Write = Paths(c.Shares, action.ShareWrite)
	for i, path := range c.Write {
		var err error
		if c.Write[i], err = dirs.Existing(path); err != nil {
			return api.Errorf(api.Usage, "--write: %w", err).WithHint("create it first")
		}
	}
	c.Writable = append([]string{c.Workspace}, c.Write...)
	if c.Repo.Common != "" && !dirs.WithinAny(c.Writable, c.Repo.Common) {
		c.Writable = append(c.Writable, c.Repo.Common)
	}
	return nil
}

// Temporary lists the directories that the command may take for scratch.
func (c *Plan) Temporary() []string {
	if c.Policy != nil {
		return []string{c.PrivateTemp()}
	}
	return dirs.Unique([]string{dirs.Resolve("/tmp"), dirs.Resolve(cmp.Or(c.Vars["TMPDIR"], "/tmp"))})
}

// Survey finds the places that a sandbox must protect. It needs none of git's settings.
func (c *Plan) Survey() error {
	err := c.orient()
	if err == nil {
		c.findPlaces()
	}
	return err
}

// Confine writes the sandbox's policy, after Survey.
func (c *Plan) Confine() error {
	p := c.Policy
	p.Writable = slices.DeleteFunc(slices.Clone(c.Writable), func(path string) bool {
		return path != c.Workspace && slices.Contains(c.Write, path) // addShares adds those
	})
	if c.Wired {
		p.Writable = append(p.Writable, c.Scratch.Work())
	}
	p.Readable, p.Replaced, p.Links = []string{c.Scratch.Given()}, map[string]string{}, map[string]string{}
	for _, step := range []func() error{
		c.isolate,
		c.openStore,
		func() error { return c.addShares(action.ShareWrite) },
		c.furnishHome,
		c.showToolchains,
		func() error { return c.addShares(action.ShareRead, action.ShareSocket) },
		c.provideSettings,
		c.protectWritable,
		c.copyHarnesses,
		c.conceal,
		c.keepTracked,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// orient finds the directories that all else is judged by, and refuses a workspace in which
// a sandbox would confine nothing.
func (c *Plan) orient() error {
	c.homes = dirs.Unique([]string{c.Home, c.resolver.Resolve(cmp.Or(dirs.AccountHome(), c.Home))})
	c.searched, c.given = map[string]bool{}, map[action.Shared][]string{}
	for _, dir := range []string{c.Dirs.Config, c.Dirs.State, c.Dirs.Run, c.Dirs.Cache, c.Dirs.UserState} {
		real, links := c.resolver.Trace(dir)
		c.own, c.ownLinks = append(c.own, real), append(c.ownLinks, links...)
	}
	c.own = dirs.Unique(c.own)
	holdsHome := func(home string) bool {
		return dirs.Within(c.Workspace, home) && dirs.Exists(home) && !dirs.WithinAny(c.Write, home)
	}
	switch {
	case c.Workspace == "/", c.isOwn(c.Workspace):
		return api.Errorf(api.Usage, "a confined run cannot be given %s to write", c.Workspace).
			WithHint("start it in a project's directory")
	case slices.ContainsFunc(c.homes, holdsHome) && !c.Nested:
		return api.Errorf(api.Denied, "a run in %s could read and change nearly all of your home", c.Workspace).
			WithHint("start it in a project's directory, or ask for that: agentctl run --write " +
				toolenv.Quote(c.Workspace) + " -- COMMAND")
	}
	return nil
}

// protectWritable keeps the run from changing its projects' policies, and where no supervisor
// judges them, what would run later.
func (c *Plan) protectWritable() error {
	projects := append(slices.Clone(c.Write), c.Workspace)
	for dir := c.Dir; dirs.Within(c.Workspace, dir) && dir != c.Workspace; dir = filepath.Dir(dir) {
		projects = append(projects, dir)
	}
	p := c.Policy
	c.protectProjects(p, projects)
	var r dirs.Resolver
	c.protectTriggers(&r)
	named := func(path string) bool { return path == c.Workspace || slices.Contains(c.Write, path) }
	p.ReadOnly = append(slices.DeleteFunc(p.ReadOnly, named), r.Links...)
	return nil
}

// conceal hides what must not be read in all that is shown, and keeps what is out of sight
// from looking deleted.
func (c *Plan) conceal() error {
	p := c.Policy
	named := []string{c.Workspace}
	for shared := range c.given {
		named = append(named, shared.Path)
	}
	if err := c.protect(p, p, named); err != nil {
		return err
	}
	p.JudgeNames = c.Limits.HasPaths()
	for _, dir := range c.own { // the broker confirms that the sandbox has a mount of its own there
		p.Stubs = append(p.Stubs, sandbox.Stub{Path: dir, Dir: true})
	}
	for _, root := range append([]string{c.Workspace}, c.Write...) {
		c.keepWorktrees(p, root)
	}
	return nil
}
