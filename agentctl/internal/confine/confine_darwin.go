package confine

import (
	"os"
	"path/filepath"

	"agentctl/broker/harness"
)

const (
	// layered says that a sandbox can show one directory through another.
	layered     = false
	usualCaches = "Library/Caches"
)

var systemPaths []string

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

// ownCaches lets the command write a store for all of its caches.
func (c *Plan) ownCaches(store string) string {
	c.Policy.Writable = append(c.Policy.Writable, store)
	return store
}
