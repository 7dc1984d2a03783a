package guard

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// errProtected is what a mount would have said.
const errProtected = unix.EROFS

// open serves an open with O_CREAT.
func (c *call) open(dir, address, flagBits, mode uint64) error {
	flags := int(int32(flagBits))
	p, err := c.locate(dir, address, flags&(unix.O_EXCL|unix.O_NOFOLLOW) == 0)
	if err != nil {
		return err
	}
	if p.slash != "" {
		return unix.EISDIR
	}
	return c.asCaller(func() error {
		for {
			err := c.openOrCreate(p, flags, uint32(mode))
			raced := errors.Is(err, unix.EEXIST) && flags&unix.O_EXCL == 0
			if !raced && !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
}

// ownFlags keep a descriptor from having any effect on the keeper.
const ownFlags = unix.O_NOCTTY | unix.O_CLOEXEC

func (c *call) openOrCreate(p place, flags int, mode uint32) error {
	unlock := c.creating.lock(p.name)
	defer unlock()
	handle, file, err := c.file(p)
	if errors.Is(err, unix.ENOENT) {
		return c.openNew(p, flags, mode)
	}
	unlock() // opening a pipe may take for ever
	switch {
	case err != nil:
		return err
	case flags&unix.O_EXCL != 0:
		return unix.EEXIST
	case file.IsDir:
		return unix.EISDIR
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY && c.protects(file):
		return errProtected
	case file.Is(unix.S_IFCHR) && file.Special == unix.Mkdev(5, 0):
		fd, err := c.hold(c.openTerminal(handle, flags|ownFlags))
		return c.answerWith(fd, flags, err)
	case file.Is(unix.S_IFREG) && flags&unix.O_TRUNC != 0:
		return c.openEmptied(handle, file, flags)
	}
	fd, err := c.hold(reopen(handle, file, flags|ownFlags))
	return c.answerWith(fd, flags, err)
}

// answerWith makes fd the call's result, unless opening it failed.
func (c *call) answerWith(fd, flags int, err error) error {
	if err == nil {
		c.result, err = c.give(fd, flags&unix.O_CLOEXEC != 0)
	}
	return err
}

// openNew removes the file again if the caller has no room for its descriptor.
// The name is locked meanwhile, so that no other call has opened it for writing.
func (c *call) openNew(p place, flags int, mode uint32) error {
	if _, protected := c.protectedAt(p); protected {
		if !c.isBubblewrap() {
			return errProtected
		}
		fd, err := c.hold(c.makeMountPoint(p))
		return c.answerWith(fd, flags, err)
	}
	fd, err := c.hold(unix.Openat(p.dir, p.name, flags|ownFlags|unix.O_EXCL, mode))
	if err != nil {
		return err
	}
	if err = c.answerWith(fd, flags, nil); err != nil {
		made, _ := kernel.Identify(fd, "")
		if there, _ := kernel.Identify(p.dir, p.name); there == made {
			_ = unix.Unlinkat(p.dir, p.name, 0)
		}
	}
	return err
}

// openEmptied empties a file only once the caller holds its descriptor.
func (c *call) openEmptied(handle int, file kernel.Facts, flags int) error {
	fd, err := c.hold(reopen(handle, file, flags&^unix.O_TRUNC|ownFlags))
	writer := fd
	if err == nil && flags&unix.O_ACCMODE != unix.O_WRONLY && flags&unix.O_ACCMODE != unix.O_RDWR {
		writer, err = c.hold(reopen(handle, file, unix.O_WRONLY|ownFlags))
	}
	if err := c.answerWith(fd, flags, err); err != nil {
		return err
	}
	for {
		if err := unix.Ftruncate(writer, 0); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// nameLocks order the calls that make or open files of one name.
type nameLocks [64]sync.Mutex

// lock returns a function that unlocks, and may be called twice.
func (l *nameLocks) lock(name string) (unlock func()) {
	mutex := &l[crc32.ChecksumIEEE([]byte(name))%uint32(len(l))]
	mutex.Lock()
	return sync.OnceFunc(mutex.Unlock)
}

// reopen opens the file that a handle names. The private files of /proc are
// refused, since the keeper could open its own memory.
func reopen(handle int, file kernel.Facts, flags int) (int, error) {
	if file.Mode&0o044 == 0 && kernel.OnFileSystem(handle, unix.PROC_SUPER_MAGIC) {
		return -1, unix.EACCES
	}
	return unix.Open(kernel.DescriptorPath(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW), 0)
}

// openTerminal opens what /dev/tty means to the caller.
func (c *call) openTerminal(handle, flags int) (int, error) {
	const firstPseudoMajor = 136
	theirs := terminalOf(c.thread)
	if theirs == 0 {
		return -1, unix.ENXIO
	}
	if c.status.Number("NSsid", 0, 10) != 0 && unix.Major(theirs) >= firstPseudoMajor { // a session that began inside
		p, err := c.walk(0, "/dev/pts/"+strconv.Itoa(int(unix.Minor(theirs))), false)
		if err != nil {
			return -1, err
		}
		var file kernel.Facts
		if handle, file, err = c.file(p); err != nil || !file.Is(unix.S_IFCHR) {
			return -1, unix.ENXIO
		}
	}
	return unix.Open(kernel.DescriptorPath(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW), 0)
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

// create makes a new name with one call, unless the name is protected.
func (c *call) create(dir, address uint64, directory bool, with func(dir int, name string) error) error {
	p, err := c.locate(dir, address, false)
	if err != nil {
		return err
	}
	rule, protected := c.protectedAt(p)
	if directory && rule.onTheWay {
		protected = false // an empty directory holds nothing protected
	}
	if protected {
		if _, err := kernel.Examine(p.dir, p.name); err == nil {
			return unix.EEXIST
		}
		return errProtected
	}
	return c.asCaller(func() error { return with(p.dir, p.name+p.slash) })
}

func (c *call) mkdir(dir, address, mode uint64) error {
	return c.create(dir, address, true, func(dir int, name string) error { return unix.Mkdirat(dir, name, uint32(mode)) })
}

func (c *call) mknod(dir, address, mode, device uint64) error {
	return c.create(dir, address, false, func(dir int, name string) error {
		return unix.Mknodat(dir, name, uint32(mode), int(device))
	})
}

func (c *call) symlink(targetAddress, dir, address uint64) error {
	target, err := c.text(targetAddress)
	if err != nil {
		return err
	}
	return c.create(dir, address, false, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) })
}

func (c *call) link(fromDir, fromAddress, dir, address, flags uint64) error {
	path, err := c.text(fromAddress)
	if err != nil {
		return err
	}
	var from place
	if path == "" && flags&unix.AT_EMPTY_PATH != 0 {
		from.dir, err = c.descriptor(fromDir)
	} else {
		from, err = c.walk(fromDir, path, flags&unix.AT_SYMLINK_FOLLOW != 0)
	}
	if err != nil {
		return err
	}
	handle, file, err := c.file(from)
	if err != nil {
		return err
	}
	if c.protects(file) {
		return unix.EXDEV
	}
	return c.create(dir, address, false, func(dir int, name string) error {
		return unix.Linkat(unix.AT_FDCWD, kernel.DescriptorPath(handle), dir, name, unix.AT_SYMLINK_FOLLOW)
	})
}

func (c *call) rename(fromDir, fromAddress, dir, address, flags uint64) error {
	from, err := c.locate(fromDir, fromAddress, false)
	if err != nil {
		return err
	}
	to, err := c.locate(dir, address, false)
	if err != nil {
		return err
	}
	if _, protected := c.protectedAt(from); protected {
		_, err := kernel.Examine(from.dir, from.name)
		return cmp.Or[error](err, errProtected)
	}
	return c.asCaller(func() error {
		rule, protected := c.protectedAt(to)
		if !protected {
			return unix.Renameat2(from.dir, from.name+from.slash, to.dir, to.name+to.slash, uint(uint32(flags)))
		}
		if _, err := kernel.Examine(to.dir, to.name); err == nil && flags == unix.RENAME_NOREPLACE {
			return unix.EEXIST
		}
		if flags&^unix.RENAME_NOREPLACE != 0 || !slices.Contains(c.config.Filtered, rule.path) {
			return errProtected
		}
		return c.offer(from, to, rule.path)
	})
}

// offer hands the launcher the content of a file that is being renamed onto a
// filtered one. The file itself is not moved: its maker may still have it open.
func (c *call) offer(from, to place, path string) error {
	handle, file, err := c.file(from)
	if err != nil {
		return err
	}
	if !file.Is(unix.S_IFREG) || unix.Faccessat(to.dir, ".", unix.W_OK, 0) != nil {
		return errProtected
	}
	if err := unix.Faccessat(from.dir, ".", unix.W_OK, 0); err != nil {
		return err // the source could not be removed afterwards
	}
	fd, err := reopen(handle, file, unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	source := os.NewFile(uintptr(fd), from.name)
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, MaxContent+1))
	if err != nil || len(content) > MaxContent {
		return cmp.Or[error](err, unix.EFBIG)
	}
	c.replacing.Lock()
	defer c.replacing.Unlock()
	if !c.config.Replace(path, content) {
		return errProtected
	}
	// The launcher may have made the file. This thread has no power to mount.
	healed := make(chan error)
	go func() { healed <- c.config.Heal() }()
	return errors.Join(<-healed, unix.Unlinkat(from.dir, from.name, 0))
}
