package guard

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const (
	maxLinks = 40 // as in the kernel
	procRoot = 1  // the inode of a proc file system's top directory
	pathOnly = unix.O_PATH | unix.O_CLOEXEC
	// currentDirectory is AT_FDCWD, as it arrives in a register.
	currentDirectory = ^uint64(-unix.AT_FDCWD - 1)
)

// A place is a name in a directory. With no name it is the file dir itself,
// which was reached by a descriptor.
type place struct {
	dir   int
	name  string
	slash string // "/" if the path ended in one
}

// closed returns the error of looking for any name in the place's directory, which the kernel puts first.
func (p place) closed() error {
	_, err := kernel.Examine(p.dir, ".")
	return err
}

func (p place) isDots() bool { return p.name == "." || p.name == ".." }

// locate resolves a path in the caller's memory as the caller's kernel would, up to its last name.
func (c *call) locate(dir, address uint64) (place, error) {
	path, err := c.text(address)
	if err != nil {
		return place{}, err
	}
	return c.walk(dir, path, stay)
}

// locateFile returns a handle on the file at a path in the caller's memory. It minds
// AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
func (c *call) locateFile(dir, address, flags uint64) (int, kernel.Facts, error) {
	path, err := c.text(address)
	var p place
	switch {
	case err != nil:
	case path == "" && flags&unix.AT_EMPTY_PATH != 0:
		p.dir, err = c.start(dir)
		c.aim = p
	default:
		p, err = c.walk(dir, path, lastLink{bare: flags&unix.AT_SYMLINK_NOFOLLOW == 0, withSlash: true})
	}
	if err != nil {
		return -1, kernel.Facts{}, err
	}
	return c.file(p)
}

// start returns the directory from which a relative path is followed.
func (c *call) start(dir uint64) (int, error) {
	if int32(dir) == unix.AT_FDCWD {
		return c.hold(unix.Openat(c.proc, "cwd", pathOnly, 0))
	}
	return c.descriptor(dir)
}

// A lastLink says when a link at the end of a path is followed.
type lastLink struct{ bare, withSlash bool }

var follow, stay = lastLink{true, true}, lastLink{}

// walk resolves a path up to its last name, or through it.
func (c *call) walk(dir uint64, path string, link lastLink) (place, error) {
	w := walker{call: c}
	var err error
	switch {
	case path == "":
		err = unix.ENOENT
	case path[0] == '/':
		err = w.toRoot()
	default:
		w.at, err = c.start(dir)
	}
	for err == nil {
		path = strings.TrimLeft(w.leap(path), "/")
		name, rest, slashed := strings.Cut(path, "/")
		here := place{dir: w.at, name: cmp.Or(name, ".")}
		if slashed {
			here.slash = "/"
		}
		last := strings.Trim(rest, "/") == ""
		follows := (slashed && link.withSlash) || (!slashed && link.bare)
		if last && (!follows || !here.leadsOn()) {
			c.aim = here
			return here, nil
		}
		c.aim = place{dir: w.at, name: path}
		var target string
		target, err = w.step(name)
		switch {
		case target != "":
			path = target + here.slash + rest
			w.leapt = false
		case last:
			c.aim = place{dir: w.at, slash: here.slash}
			return c.aim, err
		default:
			path = rest
		}
	}
	return place{}, err
}

func (p place) leadsOn() bool {
	found, err := kernel.Examine(p.dir, p.name)
	return p.name == ".." || (err == nil && found.Is(unix.S_IFLNK))
}

// A walker goes down a path one name at a time. Left to the kernel, an absolute
// link would lead to the keeper's root, and /proc/self to the keeper.
type walker struct {
	*call
	at    int
	links int
	// inProcess is set below the /proc directory of a process of the command's.
	inProcess bool
	// leapt is set once leap has tried the path that is left.
	leapt bool
}

func (w *walker) toRoot() (err error) {
	w.at, err = w.hold(unix.Openat(w.proc, "root", pathOnly, 0))
	w.inProcess = false
	return err
}

