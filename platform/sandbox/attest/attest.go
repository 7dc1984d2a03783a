// Package attest confirms that a process is in a sandbox. It is all that the broker needs of one.
package attest

import (
	"os"
	"syscall"
)

// Evidence is what a launcher offers the broker. None of it is believed: it only
// says where to look.
type Evidence struct {
	PID     int      // the sandbox's keeper, in the caller's PID namespace
	Owner   int      // the launcher, as the kernel reported it
	Gateway *os.File // the two listeners that were made in the sandbox
	Agent   *os.File
	Hidden  []string // paths, free of symbolic links, that the sandbox must not show
}

// Confirm returns nil if the kernel confirms that e describes a sandbox, and
// otherwise says what is missing. It reads only what any uid may read.
func Confirm(e Evidence) error { return confirm(e) }

// Inside reports whether the peer of an accepted Unix socket, whose process is
// pid, is inside a sandbox. If it cannot tell, it says yes.
func Inside(conn syscall.Conn, pid int) bool { return inside(conn, pid) }
