package attest

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

func confirm(e Evidence) error {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", e.PID)
	if err != nil {
		return err
	}
	if int(info.Eproc.Ppid) != e.Owner {
		return errors.New("the process is not the launcher's child")
	}
	if check(e.PID, "network-outbound", "") != denied {
		return errors.New("the system does not confirm that the process is kept off the network")
	}
	for _, path := range e.Hidden {
		if check(e.PID, "file-read-data", path) != denied {
			return fmt.Errorf("%s is not hidden from the process", path)
		}
	}
	return nil
}

func inside(_ syscall.Conn, pid int) bool { return pid <= 0 || check(pid, "", "") != allowed }
