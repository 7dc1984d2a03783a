// Package durable writes files so that a crash leaves either the old contents
// or the new, and never a mixture.
package durable

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path with data. When it returns nil, both the
// contents and the name are on disk. The directory must exist. A symbolic link
// at path is replaced, not followed.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	return Write(path, perm, contents(data))
}

// Write is WriteFile for contents that fill streams. If fill fails, whatever
// was at path stays.
func Write(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	return publish(path, perm, fill, os.Rename)
}

// Secret returns the size bytes stored at path. If there is no such file it
// creates one from random bytes, readable by its owner alone. Callers that race
// to create it all get the same bytes.
func Secret(path string, size int) ([]byte, error) {
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret = make([]byte, size)
		rand.Read(secret)
		// Unlike a rename, a link never replaces the winner's file.
		if err = publish(path, 0o600, contents(secret), os.Link); errors.Is(err, fs.ErrExist) {
			secret, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(secret) != size {
		return nil, fmt.Errorf("%s is damaged: it holds %d bytes, not %d", path, len(secret), size)
	}
	return secret, nil
}

// SyncDir puts on disk the names that were created in dir or removed from it.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

func contents(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// publish fills a temporary file beside path, and has name give it its place.
// A crash before that step leaves only the hidden temporary file.
func publish(path string, perm fs.FileMode, fill func(io.Writer) error, name func(from, to string) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, ".agentctl-*.tmp")
	if err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := fill(f); err != nil {
		return err
	}
	if err := errors.Join(f.Chmod(perm), f.Sync()); err != nil {
		return err
	}
	if err := name(f.Name(), path); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	return SyncDir(dir)
}
