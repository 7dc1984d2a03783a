package launch

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/api"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
	"agentctl/platform/sensitive"
)

// findWritable lists what the command may change, apart from caches and its
// temporary directories.
func (l *launch) findWritable() error {
	l.writable = []string{l.Workspace}
	l.Write = slices.Clone(l.Write)
	for i, path := range l.Write {
		var err error
		if l.Write[i], err = existing(path); err != nil {
			return api.Errorf(api.Usage, "--write: %w", err).WithHint("create it first")
		}
	}
	l.writable = append(l.writable, l.Write...)
	if l.wired {
		if err := os.Mkdir(l.scratch.work(), 0o700); err != nil {
			return err
		}
	}
	l.repo = findRepository(l.Workspace)
	if l.repo.common != "" && !withinAny(l.writable, l.repo.common) {
		l.writable = append(l.writable, l.repo.common)
	}
	if l.NoSandbox {
		return nil
	}
	return l.addHarnessState()
}

// confine writes the sandbox's policy.
func (l *launch) confine() error {
	p := l.policy
	p.Writable, p.Readable, p.Replaced = slices.Clone(l.writable), []string{l.scratch.given()}, map[string]string{}
	if l.wired {
		p.Writable = append(p.Writable, l.scratch.work())
	}
	own := l.ownDirectories()
	for _, path := range l.writable {
		if path == "/" || slices.Contains(own, path) || withinAny([]string{resolve(l.dirs.Run), resolve(l.dirs.AuditDir())}, path) {
			return api.Errorf(api.Usage, "a confined run cannot be given %s to write", path).
				WithHint("start it in a project's directory")
		}
	}
	var r resolver
	l.protectPlaces(&r)
	l.protectRepository(&r)
	// What the user named is theirs to give, but agentctl's own files are not.
	named := func(path string) bool { return path == l.Workspace || slices.Contains(l.Write, path) }
	p.Filtered = slices.DeleteFunc(p.Filtered, func(f sandbox.Filtered) bool { return named(f.Path) })
	p.Hidden = slices.DeleteFunc(p.Hidden, named)
	p.ReadOnly = slices.DeleteFunc(p.ReadOnly, named)
	for _, dir := range append(l.ownPaths(), programs()...) {
		p.ReadOnly = append(p.ReadOnly, r.resolve(dir))
	}
	p.ReadOnly = unique(append(p.ReadOnly, r.links...))
	p.Hidden = unique(slices.Concat(p.Hidden, own, []string{filepath.Dir(l.scratch.dir)}))

	if err := cmp.Or(l.grantSockets(), l.shareHarnessFile(), l.isolate(), l.addCaches()); err != nil {
		return err
	}
	l.keepInSight()
	return nil
}

func (l *launch) ownPaths() []string {
	return []string{l.dirs.Config, l.dirs.State, l.dirs.Run, l.dirs.Cache, l.dirs.UserState}
}

