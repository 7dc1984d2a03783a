package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// oldestKernel is the first whose seccomp lets a supervisor hand over a descriptor and
// answer a call in one step.
const oldestKernel = "5.14"

// noNamespaces says why namespaces could not be made.
func noNamespaces(errno syscall.Errno) error {
	if err := thisSystem().diagnose("user namespaces are unavailable: "+errno.Error(), errno); err != nil {
		return err
	}
	return errno
}

// explain turns a keeper's failure into an error that names its cause.
func explain(message string, errno syscall.Errno) error {
	if err := thisSystem().diagnose("cannot make the sandbox: "+message, errno); err != nil {
		return err
	}
	return errors.New("cannot make the sandbox: " + message)
}

// A system is what a machine's files and variables say of it.
type system struct {
	root       fs.FS
	kubernetes bool
}

func thisSystem() system { return system{os.DirFS("/"), os.Getenv("KUBERNETES_SERVICE_HOST") != ""} }

// read returns "" for a file that cannot be read.
func (s system) read(path string) string {
	data, _ := fs.ReadFile(s.root, path)
	return strings.TrimSpace(string(data))
}

func (s system) has(path string) bool {
	_, err := fs.Stat(s.root, path)
	return err == nil
}

// namespaceSwitches are the settings by which distributions turn user namespaces off.
var namespaceSwitches = []struct{ sysctl, off, fix string }{
	{"user.max_user_namespaces", "0", "run: sudo sysctl user.max_user_namespaces=16384"},
	{"kernel.unprivileged_userns_clone", "0", "run: sudo sysctl kernel.unprivileged_userns_clone=1"},
	{
		"kernel.apparmor_restrict_unprivileged_userns", "1",
		"install agentctl's Debian package, whose AppArmor profile allows them",
	},
}

// diagnose names the setting behind a failure, or returns nil if no setting is to blame.
func (s system) diagnose(failure string, errno syscall.Errno) *UnavailableError {
	release := s.read("proc/sys/kernel/osrelease")
	wsl2 := strings.Contains(release, "microsoft")
	tooOld := errno == unix.ENOSYS || errno == unix.EINVAL
	refused := errno == unix.EPERM || errno == unix.EACCES
	switch {
	case strings.HasSuffix(release, "-Microsoft"):
		return &UnavailableError{
			Cause: "WSL 1 has no Linux kernel", Fix: "in Windows, run: wsl --set-version DISTRIBUTION 2",
		}
	case wsl2 && errno == unix.EBUSY:
		return &UnavailableError{
			Cause: "WSL's networking mode already supervises system calls, and Linux allows one supervisor",
			Fix:   `in Windows, set networkingMode=NAT under [wsl2] in %UserProfile%\.wslconfig, and run: wsl --shutdown`,
		}
	case wsl2 && tooOld:
		return &UnavailableError{Cause: failure, Fix: "in Windows, run: wsl --update"}
	case tooOld:
		return &UnavailableError{Cause: failure, Fix: "use Linux " + oldestKernel + " or later"}
	case errno == unix.EBUSY && s.filtered():
		return &UnavailableError{
			Cause: failure + "; Linux allows one supervisor of system calls",
			Fix:   "start agentctl outside the sandbox or container that already has one",
		}
	case !refused && errno != unix.ENOSPC:
		return nil
	}
	if missing := s.containerSettings(); missing != "" && refused {
		return &UnavailableError{Cause: failure, Fix: missing}
	}
	for _, sw := range namespaceSwitches {
		if s.read("proc/sys/"+strings.ReplaceAll(sw.sysctl, ".", "/")) == sw.off {
			return &UnavailableError{Cause: "user namespaces are unavailable: " + sw.sysctl + " is " + sw.off, Fix: sw.fix}
		}
	}
	if errno == unix.ENOSPC {
		return &UnavailableError{
			Cause: failure, Fix: "free some disk space, or raise the sysctl user.max_user_namespaces",
		}
	}
	if errno == unix.EACCES { // more likely a file's mode than a setting
		return nil
	}
	return &UnavailableError{
		Cause: failure, Fix: "start agentctl outside any chroot or sandbox that forbids user namespaces",
	}
}

// filtered reports whether a seccomp filter is on this process.
func (s system) filtered() bool { return strings.Contains(s.read("proc/self/status"), "\nSeccomp:\t2") }

// containerSettings says how to start this container without each restriction that it
// is under and that a sandbox needs lifted. It returns "" outside a container.
func (s system) containerSettings() string {
	label := s.read("proc/self/attr/current")
	restrictions := []struct {
		holds                      bool
		docker, podman, kubernetes string
	}{
		// Podman's own filter allows user namespaces.
		{s.filtered(), "seccomp=unconfined", "", "seccompProfile.type: Unconfined"},
		{
			strings.HasSuffix(label, "(enforce)"),
			"apparmor=unconfined", "apparmor=unconfined", "appArmorProfile.type: Unconfined",
		},
		{strings.Contains(label, ":container_t:"), "label=disable", "label=disable", "seLinuxOptions.type: spc_t"},
		// The kernel mounts a new /proc only where none of the present one is covered.
		{
			strings.Contains(s.read("proc/self/mountinfo"), " /proc/sys ro"),
			"systempaths=unconfined", "unmask=ALL", "procMount: Unmasked (with hostUsers: false on the pod)",
		},
	}
	var docker, podman, kubernetes string
	for _, r := range restrictions {
		if !r.holds {
			continue
		}
		docker, kubernetes = docker+" --security-opt "+r.docker, kubernetes+"\n  "+r.kubernetes
		if r.podman != "" {
			podman += " --security-opt " + r.podman
		}
	}
	switch {
	case s.kubernetes && kubernetes != "":
		return "set in the container's securityContext:" + kubernetes
	case s.has("run/.containerenv") && podman != "":
		return "start the container with: podman run" + podman
	case s.has(".dockerenv") && docker != "":
		return "start the container with: docker run" + docker + "\nin a dev container, put those in runArgs"
	}
	return ""
}
