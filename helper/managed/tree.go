package managed

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// The managed file, in Dir.
const (
	Name = "managed-settings.json"
	Path = Dir + "/" + Name
	// Backup holds the file that ours replaced, until ours is removed.
	Backup = Name + ".agentctl-backup"
)

// A Tree is a file system, and the one account that is trusted in it.
type Tree struct {
	Root  string
	Owner uint32
}

// System is the real file system, in which root is trusted.
var System = Tree{Root: "/", Owner: 0}

// Open walks the clean absolute path name by descriptor, following no link.
// Every step must be the owner's, writable by nobody else and open to all. A
// sticky directory may be passed through: nobody can replace the owner's entry in it.
func (t Tree) Open(name string) (*os.File, error) {
	at, err := os.Open(t.Root)
	for step := range strings.SplitSeq(name[1:], "/") {
		if err != nil {
			return nil, err
		}
		parent := at
		if err = t.check(parent, true); err == nil {
			at, err = OpenAt(parent, step)
		}
		parent.Close()
	}
	if err != nil {
		return nil, err
	}
	if err := t.check(at, false); err != nil {
		at.Close()
		return nil, err
	}
	return at, nil
}

// OpenAt opens an entry of dir for reading. It follows no link and waits on no pipe.
func OpenAt(dir *os.File, entry string) (*os.File, error) {
	name := path.Join(dir.Name(), entry)
	fd, err := unix.Openat(int(dir.Fd()), entry, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ELOOP) {
		return nil, fmt.Errorf("%s is a symbolic link", name)
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (t Tree) check(f *os.File, stickyWillDo bool) error {
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return err
	}
	isDir := st.Mode&unix.S_IFMT == unix.S_IFDIR
	passable := stickyWillDo && isDir && st.Mode&unix.S_ISVTX != 0
	switch {
	case st.Uid != t.Owner:
		return fmt.Errorf("%s is not owned by root", f.Name())
	case st.Mode&0o022 != 0 && !passable:
		return fmt.Errorf("%s is writable by others than root (mode %04o)", f.Name(), st.Mode&0o7777)
	case st.Mode&0o004 == 0, isDir && st.Mode&0o001 == 0:
		return fmt.Errorf("%s is not readable by all users (mode %04o)", f.Name(), st.Mode&0o7777)
	}
	return nil
}

// CheckProgram fails unless only the owner could have put a program at name.
func (t Tree) CheckProgram(name string) error {
	f, err := t.Open(name)
	if err != nil {
		return fmt.Errorf("%s is not on a root-owned path: %w", name, err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Mode()&0o001 == 0 {
		return fmt.Errorf("%s is not a program that all users can run", name)
	}
	return nil
}

// Read returns the managed file as ReadAt does, if its whole path can be trusted.
func (t Tree) Read() ([]byte, error) {
	dir, err := t.Open(Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	return t.ReadAt(dir, Name, true)
}

// ReadAt returns the bytes of a regular file in dir, or nil if there is none.
// With strict set, the file's owner and mode must be as Open requires.
func (t Tree) ReadAt(dir *os.File, entry string, strict bool) ([]byte, error) {
	f, err := OpenAt(dir, entry)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.Name())
	}
	if err := t.check(f, false); strict && err != nil {
		return nil, err
	}
	return ReadAll(f)
}

// ReadAll reads r to its end, and fails past MaxSize.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("managed settings are limited to %d bytes", MaxSize)
	}
	return data, err
}
