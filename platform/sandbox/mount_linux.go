package sandbox

import (
	"errors"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

const pathOnly = unix.O_PATH | unix.O_CLOEXEC

// onOwnThread calls f on a thread that ends with it, and so may change its namespace
// or its capabilities.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			result <- err
			return
		}
		result <- f()
	}()
	return <-result
}

func setMount(dir int, path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attributes})
}

// openPath takes a handle on what is at path, which may itself be a link. A link on
// the way is an error: the policy has none, so something has been swapped.
func openPath(path string) (int, error) {
	how := unix.OpenHow{Flags: pathOnly | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_SYMLINKS}
	handle, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if errors.Is(err, unix.ENOSYS) { // in a run, where no link leads to more than that run has
		return unix.Open(path, int(how.Flags), 0)
	}
	return handle, err
}

// cloneTree returns a detached copy of the mounts at source.
func cloneTree(source string, attributes uint64) (int, error) {
	handle, err := openPath(source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	return cloneAt(handle, attributes)
}

func cloneAt(handle int, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(handle, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return -1, err
	}
	// A slave passes nothing back to the mounts that it was copied from.
	attr := unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID, Propagation: unix.MS_SLAVE}
	if err := unix.MountSetattr(tree, "", whole, &attr); err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

// cover mounts source over path, which exists. Neither is followed if it is a link.
func cover(source, path string, attributes uint64) error {
	tree, err := cloneTree(source, 0)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	// Not recursive: a writable path below this one stays writable.
	if err := setMount(tree, "", unix.AT_EMPTY_PATH, attributes); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// newMount returns a new file system, detached. An option is NAME or NAME=VALUE.
func newMount(kind string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	for _, option := range append(options, "source="+kernel.MountSource) {
		if name, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(context, name, value)
		} else {
			err = unix.FsconfigSetFlag(context, name)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes|unix.MOUNT_ATTR_NOSUID)
}

// newScratch returns a file system in memory, detached.
func (v *view) newScratch(mode string) (int, error) {
	tree, err := newMount("tmpfs", unix.MOUNT_ATTR_NODEV, "mode="+mode)
	if err != nil {
		return -1, err
	}
	id, err := kernel.Identify(tree, "")
	v.made.Store(id.Device, true)
	return tree, err
}

func (v *view) mountScratch(path, mode string) error {
	tree, err := v.newScratch(mode)
	if err != nil {
		return err
	}
	return v.attach(tree, path)
}

// attach mounts a detached tree at path, which it makes if need be, and closes it.
func (v *view) attach(tree int, path string) error {
	defer unix.Close(tree)
	facts, err := kernel.Examine(tree, "")
	if err != nil {
		return err
	}
	point, err := v.mountPoint(path, facts.IsDir)
	if err != nil {
		return err
	}
	defer unix.Close(point)
	return moveOnto(tree, point)
}

func moveOnto(tree, point int) error {
	return unix.MoveMount(tree, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
