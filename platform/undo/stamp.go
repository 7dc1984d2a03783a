package undo

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stampSoon is how often closed files are stamped while any is unstamped, and stampIdle how often otherwise.
	stampSoon = 25 * time.Millisecond
	stampIdle = 500 * time.Millisecond
	// maxWatches leaves most of the user's allowance to editors, and to the run's own tools.
	maxWatches = 2048
)

// A stamper learns when the run closes a file, so that what it left there can be told from a later edit.
//
// The supervisor sees opens, and the kernel reports writes and closes in order, though not whose they are. A write
// that comes when all the run's opens have been closed is somebody else's. So events can be read late, and in bulk.
type stamper struct {
	// unstamped are the files whose latest change has no Left record yet.
	unstamped map[*node]bool
	watcher   *watcher // nil until it is needed
	watched   map[int]*node
	timer     *time.Timer
	idle      bool
	stopped   bool
}

// An event is what a watcher reports of a file in a watched directory.
type event int

const (
	written    event = iota
	closed           // by somebody who could write
	retouched        // its times or its mode were set
	gone             // the directory itself
	overflowed       // events were lost
)

// watch has the directory of a file watched, if it can be.
func (s *Saver) watch(n *node, p Place) {
	dir := n.parent
	if dir.watch != 0 || s.stopped {
		return
	}
	if s.watcher == nil {
		s.watcher, s.timer = newWatcher(), time.AfterFunc(stampSoon, s.tick)
	}
	if len(s.watched) >= maxWatches {
		s.shed()
	}
	dir.watch = s.watcher.add(p.Dir)
	if dir.watch != 0 {
		s.watched[dir.watch] = dir
	}
}

// shed stops watching the directories in which nothing is open.
func (s *Saver) shed() {
	s.catchUp()
	busy := map[*node]bool{}
	for n := range s.unstamped {
		busy[n.parent] = true
	}
	for _, dir := range s.watched {
		if !busy[dir] {
			s.unwatch(dir)
		}
	}
}

func (s *Saver) unwatch(dir *node) {
	if dir.watch != 0 {
		s.watcher.remove(dir.watch)
		delete(s.watched, dir.watch)
		dir.watch = 0
	}
}

// opened notes how an open ended. held says that the run now has a descriptor through which it can write.
func (s *Saver) opened(t *touch, held bool) {
	n := t.node
	left := s.left(n, t.Place)
	if held {
		n.open = cmp.Or(n.open, new(opens))
		n.open.count++
		n.open.foreign = false
		n.blind = n.parent.watch == 0
		s.unstamped[n] = true
		if s.idle {
			s.idle = false
			s.timer.Reset(stampSoon)
		}
	}
	if !s.unstamped[n] {
		s.listen(n) // a truncation by name is reported as a write
		s.report(alike(left, n.twins)...)
	}
}

func (s *Saver) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	s.catchUp()
	s.idle = len(s.unstamped) == 0
	if s.idle {
		s.timer.Reset(stampIdle)
	} else {
		s.timer.Reset(stampSoon)
	}
}

func (s *Saver) stop() {
	if s.watcher != nil && !s.stopped {
		s.timer.Stop()
		s.watcher.close()
	}
	s.stopped = true
}

// listen takes in the events so far, but for those of except.
func (s *Saver) listen(except *node) {
	if s.watcher == nil || s.stopped {
		return
	}
	s.watcher.read(func(watch int, name string, e event) {
		dir := s.watched[watch]
		switch {
		case e == overflowed:
			for n := range s.unstamped {
				n.blind = true
			}
		case dir != nil && e == gone:
			s.unwatch(dir)
		case dir != nil && dir.children[name] != nil && dir.children[name] != except:
			s.heard(dir.children[name], e)
		}
	})
}

func (s *Saver) heard(n *node, e event) {
	switch {
	case !n.last.IsFile() || n.foreign || n.blind:
	case n.held() && e == closed:
		n.open.count--
	case n.held():
		n.anyMode = n.anyMode || e == retouched
	case e == written && n.open != nil:
		n.foreign, n.open.foreign = true, true
	case e == written:
		n.foreign = true
	case e == closed:
		// One close too many: somebody else had the file open while the run did, so its stamp may cover their writes.
		n.foreign, s.unstamped[n] = true, true
	default:
		// Programs set a file's times after they have closed it, by a call that the supervisor does not see.
		s.unstamped[n] = true
	}
}

// catchUp stamps the files that the run has closed.
func (s *Saver) catchUp() {
	s.listen(nil)
	s.stampAll(func(n *node) bool { return !n.held() && !n.blind })
}

func (s *Saver) stampAll(due func(*node) bool) {
	var nodes []*node
	var looks []Record
	for n := range s.unstamped {
		if due(n) {
			path := n.path()
			now, _ := Look(unix.AT_FDCWD, path)
			nodes, looks = append(nodes, n), append(looks, Record{Op: Left, Path: path, State: now})
		}
	}
	if len(nodes) == 0 {
		return
	}
	s.listen(nil) // for a write by somebody else that came just before the look
	var records []Record
	for i, n := range nodes {
		r := looks[i]
		n.foreign = n.foreign || (n.open != nil && n.open.foreign)
		if n.foreign || r.Inode != n.last.Inode || (r.Mode != n.last.Mode && !n.anyMode && !n.blind) {
			r.State = n.last.Spoiled()
		}
		n.last, n.open, n.blind, n.anyMode = r.State, nil, false, false
		delete(s.unstamped, n)
		n.twins = slices.DeleteFunc(n.twins, func(twin *node) bool {
			now, _ := Look(unix.AT_FDCWD, twin.path())
			return now.Inode != r.Inode
		})
		records = append(records, alike(r, n.twins)...)
	}
	s.report(records...)
}
