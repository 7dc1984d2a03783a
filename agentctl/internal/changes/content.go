package changes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"agentctl/platform/undo"
)

// ErrGone says that some content is neither in the store nor still in the workspace.
var ErrGone = errors.New("that content was changed outside any run, and is gone")

// contents finds a file's content by its stamp, in a run or the runs that followed it.
type contents struct {
	// stored are the files in the store, and live the paths at which the content was left.
	stored, live map[undo.Stamp][]string
	// origin leads from a copy that an undo made to what it is a copy of, and copies the other way.
	origin map[undo.Stamp]undo.Stamp
	copies map[undo.Stamp][]undo.Stamp
	// undone is what undos, and not commands, have left at each path.
	undone map[string][]undo.State
	read   map[string]*int64 // how much of each run's log is known
}

// index learns what the logs have gained.
func (r *Run) index() {
	c := &r.contents
	if c.read == nil {
		*c = contents{
			stored: map[undo.Stamp][]string{}, live: map[undo.Stamp][]string{}, read: map[string]*int64{},
			origin: map[undo.Stamp]undo.Stamp{}, copies: map[undo.Stamp][]undo.Stamp{}, undone: map[string][]undo.State{},
		}
		for i := range r.entries {
			if e := &r.entries[i]; e.from != "" {
				c.live[e.after.Stamp] = append(c.live[e.after.Stamp], e.path)
			}
		}
	}
	for _, run := range append(r.later(), r) {
		if c.read[run.dir] == nil {
			c.read[run.dir] = new(int64)
		}
		records, _ := run.tail(c.read[run.dir]) // what cannot be read is not found
		if len(records) > 0 && run != r {
			if known, err := r.store.read(run.dir); err == nil && known.Kind != KindRun {
				c.noteUndone(records)
			}
		}
		for i, record := range records {
			switch {
			case !record.IsFile():
			case record.Saved != "" && record.Op != undo.Copied:
				c.stored[record.Stamp] = append(c.stored[record.Stamp], run.saved(record.Saved))
			case record.Op == undo.Left:
				c.live[record.Stamp] = append(c.live[record.Stamp], record.Path)
			case record.Op == undo.Copied && i > 0:
				first, made := c.first(record.Stamp), records[i-1].Stamp
				if made != first {
					c.origin[made], c.copies[first] = first, append(c.copies[first], made)
				}
			}
		}
	}
}

func (c *contents) noteUndone(records []undo.Record) {
	for _, record := range records {
		switch record.Op {
		case undo.Left:
			c.undone[record.Path] = append(c.undone[record.Path], record.State)
		case undo.Removing:
			c.undone[record.Path] = append(c.undone[record.Path], undo.State{})
		}
	}
}

// revisits reports whether a state of a path is an earlier one of a change's, which an undo has brought back.
func (r *Run) revisits(disk *tree, c *Change, state undo.State) bool {
	earlier := func(then undo.State) bool { return r.holds(disk, c.Path, state, then) }
	return slices.ContainsFunc(r.contents.undone[c.Path], state.Same) &&
		(earlier(c.Before) || slices.ContainsFunc(c.through, earlier))
}

func (c *contents) first(stamp undo.Stamp) undo.Stamp {
	if origin, ok := c.origin[stamp]; ok {
		return origin
	}
	return stamp
}

func (r *Run) saved(name string) string { return filepath.Join(r.dir, undo.FilesName, name) }

// afterCopy is where a file is kept as the run left it, if Watch has kept it.
func (r *Run) afterCopy(stamp undo.Stamp) string {
	return r.saved(fmt.Sprintf("%d-%d", stamp.Inode, stamp.Modified))
}

// Before opens the regular file that a change began with.
func (r *Run) Before(c Change) (*os.File, error) { return r.openOnce(c.Path, c.Before) }

// After opens the regular file that a change left.
func (r *Run) After(c Change) (*os.File, error) { return r.openOnce(c.Path, c.After) }

func (r *Run) openOnce(path string, state undo.State) (*os.File, error) {
	var disk tree
	defer disk.close()
	file, _, err := r.open(&disk, path, state)
	return file, err
}

// open finds the content that path had in a state. stored is its path if it was found in the store.
func (r *Run) open(disk *tree, path string, state undo.State) (file *os.File, stored string, err error) {
	if !state.IsFile() {
		return nil, "", errors.New("it is not a regular file")
	}
	if state.Saved != "" {
		if file, err := undo.OpenFile(unix.AT_FDCWD, r.saved(state.Saved)); err == nil {
			return file, r.saved(state.Saved), nil
		}
	}
	if file := openLive(disk, path, state.Stamp); file != nil {
		return file, "", nil
	}
	file, stored = r.search(disk, state.Stamp)
	if file == nil {
		r.index()
		file, stored = r.search(disk, state.Stamp)
	}
	if file == nil {
		return nil, "", ErrGone
	}
	return file, stored, nil
}

func (r *Run) search(disk *tree, wanted undo.Stamp) (file *os.File, stored string) {
	first := r.contents.first(wanted)
	for _, stamp := range append([]undo.Stamp{first}, r.contents.copies[first]...) {
		for _, path := range append(r.contents.stored[stamp], r.afterCopy(stamp)) {
			if file, err := undo.OpenFile(unix.AT_FDCWD, path); err == nil {
				return file, path
			}
		}
		for _, path := range r.contents.live[stamp] {
			if file := openLive(disk, path, stamp); file != nil {
				return file, ""
			}
		}
	}
	return nil, ""
}

func openLive(disk *tree, path string, stamp undo.Stamp) *os.File {
	if now, _ := disk.look(path); !now.IsFile() || now.Stamp != stamp {
		return nil
	}
	file, _ := disk.open(path)
	return file
}

// content returns the whole of a file that is no larger than limit.
func (r *Run) content(disk *tree, path string, state undo.State, limit int64) ([]byte, error) {
	if state.Size > limit {
		return nil, errTooLarge
	}
	file, _, err := r.open(disk, path, state)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

var errTooLarge = errors.New("it is too large")

// maxCompared is the size up to which two files with different stamps are compared by their bytes.
const maxCompared = 8 << 20

// holds reports whether path, which is in the state now, holds what it did in the state then.
func (r *Run) holds(disk *tree, path string, now, then undo.State) bool {
	switch {
	case now.Same(then):
		return true
	case now.Mode != then.Mode || !now.IsFile() || now.Size != then.Size:
		return false
	case r.contents.first(now.Stamp) == r.contents.first(then.Stamp):
		return true
	}
	old, err := r.content(disk, path, then, maxCompared)
	if err != nil {
		return false
	}
	present, err := r.content(disk, path, now, maxCompared)
	return err == nil && bytes.Equal(old, present)
}

// disguised reports whether a file has the stamp that it began with, but other content. A run can set a
// file's time back.
func (r *Run) disguised(disk *tree, c *Change) bool {
	const largest = 64 << 20
	if c.Before.Saved == "" || c.Before.Size > largest || c.Before.Inode != c.After.Inode {
		return false
	}
	if now, _ := disk.look(c.Path); now.Stamp != c.Before.Stamp {
		return false
	}
	old, err := os.ReadFile(r.saved(c.Before.Saved))
	if err != nil {
		return false // it was saved for a change that failed, or an undo has moved it back
	}
	present, err := r.content(disk, c.Path, undo.State{Mode: c.Before.Mode, Stamp: c.Before.Stamp}, largest)
	return err != nil || !bytes.Equal(old, present)
}
