package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const (
	// watchDelay spares a short command the cost of closing an inotify instance.
	watchDelay = 30 * time.Millisecond
	// healEvery bounds how long a path stays bare where inotify is not to be had.
	healEvery = time.Second
	// healPause keeps a busy directory from keeping the keeper busy.
	healPause = 5 * time.Millisecond
)

// heal mounts over each protected path that exists and is bare. A mount needs
// something to stand on, and falls off when a program outside replaces the file,
// so this is repeated for as long as the run lasts.
func (v *view) heal() error {
	v.healing.Lock()
	defer v.healing.Unlock()
	var failures []error
	protect := func(path string, err error) {
		if err != nil && !errors.Is(err, unix.ENOENT) {
			failures = append(failures, fmt.Errorf("protect %s: %w", path, err))
		}
	}
	for _, path := range v.policy.Hidden {
		switch found, ok := kernel.Look(path); {
		case !ok || v.scratch[found.Device] || found.Is(unix.S_IFSOCK): // the guard sees to sockets
		case found.IsDir:
			protect(path, errors.Join(v.mountScratch(path, "mode=700"),
				setMount(unix.AT_FDCWD, path, 0, unix.MOUNT_ATTR_RDONLY)))
		default:
			protect(path, cover(v.empty(), path, unix.MOUNT_ATTR_RDONLY))
		}
	}
	for i, f := range v.policy.Filtered {
		if found, ok := kernel.Look(f.Path); ok && !found.IsMount && f.Copy != "" {
			protect(f.Path, cover(v.copyOf(i), f.Path, 0))
		}
	}
	for _, path := range v.protected {
		if found, ok := kernel.Look(path); ok && !found.Is(unix.S_IFSOCK) && (!found.IsMount || !v.holds(path)) {
			protect(path, cover(path, path, unix.MOUNT_ATTR_RDONLY))
		}
	}
	return errors.Join(failures...)
}

// holds reports whether the mount at path protects it.
func (v *view) holds(path string) bool {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var st unix.Statfs_t
	readOnly := unix.Fstatfs(fd, &st) == nil && st.Flags&unix.ST_RDONLY != 0
	return readOnly || v.policy.isCopy(path)
}

// watch heals whenever a name appears beside, or on the way to, a protected
// path. If it cannot, it ends the run rather than let it go on unprotected.
func (v *view) watch() {
	time.Sleep(watchDelay)
	events, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	dirs := map[string]bool{}
	for _, path := range slices.Concat(v.policy.Hidden, v.protected) {
		dirs[filepath.Dir(path)] = true
	}
	buffer := make([]byte, 64<<10)
	for {
		for dir := range dirs {
			for ; events >= 0; dir = filepath.Dir(dir) {
				if _, err := unix.InotifyAddWatch(events, dir, unix.IN_CREATE|unix.IN_MOVED_TO); !errors.Is(err, unix.ENOENT) {
					break
				}
			}
		}
		if err := v.heal(); err != nil {
			fmt.Fprintln(os.Stderr, "agentctl: the sandbox failed:", err)
			os.Exit(1)
		}
		time.Sleep(healPause)
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events), Events: unix.POLLIN}}, int(healEvery.Milliseconds()))
		_, _ = unix.Read(events, buffer)
	}
}
