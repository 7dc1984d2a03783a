package undo

import (
	"errors"

	"golang.org/x/sys/unix"
)

// maxRenamedCopy is the size up to which a renamed file is copied, so that its old name can be given its old content
// whatever the user does to the new one. A larger file is treated as a directory is: undo moves it back.
const maxRenamedCopy = 1 << 20

// A touch is a call's dealing with one path.
type touch struct {
	Place
	node   *node
	before State
	// fresh says that the path's present content has to be saved before it is lost.
	fresh bool
	// linked says that the saved file is the very file that is still at the path.
	linked bool
}

// touch looks at a place that is about to change.
func (s *Saver) touch(p Place) (t touch, err error) {
	t = touch{Place: p, node: s.top.find(p.Path)}
	if t.before, err = Look(p.Dir, p.Name); err != nil {
		return t, err // the change would fail in the same way
	}
	n := t.node
	if t.before.IsFile() {
		s.listen(nil) // or somebody's earlier close would be taken for that of the open to come
	}
	if t.before.Links > 1 && len(s.unstamped) > 0 {
		s.entangle(&t)
	}
	switch {
	case t.before.IsFile() && s.unstamped[n] && n.held(): // it cannot be stamped yet, and the others can wait
	case s.unstamped[n], n.last.Exists() && !n.last.Same(t.before):
		s.catchUp()
	}
	switch {
	case n.turn != s.turn:
		t.fresh = true
	case s.unstamped[n]:
		t.fresh = n.last.Inode != t.before.Inode // the file that the run has open is no longer the one here
	default:
		t.fresh = n.foreign || !n.last.Same(t.before)
	}
	return t, nil
}

// stillOpen reports whether the log already expects the path to change in this step.
func (s *Saver) stillOpen(t *touch) bool { return !t.fresh && s.unstamped[t.node] }

// left notes what a path holds now that a change has been made, or has failed.
func (s *Saver) left(n *node, p Place) Record {
	state, err := Look(p.Dir, p.Name)
	if err != nil {
		state = n.last.Spoiled()
	}
	n.last, n.foreign = state, false
	return Record{Op: Left, Path: p.Path, State: state}
}

// report writes how changes ended. They have been made, so a failure cannot stop them; without the records, undo
// takes the paths for changed by somebody else only if they are newer than the log.
func (s *Saver) report(records ...Record) { _ = s.write(records...) }

// Create is for a call that makes a name, and fails if it is taken.
func (s *Saver) Create(p Place, do func() error) error {
	return s.change(p, do, func() error { return s.create(p, do) })
}

func (s *Saver) create(p Place, do func() error) error {
	t, err := s.touch(p)
	if err != nil {
		return err
	}
	if t.before.Exists() {
		return do()
	}
	if err := s.write(Record{Op: Changing, Path: p.Path}); err != nil {
		return err
	}
	err = do()
	s.forget(t.node)
	if errors.Is(err, unix.EEXIST) { // somebody else has just made it, and undo must not take it for the run's
		s.failed(&t)
		return err
	}
	s.report(s.left(t.node, p))
	if t.node.last.IsFile() {
		s.listen(t.node) // what do wrote is not somebody else's
		s.watch(t.node, p)
	}
	return err
}

// forget notes that what a node stood for is gone, and accounted for in this turn.
func (s *Saver) forget(n *node) {
	delete(s.unstamped, n)
	s.unwatch(n)
	*n = node{parent: n.parent, name: n.name, turn: s.turn}
}

// Open is for an open with these flags that may create, write or truncate. do must open the file once at most, since
// its closes are counted. A truncation by name has the flags O_TRUNC.
func (s *Saver) Open(p Place, flags int, do func() error) error {
	return s.change(p, do, func() error {
		t, err := s.touch(p)
		writes := flags&unix.O_ACCMODE != unix.O_RDONLY
		switch {
		case err != nil:
			return err
		case !t.before.Exists() && flags&unix.O_CREAT == 0:
			return do()
		case t.before.Exists() && !t.before.IsFile():
			return errUntouched
		case t.before.Exists() && flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
			return do()
		case t.before.Exists() && !writes && flags&unix.O_TRUNC == 0:
			return do()
		}
		if !s.stillOpen(&t) {
			if err := s.saveInPlace(&t); err != nil {
				return err
			}
		}
		s.watch(t.node, p)
		err = do()
		if errors.Is(err, unix.EEXIST) { // as in create
			s.forget(t.node)
			s.failed(&t)
			return err
		}
		s.opened(&t, writes && err == nil)
		return err
	})
}

