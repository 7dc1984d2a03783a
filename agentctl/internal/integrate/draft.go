package integrate

import (
	"os"
	"path/filepath"
	"slices"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/agentctl/internal/wiring"
	"agentctl/broker/action"
	"agentctl/platform/dirs"
)

// A draft is a receipt in the making: what an install should hold, before any file is edited.
type draft struct {
	*Integration
	*receipt
	Servers Servers
	plan    *Plan
	old     *receipt // may be nil
}

// draft lists the entries of an install. wrap chooses among the stdio MCP servers.
func (p *Plan) draft(r, old *receipt, servers Servers, wrap func(server) bool) *draft {
	d := &draft{Integration: p.in, receipt: r, Servers: servers, plan: p, old: old}
	r.Hook = d.program("agent-hook")
	d.setup.Hooks(d)
	if r.Profile != action.Observe {
		d.setup.Rules(d)
	}
	for _, s := range d.configuredServers(r.Project) {
		ours := old.file(s.file).find(entry{Op: opWrap, Path: s.path}) != nil
		if s.command != "" && (ours || !s.wrapped) && wrap(s) {
			d.file(s.file).put(entry{Op: opWrap, Path: s.path, Command: d.program("agentctl"), OfServer: true})
			d.passVariables(s)
			if !s.wrapped {
				p.Wraps = append(p.Wraps, s.name())
			}
		}
	}
	return d
}

// passVariables lets a wrapper find this user's broker, if variables have moved it
// and the tool would keep them from a server.
func (d *draft) passVariables(s server) {
	for _, name := range []string{dirs.HomeVariable, "XDG_STATE_HOME", "XDG_CONFIG_HOME"} {
		if d.setup.ServerVariables != "" && os.Getenv(name) != "" {
			d.file(s.file).put(entry{
				Op: opAdd, Path: s.path.Join(d.setup.ServerVariables), Value: settings.Encode(name), OfServer: true,
			})
		}
	}
}

// file returns the draft's record of a file, which it adds if need be.
func (d *draft) file(path string) *file {
	if d.receipt.file(path) == nil {
		d.Files = append(d.Files, &file{Path: path})
	}
	return d.receipt.file(path)
}

// The methods below make a draft a [wiring.Draft].

func (d *draft) File(name string) wiring.File {
	return draftFile{d, d.file(filepath.Join(d.stateDir(d.Project), name))}
}

func (d *draft) UserFile(name string) wiring.File {
	return draftFile{d, d.file(filepath.Join(d.stateDir(""), name))}
}

func (d *draft) Chosen() action.Profile  { return d.Profile }
func (d *draft) DeniedServers() []string { return d.Servers.Deny }

func (d *draft) ConfiguredServers() (keys []settings.Path) {
	for _, s := range d.configuredServers(d.Project) {
		keys = append(keys, s.path)
	}
	return keys
}

// A draftFile is one of a draft's files, as a [wiring.File].
type draftFile struct {
	draft *draft
	*file
}

func (f draftFile) Name() string     { return f.Path }
func (f draftFile) Fill(text string) { f.Whole = text }

// current returns a file as it stands. One that does not parse looks empty, and
// fails the plan later if it has to be edited.
func (d *draft) current(path string) *settings.Document {
	doc, err := d.plan.document(path)
	if err != nil {
		return new(settings.Document)
	}
	return doc
}

func (f draftFile) Mode(path settings.Path, mode string, stricter ...string) {
	if theirs := settings.As[string](f.draft.current(f.Path), path); slices.Contains(stricter, theirs) {
		mode = theirs
	}
	f.Set(path, settings.Encode(mode))
}

type hookGroup struct {
	Hooks []hookHandler `json:"hooks"`
}

type hookHandler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitzero"`
}

func (f draftFile) Hook(event string, timeout int) { f.draft.hook(f.file, event, timeout) }

func (f draftFile) FixedHook(event string, timeout int) (command string, position int) {
	hook := f.draft.hook(f.file, event, timeout)
	hook.Position = f.draft.position(f.file, hook)
	return hook.Command, hook.Position - 1
}

// hook adds agent-hook for an event. It is not told to block when it fails, so
// that the tool still works once agentctl has been uninstalled.
func (d *draft) hook(f *file, event string, timeout int) *entry {
	command, _ := d.HookCommand(d.Hook) // usable has tried it
	value := settings.Encode(hookGroup{[]hookHandler{{"command", command, timeout}}})
	return f.put(entry{Op: opAdd, Path: settings.Path{"hooks", event}, Value: value, Command: command})
}

// position says where in its list, counting from 1, a hook will stand.
func (d *draft) position(f *file, hook *entry) int {
	position := 1
	for _, group := range elements(d.current(f.Path), hook.Path) {
		if settings.Equal(group, hook.Value) {
			break
		}
		stale := func(e entry) bool { return e.owns(group) }
		if !hook.owns(group) && !slices.ContainsFunc(d.old.file(f.Path).entries(), stale) {
			position++
		}
	}
	return position
}

// A server is an MCP server in a tool's settings.
type server struct {
	file    string
	path    settings.Path
	command string // empty unless it speaks over stdio
	wrapped bool
}

func (s server) name() string { return s.path[len(s.path)-1] }

func (d *draft) configuredServers(project string) (found []server) {
	for _, t := range d.setup.Servers(d.scope(project)) {
		doc, err := d.plan.document(t.File)
		if err != nil {
			d.plan.note("its MCP servers are left as they are: " + err.Error())
			continue
		}
		for _, path := range doc.Expand(t.Path.Join("*")) {
			command := settings.As[string](doc, path.Join("command"))
			found = append(found, server{t.File, path, command, filepath.Base(command) == "agentctl"})
		}
	}
	return found
}

// AllowedServers are those that the user has set up or policy allows, less those that it denies.
func (d *draft) AllowedServers() []string {
	names := slices.Clone(d.Servers.Allow)
	for _, s := range d.configuredServers("") {
		names = append(names, s.name())
	}
	if d.Project != "" {
		for _, s := range d.configuredServers(d.Project) {
			names = append(names, s.name())
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return slices.Contains(d.Servers.Deny, name)
	})
}
