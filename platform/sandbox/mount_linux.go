package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

func setMount(dir int, path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attributes})
}

// cloneTree returns a detached copy of the mounts at source.
func cloneTree(source string, flags uint, attributes uint64) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|flags)
	if err == nil {
		if err = setMount(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attributes|unix.MOUNT_ATTR_NOSUID); err != nil {
			unix.Close(tree)
		}
	}
	if err != nil {
		return -1, fmt.Errorf("%s: %w", source, err)
	}
	return tree, nil
}

// attach mounts a detached tree at path, which it creates if need be, and closes it.
func attach(tree int, path string) error {
	defer unix.Close(tree)
	if _, exists := kernel.Look(path); !exists {
		facts, err := kernel.Examine(tree, "")
		if err != nil {
			return err
		}
		if facts.IsDir {
			err = os.MkdirAll(path, 0o755)
		} else {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), unix.Mknod(path, unix.S_IFREG|0o600, 0))
		}
		if err != nil {
			return err
		}
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// cover mounts source over path, which exists. Neither is followed if it is a link.
func cover(source, path string, attributes uint64) error {
	tree, err := cloneTree(source, unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW, 0)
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

// layerTree returns a detached overlay of a layer's store on its path. Where the
// kernel refuses one, the store stands in alone.
func layerTree(l Layer) (int, error) {
	upper, work := l.Store+"/upper", l.Store+"/work"
	if err := errors.Join(os.MkdirAll(upper, 0o700), os.MkdirAll(work, 0o700)); err != nil {
		return -1, err
	}
	// Without "volatile", every run would end by syncing the whole disk. It leaves
	// this marker, which would stop the next mount.
	if err := os.RemoveAll(work + "/work/incompat"); err != nil {
		return -1, err
	}
	if tree, err := overlay(l.Path, upper, work); err == nil {
		return tree, nil
	}
	return cloneTree(upper, 0, 0)
}

func overlay(lower, upper, work string) (int, error) {
	context, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	for option, path := range map[string]string{"lowerdir": lower, "upperdir": upper, "workdir": work} {
		// By descriptor, since a colon or a comma in a path would be read as syntax.
		dir, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1, err
		}
		defer unix.Close(dir)
		if err := unix.FsconfigSetString(context, option, kernel.DescriptorPath(dir)); err != nil {
			return -1, err
		}
	}
	err = errors.Join(unix.FsconfigSetFlag(context, "userxattr"), unix.FsconfigSetFlag(context, "volatile"),
		unix.FsconfigCreate(context))
	if err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}
