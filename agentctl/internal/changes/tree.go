package changes

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/undo"
)

// A tree reaches the disk one name at a time from the root, and follows no symbolic link. It keeps the directories on
// the way to the last path open, so neighbours are cheap.
type tree struct {
	names []string
	fds   []int // the root's, and one for each name
	// loosened, if not nil, lets the tree give the user's own directories the permissions that it needs. It holds what
	// they had.
	loosened map[string]uint32
}

func (t *tree) truncate(open int) {
	for _, fd := range t.fds[open:] {
		unix.Close(fd)
	}
	t.fds, t.names = t.fds[:open], t.names[:max(open-1, 0)]
}

// close gives the loosened directories their permissions back.
func (t *tree) close() {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(t.loosened))) {
		t.tighten(path)
	}
	t.truncate(0)
}

// dir returns a descriptor that is good until the tree is used again.
func (t *tree) dir(path string) (int, error) {
	if len(t.fds) == 0 {
		root, err := unix.Open("/", undo.Search, 0)
		if err != nil {
			return -1, err
		}
		t.fds = append(t.fds, root)
	}
	depth := 0
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if depth == len(t.names) || t.names[depth] != name {
			t.truncate(depth + 1)
			if name == ".." {
				return -1, unix.EINVAL
			}
			fd, err := unix.Openat(t.fds[depth], name, undo.Search, 0)
			if err != nil {
				return -1, err
			}
			t.fds, t.names = append(t.fds, fd), append(t.names, name)
			t.loosen(0o100)
		}
		depth++
	}
	t.truncate(depth + 1)
	return t.fds[depth], nil
}

// loosen gives the last directory the permissions, if it lacks any and the tree may.
func (t *tree) loosen(permissions uint32) {
	last := len(t.names) - 1
	if t.loosened == nil || last < 0 {
		return
	}
	now, err := undo.Look(t.fds[last], t.names[last])
	if err != nil || now.Mode&permissions == permissions || now.UID != os.Geteuid() {
		return
	}
	if undo.Chmod(t.fds[last], t.names[last], now.Permissions()|0o700) == nil {
		t.loosened["/"+strings.Join(t.names, "/")] = now.Permissions()
	}
}

func (t *tree) tighten(path string) {
	if permissions, ok := t.loosened[path]; ok {
		delete(t.loosened, path)
		if p, err := t.place(path); err == nil {
			_ = undo.Chmod(p.Dir, p.Name, permissions)
		}
	}
}

func (t *tree) place(path string) (undo.Place, error) {
	dir, err := t.dir(parent(path))
	return undo.Place{Dir: dir, Name: path[strings.LastIndexByte(path, '/')+1:], Path: path}, err
}

// absent reports whether an error of dir's means that there is no such directory. A link to one is none.
func absent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func (t *tree) look(path string) (undo.State, error) {
	p, err := t.place(path)
	if absent(err) {
		return undo.State{}, nil
	} else if err != nil {
		return undo.State{}, err
	}
	return undo.Look(p.Dir, p.Name)
}

func (t *tree) open(path string) (*os.File, error) {
	p, err := t.place(path)
	if err != nil {
		return nil, err
	}
	return undo.OpenFile(p.Dir, p.Name)
}

// list returns the names in a directory, or none if it cannot be read.
func (t *tree) list(path string) []string {
	dir, err := t.dir(path)
	if err != nil {
		return nil
	}
	fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	found, _ := file.Readdirnames(0)
	return found
}
