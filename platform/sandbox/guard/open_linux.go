package guard

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const (
	// ownFlags keep a descriptor from having any effect on the keeper.
	ownFlags = unix.O_NOCTTY | unix.O_CLOEXEC
	// maxTries bounds how often an open starts again because another call changed its name.
	maxTries = 100
	// Pseudo-terminals have the major numbers from this one on.
	firstPseudoMajor, pseudoMajors = 136, 8
)

// open serves an open that may create, write or truncate.
func (c *call) open(dir, address, flagBits, mode uint64) error {
	flags := int(int32(flagBits))
	creates := flags&unix.O_CREAT != 0
	if creates && flags&unix.O_DIRECTORY != 0 {
		return unix.EINVAL
	}
	if !creates {
		flags &^= unix.O_EXCL // which then matters only to disks
	}
	path, err := c.text(address)
	if err != nil {
		return err
	}
	link := lastLink{bare: flags&(unix.O_EXCL|unix.O_NOFOLLOW) == 0, withSlash: !creates}
	for try := 1; ; try++ {
		p, err := c.walk(dir, path, link)
		if err != nil {
			return err
		}
		err = c.openAt(p, flags, uint32(mode))
		madeMeanwhile := errors.Is(err, unix.EEXIST) && flags&unix.O_EXCL == 0
		removedMeanwhile := errors.Is(err, errUnplaced) && p.name != ""
		if try == maxTries || (!madeMeanwhile && !removedMeanwhile) {
			return err
		}
	}
}

func (c *call) openAt(p place, flags int, mode uint32) error {
	creates := flags&unix.O_CREAT != 0
	if creates && p.slash != "" && !p.isDots() {
		return cmp.Or[error](p.closed(), unix.EISDIR)
	}
	unlock := c.creating.lock(p.name)
	defer unlock()
	if flags&unix.O_EXCL != 0 && p.name != "" && !p.isDots() {
		return c.openNew(p, flags, mode)
	}
	handle, file, err := c.file(p)
	if creates && errors.Is(err, unix.ENOENT) {
		return c.openNew(p, flags, mode)
	}
	unlock() // opening a pipe may take for ever
	fd := -1
	switch {
	case err != nil:
		return err
	case flags&unix.O_EXCL != 0:
		return unix.EEXIST
	case file.IsDir:
		return unix.EISDIR
	case flags&unix.O_DIRECTORY != 0:
		return unix.ENOTDIR
	case file.Is(unix.S_IFLNK):
		return unix.ELOOP
	case file.Is(unix.S_IFCHR):
		fd, err = c.openDevice(handle, file, flags)
	case file.Is(unix.S_IFIFO) && flags&unix.O_ACCMODE != unix.O_RDONLY && c.onlyShown(handle, file):
		return errRefused // the kernel would allow it, and a program outside may be reading
	case file.Is(unix.S_IFIFO):
		err = c.blocking(func() (err error) {
			fd, err = c.hold(c.reopen(handle, flags))
			return err
		})
	case kernel.IsAnonymous(file.Device) && kernel.OnFileSystem(handle, unix.PROC_SUPER_MAGIC):
		fd, err = c.openAsCaller(handle, kernel.DescriptorPath(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW))
	default:
		err = c.openFile(handle, file, flags)
		if errors.Is(err, errDrafted) {
			return c.openDraft(p, handle, flags, uint32(file.Mode))
		}
		return err
	}
	if err != nil {
		return err
	}
	return c.answerWith(fd, flags)
}

// onlyShown reports whether a file is on a read-only mount, and the sandbox has it on no other.
func (c *call) onlyShown(handle int, file kernel.Facts) bool {
	var mount unix.Statfs_t
	if unix.Fstatfs(handle, &mount) == nil && mount.Flags&unix.ST_RDONLY == 0 {
		return false
	}
	c.tree.Lock()
	defer c.tree.Unlock()
	path, _, err := c.realPath(handle, file)
	if err == nil && path == "" {
		return false // the command's own
	}
	return err != nil || unix.Statfs(path, &mount) != nil || mount.Flags&unix.ST_RDONLY != 0
}

// reopen opens the file that a handle names.
func (g *Guard) reopen(handle, flags int) (int, error) {
	return unix.Openat(g.descriptors, strconv.Itoa(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW)|ownFlags, 0)
}

// answerWith makes fd the call's result.
func (c *call) answerWith(fd, flags int) (err error) {
	if !c.patient && c.traced == nil {
		return c.handOver(addition{source: uint32(fd), set: uint32(flags & unix.O_CLOEXEC)})
	}
	c.result, err = c.give(fd, flags&unix.O_CLOEXEC != 0)
	return err
}

// openNew removes the file again if the caller has no room for its descriptor.
// The name is locked meanwhile, so that no other call has opened it for writing.
func (c *call) openNew(p place, flags int, mode uint32) error {
	fd := -1
	made := unix.S_IFREG | mode&^uint32(c.umask)&0o7777
	err := c.commit(&edit{op: Write, at: p, mode: made, opens: flags | unix.O_EXCL, do: func() (err error) {
		fd, err = c.hold(unix.Openat(p.dir, p.name, flags|ownFlags|unix.O_EXCL, mode))
		return err
	}})
	if errors.Is(err, errDrafted) {
		return c.openDraft(p, -1, flags, made)
	}
	if errors.Is(err, errRefused) && c.isBubblewrap() {
		return c.makeMountPoint(p, flags)
	}
	if err != nil {
		return err
	}
	if err = c.answerWith(fd, flags); err != nil {
		c.takeBack(p, fd)
		c.aim = place{}
	}
	return err
}

