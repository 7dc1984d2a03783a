package confine

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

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
func (c *Plan) AgentSocket() string { return filepath.Join(c.Scratch.Given(), "sock") }

// PrivateTemp is the command's own temporary directory.
func (c *Plan) PrivateTemp() string { return filepath.Join(c.Scratch.Dir, "tmp") }

// isolate gives the sandbox a temporary directory. /tmp stays read-only.
func (c *Plan) isolate() error {
	c.Policy.Private = append(c.Policy.Private, c.PrivateTemp())
	for _, h := range harness.All() {
		if h.TempVariable != "" {
			c.Vars[h.TempVariable] = c.PrivateTemp()
		}
	}
	return os.Mkdir(c.PrivateTemp(), 0o700)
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
