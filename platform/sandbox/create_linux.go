package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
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
	var fd int
	err = c.asCaller(func() error {
		for {
			fd, err = c.openOrCreate(p, flags|unix.O_NOCTTY|unix.O_CLOEXEC, uint32(mode))
			if !errors.Is(err, unix.EINTR) && (!errors.Is(err, unix.EEXIST) || flags&unix.O_EXCL != 0) {
				return err
			}
		}
	})
	if err == nil {
		c.result, err = c.give(fd, flags&unix.O_CLOEXEC != 0)
	}
	return err
}

func (c *call) openOrCreate(p place, flags int, mode uint32) (int, error) {
	handle, file, err := c.file(p)
	switch {
	case errors.Is(err, unix.ENOENT):
		if _, guarded := c.guardedAt(p); guarded && c.isBubblewrap() {
			return c.makeMountPoint(p)
		} else if guarded {
			return -1, errProtected
		}
		return unix.Openat(p.dir, p.name, flags|unix.O_EXCL, mode)
	case err != nil:
		return -1, err
	case flags&unix.O_EXCL != 0:
		return -1, unix.EEXIST
	case file.isDir:
		return -1, unix.EISDIR
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY && c.protects(file):
		return -1, errProtected
	case file.is(unix.S_IFCHR) && file.special == unix.Mkdev(5, 0):
		return c.openTerminal(handle, flags)
	}
	return reopen(handle, file, flags)
}

// reopen opens the file that a handle names. The private files of /proc are
// refused, since the keeper could open its own memory.
func reopen(handle int, file fileFacts, flags int) (int, error) {
	if file.mode&0o044 == 0 && onFileSystem(handle, unix.PROC_SUPER_MAGIC) {
		return -1, unix.EACCES
	}
	return unix.Open(descriptorPath(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW), 0)
}

// openTerminal opens what /dev/tty means to the caller.
func (c *call) openTerminal(handle, flags int) (int, error) {
	const firstPseudoMajor = 136
	theirs := terminalOf(c.thread)
	if theirs == 0 {
		return -1, unix.ENXIO
	}
	if c.status.number("NSsid", 0, 10) != 0 && unix.Major(theirs) >= firstPseudoMajor { // a session that began inside
		p, err := c.walk(0, "/dev/pts/"+strconv.Itoa(int(unix.Minor(theirs))), false)
		if err != nil {
			return -1, err
		}
		var file fileFacts
		if handle, file, err = c.file(p); err != nil || !file.is(unix.S_IFCHR) {
			return -1, unix.ENXIO
		}
	}
	return unix.Open(descriptorPath(handle), flags&^(unix.O_CREAT|unix.O_NOFOLLOW), 0)
}

func terminalOf(pid int) uint64 {
	data, _ := os.ReadFile(procPath(pid, "stat"))
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) < 5 {
		return 0
	}
	number, _ := strconv.ParseUint(fields[4], 10, 64)
	return number
}

// create makes a new name with one call, unless the name is guarded.
func (c *call) create(dir, address uint64, directory bool, with func(dir int, name string) error) error {
	p, err := c.locate(dir, address, false)
	if err != nil {
		return err
	}
	if rule, guarded := c.guardedAt(p); guarded && (!directory || !rule.onTheWay) {
		if _, err := examine(p.dir, p.name); err == nil {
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
	return c.create(dir, address, false, func(dir int, name string) error { return unix.Mknodat(dir, name, uint32(mode), int(device)) })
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
		return unix.Linkat(unix.AT_FDCWD, descriptorPath(handle), dir, name, unix.AT_SYMLINK_FOLLOW)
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
	if _, guarded := c.guardedAt(from); guarded {
		_, err := examine(from.dir, from.name)
		return cmp.Or[error](err, errProtected)
	}
	return c.asCaller(func() error {
		rule, guarded := c.guardedAt(to)
		if !guarded {
			return unix.Renameat2(from.dir, from.name+from.slash, to.dir, to.name+to.slash, uint(uint32(flags)))
		}
		if _, err := examine(to.dir, to.name); err == nil && flags == unix.RENAME_NOREPLACE {
			return unix.EEXIST
		}
		if flags&^unix.RENAME_NOREPLACE != 0 || !slices.Contains(c.view.policy.filteredPaths(), rule.path) {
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
	if !file.is(unix.S_IFREG) || unix.Faccessat(to.dir, ".", unix.W_OK, 0) != nil {
		return errProtected
	}
	fd, err := reopen(handle, file, unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	source := os.NewFile(uintptr(fd), from.name)
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, MaxFiltered+1))
	if err != nil || len(content) > MaxFiltered {
		return cmp.Or[error](err, unix.EFBIG)
	}
	c.replacing.Lock()
	defer c.replacing.Unlock()
	if !c.replace(path, content) {
		return errProtected
	}
	// The launcher may have made the file. This thread has no power to mount.
	healed := make(chan error)
	go func() { healed <- c.view.heal() }()
	return errors.Join(<-healed, unix.Unlinkat(from.dir, from.name, 0))
}
