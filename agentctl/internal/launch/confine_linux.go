package launch

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

const (
	// layered says that a sandbox can show one directory through another.
	layered     = true
	usualCaches = ".cache"
	// ownNetwork says that a sandbox has loopback ports of its own.
	ownNetwork = true
	getTermios = unix.TCGETS
)

// systemPaths are what some systems keep in /run and every program needs.
var systemPaths = []string{"/run/current-system", "/run/opengl-driver", "/run/host/usr"}

// systemRoots are where distributions keep their bundle of certificates.
var systemRoots = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

func (l *launch) agentSocket() string { return dirs.SandboxSocket }

func (l *launch) privateTemp() string { return "/tmp" }

// isolate gives the sandbox its own temporary and runtime directories.
func (l *launch) isolate() error {
	p := l.policy
	runtimeDir := "/run/user/" + strconv.Itoa(os.Geteuid())
	p.Private = append(p.Private, resolve("/tmp"), "/run", runtimeDir)
	if l.env["XDG_RUNTIME_DIR"] != "" {
		l.env["XDG_RUNTIME_DIR"] = runtimeDir
	}
	// Inside, root's files seem to be nobody's, and ssh refuses to include those.
	if os.Geteuid() != 0 {
		p.Hidden = append(p.Hidden, "/etc/ssh/ssh_config.d")
	}
	hosts, err := os.ReadFile("/etc/hosts")
	if err != nil {
		return nil // there is then nothing to mount on, and routes go without names
	}
	p.Replaced[resolve("/etc/hosts")] = l.hostsFile()
	return os.WriteFile(l.hostsFile(), hosts, 0o644)
}

// ownCaches shows the command a store for the caches that the user does not have.
func (l *launch) ownCaches(store string) string {
	const path = "/run/caches"
	l.policy.Layers = append(l.policy.Layers, sandbox.Layer{Path: path, Store: filepath.Join(store, "own")})
	return path
}
