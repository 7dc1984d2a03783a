package learned

import (
	"bytes"
	"encoding/binary"
	"iter"
	"path"
	"strings"
)

// An index is git's list of the files that it tracks below root, as gitformat-index(5)
// describes it. The broker starts no program, so it cannot ask git. An index that
// is missing or cannot be read tracks nothing, and so every file is learned.
type index struct {
	root string
	data []byte
}

// indexOf returns the index of the repository that dir is in.
func (w *Watcher) indexOf(dir string) index {
	if x, ok := w.indexes[dir]; ok {
		return x
	}
	x, gitDir := index{root: dir}, path.Join(dir, ".git")
	info, err := w.Files.Stat(gitDir)
	switch {
	case err == nil && !info.Mode.IsDir(): // a worktree or a submodule
		link, _ := w.Files.Read(gitDir)
		gitDir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
		if !path.IsAbs(gitDir) {
			gitDir = path.Join(dir, gitDir)
		}
		fallthrough
	case err == nil:
		x.data, _ = w.Files.Read(path.Join(gitDir, "index"))
	case dir != path.Dir(dir):
		x = w.indexOf(path.Dir(dir))
	}
	if w.indexes == nil {
		w.indexes = map[string]index{}
	}
	w.indexes[dir] = x
	return x
}

func (x index) tracks(file string) bool {
	rel := strings.TrimPrefix(file, strings.TrimSuffix(x.root, "/")+"/")
	for name := range x.names() {
		if string(name) >= rel { // they are sorted
			return string(name) == rel
		}
	}
	return false
}

// names yields the paths of the index. Each is good until the next.
func (x index) names() iter.Seq[[]byte] {
	const header, times, sha1, sha256, extended, lengthBits = 12, 40, 20, 32, 0x4000, 0xfff
	return func(yield func([]byte) bool) {
		if len(x.data) < header+times+sha256+2 || string(x.data[:4]) != "DIRC" {
			return
		}
		version, count := binary.BigEndian.Uint32(x.data[4:]), binary.BigEndian.Uint32(x.data[8:])
		rest, flagsAt := x.data[header:], times+sha1
		var name []byte
		for n := uint32(0); n < count && len(rest) > flagsAt+4; {
			flags, start := binary.BigEndian.Uint16(rest[flagsAt:]), flagsAt+2
			if flags&extended != 0 {
				start += 2
			}
			kept := 0
			if version == 4 { // a name starts with how much of the last one it drops
				dropped, size := offset(rest[start:])
				kept, start = len(name)-dropped, start+size
			}
			length := bytes.IndexByte(rest[start:], 0)
			if length < 0 || kept < 0 || min(kept+length, lengthBits) != int(flags&lengthBits) || kept+length == 0 {
				if n > 0 || flagsAt == times+sha256 {
					return
				}
				flagsAt = times + sha256 // only the repository's settings say which hash it uses
				continue
			}
			name = append(name[:kept], rest[start:start+length]...)
			end := start + length + 1
			if version < 4 {
				end = (end + 7) / 8 * 8
			}
			if !yield(name) {
				return
			}
			rest, n = rest[min(end, len(rest)):], n+1
		}
	}
}

// offset reads git's variable-length number, as far as a path's length can need it.
func offset(b []byte) (n, size int) {
	if len(b) < 2 || b[0] < 0x80 {
		return int(b[0]), 1
	}
	return (int(b[0]&0x7f)+1)<<7 | int(b[1]&0x7f), 2
}
