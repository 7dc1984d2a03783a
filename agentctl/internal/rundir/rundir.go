// Package rundir keeps the directories that belong to one run at a time.
package rundir

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
)

// ownerMark appears once a directory is locked. No sandbox shows it, so a nested
// launch leaves its parent's directory alone.
const ownerMark = "locked"

var errTaken = errors.New("its name is another user's")

// A Scratch is a run's directory of generated files. It is locked while the run
// lasts, so that the next launch can clear away one whose launcher was killed.
type Scratch struct {
	Dir  string
	lock *os.File
}

// Given holds what the command reads.
func (s *Scratch) Given() string { return filepath.Join(s.Dir, "given") }

// Work holds what a harness may write.
func (s *Scratch) Work() string { return filepath.Join(s.Dir, "work") }

// New makes a Scratch. It clears away any that a killed launcher left.
func New() (*Scratch, error) {
	temp := dirs.Resolve(os.TempDir())
	if strings.HasPrefix(temp, "/private/var/folders/") { // macOS's would leave no room for a socket's name
		temp = "/private/tmp"
	}
	parent := filepath.Join(temp, "agentctl-"+strconv.Itoa(os.Geteuid()))
	var err error
	for range 10 { // another launch may be clearing away at this moment
		var s *Scratch
		if s, err = tryScratch(parent); err == nil {
			sweep(parent)
			return s, nil
		}
		// Inside a nested sandbox, the usual name may be only the read-only way to an outer run's files.
		if errors.Is(err, errTaken) || errors.Is(err, unix.EROFS) {
			parent += "-" + rand.Text()
		}
	}
	return nil, err
}

func tryScratch(parent string) (*Scratch, error) {
	if err := os.Mkdir(parent, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	info, err := os.Lstat(parent)
	if err != nil {
		return nil, err
	}
	st, _ := info.Sys().(*syscall.Stat_t)
	if !info.IsDir() || int(st.Uid) != os.Geteuid() || info.Mode()&0o022 != 0 {
		return nil, errTaken
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	s := &Scratch{Dir: dir}
	if s.lock, err = Lock(dir); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Mkdir(s.Given(), 0o700),
		os.WriteFile(filepath.Join(dir, ownerMark), nil, 0o600)); err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

// Rewrite is os.WriteFile without emptying the file first. Ext4 takes that as a cue to write to the disk
// at once, which a file that lasts for one run is otherwise spared.
func Rewrite(path string, mode fs.FileMode, parts ...[]byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	var size int64
	for _, part := range parts {
		if _, err := file.Write(part); err != nil {
			return errors.Join(err, file.Close())
		}
		size += int64(len(part))
	}
	return errors.Join(file.Truncate(size), file.Close())
}

// Lock holds a directory until the file is closed, or fails at once.
func Lock(dir string) (*os.File, error) {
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
		abandoned := &Scratch{Dir: filepath.Join(parent, entry.Name())}
		if !dirs.Exists(filepath.Join(abandoned.Dir, ownerMark)) {
			continue
		}
		var err error
		if abandoned.lock, err = Lock(abandoned.Dir); err == nil {
			abandoned.Remove()
		}
	}
}

// RemoveTree also removes read-only directories, such as Go's modules. What it
// cannot remove waits for the next attempt.
func RemoveTree(dir string) {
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

// Remove deletes the directory.
func (s *Scratch) Remove() {
	defer s.lock.Close()
	RemoveTree(s.Dir)
	_ = os.Remove(filepath.Dir(s.Dir)) // which fails while another run has its own there
}

// Digest makes a short file name of any text.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
