package kernel

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const receiveFlags = unix.MSG_CMSG_CLOEXEC

// DescriptorPath is a path by which this process reaches the file that fd holds.
func DescriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// A FileID is the same by whichever name or mount a file is reached.
type FileID struct{ Device, Inode uint64 }

// Facts are what the sandbox needs to know of a file.
type Facts struct {
	FileID
	Mode           uint16
	IsDir, IsMount bool
	Special        uint64 // a device file's number
	Mount          uint64 // its ID
	Links          uint32
}

// Examine does not follow a link. With an empty name it examines dir itself.
func Examine(dir int, name string) (Facts, error) {
	var st unix.Statx_t
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT
	const wanted = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_INO | unix.STATX_MNT_ID | unix.STATX_NLINK
	err := unix.Statx(dir, name, flags, wanted, &st)
	return Facts{
		FileID: FileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}, Mode: st.Mode,
		IsDir: st.Mode&unix.S_IFMT == unix.S_IFDIR, IsMount: st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		Special: unix.Mkdev(st.Rdev_major, st.Rdev_minor), Mount: st.Mnt_id, Links: st.Nlink,
	}, err
}

// Is reports whether the file is of a kind, such as S_IFREG.
func (f Facts) Is(kind uint16) bool { return f.Mode&unix.S_IFMT == kind }

// Look examines a path, and reports whether it could.
func Look(path string) (Facts, bool) {
	facts, err := Examine(unix.AT_FDCWD, path)
	return facts, err == nil
}

// Identify is Examine for the identity alone.
func Identify(dir int, name string) (FileID, error) {
	facts, err := Examine(dir, name)
	return facts.FileID, err
}

// OnFileSystem reports whether fd is on a file system of a type that one of the magic numbers names.
func OnFileSystem(fd int, magic ...int64) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(fd, &st) == nil && slices.Contains(magic, st.Type)
}

// IsAnonymous reports whether a file system's device is not a disk, as that of /proc is not.
func IsAnonymous(device uint64) bool { return unix.Major(device) == 0 }
