package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/platform/sensitive"
)

// What starts programs for whoever connects to it.
const (
	// The names of such sockets, or of the directories that hold them.
	exitSockets = "docker* podman* containerd* crio* buildkit* lxd incus libvirt* " +
		"tmux* screen uscreens zellij* kitty* wezterm* nvim* emacs* vscode-ipc* " +
		"systemd bus dbus* system_bus_socket snapd* .X11-unix wayland-* sway-ipc* i3 hypr"
	// The directories in the home that hold them at any depth.
	exitHomes = ".colima .lima .orbstack .docker .rd"
	// The programs that listen on them, whatever the socket is called.
	exitServers = "docker* com.docker* podman* containerd* crio buildkitd lxd incusd libvirtd virtqemud " +
		"tmux* screen SCREEN zellij kitty wezterm* nvim emacs* dbus* Xorg Xwayland Xvfb ssh agent-broker"
)

// exitPorts are those of Docker's API, and of Chrome's and Node's debuggers.
var exitPorts = []uint16{2375, 2376, 9222, 9229}

// Share classifies a share. For a socket, server is the name of the program that
// listens on it, if that is known.
func Share(env Env, shared action.Shared, server string) action.Action {
	p := action.Part{
		Type: action.Network, Scope: action.System, Tier: action.Visible, Port: shared.Port,
		Marks: marks(shared.Mode), Evidence: "sharing: " + shared.String(),
	}
	if shared.Path != "" {
		p.Paths, p.Evidence = []string{shared.Path}, "sharing: "+string(shared.Mode)
	}
	switch shared.Mode {
	case action.ShareRead, action.ShareWrite:
		sharedPath(&env, &p, shared)
	case action.ShareSocket:
		if among(exitServers, server) || isExitSocket(&env, shared.Path) {
			mark(&p, action.LeadsOut)
		}
		if withinAny(env.Own, shared.Path) {
			mark(&p, action.OperatorCommand)
		}
	case action.SharePort:
		if slices.Contains(exitPorts, shared.Port) {
			mark(&p, action.LeadsOut)
		}
	}
	return action.Action{Kind: action.Share, Text: shared.String(), Parts: []action.Part{p}}
}

// isExitSocket goes by where the socket is.
func isExitSocket(env *Env, name string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, env.Home+"/"), "/")
	switch {
	case among(exitSockets, path.Base(name)), among(exitHomes, top):
		return true
	case within(env.Workspace, name): // a project's directories may be called anything
		return false
	}
	return among(exitSockets, path.Base(path.Dir(name)))
}

// sharedPath goes by what the share itself names: a credential in a directory that
// is shared stays hidden.
func sharedPath(env *Env, p *action.Part, shared action.Shared) {
	writes := shared.Mode == action.ShareWrite
	p.Type = action.Read
	if writes {
		p.Type = action.Write
	}
	if within(env.Workspace, shared.Path) {
		p.Scope = action.Repository
	}
	place, found := sensitive.Find(env.Home, shared.Path)
	if rest, ok := strings.CutPrefix(shared.Path, "/private/"); ok && !found { // where macOS keeps /etc and /var
		place, found = sensitive.Find(env.Home, "/"+rest)
	}
	if withinAny(env.Own, shared.Path) {
		place, found = sensitive.Place{Class: sensitive.Own}, true
	}
	switch {
	case !found || place.Root == sensitive.Project: // what a run changes in a project is held, shared or not
	case place.Class == sensitive.Own:
		mark(p, action.OperatorCommand)
	case holdsSecrets(place, shared.Path) && (writes || !sensitive.Public(env.Home, shared.Path)):
		p.Type = action.CredentialAccess
	case writes:
		mark(p, action.RunsLater)
	}
}
