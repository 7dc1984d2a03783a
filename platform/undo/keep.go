package undo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxSavedAgain is the size up to which a file that stays open is saved again at each step. The changes to a larger
// one all count as those of the step that opened it.
const maxSavedAgain = 16 << 20

// tooLarge says that a file could be saved only by a copy that is larger than MaxCopy.
type tooLarge struct {
	path string
	size int64
}

func (e tooLarge) Error() string { return "the copy was not approved" }
func (e tooLarge) Unwrap() error { return unix.EFBIG }

// keep puts a file's content in the store, unless this step has no need of it. leaving says that the file is about to
// lose this name, so that the store can take the file itself.
func (s *Saver) keep(t *touch, leaving bool) error {
	if !t.fresh || !t.before.IsFile() {
		return nil
	}
	name := s.newName()
	// With another name, or an open descriptor, the file could still be changed once it is in the store.
	t.linked = leaving && t.before.Links == 1 && !s.unstamped[t.node] && s.link(t, name)
	if !t.linked {
		if err := s.copy(t, name); err != nil {
			_ = unix.Unlinkat(int(s.files.Fd()), name, 0)
			return refusal{err}
		}
	}
	t.before.Saved = name
	return nil
}

func (s *Saver) link(t *touch, name string) bool {
	files, dir, path := int(s.files.Fd()), t.Dir, t.Name
	root := s.rootOf(t.Path)
	if root.dir != nil {
		dir, path = int(root.dir.Fd()), strings.TrimPrefix(t.Path, root.path+"/")
	}
	if unix.Linkat(dir, path, files, name, 0) != nil {
		return false
	}
	// Another run may have put a symbolic link on the way.
	if linked, _ := Look(files, name); linked.Stamp != t.before.Stamp {
		_ = unix.Unlinkat(files, name, 0)
		return false
	}
	return true
}

// seal makes a linked file private, now that the store has its only name.
func (s *Saver) seal(t *touch) {
	if t.linked {
		_ = unix.Fchmodat(int(s.files.Fd()), t.before.Saved, 0o600, 0) // it may be another user's
	}
}

func (s *Saver) copy(t *touch, name string) error {
	source, err := OpenFile(t.Dir, t.Name)
	if errors.Is(err, unix.EACCES) && Chmod(t.Dir, t.Name, t.before.Permissions()|0o400) == nil {
		source, err = OpenFile(t.Dir, t.Name)
		err = errors.Join(err, Chmod(t.Dir, t.Name, t.before.Permissions()))
	}
	if err != nil {
		return err
	}
	defer source.Close()
	var info unix.Stat_t
	if err := unix.Fstat(int(source.Fd()), &info); err != nil {
		return err
	}
	if info.Ino != t.before.Inode {
		return fmt.Errorf("it was replaced meanwhile: %w", unix.EAGAIN)
	}
	size := min(info.Size, info.Blocks*512)
	if s.options.MaxCopy == 0 || size <= s.options.MaxCopy || s.approved[t.Path] {
		return Copy(source, int(s.files.Fd()), name)
	}
	if clone(source, int(s.files.Fd()), name) != nil {
		return tooLarge{t.Path, size}
	}
	return nil
}

// saveAgain ends the last step's change to a file that is still open, and begins this step's.
func (s *Saver) saveAgain(n *node) error {
	path := n.path()
	now, err := Look(unix.AT_FDCWD, path)
	if err != nil || now.Inode != n.last.Inode || now.Size > maxSavedAgain {
		return nil //nolint:nilerr // its change goes on, and ends when it is closed
	}
	t := touch{Place: Place{unix.AT_FDCWD, path, path}, node: n, before: now, fresh: true}
	if n.last.Saved != "" && n.last.Stamp == now.Stamp {
		t.before.Saved = n.last.Saved
	} else if err := s.keep(&t, false); err != nil {
		return err
	}
	n.last, n.turn = t.before, s.turn
	return s.write(alike(Record{Op: Changing, Path: path, State: t.before}, n.twins)...)
}

// OpenFile opens a regular file for reading. It follows no link at name, and does not wait for a pipe.
func OpenFile(dir int, name string) (*os.File, error) {
	file, err := openAt(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a regular file: %w", name, unix.EINVAL)
	}
	return file, nil
}

// Copy makes a new private file with source's content, as a clone if the file system can.
func Copy(source *os.File, dir int, name string) error {
	if clone(source, dir, name) == nil {
		return nil
	}
	file, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	return errors.Join(Fill(file, source), file.Close())
}

// Fill gives an empty file the content of source. Holes stay holes.
func Fill(file, source *os.File) error {
	for end := int64(0); ; {
		start, err := source.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // only a hole is left, or nothing
			size, err := source.Seek(0, io.SeekEnd)
			if err != nil || size == end {
				return err
			}
			return file.Truncate(size)
		} else if err != nil {
			return err
		}
		if end, err = source.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		for _, f := range []*os.File{source, file} {
			if _, err := f.Seek(start, io.SeekStart); err != nil {
				return err
			}
		}
		if _, err := io.Copy(file, io.LimitReader(source, end-start)); err != nil {
			return err
		}
	}
}

// Suppose logs a change that nobody made: that path held content, with a mode, and now has the State now.
// With a symbolic link's mode, content is its text.
func (s *Saver) Suppose(path string, mode uint32, content []byte, now State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := State{Mode: mode, UID: os.Geteuid(), GID: os.Getegid()}
	if was.IsLink() {
		was.Target = string(content)
	} else if was.IsFile() {
		was.Saved = s.newName()
		file, err := openAt(int(s.files.Fd()), was.Saved, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
		if err != nil {
			return err
		}
		_, err = file.Write(content)
		stored, unseen := Look(int(s.files.Fd()), was.Saved)
		if err := errors.Join(err, unseen, file.Close()); err != nil {
			return err
		}
		was.Stamp, was.Links = stored.Stamp, 1
	}
	return s.write(Record{Op: Changing, Path: path, State: was}, Record{Op: Left, Path: path, State: now})
}

func (s *Saver) newName() string {
	s.saved++
	return s.prefix + strconv.Itoa(s.saved)
}
