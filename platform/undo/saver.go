package undo

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Options say how a Saver begins, and whom it asks.
type Options struct {
	Step int
	// MaxCopy is the most bytes that one file is copied with before Ask is asked. Zero is no limit.
	MaxCopy int64
	// Ask may wait for a person. Other calls go on meanwhile.
	Ask func(path string, size int64) bool
	// Failed, if set, is told why a change was refused.
	Failed func(path string, err error)
}

// A Saver stands between a run and its changes to files. It is safe for concurrent use.
//
// Each method that takes a function do saves what is at a place, logs that, calls do to make the change, and returns
// its error. If it cannot save, it does not call do, and its error wraps an errno. For a path that it does not cover,
// and on a nil Saver, it only calls do. The process must see each covered path at that path.
type Saver struct {
	options Options
	roots   atomic.Pointer[[]root]

	mu     sync.Mutex
	log    *os.File
	files  *os.File
	line   []byte
	prefix string // of the saved files' names, since a task's Saver shares the directory
	saved  int
	step   int
	// turn counts the calls of Step. Within one, a path's content is saved once.
	turn     int
	top      node
	approved map[string]bool // the paths that may be copied at any size
	stamper
	links links
}

type root struct {
	path string
	dir  *os.File
}

// NewSaver returns a Saver that writes in a run's directory, and covers nothing yet.
func NewSaver(run *os.File, o Options) (*Saver, error) {
	dir := int(run.Fd())
	if err := unix.Mkdirat(dir, FilesName, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, fmt.Errorf("cannot make the store for undo: %w", err)
	}
	files, err := openAt(dir, FilesName, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	log, err := openAt(dir, LogName, unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND)
	if err != nil {
		files.Close()
		return nil, err
	}
	s := &Saver{
		options: o, log: log, files: files, prefix: rand.Text()[:8], step: o.Step, turn: 1,
		approved: map[string]bool{}, stamper: stamper{unstamped: map[*node]bool{}, watched: map[int]*node{}},
	}
	s.roots.Store(new([]root))
	return s, nil
}

// AddRoot covers path and all below it. dir is path, opened on the same mount as the run's directory where they share
// a file system: a file can be linked into the store only from there. It may be nil if places are on that mount too.
func (s *Saver) AddRoot(path string, dir *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roots.Store(new(append(slices.Clone(*s.roots.Load()), root{strings.TrimSuffix(path, "/"), dir})))
}

// Covers reports whether changes to path are saved.
func (s *Saver) Covers(path string) bool { return s != nil && s.rootOf(path) != nil }

// Root returns a root that covers path, or "".
func (s *Saver) Root(path string) string {
	if !s.Covers(path) {
		return ""
	}
	return s.rootOf(path).path
}

func (s *Saver) rootOf(path string) *root {
	roots := *s.roots.Load()
	for i := range roots {
		rest, ok := strings.CutPrefix(path, roots[i].path)
		if ok && path != "" && (rest == "" || rest[0] == '/') {
			return &roots[i]
		}
	}
	return nil
}

// A refusal is a failure to save, as opposed to a failure of the change itself.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// errUntouched says that a call can change nothing that is saved, and may block.
var errUntouched = errors.New("nothing to save")

// change runs one call's work under the lock. The work starts again once a large copy has been approved.
func (s *Saver) change(p Place, do, work func() error) error {
	if !s.Covers(p.Path) {
		return do()
	}
	for {
		s.mu.Lock()
		err := work()
		s.mu.Unlock()
		if errors.Is(err, errUntouched) {
			return do()
		}
		large, ok := errors.AsType[tooLarge](err)
		if ok && s.options.Ask != nil && s.options.Ask(large.path, large.size) {
			s.mu.Lock()
			s.approved[large.path] = true
			s.mu.Unlock()
			continue
		}
		if _, refused := errors.AsType[refusal](err); refused && s.options.Failed != nil {
			s.options.Failed(p.Path, err)
		}
		return err
	}
}

// write appends records to the log with one call, so that those of two Savers do not mix.
func (s *Saver) write(records ...Record) error {
	s.line = s.line[:0]
	now := time.Now().UnixNano()
	for i := range records {
		records[i].Step, records[i].Time = s.step, now
		s.line = records[i].appendTo(s.line)
	}
	if _, err := s.log.Write(s.line); err != nil {
		return refusal{err}
	}
	return nil
}

// Step begins step n. It stamps what the last one left, and saves again what is still open for writing.
func (s *Saver) Step(n int) error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	s.stampAll(func(open *node) bool { return open.blind })
	s.step = n
	s.turn++
	for open := range s.unstamped {
		if err := s.saveAgain(open); err != nil {
			return fmt.Errorf("cannot save %s for undo: %w", open.path(), err)
		}
	}
	return nil
}

// Close stamps what is left. Nothing of the run may be alive, and every later change is refused.
func (s *Saver) Close() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	s.stampAll(func(n *node) bool {
		// The supervisor may still be emptying, or about to empty, a file that it opened for a process that was killed.
		now, _ := Look(unix.AT_FDCWD, n.path())
		return n.blind || (now.Size > 0 && (now.Stamp != n.last.Stamp || n.last.Saved != ""))
	})
	s.stop()
	return errors.Join(s.log.Close(), s.files.Close())
}

func openAt(dir int, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}
