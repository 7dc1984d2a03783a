package guard

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const (
	// maxCallers bounds the threads whose descriptors are kept between calls.
	maxCallers = 32
	// oneThread is the kernel's PIDFD_THREAD, from 6.9.
	oneThread = unix.O_EXCL
	// filePowers are the capabilities that decide what a call may do to a file.
	filePowers = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID
)

// A caller is a thread of the command's. Its descriptors stop working when it
// ends, so none leads to a later thread with the same number.
type caller struct {
	process                 int
	proc, statusFile, pidfd int
	users                   int // calls in progress, and the table
	// turn orders the calls that serveOnce serves, and covers unheard.
	turn    sync.Mutex
	unheard *outcome
}

// callers keeps recent callers, by thread.
type callers struct {
	mu    sync.Mutex
	known map[int]*caller
}

func (t *callers) find(thread int) *caller {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.known[thread]
	if found != nil {
		found.users++
	}
	return found
}

func (t *callers) add(thread int, c *caller) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil {
		t.known = map[int]*caller{}
	}
	for number, old := range t.known {
		crowded := len(t.known) >= maxCallers && old.users == 1 && old.unheard == nil
		if number == thread || crowded {
			delete(t.known, number)
			old.drop()
		}
	}
	t.known[thread] = c
	c.users++
}

func (t *callers) release(c *caller) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.drop()
}

func (c *caller) drop() {
	c.users--
	if c.users == 0 {
		for _, fd := range []int{c.proc, c.statusFile, c.pidfd} {
			unix.Close(fd)
		}
	}
}

// status reads what is true of the thread now. The result shares its memory with into.
func (c *caller) status(into []byte) (kernel.Status, error) {
	n, err := unix.Pread(c.statusFile, into, 0)
	return kernel.Status(unsafe.String(&into[0], max(n, 0))), err
}

// meet finds out who is calling. Unless it fails, the caller must be released.
func (c *call) meet() (err error) {
	c.caller = c.callers.find(c.thread)
	if c.caller != nil {
		if c.state, err = c.status(c.page); err != nil {
			c.callers.release(c.caller)
			c.caller = nil
		}
	}
	if c.caller == nil {
		c.caller = &caller{proc: -1, statusFile: -1, pidfd: -1, users: 1}
		if err := c.introduce(); err != nil {
			c.drop()
			return err
		}
		c.callers.add(c.thread, c.caller)
	}
	c.who = c.identityIn(c.state)
	if umask := c.state.Number("Umask", 0, 8); umask != c.umask {
		c.umask = umask
		unix.Umask(umask)
	}
	return nil
}

func (c *call) introduce() (err error) {
	if c.proc, err = unix.Open(kernel.ProcPath(c.thread, ""), pathOnly, 0); err != nil {
		return err
	}
	if c.statusFile, err = unix.Openat(c.proc, "status", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	if c.state, err = c.status(c.page); err != nil {
		return err
	}
	c.process = c.state.Number("Tgid", 0, 10)
	if c.pidfd, err = unix.PidfdOpen(c.thread, oneThread); errors.Is(err, unix.EINVAL) {
		c.pidfd, err = unix.PidfdOpen(c.process, 0)
	}
	return err
}

// procLink reads one of the caller's links in /proc, such as "exe".
func (c *call) procLink(name string) string {
	n, _ := unix.Readlinkat(c.proc, name, c.buffer)
	return string(c.buffer[:max(n, 0)])
}

// An identity is what the kernel goes by when a thread reaches for a file. Only
// in root's run can its ids differ from the keeper's. Anyone's command has powers
// in a user namespace of its own.
type identity struct {
	uid, gid int
	groups   string
	powers   uint64
}

func (g *Guard) identityIn(s kernel.Status) identity {
	id := identity{s.Number("Uid", 3, 10), s.Number("Gid", 3, 10), g.own.groups, capabilities(s, "CapEff")}
	id.powers &= filePowers & g.powers
	if groups := s.Field("Groups"); groups != id.groups {
		id.groups = strings.Clone(groups)
	}
	return id
}

func capabilities(s kernel.Status, set string) uint64 {
	bits, _ := strconv.ParseUint(s.Field(set), 16, 64)
	return bits
}

// become gives this worker's thread an identity.
func (w *worker) become(id identity) error {
	was := w.as
	if id == was {
		return nil
	}
	w.as = identity{uid: -1} // until all of it is in place
	if id.uid != was.uid || id.gid != was.gid || id.groups != was.groups {
		if err := w.usePowers(w.powers); err != nil {
			return err
		}
		if err := errors.Join(setGroups(was, id), unix.Setfsgid(id.gid), unix.Setfsuid(id.uid)); err != nil {
			return err
		}
	}
	if err := w.usePowers(id.powers); err != nil {
		return err
	}
	w.as = id
	return nil
}

func setGroups(was, id identity) error {
	if was.groups == id.groups {
		return nil
	}
	var groups []int
	for field := range strings.FieldsSeq(id.groups) {
		group, _ := strconv.Atoi(field)
		groups = append(groups, group)
	}
	return unix.Setgroups(groups)
}

// usePowers sets this thread's effective capabilities.
func (g *Guard) usePowers(powers uint64) error {
	sets := capabilitySets(powers, g.powers)
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}

func capabilitySets(effective, permitted uint64) *[2]unix.CapUserData {
	return &[2]unix.CapUserData{
		{Effective: uint32(effective), Permitted: uint32(permitted)},
		{Effective: uint32(effective >> 32), Permitted: uint32(permitted >> 32)},
	}
}

// An idMap relates a user namespace's ids to the keeper's.
type idMap [][3]uint32

// ids reads the caller's "uid_map" or "gid_map".
func (c *call) ids(file string) (m idMap) {
	data, _ := os.ReadFile(kernel.ProcPath(c.thread, file))
	for line := range strings.Lines(string(data)) {
		var row [3]uint32
		if _, err := fmt.Sscan(line, &row[0], &row[1], &row[2]); err == nil {
			m = append(m, row)
		}
	}
	return m
}

// The sides of an idMap.
const theirs, ours = 0, 1

// from translates an id to the other side, and reports whether it exists there.
func (m idMap) from(side int, id uint32) (uint32, bool) {
	const nobody = 65534
	for _, row := range m {
		if id >= row[side] && id-row[side] < row[2] {
			return id - row[side] + row[1-side], true
		}
	}
	return nobody, false
}
