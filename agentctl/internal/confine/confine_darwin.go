package confine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/action"
	"agentctl/broker/harness"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

const (
	// layered says that a sandbox can show one directory through another.
	layered     = false
	usualCaches = "Library/Caches"
	usualPnpm   = "Library/pnpm"
)

// systemPaths are the system's own directories, of which any one machine has some.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/etc", "/opt", "/nix", "/Applications", "/Library", "/System/Library", "/System/Cryptexes",
	"/System/Volumes/Preboot", "/var/db", "/var/select",
}

// AgentSocket is where the command finds its agent socket.
func (c *Plan) AgentSocket() string {
	return filepath.Join(c.Scratch.Given(), filepath.Base(dirs.SandboxSocket))
}

// PrivateTemp is the command's own temporary directory.
func (c *Plan) PrivateTemp() string { return filepath.Join(c.Scratch.Dir, "tmp") }

// isolate gives the sandbox its temporary directories, and the policy its particulars. /tmp is out of sight.
func (c *Plan) isolate() error {
	p, temp := c.Policy, c.PrivateTemp()
	p.Private = append(p.Private, temp)
	// zsh keeps here-documents there, and /usr/bin/git and its kin a cache that would steer them outside too.
	c.Vars["TMPPREFIX"], c.Vars["xcrun_db"] = temp+"/zsh", temp+"/xcrun_db"
	// From Go 1.27 on, this has a program read SSL_CERT_FILE, whatever release its module names.
	c.Vars["GODEBUG"] = strings.TrimSuffix("x509sslcertoverrideplatform=1,"+c.Vars["GODEBUG"], ",")
	for _, h := range harness.All() {
		if h.TempVariable != "" {
			c.Vars[h.TempVariable] = temp
		}
		if h.Preferences != "" {
			p.Seatbelt.Preferences = append(p.Seatbelt.Preferences, h.Preferences)
		}
	}
	// Bun lists each directory above the one that it starts in.
	for dir := filepath.Dir(c.Workspace); dir != "/" && !c.isOwn(dir); dir = filepath.Dir(dir) {
		p.Seatbelt.Listed = append(p.Seatbelt.Listed, dir)
	}
	for _, shared := range c.Shares {
		if shared.Mode == action.SharePublish {
			p.Seatbelt.Listens = append(p.Seatbelt.Listens, int(cmp.Or(shared.Inside, shared.Port)))
		}
	}
	return errors.Join(os.Mkdir(temp, 0o700), c.moveUserDirectories())
}

// moveUserDirectories is for mktemp and Apple's frameworks, which ask the system for the user's temporary and cache
// directories and ignore TMPDIR. A variable has it answer with a directory inside each.
func (c *Plan) moveUserDirectories() error {
	const variable = "DIRHELPER_USER_DIR_SUFFIX"
	ask := exec.Command("/usr/bin/getconf", "DARWIN_USER_TEMP_DIR")
	ask.Env = []string{}
	answer, err := ask.Output()
	if err != nil {
		return fmt.Errorf("cannot find the user's temporary directory: %w", err)
	}
	both := filepath.Dir(dirs.Resolve(filepath.Clean(strings.TrimSpace(string(answer)))))
	c.Vars[variable] = "a" + filepath.Base(c.Scratch.Dir)
	for _, kind := range []string{"T", "C"} {
		dir := filepath.Join(both, kind, c.Vars[variable])
		// Only the system could remove one that it had made.
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		c.Afterwards(func() { rundir.RemoveTree(dir) })
		c.Policy.Private = append(c.Policy.Private, dir)
	}
	return nil
}

// furnishHome shows the user's toolchains, read-only. Seatbelt cannot show one directory
// through another, so the run's caches are its own, and variables lead to them.
func (c *Plan) furnishHome() error {
	c.Policy.Writable = append(c.Policy.Writable, c.PrivateHome)
	for _, tool := range toolchains {
		for _, path := range c.paths(tool) {
			c.show(path)
		}
	}
	for _, cache := range caches {
		if cache.variable != "" && !dirs.WithinAny(c.Writable, c.Vars[cache.variable]) {
			c.Vars[cache.variable] = filepath.Join(c.PrivateHome, cache.variable)
		}
	}
	return nil
}

// provideSettings shows those of the user's settings that hold no credential. Git, which
// can be told where its settings are, gets a copy of any that do.
func (c *Plan) provideSettings() error {
	for _, s := range c.settings() {
		text, err := userfs.Local.Read(s.path)
		if err != nil {
			continue
		}
		content, err := s.content()
		switch {
		case err != nil:
			return err
		case bytes.Equal(content, text):
			c.show(s.path)
		case s.path == cmp.Or(c.Vars["GIT_CONFIG_GLOBAL"], c.Home+"/.gitconfig"):
			c.Vars["GIT_CONFIG_GLOBAL"] = filepath.Join(c.Scratch.Given(), "gitconfig")
			if err := os.WriteFile(c.Vars["GIT_CONFIG_GLOBAL"], content, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}
