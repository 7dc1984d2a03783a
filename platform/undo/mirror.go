package undo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// MirrorName is the directory, in a run's, that a Mirror has to itself. It is not needed once the run has ended.
const MirrorName = "mirror"

// A Mirror's own log has these as well as Left, whose To says where in the Mirror's files the content is.
const (
	mirrored Op = 'R' // Path is a root
	ignored  Op = 'I' // Path, with all below it, is left out
)

// clockSlack covers file systems whose times are coarse.
const clockSlack = 2 * time.Second

// A Mirror writes a run's log where no supervisor sees its changes. It clones what the run can write, and logs how the
// disk has come to differ. It cannot tell who made a change. It is for one goroutine.
type Mirror struct {
	// run writes the run's log, and own the Mirror's, from which another process can carry on.
	run, own *Saver
	files    *os.Root
	roots    []string
	ignored  map[string]bool
	known    map[string]Record
	// since is a time before which every write has been seen.
	since time.Time
}

// OpenMirror returns the Mirror of the run whose directory is dir, as far as it had got. MaxCopy and Ask are for a
// whole root that cannot be cloned.
func OpenMirror(dir string, o Options) (m *Mirror, err error) {
	m = &Mirror{ignored: map[string]bool{}, known: map[string]Record{}, since: time.Now()}
	own := dir + "/" + MirrorName
	if err := os.MkdirAll(own, 0o700); err != nil {
		return nil, err
	}
	m.run, err = saverIn(dir, o)
	if err == nil {
		m.own, err = saverIn(own, Options{})
	}
	if err == nil {
		m.files, err = os.OpenRoot(own + "/" + FilesName)
	}
	log, unread := os.ReadFile(own + "/" + LogName)
	if err = cmp.Or(err, unread); err != nil {
		return nil, errors.Join(err, m.run.Close(), m.own.Close())
	}
	records, _ := Parse(nil, string(log))
	for _, r := range records {
		m.apply(r)
	}
	if len(records) > 0 {
		m.since = time.Unix(0, records[0].Time)
	}
	return m, nil
}

func saverIn(path string, o Options) (*Saver, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return NewSaver(dir, o)
}

func (m *Mirror) apply(r Record) {
	switch {
	case r.Op == mirrored:
		m.roots = append(m.roots, r.Path)
	case r.Op == ignored:
		m.ignored[r.Path] = true
	case r.Exists():
		m.known[r.Path] = r
	default:
		delete(m.known, r.Path)
	}
}

func (m *Mirror) note(records ...Record) error {
	for _, r := range records {
		m.apply(r)
	}
	return m.own.write(records...)
}

// Size is how many paths each comparison looks at.
func (m *Mirror) Size() int { return len(m.known) }

// Ignore leaves out paths that the run cannot change, so that what others do there is not taken for its work. It
// comes before AddRoot.
func (m *Mirror) Ignore(paths []string) error {
	var records []Record
	for _, path := range paths {
		records = append(records, Record{Op: ignored, Path: path})
	}
	return m.note(records...)
}

