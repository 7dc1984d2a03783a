package guard

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// Harnesses make their own sandboxes with bubblewrap, which cannot do without two
// things that the guard refuses. Any program can take its name, so neither gives
// the caller anything that it could not have had.

const redZone = 256 // bytes below the stack pointer, and perhaps in use

func (c *call) isBubblewrap() bool { return strings.HasPrefix(string(c.state), "Name:\tbwrap\n") }

// openInRoot serves openat2. Its flags are in memory, where they could change once
// judged, and the guard cannot hand over an O_PATH descriptor. So the guard only
// resolves the path, and has the caller repeat the call as a plain openat.
func (c *call) openInRoot(dir, address, howAddress uint64) error {
	var how unix.OpenHow
	raw, err := c.memory(howAddress, unix.SizeofOpenHow)
	if err == nil {
		_, err = binary.Decode(raw, binary.NativeEndian, &how)
	}
	onlyLooks := err == nil && how.Resolve&unix.RESOLVE_IN_ROOT != 0 && how.Flags&unix.O_CREAT == 0
	if !onlyLooks || !c.isBubblewrap() {
		return unix.ENOSYS // which other callers take for an older kernel
	}
	c.mountPoints.keepFor(c.process)
	path, err := c.resolveInRoot(dir, address, how)
	if err != nil {
		return err
	}
	c.onTheWayOut(func(registers *unix.PtraceRegs) {
		address := stackPointer(registers) - redZone - uint64(len(path)+1)
		if _, err := unix.PtracePokeData(c.thread, uintptr(address), []byte(path+"\x00")); err == nil {
			rewind(registers, c.next, unix.SYS_OPENAT, dir, address, how.Flags)
		}
	})
	return unix.ENOSYS
}

// resolveInRoot returns a path from dir that has no links in it.
func (c *call) resolveInRoot(dir, address uint64, how unix.OpenHow) (string, error) {
	path, err := c.text(address)
	if err != nil {
		return "", err
	}
	root, err := c.descriptor(dir)
	if err != nil {
		return "", err
	}
	how.Flags = pathOnly | how.Flags&(unix.O_NOFOLLOW|unix.O_DIRECTORY)
	how.Resolve |= unix.RESOLVE_NO_MAGICLINKS
	file, err := c.hold(unix.Openat2(root, path, &how))
	if err != nil {
		return "", err
	}
	from, fromErr := os.Readlink(kernel.DescriptorPath(root))
	to, toErr := os.Readlink(kernel.DescriptorPath(file))
	return "./" + strings.TrimLeft(strings.TrimPrefix(to, from), "/"), errors.Join(fromErr, toErr)
}

// makeMountPoint serves bubblewrap's creation of a protected name, which it means
// to cover in turn. The name is given to a socket, which can hold nothing.
func (c *call) makeMountPoint(p place, flags int) error {
	dir, err := unix.FcntlInt(uintptr(p.dir), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	c.mountPoints.keepFor(c.process)
	if err := c.mountPoints.make(place{dir: dir, name: p.name}); err != nil {
		unix.Close(dir)
		return err
	}
	null, err := c.hold(unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0))
	if err != nil {
		return err
	}
	return c.answerWith(null, flags)
}

// mountPoints are removed once no bubblewrap is running.
type mountPoints struct {
	mu    sync.Mutex
	users map[int]bool
	made  []place
}

func (m *mountPoints) make(p place) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := unix.Mknodat(p.dir, p.name, unix.S_IFSOCK|0o444, 0)
	if err == nil {
		m.made = append(m.made, p)
	}
	return err
}

// keepFor keeps every mount point until a process exits.
func (m *mountPoints) keepFor(pid int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users[pid] {
		return
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	if m.users == nil {
		m.users = map[int]bool{}
	}
	m.users[pid] = true
	go func() {
		defer unix.Close(process)
		for n := 0; n <= 0; {
			n, _ = unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, -1)
		}
		m.mu.Lock()
		delete(m.users, pid)
		last := len(m.users) == 0
		m.mu.Unlock()
		if last {
			m.remove()
		}
	}()
}

func (m *mountPoints) remove() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.made {
		if found, err := kernel.Examine(p.dir, p.name); err == nil && found.Is(unix.S_IFSOCK) {
			_ = unix.Unlinkat(p.dir, p.name, 0)
		}
		unix.Close(p.dir)
	}
	m.made = nil
}
