package launch

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/view"
)

// ownerMark appears once a directory is locked. No sandbox shows it, so a nested
// launch leaves its parent's directory alone.
const ownerMark = "locked"

var errTaken = errors.New("its name is another user's")

// A scratch is a run's directory of generated files. It is locked while the run
// lasts, so that the next launch can clear away one whose launcher was killed.
type scratch struct {
	dir  string
	lock *os.File
}

// given holds what the command reads, and work what a harness may write.
func (s *scratch) given() string { return filepath.Join(s.dir, "given") }
func (s *scratch) work() string  { return filepath.Join(s.dir, "work") }

func newScratch() (*scratch, error) {
	parent := filepath.Join(resolve(os.TempDir()), "agentctl-"+strconv.Itoa(os.Geteuid()))
	var err error
	for range 10 { // another launch may be clearing away at this moment
		var s *scratch
		if s, err = tryScratch(parent); err == nil {
			sweep(parent)
			return s, nil
		}
		if errors.Is(err, errTaken) {
			parent += "-" + rand.Text()
		}
	}
	return nil, err
}

func tryScratch(parent string) (*scratch, error) {
	if err := os.Mkdir(parent, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	info, err := os.Lstat(parent)
	if err != nil {
		return nil, err
	}
	if st, _ := info.Sys().(*syscall.Stat_t); !info.IsDir() || int(st.Uid) != os.Geteuid() || info.Mode()&0o022 != 0 {
		return nil, errTaken
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	s := &scratch{dir: dir}
	if s.lock, err = lock(dir); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Mkdir(s.given(), 0o700), os.WriteFile(filepath.Join(dir, ownerMark), nil, 0o600)); err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

// lock holds a directory until the file is closed, or fails at once.
func lock(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		abandoned := &scratch{dir: filepath.Join(parent, entry.Name())}
		if !exists(filepath.Join(abandoned.dir, ownerMark)) {
			continue
		}
		var err error
		if abandoned.lock, err = lock(abandoned.dir); err == nil {
			abandoned.remove()
		}
	}
}

// removeTree also removes read-only directories, such as Go's modules. What it
// cannot remove waits for the next attempt.
func removeTree(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}

// remove first saves what the harness left in its copy of a shared file.
func (s *scratch) remove() {
	defer s.lock.Close()
	if err := s.saveCopy(); err != nil {
		fmt.Fprintln(os.Stderr, "agentctl:", view.Text(err.Error()))
	}
	removeTree(s.dir)
	_ = os.Remove(filepath.Dir(s.dir)) // which fails while another run has its own there
}
