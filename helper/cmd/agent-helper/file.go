package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"agentctl/helper/managed"
)

// Entries beside the managed file. Claude Code reads none of them.
const (
	staged   = managed.Name + ".agentctl-new"
	previous = managed.Name + ".agentctl-previous" // our last file, until the next is read back
)

type helper struct {
	tree managed.Tree
	// renamed, if set, runs between the rename and the read-back.
	renamed func()
}

// place replaces the file whose digest is old with the content on stdin. The
// file changes in one rename, so a crash leaves the old file or the new.
func (h helper) place(old, digest string, stdin io.Reader) (err error) {
	content, err := managed.ReadAll(stdin)
	if err != nil {
		return err
	}
	if managed.Digest(content) != digest {
		return errors.New("the content is not what was approved: its digest differs")
	}
	settings, err := managed.Parse(content)
	if err != nil {
		return err
	}
	if err := h.tree.CheckProgram(settings.Hook); err != nil {
		return err
	}
	parent, err := h.tree.Open(path.Dir(managed.Dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	unix.Umask(0o022) // an unreadable file would leave Claude Code unprotected
	if err := unix.Mkdirat(int(parent.Fd()), path.Base(managed.Dir), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("creating %s: %w", managed.Dir, err)
	} else if err == nil {
		// Only an empty directory can be removed, so this undoes a failure alone.
		defer func() { _ = unix.Unlinkat(int(parent.Fd()), path.Base(managed.Dir), unix.AT_REMOVEDIR) }()
	}
	dir, current, err := h.lock(old)
	if err != nil {
		return err
	}
	defer dir.Close()
	return errors.Join(h.swap(dir, current, content), parent.Sync())
}

func (h helper) swap(dir *os.File, current, content []byte) error {
	fd := int(dir.Fd())
	defer discard(fd, staged, previous)
	if err := stage(fd, content); err != nil {
		return fmt.Errorf("writing %s: %w", managed.Path, err)
	}
	rollBack := func() error { return unix.Unlinkat(fd, managed.Name, 0) }
	if current != nil {
		kept := previous
		if _, err := managed.Parse(current); err != nil {
			kept = managed.Backup
		}
		// A second link keeps the owner and mode with the bytes.
		discard(fd, kept)
		if err := errors.Join(unix.Linkat(fd, managed.Name, fd, kept, 0), dir.Sync()); err != nil {
			return fmt.Errorf("keeping a backup: %w", err)
		}
		rollBack = func() error { return unix.Renameat(fd, kept, fd, managed.Name) }
	}
	if err := unix.Renameat(fd, staged, fd, managed.Name); err != nil {
		return fmt.Errorf("replacing %s: %w", managed.Path, err)
	}
	if h.renamed != nil {
		h.renamed()
	}
	placed, err := h.tree.Read()
	if err == nil && !bytes.Equal(placed, content) {
		err = errors.New("its bytes differ")
	}
	if err = errors.Join(err, dir.Sync()); err != nil {
		return errors.Join(fmt.Errorf("%s did not read back, so it is rolled back: %w", managed.Path, err), rollBack(),
			dir.Sync())
	}
	return nil
}

func stage(dir int, content []byte) error {
	fd, err := unix.Openat(dir, staged, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), staged)
	_, err = f.Write(content)
	return errors.Join(err, f.Chmod(0o644), f.Sync(), f.Close())
}

// remove puts back the file that ours replaced, or none, in one step.
func (h helper) remove(old string) error {
	dir, current, err := h.lock(old)
	if old == "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if _, err := managed.Parse(current); err != nil {
		if old == "" {
			return nil
		}
		return fmt.Errorf("%s is left alone: %w", managed.Path, err)
	}
	fd := int(dir.Fd())
	err = unix.Renameat(fd, managed.Backup, fd, managed.Name)
	if errors.Is(err, fs.ErrNotExist) {
		err = unix.Unlinkat(fd, managed.Name, 0)
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w", managed.Path, err)
	}
	return dir.Sync()
}

// lock opens the directory for this process alone, clears what a crash left in
// it, and returns the file, whose digest must be old unless that is empty.
func (h helper) lock(old string) (dir *os.File, current []byte, err error) {
	if dir, err = h.tree.Open(managed.Dir); err != nil {
		return nil, nil, err
	}
	if err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		err = fmt.Errorf("%s is locked by another process: %w", managed.Dir, err)
	} else if current, err = h.tree.ReadAt(dir, managed.Name, false); err == nil && old != "" &&
		managed.Digest(current) != old {
		err = fmt.Errorf("%s is not the file that was shown: its digest differs", managed.Path)
	}
	if err != nil {
		dir.Close()
		return nil, nil, err
	}
	discard(int(dir.Fd()), staged, previous)
	// A backup of a file that was then never replaced must not come back later.
	if backup, _ := h.tree.ReadAt(dir, managed.Backup, false); backup != nil && current != nil &&
		bytes.Equal(backup, current) {
		discard(int(dir.Fd()), managed.Backup)
	}
	return dir, current, nil
}

// discard removes entries that may not exist. One that stays makes the next step fail.
func discard(dir int, entries ...string) {
	for _, entry := range entries {
		_ = unix.Unlinkat(dir, entry, 0)
	}
}
