package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/harness"
	"agentctl/platform/dirs"
	"agentctl/platform/sensitive"
)

const (
	pipeDir  = "/dev/fd/" // process substitutions
	someFile = "…"        // stands for a name that a search will find
	maxPath  = 4096       // the system takes none that is longer

	harmlessDevices = "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/random /dev/urandom " +
		"/dev/fd/*"
	// Names of credentials that have no fixed place. They count outside the workspace.
	credentialNames = "id_rsa id_dsa id_ecdsa id_ed25519 .env .env.local .env.prod .env.production .netrc " +
		".git-credentials credentials credentials.json service-account.json kubeconfig privkey.pem *.key *.p12 " +
		"*.pfx *.kdbx *.keychain-db *.tfstate"
	// Names in a tool's directory that suggest something to run.
	programNames = "*bin shims lib* site-packages node_modules hooks plugins extensions *rc *.d *.sh *.zsh *.bash " +
		"*.py *.js *.ts *.so"
	// What in .git holds history or the staging area.
	gitData = "objects refs logs HEAD index packed-refs modules worktrees"
)

// harnessNotes is where in the home directory the harnesses' own tools keep notes.
var harnessNotes = strings.Join(harness.Collect(func(h *harness.Harness) []string {
	return h.Files.InDir(h.Files.Notes...)
}), "* ") + "*"

// abs joins a name to the current directory. It does not clean it, because ..
// after a symbolic link leads elsewhere.
func (c *call) abs(name string) string {
	if strings.HasPrefix(name, "/") || startsWithGap(name) {
		return name
	}
	if name == "." {
		return c.state.dir
	}
	return c.state.dir + "/" + name
}

// resolve follows links, those that the call itself has made included. If that
// fails, the result has a gap.
func (r *reader) resolve(name string) string {
	if name == r.env.Workspace {
		return name
	}
	real, ok := r.resolved[name]
	if !ok {
		var err error
		if real, err = r.env.Files.Resolve(name); err != nil {
			real = path.Clean(name) + gap("link")
		}
		put(&r.resolved, name, real)
	}
	for dir := real; len(r.links) > 0 && len(dir) > 1; dir = path.Dir(dir) {
		if to, ok := r.links[dir]; ok {
			return to + real[len(dir):]
		}
	}
	return real
}

func within(dir, name string) bool { return dirs.Within(dir, name) }

func withinAny(found []string, name string) bool {
	return slices.ContainsFunc(found, func(dir string) bool { return within(dir, name) })
}

func (r *reader) scope(name string) action.Scope {
	if within(r.env.Workspace, name) {
		return action.Repository
	}
	for _, temp := range r.env.Temp {
		if within(temp, name) && (!within(r.env.Home, name) || within(r.env.Home, temp)) {
			return action.Local
		}
	}
	return action.System
}

// touch adds the parts for doing something to the file that arg names.
func (c *call) touch(kind role, arg string) {
	if strings.Contains(arg, "\n") { // the output of several commands, or of one of them
		for line := range strings.SplitSeq(arg, "\n") {
			c.touch(kind, line)
		}
		return
	}
	if arg == "" || arg == "-" || !c.step() {
		return
	}
	name := c.throughProc(c.sized(c.abs(arg)))
	switch {
	case strings.Contains(name, "\n"):
		c.touch(kind, name)
	case hasGap(name):
		c.unresolved(kind, name)
	case len(name) > maxPath:
		c.unresolved(kind, gap(digest(name)))
	case strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/"):
		c.effectBecause(&connects, "the shell opens "+name)
	case strings.HasPrefix(name, "/dev/") && kind != remove && kind != move && among(harmlessDevices, path.Clean(name)):
	case isPattern(arg), isPattern(name) && !within(c.env.Workspace, name):
		c.pattern(kind, name)
		if dir, base := path.Split(name); c.dotted && strings.HasPrefix(base, "*") {
			c.pattern(kind, dir+"."+base)
		}
	default:
		c.file(kind, name)
	}
}

// throughProc takes the ways round that /proc offers, which would otherwise be
// resolved as the broker's own.
func (c *call) throughProc(name string) string {
	for len(name) <= maxPath && strings.Contains(name, "/proc/") {
		steps := strings.SplitN(path.Clean(name), "/", 5)
		if len(steps) < 4 || steps[1] != "proc" || (steps[3] != "root" && steps[3] != "cwd") {
			break
		}
		name = "/" + strings.Join(steps[4:], "")
		if steps[3] == "cwd" {
			name = c.state.dir + name
			if !c.step() {
				break
			}
		}
	}
	return name
}

