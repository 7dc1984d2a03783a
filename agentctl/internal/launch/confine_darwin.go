package launch

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// layered says that a sandbox can show one directory through another.
	layered     = false
	usualCaches = "Library/Caches"
	// ownNetwork says that a sandbox has loopback ports of its own.
	ownNetwork = false
	getTermios = unix.TIOCGETA
)

var systemPaths []string

var systemRoots = []string{"/etc/ssl/cert.pem"}

func (l *launch) agentSocket() string { return filepath.Join(l.scratch.given(), "sock") }

func (l *launch) privateTemp() string { return filepath.Join(l.scratch.dir, "tmp") }

// isolate gives the sandbox a temporary directory. /tmp stays read-only.
func (l *launch) isolate() (err error) {
	l.policy.Private = append(l.policy.Private, l.privateTemp())
	l.env["CLAUDE_CODE_TMPDIR"] = l.privateTemp()
	for _, flag := range l.Publish {
		_, inside, err := parsePublish(flag)
		if err != nil {
			return err
		}
		l.policy.Ports = append(l.policy.Ports, inside)
	}
	return os.Mkdir(l.privateTemp(), 0o700)
}

// ownCaches lets the command write a store for all of its caches.
func (l *launch) ownCaches(store string) string {
	l.policy.Writable = append(l.policy.Writable, store)
	return store
}
