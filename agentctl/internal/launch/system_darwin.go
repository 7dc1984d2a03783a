package launch

import "golang.org/x/sys/unix"

const (
	// ownNetwork says that a sandbox has loopback ports of its own.
	ownNetwork = false
	getTermios = unix.TIOCGETA
)
