package confine

import (
	"os"
	"path/filepath"
	"strconv"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

const (
	// layered says that a sandbox can show one directory through another.
	layered     = true
	usualCaches = ".cache"
)

// systemPaths are what some systems keep in /run and every program needs.
var systemPaths = []string{"/run/current-system", "/run/opengl-driver", "/run/host/usr"}

// AgentSocket is where the command finds its agent socket.
func (c *Plan) AgentSocket() string { return dirs.SandboxSocket }

// PrivateTemp is the command's own temporary directory.
func (c *Plan) PrivateTemp() string { return "/tmp" }

// isolate gives the sandbox its own temporary and runtime directories.
func (c *Plan) isolate() error {
	p := c.Policy
	runtimeDir := "/run/user/" + strconv.Itoa(os.Geteuid())
	p.Private = append(p.Private, dirs.Resolve("/tmp"), "/run", runtimeDir)
	if c.Vars["XDG_RUNTIME_DIR"] != "" {
		c.Vars["XDG_RUNTIME_DIR"] = runtimeDir
	}
	// Inside, root's files seem to be nobody's, and ssh refuses to include those.
	if os.Geteuid() != 0 {
		p.Hidden = append(p.Hidden, "/etc/ssh/ssh_config.d")
	}
	return nil
}

// ownCaches shows the command a store for the caches that the user does not have.
func (c *Plan) ownCaches(store string) string {
	const path = "/run/caches"
	c.Policy.Layers = append(c.Policy.Layers, sandbox.Layer{Path: path, Store: filepath.Join(store, "own")})
	return path
}

// protectTriggers has nothing to mount, since the supervisor has each change to one judged.
func (*Plan) protectTriggers(*dirs.Resolver) {}
