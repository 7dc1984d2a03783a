package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

func self() (string, error) { return "/proc/self/exe", nil }

func (p *Process) startKeeper(args []string, attr *os.ProcAttr, _ func() error) (*os.Process, error) {
	program, _ := self()
	if p.options.Policy == nil {
		return os.StartProcess(program, args, attr)
	}
	if err := newUserNamespace(attr.Sys); err != nil {
		return nil, err
	}
	attr.Sys.Cloneflags |= unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC
	if ownProcesses(p.options.Nested) {
		attr.Sys.Cloneflags |= unix.CLONE_NEWPID
	}
	attr.Sys.AmbientCaps = []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_DAC_OVERRIDE, unix.CAP_SYS_CHROOT,
	}
	keeper, err := os.StartProcess(program, args, attr)
	if err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		return nil, noNamespaces(errno)
	}
	handle, err := unix.PidfdOpen(keeper.Pid, 0)
	if err == nil {
		p.Handle = os.NewFile(uintptr(handle), "keeper")
	}
	return keeper, err
}

// ownProcesses reports whether a sandbox gets a PID namespace. Root's nested one
// stays in its parent's, where no new /proc can be mounted: see planSystem.
func ownProcesses(nested bool) bool { return !nested || os.Geteuid() != 0 }

func (p *Process) takeListeners() (err error) {
	if p.Gateway, err = receiveFile(p.sockets); err == nil {
		p.Agent, err = receiveFile(p.sockets)
	}
	return err
}

// newUserNamespace asks for a namespace in which every id means what it does
// here. An ordinary user can map only their own.
func newUserNamespace(sys *syscall.SysProcAttr) (err error) {
	sys.Cloneflags = unix.CLONE_NEWUSER
	uid, gid := os.Geteuid(), os.Getegid()
	sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
	sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	if uid != 0 {
		return nil
	}
	if sys.UidMappings, err = knownIDs("uid_map"); err != nil {
		return err
	}
	sys.GidMappings, err = knownIDs("gid_map")
	setgroups, _ := os.ReadFile("/proc/self/setgroups")
	sys.GidMappingsEnableSetgroups = string(setgroups) == "allow\n"
	return err
}

func knownIDs(file string) (ranges []syscall.SysProcIDMap, err error) {
	data, err := os.ReadFile("/proc/self/" + file)
	for line := range strings.Lines(string(data)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err != nil {
			return nil, err
		}
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges, err
}

// childAttributes puts a confined command in a user namespace below the
// keeper's. From there it has no capability over the sandbox's mounts or network,
// and cannot trace the keeper, yet it can make namespaces of its own.
func (k *keeper) childAttributes() (*syscall.SysProcAttr, error) {
	sys := &syscall.SysProcAttr{}
	if k.Policy == nil {
		return sys, nil
	}
	return sys, newUserNamespace(sys)
}

func (k *keeper) prepare() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil || k.Policy == nil {
		return err
	}
	if ownProcesses(k.Nested) && os.Getpid() != 1 {
		return errors.New("the keeper is not in namespaces of its own")
	}
	// A stray descriptor could be a directory outside, or a connection to anywhere.
	if err := unix.CloseRange(uint(k.files), ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close inherited descriptors: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the loopback device: %w", err)
	}
	view, err := buildView(k.Policy, k.Socket, k.Nested)
	if err != nil {
		return err
	}
	if err := errors.Join(k.sendGatewayListener(), k.sendAgentListener()); err != nil {
		return err
	}
	if err := view.seal(); err != nil {
		return err
	}
	go view.keepHidden()
	return k.supervise(view)
}

func (k *keeper) sendAgentListener() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: k.Socket})
	if err == nil {
		listener.SetUnlinkOnClose(false)
		err = kernel.WithDescriptor(listener, func(fd int) error {
			return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1)
		})
	}
	return sendSocket(k.sockets, listener, err)
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	device, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	device.SetUint16(unix.IFF_UP)
	// The ports are the sandbox's own, so none needs to be kept for root. Inside a
	// container /proc/sys is read-only, and low ports then stay closed.
	if sysctl, err := os.OpenFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", os.O_WRONLY, 0); err == nil {
		_, _ = sysctl.WriteString("0")
		sysctl.Close()
	}
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, device)
}

func (k *keeper) signalAll(s syscall.Signal) {
	if os.Getpid() == 1 { // which a launcher's child can be only in a namespace of its own
		_ = unix.Kill(-1, s)
		return
	}
	parents := map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			state, _ := kernel.ReadStatus(pid)
			parents[pid] = state.Number("PPid", 0, 10)
		}
	}
	signalBelow([]int{os.Getpid()}, parents, s)
}
