package attest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// dormantDevices appear, down and unusable, in every network namespace once
// their kernel module is loaded.
var dormantDevices = []string{
	"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0",
}

func confirm(e Evidence) error {
	if e.Gateway == nil || e.Agent == nil {
		return errors.New("no listeners were passed")
	}
	if err := attestProcess(e); err != nil {
		return err
	}
	if err := attestNetwork(e); err != nil {
		return err
	}
	return attestMounts(e)
}

func attestProcess(e Evidence) error {
	keeper, err := kernel.ReadStatus(e.PID)
	if err != nil {
		return err
	}
	pids := strings.Fields(keeper.Field("NSpid"))
	switch {
	case keeper.Number("PPid", 0, 10) != e.Owner:
		return errors.New("the process is not the launcher's child")
	case len(pids) < 2 || pids[len(pids)-1] != "1":
		return errors.New("the process is not the first of a PID namespace")
	case keeper.Field("NoNewPrivs") != "1":
		return errors.New("the process can gain privileges")
	case keeper.Field("Seccomp") != "2":
		return errors.New("the process has no system call filter")
	}
	return nil
}

func attestNetwork(e Evidence) error {
	gateway, err := networkOf(e.Gateway)
	if err != nil {
		return err
	}
	agent, err := networkOf(e.Agent)
	if err != nil {
		return err
	}
	sockets, err := os.ReadFile(kernel.ProcPath(e.PID, "net/unix"))
	if err != nil {
		return err
	}
	var st unix.Stat_t
	if err := kernel.WithDescriptor(e.Agent, func(fd int) error { return unix.Fstat(fd, &st) }); err != nil {
		return err
	}
	if gateway != agent || !listsSocket(string(sockets), st.Ino) {
		return errors.New("the listeners are not in the process's network namespace")
	}
	if own, err := ownNetwork(); err != nil || own == agent {
		return errors.Join(errors.New("the process shares the broker's network"), err)
	}
	devices, err := os.ReadFile(kernel.ProcPath(e.PID, "net/dev"))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(devices)) {
		name, _, ok := strings.Cut(strings.TrimSpace(line), ":")
		if ok && name != "lo" && !slices.Contains(dormantDevices, name) {
			return fmt.Errorf("the process has the network device %s", name)
		}
	}
	return nil
}

// listsSocket reports whether a net/unix table has a row for inode.
func listsSocket(table string, inode uint64) bool {
	want := strconv.FormatUint(inode, 10)
	for line := range strings.Lines(table) {
		if f := strings.Fields(line); len(f) > 6 && f[6] == want {
			return true
		}
	}
	return false
}

func attestMounts(e Evidence) error {
	mounts, err := kernel.ReadMounts(kernel.ProcPath(e.PID, "mountinfo"))
	if err != nil {
		return err
	}
	if !mounts.Holding("/").ReadOnly {
		return errors.New("the process's root file system is writable")
	}
	for _, path := range e.Hidden {
		if mounts.Holding(path).Source != kernel.MountSource {
			return fmt.Errorf("%s is not hidden from the process", path)
		}
	}
	return nil
}

// inside holds for a peer from any other network namespace, however many times
// it has forked or nested. A broker must therefore share its user's namespace.
func inside(conn syscall.Conn, pid int) bool {
	peer, err := networkOf(conn)
	if errors.Is(err, unix.ENOPROTOOPT) {
		return false // a kernel without cookies cannot make a sandbox either
	}
	own, ownErr := ownNetwork()
	return err != nil || ownErr != nil || peer != own || pid <= 0
}

// networkOf returns the cookie of a socket's network namespace. For an accepted
// Unix socket that is the namespace of the peer's socket.
func networkOf(conn syscall.Conn) (cookie uint64, err error) {
	err = kernel.WithDescriptor(conn, func(fd int) error {
		cookie, err = unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
		return err
	})
	return cookie, err
}

func ownNetwork() (uint64, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	return unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
}
