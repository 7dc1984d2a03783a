package filewatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxWatched bounds what a long-lived process takes of the user's inotify watches.
	maxWatched = 256
	maxLinks   = 40

	nameEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB | unix.IN_MASK_ADD
	fileEvents = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_MASK_ADD
)

type queue struct {
	fd int
	// watched holds the names that matter in each directory, with "" for a file or
	// directory itself. It is nil while there is no descriptor.
	watched map[place]bool
	buffer  []byte
}

type place struct {
	watch int32
	name  string
}

// add follows the path as the kernel would. Each directory is watched before it is read.
func (q *queue) add(path string) bool {
	if q.watched == nil {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return false
		}
		q.fd, q.watched, q.buffer = fd, map[place]bool{}, make([]byte, 16<<10)
	}
	dir, rest := "/", path
	for links := 0; rest != "" && links <= maxLinks; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == "" {
			continue
		}
		if !q.watch(dir, name, nameEvents) {
			return false
		}
		next := filepath.Join(dir, name)
		switch target, err := os.Readlink(next); {
		case errors.Is(err, unix.ENOENT):
			return true
		case err != nil: // it is no link
			dir = next
		case filepath.IsAbs(target):
			dir, rest, links = "/", target+"/"+rest, links+1
		default:
			rest, links = target+"/"+rest, links+1
		}
	}
	return rest == "" && q.watch(dir, "", fileEvents)
}

func (q *queue) watch(path, name string, events uint32) bool {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil || !local(fs.Type) {
		return false
	}
	watch, err := unix.InotifyAddWatch(q.fd, path, events)
	if err != nil {
		return false
	}
	q.watched[place{int32(watch), name}] = true
	return true
}

// local reports whether only this kernel changes such a file system. Changes that are
// made elsewhere, as to NFS or a virtual machine's shared folder, raise no event.
func local(kind int64) bool {
	const zfs = 0x2fc12fc1
	switch kind {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfs,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}

// drain reports whether anything that matters has happened, or may have.
func (q *queue) drain() (changed bool) {
	for q.watched != nil {
		n, err := unix.Read(q.fd, q.buffer)
		switch {
		case err != nil && !errors.Is(err, unix.EAGAIN), len(q.watched) > maxWatched:
			q.reset()
			return true
		case err != nil:
			return changed
		}
		for events := q.buffer[:n]; len(events) > 0; {
			watch := int32(binary.NativeEndian.Uint32(events))
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			// An event with no name is about what is watched itself, or says that events were lost.
			changed = changed || len(name) == 0 || q.watched[place{watch, string(name)}]
			events = events[end:]
		}
	}
	return changed
}

func (q *queue) reset() {
	if q.watched != nil {
		go unix.Close(q.fd) // closing takes the kernel milliseconds
	}
	*q = queue{}
}
