package sandbox

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// oldestKernel is the first whose seccomp lets a supervisor finish a call that a
// signal interrupts.
const oldestKernel = "5.19"

// namespaceSwitches are the settings by which distributions turn user namespaces off.
var namespaceSwitches = []struct{ sysctl, off, fix string }{
	{"user.max_user_namespaces", "0", "run: sudo sysctl user.max_user_namespaces=16384"},
	{"kernel.unprivileged_userns_clone", "0", "run: sudo sysctl kernel.unprivileged_userns_clone=1"},
	{
		"kernel.apparmor_restrict_unprivileged_userns", "1",
		"install agentctl's Debian package, whose AppArmor profile allows them",
	},
}

// noNamespaces says why namespaces could not be made, or not be used.
func noNamespaces(errno syscall.Errno) error {
	const cause = "user namespaces are unavailable: "
	for _, s := range namespaceSwitches {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(s.sysctl, ".", "/"))
		if strings.TrimSpace(string(value)) == s.off {
			return &UnavailableError{Cause: cause + s.sysctl + " is " + s.off, Fix: s.fix}
		}
	}
	if errno == unix.ENOSPC {
		return &UnavailableError{
			Cause: cause + "a limit on their number or depth is reached", Fix: "raise the sysctl user.max_user_namespaces",
		}
	}
	return &UnavailableError{
		Cause: cause + errno.Error(),
		Fix:   "in a container, allow them with: --security-opt seccomp=unconfined --security-opt systempaths=unconfined",
	}
}

// explain turns a keeper's failure into an error that names its cause.
func explain(message string, errno syscall.Errno) error {
	switch errno {
	case unix.EPERM:
		err, _ := errors.AsType[*UnavailableError](noNamespaces(errno))
		err.Cause += " (" + message + ")"
		return err
	case unix.ENOSYS, unix.EINVAL:
		return &UnavailableError{
			Cause: "the kernel cannot make the sandbox: " + message, Fix: "use Linux " + oldestKernel + " or later",
		}
	}
	return errors.New("cannot make the sandbox: " + message)
}
