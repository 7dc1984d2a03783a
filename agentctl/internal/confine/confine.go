// Package confine writes a sandbox's policy: what a run can see, change and reach.
package confine

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
	"agentctl/platform/sensitive"
)

// A Plan is one run's confinement while it is being made. FindWritable comes first,
// and is all that an unconfined run needs; Confine then writes Policy.
type Plan struct {
	Policy *sandbox.Policy // nil for an unconfined run
	// Program is the command's first word.
	Program              string
	Workspace, Dir, Home string
	Dirs                 dirs.Layout
	// Vars is the command's environment, which the plan adjusts. Given are the --env flags.
	Vars  toolenv.Variables
	Given []string
	// Write and Sockets are the flags of those names. FindWritable resolves Write.
	Write, Sockets []string
	Harness        *harness.Harness // nil if the command is none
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
}

// FindWritable sets Writable.
func (c *Plan) FindWritable() error {
	c.Write = slices.Clone(c.Write)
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
	if c.Policy == nil {
		return nil
	}
	return c.addHarnessState()
}

// Temporary lists the directories that the command may take for scratch.
func (c *Plan) Temporary() []string {
	if c.Policy != nil {
		return []string{c.PrivateTemp()}
	}
	return dirs.Unique([]string{dirs.Resolve("/tmp"), dirs.Resolve(cmp.Or(c.Vars["TMPDIR"], "/tmp"))})
}

// Confine writes the sandbox's policy.
func (c *Plan) Confine() error {
	p := c.Policy
	p.Writable, p.Readable, p.Replaced = slices.Clone(c.Writable), []string{c.Scratch.Given()}, map[string]string{}
	if c.Wired {
		p.Writable = append(p.Writable, c.Scratch.Work())
	}
	own := c.ownDirectories()
	for _, path := range c.Writable {
		if !c.mayWrite(path, own) {
			return api.Errorf(api.Usage, "a confined run cannot be given %s to write", path).
				WithHint("start it in a project's directory")
		}
	}
	var r dirs.Resolver
	c.protectPlaces(&r)
	c.protectTriggers(&r)
	// What the user named is theirs to give, but agentctl's own files are not.
	named := func(path string) bool { return path == c.Workspace || slices.Contains(c.Write, path) }
	p.Filtered = slices.DeleteFunc(p.Filtered, func(f sandbox.Filtered) bool { return named(f.Path) })
	p.Hidden = slices.DeleteFunc(p.Hidden, named)
	p.ReadOnly = slices.DeleteFunc(p.ReadOnly, named)
	for _, dir := range append(c.ownPaths(), programs()...) {
		p.ReadOnly = append(p.ReadOnly, r.Resolve(dir))
	}
	p.ReadOnly = dirs.Unique(append(p.ReadOnly, r.Links...))
	p.Hidden = dirs.Unique(slices.Concat(p.Hidden, own, []string{filepath.Dir(c.Scratch.Dir)}))

	if err := cmp.Or(c.grantSockets(), c.shareHarnessFile(), c.isolate(), c.addCaches()); err != nil {
		return err
	}
	c.keepInSight()
	return nil
}

// mayWrite reports whether a sandbox that can write path still confines. Own are
// agentctl's directories.
func (c *Plan) mayWrite(path string, own []string) bool {
	switch {
	case path == "/":
		return false
	case slices.Contains(own, path): // it would be shown where it should be hidden
		return false
	case dirs.Within(dirs.Resolve(c.Dirs.Run), path): // the operator's socket
		return false
	case dirs.Within(dirs.Resolve(c.Dirs.AuditDir()), path): // the chain
		return false
	}
	return true
}

func (c *Plan) ownPaths() []string {
	return []string{c.Dirs.Config, c.Dirs.State, c.Dirs.Run, c.Dirs.Cache, c.Dirs.UserState}
}

func (c *Plan) ownDirectories() (found []string) {
	var r dirs.Resolver
	for _, dir := range c.ownPaths() {
		found = append(found, r.Resolve(dir))
	}
	return found
}

// programs are agentctl's own, which will run outside the sandbox again.
func programs() (files []string) {
	if self, err := dirs.Program("agentctl"); err == nil {
		for _, name := range []string{"agentctl", "agent-broker", "agent-hook", "agent-helper", "agent-mcp", "agent-sensor"} {
			files = append(files, filepath.Join(filepath.Dir(self), name))
		}
	}
	return files
}

