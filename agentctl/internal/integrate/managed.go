package integrate

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/helper/managed"
)

// A ManagedChange is the one change that needs an administrator.
type ManagedChange struct {
	Change
	Content          []byte // what the helper is given to place
	Reason, Rollback string
	// Conflict is set if somebody else's file is in the way.
	Conflict string
	blocked  bool
	// Helper is run through sudo with Arguments.
	Helper    string
	Arguments []string
}

// Refusal says why the plan cannot be applied, if it cannot.
func (p *Plan) Refusal() error {
	if p.Managed == nil || !p.Managed.blocked {
		return nil
	}
	return api.Errorf(api.Failed, "%s is a foreign file: agentctl did not write it", managed.Path).
		WithHint("nothing was changed; to set it aside until ours is removed, add --replace-managed-settings")
}

func (m *ManagedChange) changes() bool { return !identical(m.Before, m.After) }

// currentManaged returns the managed file whatever its mode, from a directory that the helper would accept.
func (in *Integration) currentManaged() ([]byte, error) {
	dir, err := in.tree.Open(managed.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var data []byte
	if err == nil {
		defer dir.Close()
		data, err = in.tree.ReadAt(dir, managed.Name, false)
	}
	if err != nil {
		return nil, api.Errorf(api.Failed, "managed settings cannot be changed safely: %w", err).
			WithHint("nothing was changed; ask an administrator to correct that")
	}
	return data, nil
}

// managedDigest is that of a file that reads back as it should, and otherwise empty.
func (in *Integration) managedDigest() string {
	data, err := in.tree.Read()
	if err != nil {
		return ""
	}
	return managed.Digest(data)
}

// helped reports whether the helper has done what an intent says.
func (in *Integration) helped(digest string) bool {
	if digest != managed.None {
		return in.managedDigest() == digest
	}
	data, err := in.currentManaged()
	return err == nil && !ours(data)
}

func ours(data []byte) bool {
	_, err := managed.Parse(data)
	return err == nil
}

func (p *Plan) placeManaged(d *draft, replace bool) error {
	if d.Profile == action.Observe {
		return api.Errorf(api.Usage, "Observe enforces nothing, so it has no managed settings").
			WithHint("choose another --profile")
	}
	content := managed.Settings{
		Hook: d.Hook, Deny: d.setup.Denials(d.Profile), AllowServers: d.AllowedServers(),
		DenyServers: d.Servers.Deny,
	}.Encode()
	_, err := managed.Parse(content)
	if err = errors.Join(err, d.tree.CheckProgram(d.Hook)); err != nil {
		return untrusted(err)
	}
	d.Managed = managed.Digest(content)
	if d.managedDigest() == d.Managed && d.old != nil && d.old.Managed == d.Managed {
		return nil
	}
	current, err := d.currentManaged()
	if err != nil {
		return err
	}
	m := &ManagedChange{
		Change: Change{Path: managed.Path, Before: current, After: content}, Content: content,
		Reason: "only root can change this file, and " + d.Title +
			" puts it above its other settings and its flags, for every user of this machine. " +
			"It turns off bypassPermissions, MCP servers that it does not list, and all other hooks and permission rules, " +
			"your allow rules and --allowedTools included",
		Rollback:  "`agentctl integrations remove " + d.Name + "` deletes it, or restores the file that it replaced",
		Arguments: []string{"place", managed.Digest(current), d.Managed},
	}
	if current != nil && !ours(current) {
		m.Conflict = managed.Path +
			" exists, and agentctl did not write it; replacing it would put its settings out of force until ours is removed"
		m.blocked = !replace
	}
	return p.escalate(m, d.Managed)
}

func (p *Plan) removeManaged() error {
	current, err := p.in.currentManaged()
	if err != nil || current == nil {
		return err
	}
	if !ours(current) {
		p.note(managed.Path + " is no longer the file that agentctl wrote, so it is left alone")
		return nil
	}
	earlier, _, _ := readFile(filepath.Join(p.in.tree.Root, managed.Dir, managed.Backup)) // only to be shown
	return p.escalate(&ManagedChange{
		Change:    Change{Path: managed.Path, Before: current, After: earlier},
		Reason:    "only root can take this file out, and put back any that it replaced",
		Rollback:  "`agentctl integrations install " + p.in.Name + " --install-managed-settings` writes it again",
		Arguments: []string{"remove", managed.Digest(current)},
	}, managed.None)
}

func (p *Plan) escalate(m *ManagedChange, outcome string) error {
	m.Helper = p.in.program("agent-helper")
	if err := p.in.tree.CheckProgram(m.Helper); err != nil {
		return untrusted(err)
	}
	p.Managed, p.intent.Managed = m, outcome
	return nil
}

func untrusted(err error) error {
	return api.Errorf(api.Unsupported, "managed settings need agentctl where only root can change it: %w", err).
		WithHint("install the package, or run: sudo make install PREFIX=/usr/local")
}

// trustSudo checks the directory, since sudo itself need not be readable.
// Whatever answers to that name on PATH is given the password.
func (in *Integration) trustSudo(program string) error {
	dir, err := in.tree.Open(filepath.Dir(program))
	if err != nil {
		return err
	}
	return dir.Close()
}

// sudo runs the helper. With -k, sudo asks for the password whatever it has
// cached, and caches nothing that an agent could use afterwards.
func (in *Integration) sudo(ctx context.Context, stdin []byte, args ...string) error {
	program, err := exec.LookPath("sudo")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err == nil {
		err = in.trustSudo(program)
	}
	if err != nil {
		return api.Errorf(api.Unsupported, "sudo cannot be used: %w", err)
	}
	options := []string{"-k"}
	if os.Getenv("SUDO_ASKPASS") != "" {
		options = append(options, "-A")
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, program, append(append(options, "--", in.program("agent-helper")), args...)...)
	cmd.Args[0], cmd.Stdin, cmd.Stderr = "sudo", bytes.NewReader(stdin), &complaint
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it restores the terminal
	if err = cmd.Run(); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return api.Errorf(api.Aborted, "sudo was interrupted")
	}
	said := strings.TrimSpace(complaint.String())
	if _, why, ok := strings.Cut(said, "agent-helper: "); ok {
		return api.Errorf(api.Failed, "agent-helper refused: %s", why)
	}
	return api.Errorf(api.Denied, "sudo did not run agent-helper (%w)\n%s", err, said)
}
