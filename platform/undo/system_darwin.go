package undo

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Search are the flags that open a directory in order to look names up in it.
const Search = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// Chmod sets the permissions of name in dir. It does not follow a symbolic link.
func Chmod(dir int, name string, permissions uint32) error {
	return unix.Fchmodat(dir, name, permissions, unix.AT_SYMLINK_NOFOLLOW)
}

// MakePipe would make a named pipe, for which not every macOS has a call that takes a directory.
func MakePipe(int, string) error { return errors.ErrUnsupported }

// clone makes a new private file that shares source's blocks. If it fails it leaves no file.
func clone(source *os.File, dir int, name string) error {
	if err := unix.Fclonefileat(int(source.Fd()), dir, name, 0); err != nil {
		return err
	}
	return Chmod(dir, name, 0o600)
}

// A watcher watches nothing here, so a file is stamped when its step ends.
type watcher struct{}

func newWatcher() *watcher                     { return new(watcher) }
func (*watcher) add(int) int                   { return 0 }
func (*watcher) remove(int)                    {}
func (*watcher) close()                        {}
func (*watcher) read(func(int, string, event)) {}

// cloneTree clones a file, or a directory with all below it, in one call. It fails across volumes, and off APFS.
func cloneTree(path string, dir int, name string) error {
	return unix.Clonefileat(unix.AT_FDCWD, path, dir, name, unix.CLONE_NOFOLLOW)
}