// protectPlaces applies the table of places.
func (c *Plan) protectPlaces(r *dirs.Resolver) {
	p := c.Policy
	homes := dirs.Unique([]string{c.Home, dirs.Resolve(cmp.Or(dirs.AccountHome(), c.Home))})
	projects := slices.Clone(c.Write)
	for dir := c.Dir; dirs.Within(c.Workspace, dir) && dir != c.Workspace; dir = filepath.Dir(dir) {
		projects = append(projects, dir)
	}
	projects = append(projects, c.Workspace)

	for place := range sensitive.All() {
		var at []string
		switch place.Root {
		case sensitive.Machine:
			at = []string{"/" + place.Path}
		case sensitive.Home:
			at = c.Vars.Moved(place.Path)
			if c.isHarnessState(place.Path) {
				at = append(at, c.statePath(place.Path))
			}
			for _, home := range homes {
				at = append(at, filepath.Join(home, place.Path))
			}
		case sensitive.Project:
			if place.Class != sensitive.Own {
				continue // see protectTriggers
			}
			for _, dir := range projects {
				at = append(at, filepath.Join(dir, place.Path))
			}
		}
		for _, path := range at {
			switch {
			case place.Class == sensitive.HarnessLogin && c.isHarnessState(place.Path):
			case place.Class == sensitive.Credential, place.Class == sensitive.HarnessLogin:
				p.Hidden = append(p.Hidden, r.Resolve(path))
			case place.Class == sensitive.Own && place.Root == sensitive.Home:
				p.Hidden = append(p.Hidden, r.Resolve(path))
			default:
				p.ReadOnly = append(p.ReadOnly, r.Resolve(path))
			}
		}
	}
	for _, variable := range credentialFiles {
		for _, path := range filepath.SplitList(c.Vars[variable]) {
			if filepath.IsAbs(path) && path != os.DevNull && !slices.Contains(c.Given, variable) {
				p.Hidden = append(p.Hidden, r.Resolve(path))
			}
		}
	}
	// The user's shell will find whatever is put on its PATH in the home.
	for _, dir := range filepath.SplitList(c.Vars["PATH"]) {
		if filepath.IsAbs(dir) && dirs.WithinAny(c.Writable, c.Home) && dirs.Within(c.Home, dir) && dir != c.Home {
			p.ReadOnly = append(p.ReadOnly, r.Resolve(dir))
		}
	}
	for _, home := range homes {
		keys := r.Resolve(filepath.Join(home, ".ssh"))
		entries, _ := os.ReadDir(keys)
		for _, entry := range entries {
			if entry.Type().IsRegular() && sensitive.Public(home, filepath.Join(home, ".ssh", entry.Name())) &&
				!slices.Contains(c.Write, keys) {
				p.Readable = append(p.Readable, filepath.Join(keys, entry.Name()))
			}
		}
	}
}

// credentialFiles are the variables by which a tool is told to keep its
// credentials somewhere other than the usual place.
var credentialFiles = []string{
	"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG",
	"AZURE_CONFIG_DIR", "KUBECONFIG", "GNUPGHOME", "PASSWORD_STORE_DIR", "NETRC", "PGPASSFILE", "XAUTHORITY",
	"GH_CONFIG_DIR", "DOCKER_CONFIG", "SOPS_AGE_KEY_FILE", "npm_config_userconfig", "NPM_CONFIG_USERCONFIG",
}

func (c *Plan) grantSockets() error {
	operator, _ := os.Stat(c.Dirs.OperatorSocket())
	agent, _ := os.Stat(c.Dirs.AgentSocket())
	for _, given := range c.Sockets {
		path, err := dirs.Existing(given)
		if err != nil {
			return api.Errorf(api.Usage, "--socket: %w", err)
		}
		info, err := os.Stat(path)
		switch {
		case err != nil || info.Mode().Type() != fs.ModeSocket:
			return api.Errorf(api.Usage, "--socket: %s is not a socket", given)
		case os.SameFile(info, operator) || os.SameFile(info, agent):
			return api.Errorf(api.Denied, "--socket: the broker's own sockets cannot be granted").
				WithHint("leave it out: a run has an agent socket of its own")
		}
		c.Policy.Sockets = append(c.Policy.Sockets, path)
		// The name that was given may lead through a directory that the sandbox empties.
		named := filepath.Join(dirs.Resolve(filepath.Dir(given)), filepath.Base(given))
		if named != path && c.outOfSight(named) {
			c.Policy.Sockets = append(c.Policy.Sockets, named)
		}
	}
	return nil
}

// outOfSight reports whether a private directory or a cache would cover path.
func (c *Plan) outOfSight(path string) bool {
	p := c.Policy
	covering := slices.Clone(p.Private)
	for _, layer := range p.Layers {
		covering = append(covering, layer.Path)
	}
	return dirs.WithinAny(covering, path) && !slices.Contains(covering, path) &&
		!dirs.WithinAny(p.Writable, path) && !dirs.WithinAny(p.Hidden, path)
}

// keepInSight shows the home, and the programs that the command needs, if they
// happen to live in a directory that the sandbox replaces.
func (c *Plan) keepInSight() {
	needed := slices.Concat([]string{c.Home}, programs(), filepath.SplitList(c.Vars["PATH"]), systemPaths)
	if program, err := exec.LookPath(c.Program); err == nil {
		needed = append(needed, program)
	}
	var shown []string
	var r dirs.Resolver
	for _, path := range needed {
		if !filepath.IsAbs(path) {
			continue
		}
		path = filepath.Clean(path)
		for _, path := range []string{path, r.Resolve(path)} {
			if packages, _, ok := strings.Cut(path, "/node_modules/"); ok {
				path = packages + "/node_modules"
			}
			if c.outOfSight(path) && !dirs.WithinAny(c.Policy.Hidden, r.Resolve(path)) && dirs.Exists(path) {
				shown = append(shown, path)
			}
		}
	}
	for _, path := range dirs.Unique(shown) { // a directory sorts before what it holds
		if !dirs.WithinAny(c.Policy.Readable, path) {
			c.Policy.Readable = append(c.Policy.Readable, path)
		}
	}
}
