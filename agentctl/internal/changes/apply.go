package changes

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/undo"
)

const (
	// spare is the name under which a file is made, before it is renamed into place. One that a killed undo left is
	// removed when the undo is repeated.
	spare = ".agentctl-undo"
	// maxCopiedBack is the size up to which the store keeps a file that it gives back. A larger one is moved.
	maxCopiedBack = 8 << 20
)

func restorable(s undo.State) bool {
	return s.IsFile() || s.IsDir() || s.IsLink() || s.Mode&unix.S_IFMT == unix.S_IFIFO
}

// An applier carries out a plan.
type applier struct {
	*Plan
	made  *Run
	saver *undo.Saver
	// disk is where changes are made, and sources where content is looked for meanwhile.
	disk, sources tree
	began         time.Time
	// twins has the files that had several names, by the stamps that they had, and where each is now if it is anywhere.
	twins map[undo.Stamp]Change
	// altered are the files that have been restored in place, and so under all their names, by inode.
	altered map[uint64]bool
}

// Apply carries out the plan, as a run of its own that can be taken back in turn. Each path is replaced in one step, so
// a killed Apply is finished by planning again. A path that has changed since the plan was made joins Left.
func (p *Plan) Apply(kind Kind) (*Run, error) {
	return p.run.derive(kind, p.run.ID, func(made *Run, saver *undo.Saver) error {
		a := applier{Plan: p, made: made, saver: saver, began: time.Now(), altered: map[uint64]bool{}}
		a.disk.loosened = map[string]uint32{}
		defer a.disk.close()
		defer a.sources.close()
		return a.apply()
	})
}

// derive makes a run in r's workspace, of the changes that work makes through a Saver.
func (r *Run) derive(kind Kind, of string, work func(*Run, *undo.Saver) error) (*Run, error) {
	defer func() { r.replayed, r.contents = false, contents{} }() // both tell of the disk as it was
	made, err := r.store.Begin(Info{
		ID: "u" + strings.ToLower(rand.Text()[:8]), Kind: kind, Of: of, Workspace: r.Workspace,
		Command: fmt.Sprintf("%s of %s", kind, of),
	})
	if err != nil {
		return nil, err
	}
	saver, err := undo.NewSaver(made.lock, undo.Options{})
	if err == nil {
		saver.AddRoot(r.Workspace, nil)
		saver.AddRoot("/", nil)
		err = errors.Join(work(made, saver), saver.Close())
	}
	_, unended := made.End(0)
	return made, cmp.Or(err, unended)
}

func (a *applier) apply() error {
	failures := map[string]error{}
	for i := range slices.Backward(a.Restore) {
		c := &a.Restore[i]
		if c.Before.Exists() && (!c.After.Exists() || c.Before.IsDir() != c.After.IsDir()) {
			failures[c.Path] = a.remove(c)
		}
	}
	a.findTwins()
	// Files that are rewritten come first, so that their other names can then be linked to them.
	for _, rewriting := range []bool{true, false} {
		for i := range a.Restore {
			c := &a.Restore[i]
			if c.After.Exists() && failures[c.Path] == nil && inPlace(c.Before, c.After) == rewriting {
				failures[c.Path] = a.put(c)
			}
		}
	}
	var first error
	a.Restore = slices.DeleteFunc(a.Restore, func(c Change) bool {
		err := failures[c.Path]
		switch {
		case err == nil:
		case errors.Is(err, unix.ENOTEMPTY) && !c.After.Exists(): // what is in it is named, or not the run's
		case errors.Is(err, errChanged), errors.Is(err, errNoWay), errors.Is(err, unix.ENOTEMPTY):
			a.Left = append(a.Left, Left{c.Path, err.Error()})
		default:
			a.Left = append(a.Left, Left{c.Path, err.Error()})
			first = cmp.Or(first, fmt.Errorf("cannot restore %s: %w", c.Path, err))
		}
		return err != nil
	})
	return first
}

var (
	errChanged = errors.New(changedSince)
	errNoWay   = errors.New("something else has taken the place of a directory above it")
)

