package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// stubs is where the files that nobody can read are mounted: "blank", and one for
// each of the policy's stubs, by its index.
func (v *view) stubs() string { return v.own + "/.stubs" }

// makeStubs returns the tree of those files, detached. Unless sealed is set, root can
// read them, and finds nothing in them.
func makeStubs(stubs []Stub, bench string, sealed bool) (tree int, err error) {
	dir, empty := bench+"/stubs", bench+"/empty"
	err = errors.Join(os.MkdirAll(dir, 0o755), os.Mkdir(empty, 0o755), unix.Mknod(dir+"/blank", unix.S_IFREG, 0))
	for i, stub := range stubs {
		if err != nil || stub.Dir {
			continue
		}
		file, mode := dir+"/"+strconv.Itoa(i), uint32(unix.S_IFREG)
		if stub.Executable {
			mode |= unix.S_IXUSR
		}
		err = errors.Join(unix.Mknod(file, mode, 0), os.Truncate(file, stub.Size),
			os.Chtimes(file, stub.Modified, stub.Modified))
	}
	if err != nil {
		return -1, err
	}
	// Root reads a file whatever its mode, but an overlay reads with the capabilities
	// of the thread that made it.
	if os.Geteuid() == 0 && sealed {
		err = onOwnThread(func() (err error) {
			const kept = 1 << unix.CAP_SYS_ADMIN
			sets := [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
			if err = unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err == nil {
				tree, err = overlay([]string{dir, empty}, "")
			}
			return err
		})
		return tree, err
	}
	handle, err := unix.Open(dir, pathOnly, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	return cloneAt(handle, unix.MOUNT_ATTR_RDONLY)
}

// mountStub mounts the policy's stub of that index, unless it has no place to stand.
func (v *view) mountStub(i int, stub Stub) error {
	point, err := v.mountPoint(stub.Path, stub.Dir)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(point)
	if !stub.Dir {
		return cover(v.stubs()+"/"+strconv.Itoa(i), stub.Path, unix.MOUNT_ATTR_RDONLY)
	}
	if id, _ := kernel.Identify(point, ""); v.frames[id.Device].path != "" {
		return nil
	}
	return v.emptyDirectory(point, stub.Path)
}

func (v *view) emptyDirectory(point int, path string) error {
	top, err := v.mountFrame(point, path)
	if err == nil {
		unix.Close(top)
	}
	return err
}

// hide covers what is at path, if that is the user's and bare.
func (v *view) hide(path string) error {
	point, err := openPath(path)
	if err != nil {
		return nil // nothing is there, or a link is, which leads only within the view
	}
	defer unix.Close(point)
	found, err := kernel.Examine(point, "")
	switch {
	case err != nil:
		return err
	case v.inMemory(found.Device), found.Is(unix.S_IFLNK):
		return nil
	case found.IsMount && found.Mode&0o666 == 0: // a stub
		return nil
	case found.Is(unix.S_IFSOCK): // the guard sees to sockets
		return nil
	case found.IsDir:
		return v.emptyDirectory(point, path)
	}
	blank := "/blank"
	if i := slices.IndexFunc(v.policy.Load().Stubs, func(s Stub) bool { return s.Path == path && !s.Dir }); i >= 0 {
		blank = "/" + strconv.Itoa(i)
	}
	return cover(v.stubs()+blank, path, unix.MOUNT_ATTR_RDONLY)
}

const (
	// watchDelay spares a short command the cost of closing an inotify instance.
	watchDelay = 30 * time.Millisecond
	// hideEvery bounds how long a path stays bare where inotify is not to be had.
	hideEvery = time.Second
	// hidePause keeps a busy directory from keeping the keeper busy.
	hidePause = 5 * time.Millisecond
)

// bare returns the hidden paths that a mount must cover. One in a layer is masked instead.
func (p *Policy) bare() []string {
	return slices.DeleteFunc(slices.Clone(p.Hidden), func(path string) bool {
		return p.Sight(filepath.Dir(path)) == Layered
	})
}

// keepHidden covers a hidden path whenever it appears. A mount needs something to stand on,
// and falls off when a program outside replaces the file. If that fails it ends the run,
// rather than let it go on unprotected.
func (v *view) keepHidden() {
	time.Sleep(watchDelay)
	events, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	buffer := make([]byte, 64<<10)
	for {
		v.mu.Lock()
		for _, path := range v.policy.Load().bare() {
			for dir := filepath.Dir(path); events >= 0; dir = filepath.Dir(dir) {
				if _, err := unix.InotifyAddWatch(events, dir, unix.IN_CREATE|unix.IN_MOVED_TO); !errors.Is(err, unix.ENOENT) {
					break
				}
			}
			if err := v.hide(path); err != nil && !errors.Is(err, unix.ENOENT) {
				fmt.Fprintf(os.Stderr, "agentctl: the sandbox failed: hide %s: %v\n", path, err)
				os.Exit(1)
			}
		}
		v.mu.Unlock()
		time.Sleep(hidePause)
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events), Events: unix.POLLIN}}, int(hideEvery.Milliseconds()))
		_, _ = unix.Read(events, buffer)
	}
}