// AddRoot clones path, with all below it. It must come before the run can write there.
func (m *Mirror) AddRoot(path string) error {
	var records []Record
	var size int64
	tree := m.own.newName()
	err := m.walk(Place{unix.AT_FDCWD, path, path}, func(p Place, state State, _ time.Time) error {
		if _, ok := m.known[p.Path]; !ok {
			records = append(records, Record{Op: Left, Path: p.Path, To: tree + p.Path[len(path):], State: state})
			size += state.Size
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(records) == 0 || cloneTree(path, int(m.own.files.Fd()), tree) == nil {
		return m.note(append(records, Record{Op: mirrored, Path: path})...)
	}
	if o := m.run.options; o.MaxCopy != 0 && size > o.MaxCopy && (o.Ask == nil || !o.Ask(path, size)) {
		return fmt.Errorf("%s cannot be cloned into the store, and %w", path, tooLarge{path, size})
	}
	records = nil
	err = m.walk(Place{unix.AT_FDCWD, path, path}, func(p Place, state State, _ time.Time) error {
		if _, ok := m.known[p.Path]; ok {
			return nil
		}
		r, err := m.remember(p, state)
		records = append(records, r)
		return err
	})
	if err != nil {
		return err
	}
	return m.note(append(records, Record{Op: mirrored, Path: path})...)
}

// remember copies what is at a place.
// The content of a file that has been replaced by now, or is another user's, stays unknown.
func (m *Mirror) remember(p Place, state State) (Record, error) {
	r := Record{Op: Left, Path: p.Path, State: state}
	if !state.IsFile() {
		return r, nil
	}
	name := m.own.newName()
	err := m.own.copy(&touch{Place: p, before: state}, name)
	switch errno, _ := errors.AsType[unix.Errno](err); {
	case err == nil:
		r.To = name
	case !slices.Contains([]unix.Errno{unix.ENOENT, unix.EAGAIN, unix.ELOOP, unix.EINVAL, unix.EACCES, unix.EPERM}, errno):
		return r, fmt.Errorf("cannot save %s for undo: %w", p.Path, err)
	}
	return r, nil
}

// walk visits a place and all below it, and follows no link. changed is when anything about the file last did.
func (m *Mirror) walk(p Place, visit func(p Place, state State, changed time.Time) error) error {
	var info unix.Stat_t
	if m.ignored[p.Path] || unix.Fstatat(p.Dir, p.Name, &info, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return nil //nolint:nilerr // it has just been removed
	}
	state := stateOf(&info)
	if state.IsLink() {
		state, _ = Look(p.Dir, p.Name) // likewise
	}
	if err := visit(p, state, time.Unix(info.Ctim.Unix())); err != nil || !state.IsDir() {
		return err
	}
	// A run could lock a directory, to keep what it has planted there from being held.
	if state.Mode&0o500 != 0o500 && Chmod(p.Dir, p.Name, state.Permissions()|0o500) == nil {
		defer Chmod(p.Dir, p.Name, state.Permissions()) //nolint:errcheck // the next comparison would show it
	}
	dir, err := openAt(p.Dir, p.Name, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, unix.EMFILE) {
		return err
	} else if err != nil {
		return nil //nolint:nilerr // it is gone, or the run cannot enter it either
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // likewise
	for _, name := range names {
		if err := m.walk(Place{int(dir.Fd()), name, p.Path + "/" + name}, visit); err != nil {
			return err
		}
	}
	return nil
}

// Compare logs what has changed since the last comparison, as a step's. After the last one, the content that is now
// there need not be kept.
func (m *Mirror) Compare(step int, last bool) error {
	m.run.step = step
	began, seen := time.Now(), make(map[string]bool, len(m.known))
	visit := func(p Place, now State, changed time.Time) (err error) {
		was := m.known[p.Path]
		seen[p.Path] = true
		if was.Same(now) {
			if !now.IsFile() || changed.Before(m.since.Add(-clockSlack)) || m.holds(p, was) {
				return nil
			}
			was.Modified-- // it was written and given its time back, and the log tells contents apart by their stamps
		}
		r := Record{Op: Left, Path: p.Path, State: now}
		if !last {
			r, err = m.remember(p, now)
		}
		return cmp.Or(err, m.log(was, r))
	}
	for _, root := range m.roots {
		if seen[root] {
			continue
		}
		if err := m.walk(Place{unix.AT_FDCWD, root, root}, visit); err != nil {
			return err
		}
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(m.known)), func(path string) bool { return seen[path] })
	slices.SortFunc(gone, func(a, b string) int { return strings.Compare(b, a) })
	for _, path := range gone {
		if err := m.log(m.known[path], Record{Op: Left, Path: path}); err != nil {
			return err
		}
	}
	m.since = began
	return nil
}

// log moves on from what a path held to what it holds, and puts the old content in the run's store.
func (m *Mirror) log(was, now Record) error {
	if source, err := m.content(was); err == nil {
		defer source.Close()
		was.Saved = m.run.newName()
		if err := Copy(source, int(m.run.files.Fd()), was.Saved); err != nil {
			return fmt.Errorf("cannot save %s for undo: %w", now.Path, err)
		}
	}
	records := []Record{{Op: Changing, Path: now.Path, State: was.State}, {Op: Left, Path: now.Path, State: now.State}}
	if !now.Exists() {
		records = []Record{{Op: Removing, Path: now.Path, State: was.State}}
	}
	// A crash between the two has the change logged twice, which is better than not at all.
	if err := m.run.write(records...); err != nil {
		return err
	}
	return m.note(now)
}

func (m *Mirror) content(r Record) (*os.File, error) {
	if !r.IsFile() || r.To == "" {
		return nil, os.ErrNotExist
	}
	_ = m.files.Chmod(r.To, 0o600) // a clone has its original's mode
	return m.files.OpenFile(r.To, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// holds reports whether the file at a place has a record's content, as far as that is known.
func (m *Mirror) holds(p Place, r Record) bool {
	was, err := m.content(r)
	if err != nil {
		return true
	}
	defer was.Close()
	now, err := OpenFile(p.Dir, p.Name)
	if err != nil {
		return true
	}
	defer now.Close()
	size := min(r.Size+1, 1<<20)
	for a, b := make([]byte, size), make([]byte, size); ; {
		i, _ := io.ReadFull(was, a)
		k, _ := io.ReadFull(now, b)
		if same := bytes.Equal(a[:i], b[:k]); !same || i == 0 {
			return same
		}
	}
}

// Close leaves the Mirror's directory as it is.
func (m *Mirror) Close() error { return errors.Join(m.run.Close(), m.own.Close(), m.files.Close()) }