// leap crosses all of a path's directories at once, if none is a link or above
// the start, and returns what is left.
func (w *walker) leap(path string) string {
	path = strings.TrimLeft(path, "/")
	end := strings.LastIndexByte(strings.TrimRight(path, "/"), '/')
	if end < 0 || w.leapt || w.inProcess || strings.HasPrefix(path, "proc/") {
		return path
	}
	w.leapt = true
	how := unix.OpenHow{Flags: pathOnly | unix.O_DIRECTORY, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	dir, err := w.hold(unix.Openat2(w.at, path[:end], &how))
	if err != nil {
		return path
	}
	w.at = dir
	return path[end:]
}

// step enters name. If that is an ordinary link it returns its text instead.
func (w *walker) step(name string) (target string, err error) {
	if name == ".." {
		return "", w.stepUp()
	}
	next, err := w.hold(unix.Openat(w.at, name, pathOnly|unix.O_NOFOLLOW, 0))
	if err != nil {
		return "", err
	}
	found, err := kernel.Examine(next, "")
	if err != nil {
		return "", err
	}
	if kernel.IsAnonymous(found.Device) && kernel.OnFileSystem(w.at, unix.PROC_SUPER_MAGIC) {
		if entered, err := w.stepInProc(name, found); entered || err != nil {
			return "", err
		}
	}
	if !found.Is(unix.S_IFLNK) {
		w.at = next
		w.inProcess = w.inProcess && !found.IsMount
		return "", nil
	}
	w.links++
	if w.links > maxLinks {
		return "", unix.ELOOP
	}
	n, err := unix.Readlinkat(next, "", w.buffer)
	if err != nil {
		return "", err
	}
	target = string(w.buffer[:n])
	if strings.HasPrefix(target, "/") {
		err = w.toRoot()
	}
	return target, err
}

// stepUp stays at the caller's root, which may be one that it chose with chroot.
func (w *walker) stepUp() error {
	w.inProcess = false
	var here, root unix.Statx_t
	err := errors.Join(unix.Statx(w.at, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_MNT_ID, &here),
		unix.Statx(w.proc, "root", 0, unix.STATX_INO|unix.STATX_MNT_ID, &root))
	if err == nil && (here.Ino != root.Ino || here.Mnt_id != root.Mnt_id) {
		w.at, err = w.hold(unix.Openat(w.at, "..", pathOnly, 0))
	}
	return err
}

// stepInProc handles /proc's links, which jump to an open file. The keeper follows
// only those of the command's processes in its own /proc, on which the command
// cannot mount. Any other might lead to the keeper's files, and is left to a deputy.
func (w *walker) stepInProc(name string, found kernel.Facts) (entered bool, err error) {
	enter := func(path string) (bool, error) {
		w.at, err = w.hold(unix.Open(path, pathOnly, 0))
		w.inProcess = true
		return true, err
	}
	here, err := kernel.Identify(w.at, "")
	if err != nil {
		return false, err
	}
	pid, notNumber := strconv.Atoi(name)
	switch {
	case here.Inode != procRoot && !found.Is(unix.S_IFLNK):
		return false, nil
	case here.Inode != procRoot && !w.inProcess:
		w.at, err = w.openAsCaller(w.at, name, pathOnly)
		return true, err
	case here.Inode != procRoot:
		w.at, err = w.hold(unix.Openat(w.at, name, pathOnly, 0))
		w.inProcess = false
		return true, err
	case name == "self":
		return enter(kernel.ProcPath(w.process, ""))
	case name == "thread-self":
		return enter(kernel.ProcPath(w.process, "task/"+strconv.Itoa(w.thread)))
	case notNumber == nil:
		ours, _ := kernel.Look("/proc")
		if _, isKeeper := kernel.Look(kernel.ProcPath(pid, "task/1")); !isKeeper && ours.FileID == here {
			return enter(kernel.ProcPath(pid, ""))
		}
	}
	return false, nil
}

// file returns a handle on what is at p, without following a link.
func (c *call) file(p place) (fd int, facts kernel.Facts, err error) {
	fd = p.dir
	if p.name != "" {
		if fd, err = c.hold(unix.Openat(p.dir, p.name, pathOnly|unix.O_NOFOLLOW, 0)); err != nil {
			return -1, facts, err
		}
		if c.lookedUp == nil {
			c.lookedUp = map[int]place{}
		}
		c.lookedUp[fd] = p
	}
	facts, err = kernel.Examine(fd, "")
	if err == nil && p.slash != "" && !facts.IsDir {
		err = unix.ENOTDIR
	}
	return fd, facts, err
}
