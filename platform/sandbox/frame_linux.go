package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/internal/kernel"
)

// A frame is a file system in memory that holds only the way to what is shown. The
// command cannot write it, so a file that would vanish there is refused.
type frame struct {
	path string
	// writable is the keeper's own way in. Once the view is sealed, it is mounted nowhere.
	writable int
}

// makeFrame turns the file system that is mounted at path into a frame.
func (v *view) makeFrame(tree int, path string) error {
	id, err := kernel.Identify(tree, "")
	if err != nil {
		return err
	}
	top, err := unix.FcntlInt(uintptr(tree), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	v.frames[id.Device] = frame{path, top}
	if v.sealed {
		return v.sealFrame(id.Device)
	}
	return nil
}

// sealFrame makes a frame read-only for all but the keeper.
func (v *view) sealFrame(device uint64) error {
	f := v.frames[device]
	defer unix.Close(f.writable)
	writable, err := unix.OpenTree(f.writable, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return err
	}
	v.frames[device] = frame{f.path, writable}
	return setMount(f.writable, "", unix.AT_EMPTY_PATH, unix.MOUNT_ATTR_RDONLY)
}

// mountFrame mounts a new frame on point, whose path that is, and returns its top.
func (v *view) mountFrame(point int, path string) (int, error) {
	tree, err := v.newScratch("755")
	if err != nil {
		return -1, err
	}
	err = moveOnto(tree, point)
	if err == nil {
		err = v.makeFrame(tree, path)
	}
	if err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

// maker says how the keeper can make path, whose directory is dir: the arguments for
// a call such as mkdirat. It makes nothing among the user's own files.
func (v *view) maker(dir int, path string) (at int, name string, err error) {
	id, err := kernel.Identify(dir, "")
	f, inFrame := v.frames[id.Device]
	sight := v.policy.Load().Sight(filepath.Dir(path))
	switch {
	case err != nil:
		return -1, "", err
	case inFrame:
		return f.writable, strings.TrimLeft(strings.TrimPrefix(path, f.path), "/"), nil
	case sight == Absent, sight == Own, sight == Layered:
		return dir, filepath.Base(path), nil
	}
	return -1, "", unix.ENOENT
}

// mountPoint returns a handle on a directory or a file at path, which it makes if need
// be. It follows no link: an earlier run may have left one in a kept directory.
func (v *view) mountPoint(path string, isDir bool) (int, error) {
	if point, err := openPath(path); err == nil {
		if found, err := kernel.Examine(point, ""); err == nil && found.IsDir == isDir && !found.Is(unix.S_IFLNK) {
			return point, nil
		}
		unix.Close(point)
	}
	dir, err := v.wayTo(path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	at, name, err := v.maker(dir, path)
	if err != nil {
		return -1, err
	}
	if found, err := kernel.Examine(at, name); err == nil && (found.IsDir != isDir || found.Is(unix.S_IFLNK)) {
		remove(at, name)
	}
	if isDir {
		err = unix.Mkdirat(at, name, 0o755)
	} else {
		err = unix.Mknodat(at, name, unix.S_IFREG, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) { // another run may be making it too
		return -1, err
	}
	return unix.Openat(dir, filepath.Base(path), pathOnly|unix.O_NOFOLLOW, 0)
}

// remove removes a file or an empty directory, if it can.
func remove(dir int, name string) {
	if unix.Unlinkat(dir, name, 0) != nil {
		_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
}

// wayTo returns a handle on path's directory, which it makes if need be.
func (v *view) wayTo(path string) (int, error) {
	parent := filepath.Dir(path)
	dir, err := v.mountPoint(parent, true)
	if err != nil || !v.needsFrame(dir, parent) {
		return dir, err
	}
	defer unix.Close(dir)
	return v.mountFrame(dir, parent)
}

// needsFrame reports whether a directory exists only to hold what is shown, and yet
// could be written.
func (v *view) needsFrame(dir int, path string) bool {
	found, _ := kernel.Examine(dir, "")
	if _, isFrame := v.frames[found.Device]; isFrame || found.IsMount {
		return false
	}
	p := v.policy.Load()
	switch {
	case p.Sight(path) == Absent: // in a home, under a name without a dot
		return true
	case v.sealed: // the command may have files of its own there by now
		return false
	case dirs.Within("/run", path): // programs make their own files beside a socket
		return false
	}
	return v.inMemory(found.Device)
}

// link makes a symbolic link, unless the real one is in sight.
func (v *view) link(target, path string) error {
	if now, _ := os.Readlink(path); now == target {
		return nil
	}
	dir, err := v.wayTo(path)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	at, name, err := v.maker(dir, path)
	if err != nil {
		return nil // the user has changed it since the policy was made
	}
	_ = unix.Unlinkat(at, name, 0)
	if err := unix.Symlinkat(target, at, name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil // a directory of the run's own is there
}