// reach returns the place of a path, ready to be changed. It makes the directories that are missing.
func (a *applier) reach(path string) (undo.Place, error) {
	a.disk.tighten(path)
	p, err := a.disk.place(path)
	if errors.Is(err, unix.ENOENT) {
		if p, err = a.reach(parent(path)); err == nil {
			err = a.saver.Create(p, func() error { return unix.Mkdirat(p.Dir, p.Name, 0o777) })
		}
		if err == nil {
			p, err = a.disk.place(path)
		}
	}
	if absent(err) {
		return p, errNoWay
	} else if err == nil {
		a.disk.loosen(0o300)
	}
	return p, err
}

// check returns what a place holds, which must be what the user was shown.
func (a *applier) check(p undo.Place, shown undo.State) (undo.State, error) {
	now, err := undo.Look(p.Dir, p.Name)
	expected := now.Same(shown) || (now.Inode == shown.Inode && a.altered[now.Inode])
	if err == nil && !expected && !a.force {
		return now, errChanged
	}
	return now, err
}

func (a *applier) remove(c *Change) error {
	p, err := a.reach(c.Path)
	if err == nil {
		_, err = a.check(p, c.Before)
	}
	if err != nil {
		return err
	}
	flags := 0
	if c.Before.IsDir() {
		flags = unix.AT_REMOVEDIR
	}
	return a.saver.Remove(p, func() error { return unix.Unlinkat(p.Dir, p.Name, flags) })
}

func (a *applier) put(c *Change) error {
	p, err := a.reach(c.Path)
	if err != nil {
		return err
	}
	now, want := c.Before, c.After
	if now.IsDir() != want.IsDir() {
		now = undo.State{} // it has been removed
	}
	if inPlace(now, want) && a.altered[want.Inode] {
		return nil // it came back with its other name
	}
	if now, err = a.check(p, now); err != nil {
		return err
	}
	switch {
	case now.Mode&unix.S_IFMT == want.Mode&unix.S_IFMT && !now.IsLink() && now.Stamp == want.Stamp:
		err = a.saver.Chmod(p, func() error { return undo.Chmod(p.Dir, p.Name, want.Permissions()) })
		a.altered[now.Inode] = err == nil && now.IsFile()
	case inPlace(now, want) && now.Links > 1:
		err = a.rewrite(p, now, want)
		a.altered[now.Inode] = err == nil
	case a.twins[want.Stamp].After.Mode == want.Mode && a.relink(p, want) == nil:
	case want.IsFile():
		err = a.putFile(p, now, want)
	default:
		err = a.replace(p, want, func() error { return makeSpare(p.Dir, want) })
	}
	if isIndex(p.Path) && err == nil {
		now, _ = undo.Look(p.Dir, p.Name)
		a.made.keepIndex(p.Path, now.Stamp)
	}
	if _, ok := a.twins[want.Stamp]; ok && err == nil {
		now, _ = undo.Look(p.Dir, p.Name)
		a.twins[want.Stamp] = Change{Path: p.Path, After: now}
	}
	return err
}

// inPlace reports whether a file that had several names was changed without being replaced, and so under all of them.
func inPlace(now, want undo.State) bool { return want.Links > 1 && now.Inode == want.Inode }

// findTwins looks in the workspace for the names that deleted hard links have left behind.
func (a *applier) findTwins() {
	a.twins = map[undo.Stamp]Change{}
	search := false
	for i := range a.Restore {
		if c := &a.Restore[i]; c.After.Links > 1 {
			a.twins[c.After.Stamp], search = Change{}, search || !inPlace(c.Before, c.After)
		}
	}
	if !search {
		return
	}
	undo.EachFile(a.run.Workspace, func(path string, state undo.State) {
		if _, ok := a.twins[state.Stamp]; ok {
			a.twins[state.Stamp] = Change{Path: path, After: state}
		}
	})
}

