package confine

import (
	"os"
	"path/filepath"
	"strconv"

	"agentctl/platform/dirs"
)

const (
	// layered says that a sandbox can show one directory through another.
	layered     = true
	usualCaches = ".cache"
	usualPnpm   = ".local/share/pnpm"
)

// systemPaths are the system's own directories, of which any one machine has some.
var systemPaths = []string{
	"/usr", "/etc", "/opt", "/sys", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
	"/nix", "/gnu", "/snap", "/home/linuxbrew/.linuxbrew", "/run/current-system", "/run/opengl-driver", "/run/host/usr",
	// What is installed, and what the system has made from that.
	"/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm", "/var/lib/pacman", "/var/lib/alternatives", "/var/lib/gems",
	"/var/lib/ca-certificates", "/var/lib/texmf", "/var/lib/ghc", "/var/lib/snapd/snap", "/var/lib/sss/mc",
	"/var/cache/fontconfig", "/var/run",
}

// AgentSocket is where the command finds its agent socket.
func (c *Plan) AgentSocket() string { return dirs.SandboxSocket }

// PrivateTemp is the command's own temporary directory.
func (c *Plan) PrivateTemp() string { return "/tmp" }

// isolate gives the sandbox its own temporary and runtime directories.
func (c *Plan) isolate() error {
	p := c.Policy
	runtimeDir := "/run/user/" + strconv.Itoa(os.Geteuid())
	p.Private = append(p.Private, "/run", runtimeDir, filepath.Dir(c.Scratch.Dir))
	for _, temp := range []string{"/tmp", "/var/tmp"} {
		real, links := c.resolver.Trace(temp)
		p.Private = append(p.Private, real)
		addLinks(p, p, links)
	}
	if c.Vars["XDG_RUNTIME_DIR"] != "" {
		c.Vars["XDG_RUNTIME_DIR"] = runtimeDir
	}
	// Inside, root's files seem to be nobody's, and ssh refuses to include those.
	if os.Geteuid() != 0 {
		p.Hidden = append(p.Hidden, "/etc/ssh/ssh_config.d")
	}
	return nil
}

// protectTriggers has nothing to mount, since the supervisor has each change to one judged.
func (*Plan) protectTriggers(*dirs.Resolver) {}
