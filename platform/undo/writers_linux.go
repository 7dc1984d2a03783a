package undo

import (
	"os"

	"golang.org/x/sys/unix"
)

// OpenForWriting reports whether any process may still write to a file that is open here for reading. The kernel
// gives a read lease only if none can.
func OpenForWriting(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err == unix.EAGAIN
}