func (l *launch) ownDirectories() (found []string) {
	var r resolver
	for _, dir := range l.ownPaths() {
		found = append(found, r.resolve(dir))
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
func (l *launch) protectPlaces(r *resolver) {
	p := l.policy
	homes := unique([]string{l.home, resolve(cmp.Or(accountHome(), l.home))})
	projects := slices.Clone(l.Write)
	for dir := l.Dir; dirs.Within(l.Workspace, dir) && dir != l.Workspace; dir = filepath.Dir(dir) {
		projects = append(projects, dir)
	}
	projects = append(projects, l.Workspace)

	for place := range sensitive.All() {
		var at []string
		switch place.Root {
		case sensitive.Machine:
			at = []string{"/" + place.Path}
		case sensitive.Home:
			at = l.moved(place.Path)
			for _, home := range homes {
				at = append(at, filepath.Join(home, place.Path))
			}
		case sensitive.Project:
			if place.Class == sensitive.Hook {
				continue // git says where its hooks are
			}
			for _, dir := range projects {
				at = append(at, filepath.Join(dir, place.Path))
			}
		}
		for _, path := range at {
			switch {
			case place.Class == sensitive.HarnessLogin && l.isHarnessState(place.Path):
			case place.Class == sensitive.Credential, place.Class == sensitive.HarnessLogin, place.Class == sensitive.Own && place.Root == sensitive.Home:
				p.Hidden = append(p.Hidden, r.resolve(path))
			default:
				p.ReadOnly = append(p.ReadOnly, r.resolve(path))
			}
		}
	}
	for _, variable := range credentialFiles {
		for _, path := range filepath.SplitList(l.env[variable]) {
			if filepath.IsAbs(path) && path != os.DevNull && !slices.Contains(l.Env, variable) {
				p.Hidden = append(p.Hidden, r.resolve(path))
			}
		}
	}
	// The user's shell will find whatever is put on its PATH in the home.
	for _, dir := range filepath.SplitList(l.env["PATH"]) {
		if filepath.IsAbs(dir) && withinAny(l.writable, l.home) && dirs.Within(l.home, dir) && dir != l.home {
			p.ReadOnly = append(p.ReadOnly, r.resolve(dir))
		}
	}
	for _, home := range homes {
		keys := r.resolve(filepath.Join(home, ".ssh"))
		entries, _ := os.ReadDir(keys)
		for _, entry := range entries {
			if entry.Type().IsRegular() && sensitive.Public(home, filepath.Join(home, ".ssh", entry.Name())) && !slices.Contains(l.Write, keys) {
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

// moved returns where variables have put a path that is usually in the home.
func (l *launch) moved(path string) (at []string) {
	for _, m := range [][2]string{{".config/", "XDG_CONFIG_HOME"}, {".local/share/", "XDG_DATA_HOME"}, {".cache/", "XDG_CACHE_HOME"}, {".cargo/", "CARGO_HOME"}} {
		if rest, ok := strings.CutPrefix(path, m[0]); ok && filepath.IsAbs(l.env[m[1]]) {
			at = append(at, filepath.Join(l.env[m[1]], rest))
		}
	}
	if l.isHarnessState(path) {
		at = append(at, l.statePath(path))
	}
	return at
}

func (l *launch) grantSockets() error {
	operator, _ := os.Stat(l.dirs.OperatorSocket())
	agent, _ := os.Stat(l.dirs.AgentSocket())
	for _, given := range l.Sockets {
		path, err := existing(given)
		if err != nil {
			return api.Errorf(api.Usage, "--socket: %w", err)
		}
		info, err := os.Stat(path)
		switch {
		case err != nil || info.Mode().Type() != fs.ModeSocket:
			return api.Errorf(api.Usage, "--socket: %s is not a socket", given)
		case os.SameFile(info, operator) || os.SameFile(info, agent):
			return api.Errorf(api.Denied, "--socket: the broker's own sockets cannot be granted").WithHint("leave it out: a run has an agent socket of its own")
		}
		l.policy.Sockets = append(l.policy.Sockets, path)
		// The name that was given may lead through a directory that the sandbox empties.
		if named, _ := filepath.Abs(given); named != path {
			if named = filepath.Join(resolve(filepath.Dir(named)), filepath.Base(named)); l.outOfSight(named) {
				l.policy.Sockets = append(l.policy.Sockets, named)
			}
		}
	}
	return nil
}

// outOfSight reports whether a private directory or a cache would cover path.
func (l *launch) outOfSight(path string) bool {
	p := l.policy
	covering := slices.Clone(p.Private)
	for _, layer := range p.Layers {
		covering = append(covering, layer.Path)
	}
	return withinAny(covering, path) && !slices.Contains(covering, path) &&
		!withinAny(p.Writable, path) && !withinAny(p.Hidden, path)
}

// keepInSight shows the home, and the programs that the command needs, if they
// happen to live in a directory that the sandbox replaces.
func (l *launch) keepInSight() {
	needed := slices.Concat([]string{l.home}, programs(), filepath.SplitList(l.env["PATH"]), systemPaths)
	if program, err := exec.LookPath(l.Command[0]); err == nil {
		needed = append(needed, program)
	}
	var shown []string
	var r resolver
	for _, path := range needed {
		if !filepath.IsAbs(path) {
			continue
		}
		path = filepath.Clean(path)
		for _, path := range []string{path, r.resolve(path)} {
			if packages, _, ok := strings.Cut(path, "/node_modules/"); ok {
				path = packages + "/node_modules"
			}
			if l.outOfSight(path) && !withinAny(l.policy.Hidden, r.resolve(path)) && exists(path) {
				shown = append(shown, path)
			}
		}
	}
	for _, path := range unique(shown) { // a directory sorts before what it holds
		if !withinAny(l.policy.Readable, path) {
			l.policy.Readable = append(l.policy.Readable, path)
		}
	}
}