// unresolved handles a path with a gap, and judges what is known around the gap.
func (c *call) unresolved(kind role, name string) {
	before, _, _ := strings.Cut(name, gapOpen)
	if dir, _ := path.Split(before); dir != "" {
		c.touch(kind, dir+someFile)
	}
	if i := strings.LastIndex(name, gapClose); i >= 0 {
		_, tail, _ := strings.Cut(name[i:], "/")
		if _, ok := sensitive.Find(c.env.Home, c.env.Home+"/"+tail); ok && !hasGap(tail) {
			c.touch(kind, c.env.Home+"/"+tail)
		} else if before == "/proc/" {
			c.touch(kind, before+anyNumber+"/"+tail)
		}
	}
	p := c.filePart(kind, name)
	p.Scope, p.Tier, p.Marks = action.Local, action.Opaque, marks(action.Unresolved)
	switch {
	case isForeign(name) && kind != mention:
		p.Tier = action.Hidden
	case kind == mention || kind == list:
		return
	}
	c.judged = true
	c.add(p)
}

func (c *call) filePart(kind role, name string) action.Part {
	p := action.Part{Type: action.Read, Tier: action.Known, Command: c.plain, Paths: []string{name},
		Evidence: c.evidence}
	if c.tier != 0 {
		p.Tier = c.tier
	}
	switch kind {
	case list:
		p.Type = action.List
	case write, fill, create:
		p.Type = action.Write
	case remove:
		p.Type = action.Delete
	case move:
		p.Type = action.Move
	}
	return p
}

// file adds the part for one path.
func (c *call) file(kind role, name string) {
	takes := kind == remove || kind == move
	var real string
	if dir, base := path.Split(name); takes && base != "" && base != "." && base != ".." {
		real = path.Join(c.resolve(dir), base) // a link goes, not what it points to
	} else {
		real = c.resolve(name)
	}
	if hasGap(real) {
		c.unresolved(kind, gap(digest(real)))
		return
	}
	p := c.filePart(kind, real)
	p.Scope = c.scope(real)
	if kind == create {
		for dir := real; dir != "/" && !c.made[dir]; dir = path.Dir(dir) {
			put(&c.made, dir, true)
		}
	}
	if p.Type == action.Write && p.Scope == action.System && c.mayWrite(real) {
		p.Scope = action.Local
	}
	if takes && slices.Contains(c.env.Temp, real) {
		p.Scope = action.System
	}
	c.sensitive(&p, kind, real)
	if spelled := path.Clean(name); spelled != real {
		c.sensitive(&p, kind, spelled) // ~/.bashrc may itself be a link
	}
	alters := takes || (p.Type != action.Read && p.Type != action.List && p.Scope != action.Local)
	switch {
	case takes && within(real, c.env.Workspace): // the workspace, or a directory above it
		mark(&p, action.WholeWorkspace)
	case alters && c.holdsHistory(kind, real):
		mark(&p, action.WholeWorkspace)
	}
	if p.Type == action.Write && p.Scope == action.System && p.Marks == nil && c.isToolData(real) {
		mark(&p, action.ToolData)
	}
	c.judged = true
	c.add(p)
}

// isToolData reports whether name is in a hidden directory of the home directory,
// such as ~/.cache, that holds neither a listed place nor programs.
func (r *reader) isToolData(name string) bool {
	rel, inHome := strings.CutPrefix(name, r.env.Home+"/.")
	steps := strings.Split(strings.ToLower(rel), "/")
	if !inHome || len(steps) < 2 || isPattern(steps[0]) ||
		slices.ContainsFunc(steps, func(s string) bool { return among(programNames, s) }) {
		return false
	}
	for range sensitive.Below(r.env.Home, r.env.Home+"/."+steps[0]) {
		return steps[0] == "cache"
	}
	return true
}

func mark(p *action.Part, m action.Mark) {
	if !p.Has(m) {
		p.Marks = append(slices.Clip(p.Marks), m)
	}
}

func (r *reader) mayWrite(name string) bool {
	rel, inHome := strings.CutPrefix(name, r.env.Home+"/")
	return withinAny(r.env.Writable, name) || (inHome && among(harnessNotes, rel+"/"))
}

