// Package userfs is the broker's view of the user's files. A per-user broker
// looks for itself; a system broker asks the connection that owns the run.
package userfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"agentctl/platform/dirs"
)

const (
	// MaxRead is the largest file that Read returns.
	MaxRead = 4 << 20
	// MaxList is the most names that List returns.
	MaxList = 20000
)

// FS answers questions about absolute paths. Stat, Read and List report a missing
// file as fs.ErrNotExist.
type FS interface {
	// Resolve follows symbolic links as the kernel would, dangling ones too.
	// What does not exist yet is kept as written.
	Resolve(path string) (string, error)
	// Stat follows links.
	Stat(path string) (Info, error)
	// Read returns a regular file's content. It never waits on a pipe or device.
	Read(path string) ([]byte, error)
	// List returns the sorted names in a directory.
	List(dir string) ([]string, error)
}

// Info describes a file. Two values differ if the file was changed or replaced.
type Info struct {
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size"`
	Modified int64       `json:"modified_unix_nanos"`
	Inode    uint64      `json:"inode"`
	Owner    int         `json:"owner"`
}

// Local is the files that this process can see.
var Local FS = local{}

type local struct{}

func (local) Resolve(path string) (string, error) { return dirs.Follow(path) }

func (local) Stat(path string) (Info, error) {
	info, err := os.Stat(path)
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Info{}, err
	}
	sys := info.Sys().(*syscall.Stat_t)
	return Info{
		Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano(), Inode: sys.Ino, Owner: int(sys.Uid),
	}, nil
}

func (local) Read(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxRead+1))
	if len(data) > MaxRead {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxRead>>20)
	}
	return data, err
}

func (local) List(dir string) ([]string, error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(MaxList + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > MaxList {
		return nil, fmt.Errorf("%s has more than the limit of %d entries", dir, MaxList)
	}
	slices.Sort(names)
	return names, nil
}
