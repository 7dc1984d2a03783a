package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// A fileID is the same by whichever name or mount a file is reached.
type fileID struct{ device, inode uint64 }

// A fileFacts is what the sandbox needs to know of a file.
type fileFacts struct {
	fileID
	mode           uint16
	isDir, isMount bool
	special        uint64 // a device file's number
}

// examine does not follow a link. With an empty name it examines dir itself.
func examine(dir int, name string) (fileFacts, error) {
	var st unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH|unix.AT_NO_AUTOMOUNT, unix.STATX_TYPE|unix.STATX_MODE|unix.STATX_INO, &st)
	return fileFacts{
		fileID: fileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}, mode: st.Mode,
		isDir: st.Mode&unix.S_IFMT == unix.S_IFDIR, isMount: st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		special: unix.Mkdev(st.Rdev_major, st.Rdev_minor),
	}, err
}

func (f fileFacts) is(kind uint16) bool { return f.mode&unix.S_IFMT == kind }

func look(path string) (fileFacts, bool) {
	facts, err := examine(unix.AT_FDCWD, path)
	return facts, err == nil
}

func identify(dir int, name string) (fileID, error) {
	facts, err := examine(dir, name)
	return facts.fileID, err
}

func onFileSystem(fd int, magic int64) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(fd, &st) == nil && int64(st.Type) == magic //nolint:unconvert // its width depends on the processor
}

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
	if _, exists := look(path); !exists {
		facts, err := examine(tree, "")
		if err != nil {
			return err
		}
		if facts.isDir {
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
		if err := unix.FsconfigSetString(context, option, descriptorPath(dir)); err != nil {
			return -1, err
		}
	}
	err = errors.Join(unix.FsconfigSetFlag(context, "userxattr"), unix.FsconfigSetFlag(context, "volatile"), unix.FsconfigCreate(context))
	if err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}