// holdsHistory reports whether name is the workspace's .git, or data in it.
func (r *reader) holdsHistory(kind role, name string) bool {
	rel, ok := strings.CutPrefix(name, r.env.Workspace+"/")
	dir, inside, _ := strings.Cut(rel, "/")
	if !ok || kind == create || !strings.EqualFold(dir, ".git") || strings.HasSuffix(name, ".lock") {
		return false
	}
	top, _, _ := strings.Cut(inside, "/")
	return inside == "" || top == someFile || among(gitData, top)
}

// sensitive tightens p if name is a credential, or something that runs later.
func (c *call) sensitive(p *action.Part, kind role, name string) {
	if strings.HasPrefix(name, "/private/") {
		name = name[len("/private"):] // where macOS keeps /etc and /var
	}
	home := c.homeOf(name)
	changes := kind == write || kind == fill || kind == remove || kind == move
	place, found := sensitive.Find(home, name)
	if found && place.Root != sensitive.Project && place.Class != sensitive.Credential && p.Scope == action.Repository {
		_, inside := sensitive.Find(home, c.env.Workspace) // the user chose to work on it
		found = !inside
	}
	if withinAny(c.env.Own, name) && !c.ownHolds(name) {
		place, found = sensitive.Place{Class: sensitive.Own}, true
	}
	switch {
	case !found:
		c.placeless(p, kind, home, name)
	case place.Class == sensitive.Own && changes:
		mark(p, action.OperatorCommand)
	case holdsSecrets(place, name):
		if kind != remove && kind != create && (changes || !sensitive.Public(home, name)) {
			p.Type = action.CredentialAccess
		}
	case changes && p.Scope == action.Local && place.Root == sensitive.Project:
		p.Tier = max(p.Tier, action.Opaque) // a scratch repository's hook is a script like any other
	case changes:
		mark(p, action.RunsLater)
	}
}

func holdsSecrets(place sensitive.Place, name string) bool {
	if place.Class == sensitive.Own { // the vault and the keys, but not the settings
		return place.Root != sensitive.Project && !among("policy.json config.json", path.Base(name))
	}
	return place.Class == sensitive.Credential || place.Class == sensitive.HarnessLogin
}

func (r *reader) place(name string) (sensitive.Place, bool) {
	name = path.Clean(name)
	return sensitive.Find(r.homeOf(name), name)
}

// ownHolds reports whether name is in a workspace or home that was itself put
// below one of agentctl's directories.
func (r *reader) ownHolds(name string) bool {
	return slices.ContainsFunc([]string{r.env.Workspace, r.env.Home}, func(dir string) bool {
		return within(dir, name) && withinAny(r.env.Own, dir)
	})
}

// placeless is sensitive for a path that is in none of the listed places.
func (c *call) placeless(p *action.Part, kind role, home, name string) {
	reads := kind == read || kind == tree || kind == mention || kind == move
	base := path.Base(name)
	switch {
	case p.Scope != action.System:
	case reads && among(credentialNames, base) && !strings.Contains(name, "/testdata/"),
		kind == tree && (name == "/home" || name == "/Users"),
		reads && strings.HasPrefix(name, "/proc/") && among("environ mem kcore", base):
		p.Type = action.CredentialAccess
	case kind != list && among("/dev/sd* /dev/nvme* /dev/vd* /dev/xvd* /dev/disk* /dev/rdisk* /dev/mapper/* /dev/mem "+
		"/dev/kmem", name),
		kind != list && among("docker.sock containerd.sock podman.sock", base):
		p.Scope = action.Privileged
	}
	mayHoldHome := p.Scope != action.Repository || within(name, home) || within(c.env.Workspace, home)
	if (kind == tree || kind == move) && mayHoldHome {
		for held := range sensitive.Below(home, name) {
			if held.Class == sensitive.Credential || held.Class == sensitive.HarnessLogin {
				if _, err := c.env.Files.Stat(held.In(home)); err == nil || within(name, home) {
					p.Type = action.CredentialAccess
					return
				}
			}
		}
	}
	puts, takes := kind == fill || kind == write, kind == remove || kind == move
	if p.Scope == action.Repository && (puts || (takes && base != ".git")) && sensitive.Leads(base) {
		mark(p, action.RunsLater)
	}
}

// homeOf returns the home directory, anyone's, that name may be in.
func (r *reader) homeOf(name string) string {
	if within(r.env.Home, name) {
		return r.env.Home
	}
	for _, parent := range [...]string{"/home/", "/Users/"} {
		if below, ok := strings.CutPrefix(name, parent); ok {
			user, _, _ := strings.Cut(below, "/")
			return parent + user
		}
	}
	if within("/root", name) {
		return "/root"
	}
	return r.env.Home
}
