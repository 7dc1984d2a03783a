package guard

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/internal/kernel"
)

// errUnplaced refuses a change to a file that the sandbox has no path for, and so
// can neither judge nor save. The saved copy of a deleted file is one.
var errUnplaced = errors.Join(unix.EACCES)

// maxAliases bounds what is remembered of other namespaces' mounts.
const maxAliases = 4096

// A mountID is not reused unless both of its numbers are.
type mountID struct{ mount, device uint64 }

// An alias says that a mount of another namespace shows at seen what the sandbox
// has at real, or is a file system in memory that the command made for itself.
type alias struct {
	seen, real string
	private    bool
}

func (a alias) resolve(seen string) string {
	if a.private {
		return ""
	}
	return filepath.Join("/", a.real, strings.TrimPrefix(seen, a.seen))
}

// realPath returns the path at which the sandbox shows the file that fd holds, and
// whether fd is on the sandbox's own mount. The path is empty if changes to the file
// cannot outlast the run. The tree must be locked.
func (c *call) realPath(fd int, file kernel.Facts) (path string, direct bool, err error) {
	n, err := unix.Readlinkat(c.descriptors, strconv.Itoa(fd), c.buffer)
	if errors.Is(err, unix.ENAMETOOLONG) {
		return c.longPath(fd, file)
	} else if err != nil {
		return "", false, err
	}
	seen := string(c.buffer[:n])
	if there, ok := kernel.Look(seen); ok && there.FileID == file.FileID && there.Mount == file.Mount {
		return seen, true, nil
	}
	if file.Links == 0 || !strings.HasPrefix(seen, "/") {
		return "", false, nil
	}
	// A directory above may be closed to the caller, who is inside it all the same.
	defer c.become(c.as) //nolint:errcheck // if it fails, so does the next change of identity
	if err := c.become(c.empowered()); err != nil {
		return "", false, err
	}
	id := mountID{file.Mount, file.Device}
	known := c.aliases[id]
	if known.private {
		return "", false, nil
	}
	for _, path := range []string{known.resolve(seen), seen, c.linked[file.FileID]} {
		if shows(path, file) {
			return path, false, nil
		}
	}
	found, err := c.findAlias(fd, seen, file)
	if err != nil {
		return "", false, err
	}
	if len(c.aliases) >= maxAliases {
		clear(c.aliases)
	}
	c.aliases[id] = found
	return found.resolve(seen), false, nil
}

// longPath is realPath for a path that is too long for the kernel to tell. It climbs
// a level, as far as the call's own look-ups or the directories' entries show the way.
func (c *call) longPath(fd int, file kernel.Facts) (path string, direct bool, err error) {
	up := c.lookedUp[fd]
	if file.IsDir {
		if up.dir, err = c.hold(unix.Openat(fd, "..", pathOnly, 0)); err != nil {
			return "", false, err
		}
		up.name = entryFor(up.dir, file.FileID)
	}
	there, missing := kernel.Examine(up.dir, up.name)
	if up.name == "" || missing != nil || there.FileID != file.FileID || file.IsMount {
		return "", false, unix.ENAMETOOLONG
	}
	parent, err := kernel.Examine(up.dir, "")
	if err == nil {
		path, direct, err = c.realPath(up.dir, parent)
	}
	if path != "" {
		path += "/" + up.name
	}
	return path, direct, err
}

// entryFor returns a file's name in a directory, or "".
func entryFor(dir int, file kernel.FileID) string {
	entries, _ := os.ReadDir(kernel.DescriptorPath(dir))
	for _, entry := range entries {
		if id, _ := kernel.Identify(dir, entry.Name()); entry.IsDir() && id == file {
			return entry.Name()
		}
	}
	return ""
}

// empowered is the keeper's identity, with leave to read whatever the user owns.
func (g *Guard) empowered() identity {
	id := g.own
	id.powers = g.powers & filePowers
	return id
}

// shows reports whether path is a plain way to file.
func shows(path string, file kernel.Facts) bool {
	how := unix.OpenHow{Flags: pathOnly | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	id, err := kernel.Identify(fd, "")
	return err == nil && id == file.FileID
}

// findAlias tries each end of the seen path below each place where the sandbox
// could have the top of the file's mount. The mount tables only say where to look.
func (c *call) findAlias(fd int, seen string, file kernel.Facts) (alias, error) {
	ours, err := kernel.ReadMounts("/proc/self/mountinfo")
	if err != nil {
		return alias{}, err
	}
	theirs, _ := kernel.ReadMounts(kernel.ProcPath(c.thread, "mountinfo"))
	row := slices.IndexFunc(theirs, func(m kernel.Mount) bool { return m.ID == strconv.FormatUint(file.Mount, 10) })
	shared := slices.ContainsFunc(ours, func(m kernel.Mount) bool { return m.Device == file.Device })
	inMemory := kernel.OnFileSystem(fd, unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.DEVPTS_SUPER_MAGIC, mqueueMagic)
	if row >= 0 && inMemory && !shared {
		return alias{private: true}, nil
	}
	// Of two paths to one file, the writable one is the one that rules are about.
	slices.SortStableFunc(ours, func(a, b kernel.Mount) int { return cmp.Compare(rank(a), rank(b)) })
	for _, m := range ours {
		top := m.Path
		if row >= 0 {
			if m.Device != theirs[row].Device || !dirs.Within(m.Root, theirs[row].Root) {
				continue
			}
			top = filepath.Join(m.Path, strings.TrimPrefix(theirs[row].Root, m.Root))
		}
		for end := range len(seen) + 1 {
			found := alias{seen: seen[:end], real: top}
			if (end == len(seen) || seen[end] == '/') && shows(found.resolve(seen), file) {
				return found, nil
			}
		}
	}
	return alias{}, errUnplaced
}

const mqueueMagic = 0x19800202

func rank(m kernel.Mount) int {
	if m.ReadOnly {
		return 1
	}
	return 0
}