// saveInPlace accounts for a file that keeps its inode while its content changes, and so for all its names.
func (s *Saver) saveInPlace(t *touch) error {
	twins := s.twins(t)
	t.fresh = t.fresh || len(twins) > 0 // this step may have touched only one of the names
	if err := s.keep(t, false); err != nil {
		return err
	}
	if err := s.write(alike(Record{Op: Changing, Path: t.Path, State: t.before}, twins)...); err != nil {
		return s.abandon(t, err)
	}
	if t.before.Inode != t.node.last.Inode {
		s.forget(t.node)
	}
	t.node.turn, t.node.twins = s.turn, twins
	return nil
}

// alike returns r, and the same for each of the twins.
func alike(r Record, twins []*node) []Record {
	records := []Record{r}
	for _, twin := range twins {
		r.Path = twin.path()
		records = append(records, r)
	}
	return records
}

// Chmod is for a change of permissions.
func (s *Saver) Chmod(p Place, do func() error) error {
	return s.change(p, do, func() error {
		t, err := s.touch(p)
		switch {
		case err != nil:
			return err
		case !t.before.Exists():
			return do()
		case s.unstamped[t.node] && t.node.last.Inode == t.before.Inode:
			t.node.anyMode = true
			return do()
		case t.before.IsDir():
			s.catchUp() // what is below it may be about to go out of reach
		}
		twins := s.twins(&t)
		if err := s.write(alike(Record{Op: Chmodding, Path: p.Path, State: t.before}, twins)...); err != nil {
			return err
		}
		if t.fresh {
			t.node.turn = 0 // the content is still to be saved
		}
		s.watch(t.node, p)
		err = do()
		s.report(alike(s.left(t.node, p), twins)...)
		return err
	})
}

// Remove is for unlink and rmdir.
func (s *Saver) Remove(p Place, do func() error) error {
	return s.change(p, do, func() error { return s.replace(p, Removing, do) })
}

// Replace is for a call that puts at p what no covered path held, as a copy of what had the State was.
func (s *Saver) Replace(p Place, was State, do func() error) error {
	return s.change(p, do, func() error {
		err := s.replace(p, Changing, do)
		if err == nil {
			s.report(s.left(s.top.find(p.Path), p), Record{Op: Copied, Path: p.Path, State: was})
		}
		return err
	})
}

// Rewrite is Replace for a call that keeps the file, and so changes it under all its names.
func (s *Saver) Rewrite(p Place, was State, do func() error) error {
	return s.change(p, do, func() error {
		t, err := s.touch(p)
		if err == nil {
			err = s.saveInPlace(&t)
		}
		if err == nil {
			err = do()
			s.report(alike(s.left(t.node, p), t.node.twins)...)
		}
		if err == nil {
			s.report(Record{Op: Copied, Path: p.Path, State: was})
		}
		return err
	})
}

func (s *Saver) replace(p Place, op Op, do func() error) error {
	t, err := s.touch(p)
	if err != nil {
		return err
	}
	if op == Removing && !t.before.Exists() {
		return do()
	}
	if err := s.keep(&t, true); err != nil {
		return err
	}
	if err := s.write(Record{Op: op, Path: p.Path, State: t.before}); err != nil {
		return s.abandon(&t, err)
	}
	if err := do(); err != nil {
		s.failed(&t)
		return err
	}
	s.seal(&t)
	s.forget(t.node)
	return nil
}

