package guard

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const (
	maxAttribute = 64 << 10 // bytes in an extended attribute
	// accessList is the extended attribute that sets a file's mode as well.
	accessList = "system.posix_acl_access"
)

// name makes or removes a name with one system call.
func (c *call) name(e edit, dir, address uint64, with func(dir int, name string) error) (err error) {
	if e.at, err = c.locate(dir, address); err != nil {
		return err
	}
	e.do = func() error { return with(e.at.dir, e.at.name+e.at.slash) }
	return c.commit(&e)
}

func (c *call) mkdir(dir, address, mode uint64) error {
	e := edit{op: Mkdir, mode: unix.S_IFDIR | uint32(mode)&^uint32(c.umask)&0o7777}
	return c.name(e, dir, address, func(dir int, name string) error { return unix.Mkdirat(dir, name, uint32(mode)) })
}

func (c *call) mknod(dir, address, mode, device uint64) error {
	e := edit{op: Mknod, mode: uint32(uint16(mode)) &^ uint32(c.umask)}
	if e.mode&unix.S_IFMT == 0 || e.mode&unix.S_IFMT == unix.S_IFREG {
		e.op, e.mode = Write, e.mode|unix.S_IFREG
	}
	return c.name(e, dir, address, func(dir int, name string) error {
		return unix.Mknodat(dir, name, uint32(mode), int(device))
	})
}

func (c *call) symlink(targetAddress, dir, address uint64) error {
	target, err := c.text(targetAddress)
	if err != nil || target == "" {
		return cmp.Or[error](err, unix.ENOENT)
	}
	e := edit{op: Symlink, target: target, mode: unix.S_IFLNK | 0o777}
	return c.name(e, dir, address, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) })
}

func (c *call) remove(dir, address, flags uint64) error {
	if uint32(flags)&^unix.AT_REMOVEDIR != 0 {
		return unix.EINVAL
	}
	return c.name(edit{op: Remove}, dir, address, func(dir int, name string) error {
		return unix.Unlinkat(dir, name, int(uint32(flags)))
	})
}

func (c *call) link(fromDir, fromAddress, dir, address, flags uint64) error {
	if uint32(flags)&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		flags |= unix.AT_SYMLINK_NOFOLLOW
	}
	handle, file, err := c.locateFile(fromDir, fromAddress, flags)
	if err != nil {
		return err
	}
	at, err := c.locate(dir, address)
	if err != nil {
		return err
	}
	return c.commit(&edit{op: Link, at: at, from: place{dir: handle}, do: func() error {
		err := unix.Linkat(c.descriptors, strconv.Itoa(handle), at.dir, at.name+at.slash, unix.AT_SYMLINK_FOLLOW)
		if err == nil && file.Links == 0 { // the descriptor goes on showing no name
			if len(c.linked) >= maxAliases {
				clear(c.linked)
			}
			now, _ := c.survey(at)
			c.linked[file.FileID] = now.Path
		}
		return err
	}})
}

func (c *call) rename(fromDir, fromAddress, dir, address, flagBits uint64) error {
	flags := uint(uint32(flagBits))
	if flags != 0 && flags != unix.RENAME_NOREPLACE && flags != unix.RENAME_EXCHANGE {
		return unix.EINVAL // as on a file system without whiteouts
	}
	from, err := c.locate(fromDir, fromAddress)
	if err != nil {
		return err
	}
	to, err := c.locate(dir, address)
	if err != nil {
		return cmp.Or(from.closed(), err)
	}
	return c.commit(&edit{op: Rename, at: to, from: from, flags: flags, do: func() error {
		return unix.Renameat2(from.dir, from.name+from.slash, to.dir, to.name+to.slash, flags)
	}})
}

// A subject is the file that a call names, by a path or a descriptor.
type subject struct {
	fd   int
	file kernel.Facts
	err  error
	// opened says that fd is the caller's own descriptor, and not a mere handle.
	opened bool
}

func (c *call) byPath(dir, address, flags uint64) (s subject) {
	if uint32(flags)&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return subject{err: unix.EINVAL}
	}
	s.fd, s.file, s.err = c.locateFile(dir, address, flags)
	return s
}

func (c *call) byDescriptor(number uint64) (s subject) {
	s.fd, s.err = c.descriptor(number)
	if s.err != nil {
		return s
	}
	if flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0); flags&unix.O_PATH != 0 {
		return subject{err: unix.EBADF}
	}
	c.aim, s.opened = place{dir: s.fd}, true
	s.file, s.err = kernel.Examine(s.fd, "")
	return s
}

// alter changes a file's mode.
func (c *call) alter(s subject, mode uint32, do func() error) error {
	if c.given(s.file) {
		return do()
	}
	return c.commit(&edit{op: Chmod, at: place{dir: s.fd}, mode: uint32(s.file.Mode)&unix.S_IFMT | mode&0o7777, do: do})
}

func (c *call) chmod(s subject, mode uint64) error {
	if s.err != nil || s.file.Is(unix.S_IFLNK) {
		return cmp.Or[error](s.err, unix.EOPNOTSUPP)
	}
	return c.alter(s, uint32(mode), func() error {
		if s.opened {
			return unix.Fchmod(s.fd, uint32(mode))
		}
		return unix.Fchmodat(c.descriptors, strconv.Itoa(s.fd), uint32(mode), 0)
	})
}

func (c *call) setAttribute(s subject, nameAddress, valueAddress, size, flags uint64) error {
	name, err := c.text(nameAddress)
	if err := cmp.Or(s.err, err); err != nil {
		return err
	}
	if size > maxAttribute {
		return unix.E2BIG
	}
	value, err := c.memory(valueAddress, int(size))
	if err != nil {
		return err
	}
	set := func() error { return unix.Setxattr(kernel.DescriptorPath(s.fd), name, value, int(int32(flags))) }
	if name != accessList {
		return set()
	}
	return c.alter(s, uint32(s.file.Mode)|0o777, set) // judged as the most that a list can allow
}

// chown fails as it would outside for an owner that has no id in the caller's
// namespace, where the kernel would call the id invalid.
func (c *call) chown(s subject, uid, gid uint64) error {
	const unchanged = 1<<32 - 1
	_, knownUser := c.ids("uid_map").from(theirs, uint32(uid))
	_, knownGroup := c.ids("gid_map").from(theirs, uint32(gid))
	switch {
	case s.err != nil || capabilities(c.state, "CapEff")&(1<<unix.CAP_CHOWN) != 0:
		c.aim = place{}
		return errProceed
	case !knownUser && uint32(uid) != unchanged, !knownGroup && uint32(gid) != unchanged:
		return unix.EPERM
	}
	return errProceed
}
