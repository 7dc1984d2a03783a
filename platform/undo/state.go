// Package undo saves what a path held before a run changes it. It owns the part of the store that is written while
// the run lives: the log of changes, and the saved files.
package undo

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// A Place is a name in an open directory.
type Place struct {
	Dir  int
	Name string
	// Path is where it is outside any sandbox: absolute, and free of symbolic links.
	Path string
}

// A State is what a path holds. The zero State is nothing.
type State struct {
	// Mode has the type and the permissions, as stat gives them.
	Mode uint32
	Stamp
	Links    int
	UID, GID int
	// Target is a symbolic link's text.
	Target string
	// Saved names the file in the store that has a regular file's content, if one does.
	Saved string
}

// A Stamp tells one content of a regular file from another, without reading it.
type Stamp struct {
	Inode    uint64
	Size     int64
	Modified int64 // in nanoseconds since 1970
}

// Exists reports whether there is anything.
func (s State) Exists() bool { return s.Mode != 0 }

// IsFile reports whether it is a regular file.
func (s State) IsFile() bool { return s.Mode&unix.S_IFMT == unix.S_IFREG }

// IsDir reports whether it is a directory.
func (s State) IsDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsLink reports whether it is a symbolic link.
func (s State) IsLink() bool { return s.Mode&unix.S_IFMT == unix.S_IFLNK }

// Permissions are the bits that chmod sets.
func (s State) Permissions() uint32 { return s.Mode &^ unix.S_IFMT }

// Same reports whether nothing has changed from s to other. What a directory holds is not part of its State.
func (s State) Same(other State) bool {
	return s.Mode == other.Mode && s.Target == other.Target && s.Stamp == other.Stamp
}

// Spoiled returns a State of the same kind that is the Same as nothing on disk. It stands for what a run left at a
// path that somebody else changed before it could be stamped.
func (s State) Spoiled() State {
	s.Modified, s.Saved = -1, ""
	return s
}

// Look returns what is at name in dir, without following a link there.
func Look(dir int, name string) (State, error) {
	var info unix.Stat_t
	err := unix.Fstatat(dir, name, &info, unix.AT_SYMLINK_NOFOLLOW)
	if cut := strings.LastIndexByte(name[:min(len(name), 1000)], '/'); errors.Is(err, unix.ENAMETOOLONG) && cut > 0 {
		var nearer int // the kernel takes a long path only in parts
		if nearer, err = unix.Openat(dir, name[:cut], Search, 0); err == nil {
			defer unix.Close(nearer)
			return Look(nearer, name[cut+1:])
		}
	}
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	state := stateOf(&info)
	if state.IsLink() {
		text := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, text)
		if err != nil {
			return State{}, err
		}
		state.Target = string(text[:n])
	}
	return state, nil
}

//nolint:unconvert,nolintlint // the fields' types differ between systems
func stateOf(info *unix.Stat_t) State {
	state := State{Mode: uint32(info.Mode), UID: int(info.Uid), GID: int(info.Gid)}
	if state.IsFile() {
		state.Stamp, state.Links = Stamp{info.Ino, info.Size, info.Mtim.Nano()}, int(info.Nlink)
	}
	return state
}
