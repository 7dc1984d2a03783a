package undo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Search are the flags that open a directory in order to look names up in it.
const Search = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Chmod sets the permissions of name in dir. It fails on a symbolic link.
func Chmod(dir int, name string, permissions uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Chmod(descriptorPath(fd), permissions)
}

// MakePipe makes a private named pipe.
func MakePipe(dir int, name string) error { return unix.Mkfifoat(dir, name, 0o600) }

// minClone is the size below which trying to clone costs more than it can save.
const minClone = 64 << 10

// clone makes a new private file that shares source's blocks. If it fails it leaves no file.
func clone(source *os.File, dir int, name string) error {
	if info, err := source.Stat(); err != nil || info.Size() < minClone {
		return errors.ErrUnsupported
	}
	file, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.IoctlFileClone(int(file.Fd()), int(source.Fd())); err != nil {
		return errors.Join(err, unix.Unlinkat(dir, name, 0))
	}
	return nil
}

// A watcher is an inotify instance. One that could not be made watches nothing.
type watcher struct {
	fd     int
	buffer [32 << 10]byte
}

func newWatcher() *watcher {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &watcher{fd: fd}
}

// add returns the number of a watch on dir, or 0.
func (w *watcher) add(dir int) int {
	const mask = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_EXCL_UNLINK | unix.IN_ONLYDIR
	watch, _ := unix.InotifyAddWatch(w.fd, descriptorPath(dir), mask)
	return max(watch, 0)
}

func (w *watcher) remove(watch int) { _, _ = unix.InotifyRmWatch(w.fd, uint32(watch)) }

// close does not wait, as the kernel would for some milliseconds.
func (w *watcher) close() { go unix.Close(w.fd) }

// read reports the events that are waiting.
func (w *watcher) read(report func(watch int, name string, e event)) {
	const header = unix.SizeofInotifyEvent
	for full := true; full; {
		n, _ := unix.Read(w.fd, w.buffer[:])
		full = n > len(w.buffer)-2*header-unix.NAME_MAX
		for rest := w.buffer[:max(n, 0)]; len(rest) > 0; {
			watch, mask := int(int32(binary.NativeEndian.Uint32(rest))), binary.NativeEndian.Uint32(rest[4:])
			end := header + int(binary.NativeEndian.Uint32(rest[12:]))
			name := string(bytes.TrimRight(rest[header:end], "\x00"))
			rest = rest[end:]
			switch {
			case mask&unix.IN_Q_OVERFLOW != 0:
				report(watch, name, overflowed)
			case mask&unix.IN_IGNORED != 0:
				report(watch, name, gone)
			case mask&unix.IN_MODIFY != 0:
				report(watch, name, written)
			case mask&unix.IN_CLOSE_WRITE != 0:
				report(watch, name, closed)
			case mask&unix.IN_ATTRIB != 0:
				report(watch, name, retouched)
			}
		}
	}
}

// cloneTree fails: Linux clones only one file at a time.
func cloneTree(string, int, string) error { return errors.ErrUnsupported }