// takeBack removes a name that this call has made, if it still leads to the same file.
func (c *call) takeBack(p place, fd int) {
	c.tree.Lock()
	defer c.tree.Unlock()
	made, _ := kernel.Identify(fd, "")
	if at, err := c.survey(p); err == nil && at.file.FileID == made {
		_ = c.save(&edit{op: Remove, do: func() error { return unix.Unlinkat(p.dir, p.name, 0) }}, at, site{})
	}
}

// openFile opens a regular file that exists. Opening it changes nothing, so that
// comes first, and emptying it last, once the caller holds its descriptor.
func (c *call) openFile(handle int, file kernel.Facts, flags int) error {
	access, empties := flags&unix.O_ACCMODE, flags&unix.O_TRUNC != 0
	fd, err := c.hold(c.reopen(handle, flags&^unix.O_TRUNC))
	writer := fd
	if err == nil && empties && access != unix.O_WRONLY && access != unix.O_RDWR {
		writer, err = c.hold(c.reopen(handle, unix.O_WRONLY))
	}
	if err == nil && (empties || access != unix.O_RDONLY) {
		err = c.commitWrite(handle, file)
	}
	switch {
	case err != nil:
		return err
	case !empties:
		return c.answerWith(fd, flags)
	case c.patient:
		if err := c.answerWith(fd, flags); err != nil {
			return err
		}
		return unix.Ftruncate(writer, 0)
	case !c.hasRoom(1): // the descriptor will be the answer, so this is all that can be known first
		return unix.EMFILE
	}
	if err := unix.Ftruncate(writer, 0); err != nil {
		return err
	}
	return c.answerWith(fd, flags)
}

// commitWrite prepares for writes to a file that exists, and that this call has opened once for writing.
func (c *call) commitWrite(handle int, file kernel.Facts) error {
	if c.given(file) {
		return nil
	}
	return c.commit(&edit{op: Write, at: place{dir: handle}, mode: uint32(file.Mode), opens: unix.O_WRONLY, do: nothing})
}

func (c *call) truncate(address, length uint64) error {
	if int64(length) < 0 {
		return unix.EINVAL
	}
	handle, file, err := c.locateFile(currentDirectory, address, 0)
	switch {
	case err != nil:
		return err
	case file.IsDir:
		return unix.EISDIR
	case !file.Is(unix.S_IFREG) || kernel.OnFileSystem(handle, unix.PROC_SUPER_MAGIC):
		return unix.EINVAL
	}
	var limit unix.Rlimit
	var stat unix.Stat_t
	err = errors.Join(unix.Prlimit(c.process, unix.RLIMIT_FSIZE, nil, &limit), unix.Fstat(handle, &stat))
	if err == nil && length > max(limit.Cur, uint64(stat.Size)) {
		_ = unix.Tgkill(c.process, c.thread, unix.SIGXFSZ)
		return unix.EFBIG
	}
	fd, err := c.hold(c.reopen(handle, unix.O_WRONLY))
	if err != nil {
		return err
	}
	if err := c.commitWrite(handle, file); err != nil {
		return err
	}
	return unix.Ftruncate(fd, int64(length))
}

// openDevice opens what /dev/tty means to the caller, and lets the leader of a
// session take a terminal by opening it.
func (c *call) openDevice(handle int, file kernel.Facts, flags int) (int, error) {
	isPseudo := func(device uint64) bool { return unix.Major(device)-firstPseudoMajor < pseudoMajors }
	session := c.state.Number("NSsid", 0, 10) // 0 for one that began outside
	switch {
	case file.Special == unix.Mkdev(5, 0):
		theirs := terminalOf(c.thread)
		if theirs == 0 {
			return -1, unix.ENXIO
		}
		if session != 0 && isPseudo(theirs) {
			p, err := c.walk(0, "/dev/pts/"+strconv.Itoa(int(unix.Minor(theirs))), stay)
			if err == nil {
				handle, file, err = c.file(p)
			}
			if err != nil || !file.Is(unix.S_IFCHR) {
				return -1, unix.ENXIO
			}
		}
	case isPseudo(file.Special) && session == c.process && flags&unix.O_NOCTTY == 0:
		if flags&unix.O_ACCMODE != unix.O_WRONLY && terminalOf(c.thread) == 0 {
			c.takeTerminal()
		}
	}
	return c.hold(c.reopen(handle, flags))
}

func terminalOf(pid int) uint64 {
	data, _ := os.ReadFile(kernel.ProcPath(pid, "stat"))
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) < 5 {
		return 0
	}
	number, _ := strconv.ParseUint(fields[4], 10, 64)
	return number
}

// nameLocks order the calls that make or open files of one name.
type nameLocks [64]sync.Mutex

// lock returns a function that unlocks, and may be called twice.
func (l *nameLocks) lock(name string) (unlock func()) {
	mutex := &l[crc32.ChecksumIEEE([]byte(name))%uint32(len(l))]
	mutex.Lock()
	return sync.OnceFunc(mutex.Unlock)
}