// relink makes p another name of the file that it was one name of, if that is still as it was.
func (a *applier) relink(p undo.Place, want undo.State) error {
	twin := a.twins[want.Stamp]
	return a.replace(p, want, func() error {
		from, err := a.sources.place(twin.Path)
		if err = cmp.Or(err, unix.Linkat(from.Dir, from.Name, p.Dir, spare, 0)); err != nil {
			return err
		}
		if made, _ := undo.Look(p.Dir, spare); !made.Same(twin.After) {
			return errChanged
		}
		return nil
	})
}

// replace has build make the spare, and renames that into place.
func (a *applier) replace(p undo.Place, want undo.State, build func() error) error {
	discard := func() {
		if unix.Unlinkat(p.Dir, spare, 0) != nil {
			_ = unix.Unlinkat(p.Dir, spare, unix.AT_REMOVEDIR)
		}
	}
	err := build()
	if errors.Is(err, unix.EEXIST) {
		discard()
		err = build()
	}
	if err == nil {
		err = a.saver.Replace(p, want, func() error { return unix.Renameat(p.Dir, spare, p.Dir, p.Name) })
	}
	if err != nil {
		discard()
	}
	return err
}

// makeSpare makes anything but a regular file.
func makeSpare(dir int, want undo.State) (err error) {
	switch {
	case want.IsLink():
		err = unix.Symlinkat(want.Target, dir, spare)
	case want.IsDir():
		err = unix.Mkdirat(dir, spare, 0o700)
	default:
		err = undo.MakePipe(dir, spare)
	}
	if err != nil {
		return err
	}
	return dress(dir, spare, want)
}

// dress gives a new file its owner, where the user may, and its permissions.
func dress(dir int, name string, want undo.State) error {
	permissions := want.Permissions()
	if want.UID != os.Geteuid() || want.GID != os.Getegid() {
		if unix.Fchownat(dir, name, want.UID, want.GID, unix.AT_SYMLINK_NOFOLLOW) != nil {
			permissions &^= unix.S_ISUID | unix.S_ISGID // they would now lend this user's rights
		}
	}
	if want.IsLink() {
		return nil
	}
	return undo.Chmod(dir, name, permissions)
}

func (a *applier) putFile(p undo.Place, now, want undo.State) error {
	source, stored, err := a.run.open(&a.sources, p.Path, want)
	if err != nil {
		return err
	}
	defer source.Close()
	// A deleted file gets its own time back. One that is replaced gets the present, or build tools would not notice.
	modified := unix.NsecToTimespec(want.Modified)
	if now.Exists() {
		modified = unix.NsecToTimespec(a.began.UnixNano())
	}
	moved := false
	err = a.replace(p, want, func() (err error) {
		// A file that this very undo has just put in the store is one that the run renamed.
		if stored != "" && (want.Size > maxCopiedBack || dirs.Within(a.made.dir, stored)) {
			moved = unix.Linkat(unix.AT_FDCWD, stored, p.Dir, spare, 0) == nil
		}
		if !moved {
			err = undo.Copy(source, p.Dir, spare)
		}
		if err != nil {
			return err
		}
		times := []unix.Timespec{modified, modified}
		return errors.Join(unix.UtimesNanoAt(p.Dir, spare, times, unix.AT_SYMLINK_NOFOLLOW), dress(p.Dir, spare, want))
	})
	if err == nil && moved {
		return os.Remove(stored)
	}
	return err
}

// rewrite restores a file that has other names in place, as the run changed it.
func (a *applier) rewrite(p undo.Place, now, want undo.State) error {
	source, _, err := a.run.open(&a.sources, p.Path, want)
	if err != nil {
		return err
	}
	defer source.Close()
	return a.saver.Rewrite(p, want, func() error {
		_ = undo.Chmod(p.Dir, p.Name, now.Permissions()|0o200) // it may be another user's, and writable as it is
		fd, err := unix.Openat(p.Dir, p.Name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), p.Name)
		defer file.Close()
		var info unix.Stat_t
		if err := unix.Fstat(fd, &info); err != nil || info.Ino != want.Inode {
			return errChanged
		}
		defer unix.Fchmod(fd, want.Permissions()) //nolint:errcheck // as above
		return cmp.Or(file.Truncate(0), undo.Fill(file, source))
	})
}
