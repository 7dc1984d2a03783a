package undo

import (
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// links knows the names of files that have several. A change made through one name changes them all.
type links struct {
	names map[uint64][]*node
	// searched counts the roots that have been searched for such files.
	searched int
}

func (l *links) add(inode uint64, nodes ...*node) {
	if l.names == nil {
		l.names = map[uint64][]*node{}
	}
	for _, n := range nodes {
		if !slices.Contains(l.names[inode], n) {
			l.names[inode] = append(l.names[inode], n)
		}
	}
}

// twins returns the other covered names of the file that t found. The first time that some are unknown it searches the
// roots, which is the only work of a Saver's that grows with the tree.
func (s *Saver) twins(t *touch) (twins []*node) {
	if t.before.Links < 2 {
		return nil
	}
	for _, n := range s.links.names[t.before.Inode] {
		if now, _ := Look(unix.AT_FDCWD, n.path()); n != t.node && now.Links > 1 && now.Inode == t.before.Inode {
			twins = append(twins, n)
		}
	}
	roots := *s.roots.Load()
	if len(twins) == t.before.Links-1 || s.links.searched == len(roots) {
		return twins
	}
	for _, r := range roots[s.links.searched:] {
		if r.path == "" { // the whole disk
			continue
		}
		EachFile(r.path, func(path string, state State) {
			if state.Links > 1 {
				s.links.add(state.Inode, s.top.find(path))
			}
		})
	}
	s.links.searched = len(roots)
	return s.twins(t)
}

// entangle is for a file with several names that t has found. If the run has it open, each name counts as open
// from now on, since the one by which it was opened may change or go.
func (s *Saver) entangle(t *touch) {
	s.catchUp()
	for open := range s.unstamped {
		if !open.held() || open.last.Inode != t.before.Inode {
			continue
		}
		for _, n := range append(s.twins(t), t.node) {
			n.last, n.turn, n.open, n.anyMode, n.blind, n.twins = t.before, open.turn, open.open, true, open.blind, nil
			s.unstamped[n] = true
		}
		return
	}
}

// EachFile calls found for each regular file below dir.
func EachFile(dir string, found func(path string, state State)) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if state, _ := Look(unix.AT_FDCWD, path); state.IsFile() {
			found(path, state)
		}
		return nil
	})
}
