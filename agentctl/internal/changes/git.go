package changes

import (
	"bytes"
	"encoding/binary"
	"path"
	"slices"
	"strings"
)

// inGit splits a path that is git's own into the repository's directory and the rest.
func inGit(name string) (repository, rest string) {
	if strings.HasSuffix(name, "/.git") && !strings.Contains(name, ".git/") {
		return name, ""
	}
	before, rest, found := strings.Cut(name, "/.git/")
	if !found {
		return "", ""
	}
	return before + "/.git", rest
}

// gitPart returns the first name in a repository's directory that is not the way to a submodule's or a worktree's.
func gitPart(rest string) string {
	if !strings.HasPrefix(rest, "modules/") && !strings.HasPrefix(rest, "worktrees/") {
		part, _, _ := strings.Cut(rest, "/")
		return part
	}
	for part := range strings.SplitSeq(rest, "/") {
		if part == "objects" || slices.Contains(refParts, part) {
			return part
		}
	}
	return path.Base(rest)
}

// refParts are what says where a repository stands, and so must change together.
var refParts = strings.Fields(`HEAD index refs packed-refs reftable logs shallow
	MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply sequencer`)

// isRef leaves out the remotes' refs, which an editor moves at any time by fetching.
func isRef(rest string) bool {
	return slices.Contains(refParts, gitPart(rest)) && !strings.Contains(rest, "refs/remotes")
}

// isObject includes what Git LFS keeps.
func isObject(rest string) bool { return gitPart(rest) == "objects" || strings.HasPrefix(rest, "lfs/") }

func isIndex(name string) bool {
	_, rest := inGit(name)
	return gitPart(rest) == "index"
}

// maxIndex is the size of the largest index that is read.
const maxIndex = 256 << 20

// An indexEntry is what git's index says of a file.
type indexEntry struct {
	staged
	// seen is how the file looked when git last found it to have that content.
	seen sighting
}

type staged struct {
	path   string
	object [20]byte
	mode   uint32
	// flags are the stage, and such marks as assume-unchanged.
	flags uint32
}

type sighting struct{ seconds, inode, size uint32 }

// parseIndex reads an index of version 2 to 4 with SHA-1 names, as gitformat-index(5) describes it.
func parseIndex(data []byte) (entries []indexEntry, ok bool) {
	const header, fixed, extended = 12, 62, 0x4000
	if len(data) < header || string(data[:4]) != "DIRC" {
		return nil, false
	}
	word := func(at int) uint32 { return binary.BigEndian.Uint32(data[at:]) }
	compressed, count, previous := word(4) == 4, word(8), ""
	for data = data[header:]; count > 0; count-- {
		if len(data) < fixed+2 {
			return nil, false
		}
		flags, at := binary.BigEndian.Uint16(data[60:]), fixed
		marks := uint32(flags &^ extended >> 12)
		if flags&extended != 0 {
			at, marks = at+2, marks|uint32(binary.BigEndian.Uint16(data[fixed:]))<<4
		}
		cut := len(previous)
		if compressed {
			cut = -1
			for more := true; more && at < len(data) && cut <= len(previous); at++ {
				cut, more = (cut+1)<<7|int(data[at]&0x7f), data[at]&0x80 != 0
			}
		}
		name, _, ended := bytes.Cut(data[at:], []byte{0})
		next := at + len(name) + 1
		if !compressed {
			next = (next + 7) &^ 7
		}
		if !ended || cut < 0 || cut > len(previous) || next > len(data) {
			return nil, false
		}
		previous = previous[:len(previous)-cut] + string(name)
		if min(len(previous), 0xfff) != int(flags&0xfff) || len(previous) > 1<<13 {
			return nil, false
		}
		entries = append(entries, indexEntry{
			staged{previous, [20]byte(data[40:]), word(24), marks}, sighting{word(8), word(20), word(36)},
		})
		data = data[next:]
	}
	return entries, true
}

// sameStaged reports whether two indexes stage the same content. Even `git status` writes a new index that does.
func sameStaged(a, b []byte) bool {
	these, ok := parseIndex(a)
	those, alsoOK := parseIndex(b)
	return ok && alsoOK && slices.EqualFunc(these, those, func(x, y indexEntry) bool { return x.staged == y.staged })
}