// Link is for a new hard link.
func (s *Saver) Link(from, to Place, do func() error) error {
	if s.Covers(from.Path) && !s.Covers(to.Path) {
		return unix.EXDEV // or the file could be changed, unsaved, by its new name
	}
	return s.change(to, do, func() error {
		err := s.create(to, do)
		if err == nil && s.Covers(from.Path) {
			n := s.top.find(to.Path)
			s.links.add(n.last.Inode, s.top.find(from.Path), n)
			if t, _ := s.touch(to); s.unstamped[n] { // the file is open, so it goes on changing under this name too
				s.report(Record{Op: Changing, Path: to.Path, State: t.before})
			}
		}
		return err
	})
}

// Rename is for every kind of rename. Between a covered path and another it fails as it would between two file
// systems, which makes programs copy.
func (s *Saver) Rename(from, to Place, exchange bool, do func() error) error {
	if s.Covers(from.Path) != s.Covers(to.Path) {
		return unix.EXDEV
	}
	return s.change(from, do, func() error {
		source, err := s.touch(from)
		if err != nil {
			return err
		}
		target, err := s.touch(to)
		switch {
		case err != nil:
			return err
		case !source.before.Exists() || (exchange && !target.before.Exists()):
			return do()
		case from.Path == to.Path || (source.before.IsFile() && source.before.Stamp == target.before.Stamp):
			return do() // two names of one file both stay
		case exchange:
			return s.exchange(&source, &target, do)
		}
		return s.rename(&source, &target, do)
	})
}

func (s *Saver) rename(source, target *touch, do func() error) error {
	if err := s.keep(target, true); err != nil {
		return err
	}
	moves := source.before.IsDir() || (source.fresh && source.before.Size > maxRenamedCopy)
	records := []Record{{Op: Removing, Path: target.Path, State: target.before}}
	if moves {
		s.catchUp()
		records = append(records, Record{Op: Moving, Path: source.Path, To: target.Path})
	} else {
		if err := s.keep(source, false); err != nil {
			return s.abandon(target, err)
		}
		records[0].Op = Changing
		records = append(records, Record{Op: Removing, Path: source.Path, State: source.before})
	}
	if err := s.write(records...); err != nil {
		return s.abandon(target, err)
	}
	if err := do(); err != nil {
		if moves {
			s.report(Record{Op: Unmoved, Path: source.Path})
		} else {
			s.failed(source)
		}
		s.failed(target)
		return err
	}
	s.seal(target)
	s.forget(target.node)
	source.node.swap(target.node)
	s.arrived(source, target.Place, !moves)
	return nil
}

// exchange logs three moves, through a name that no file can have.
func (s *Saver) exchange(a, b *touch, do func() error) error {
	s.catchUp()
	aside := a.Path + "\x00"
	err := s.write(Record{Op: Moving, Path: a.Path, To: aside},
		Record{Op: Moving, Path: b.Path, To: a.Path}, Record{Op: Moving, Path: aside, To: b.Path})
	if err != nil {
		return err
	}
	if err := do(); err != nil {
		s.report(alike(Record{Op: Unmoved, Path: aside}, []*node{b.node, a.node})...)
		return err
	}
	a.node.swap(b.node)
	s.arrived(a, b.Place, false)
	s.arrived(b, a.Place, false)
	return nil
}

// arrived notes that what t found is now at p.
func (s *Saver) arrived(t *touch, p Place, saved bool) {
	n := t.node
	switch {
	case saved:
		n.turn = s.turn
	case t.fresh:
		n.turn = 0
	}
	s.watch(n, p)
	if !s.unstamped[n] {
		s.report(s.left(n, p))
	}
}

// failed ends a change that did not happen, and drops the link that was made for it.
func (s *Saver) failed(t *touch) {
	if t.linked {
		_ = s.abandon(t, nil)
	}
	s.report(Record{Op: Left, Path: t.Path, State: t.before})
	if s.unstamped[t.node] { // the change that an open file is undergoing goes on
		s.report(Record{Op: Changing, Path: t.Path, State: t.before})
	}
}

// abandon removes what was saved for a change that will not be made, and returns cause.
func (s *Saver) abandon(t *touch, cause error) error {
	if t.before.Saved == "" {
		return cause
	}
	err := unix.Unlinkat(int(s.files.Fd()), t.before.Saved, 0)
	t.before.Saved = ""
	return errors.Join(cause, err)
}
