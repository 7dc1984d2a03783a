package changes

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // git's names for content
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/platform/undo"
)

// maxExamined is how many losses are made sure of at a time. Beyond that only their count could be wrong.
const maxExamined = 50

// stashes is git's list of them.
const stashes = "logs/refs/stash"

// An original is a file as the user had it, before the run touched it.
type original struct {
	undo.State
	// paths are where it was, and each name that the run has given it since.
	paths []string
	// settled says that it needs no more looking at: git has it, tools made it, or its loss has been told.
	settled bool
}

// losses finds the user's files that a run has destroyed, and that git cannot restore. It runs no git, since the run
// may have written the repository.
type losses struct {
	run      *Run
	byPath   map[string]*original
	byStamp  map[undo.Stamp]*original
	produced map[undo.Stamp]bool // by the run
	// packed says that git has written a pack, so objects that vanish are being tidied.
	packed bool
	// committed says that the run has made a commit or a stash, which may hold what was staged.
	committed bool
	// applied says that git has written its index in this step, as it does when it applies a stash. popped says that it
	// had when the list of stashes last changed.
	applied, popped bool
	step            int
	// moves are the renamings of directories and large files.
	moves []undo.Record
	// indexes are the repositories' by their work trees, and roots the work trees by directory.
	indexes map[string]*index
	roots   map[string]string
}

// An index is all that a repository's index has staged, at launch and since.
type index struct {
	root    string
	objects string // the directory
	file    string
	read    undo.Stamp
	paths   map[string]bool
	seen    map[sighting][20]byte
	staged  map[[20]byte]bool
	current map[[20]byte]bool // staged now
}

// note takes in a record, and returns the original that it touches, if any.
func (l *losses) note(r *undo.Record) *original {
	_, rest := inGit(r.Path)
	l.packed = l.packed || (r.Op == undo.Left && isObject(rest) && strings.HasSuffix(rest, ".pack"))
	l.committed = l.committed || gitPart(rest) == "COMMIT_EDITMSG" || rest == stashes
	l.applied, l.step = (l.applied && r.Step == l.step) || (r.Op == undo.Left && isIndex(r.Path)), r.Step
	if rest == stashes {
		l.popped = l.applied
	}
	switch {
	case r.Op == undo.Moving:
		l.moves = append(l.moves, *r)
	case !r.IsFile():
	case r.Op == undo.Left && l.byStamp[r.Stamp] == nil:
		l.produced[r.Stamp] = true
	case r.Op == undo.Left && l.byPath[r.Path] != l.byStamp[r.Stamp]:
		renamed := l.byStamp[r.Stamp]
		renamed.paths = append(renamed.paths, r.Path)
		defer func() { l.byPath[r.Path] = renamed }() // after what it replaced has been returned
	case r.Saved != "" && !l.produced[r.Stamp] && l.byStamp[r.Stamp] == nil:
		l.byPath[r.Path] = &original{State: r.State, paths: []string{r.Path}}
		l.byStamp[r.Stamp] = l.byPath[r.Path]
	}
	return l.byPath[r.Path]
}

// among returns the paths of the originals that are lost, each once in a run. A repository stands for its own data.
func (l *losses) among(touched map[*original]bool) []string {
	var disk tree
	defer disk.close()
	lost := map[string]bool{}
	for _, known := range l.indexes {
		l.refresh(&disk, known)
	}
	for o := range touched {
		path := o.paths[0]
		if repository, rest := inGit(path); repository != "" {
			if !lost[repository] && l.lostToGit(&disk, o, rest) {
				lost[repository] = true
			}
		} else if !o.settled && l.lost(&disk, o, len(lost) < maxExamined) {
			lost[path], o.settled = true, true
		}
	}
	return slices.Sorted(maps.Keys(lost))
}

func (l *losses) lostToGit(disk *tree, o *original, rest string) bool {
	if rest == stashes {
		now, err := disk.look(o.paths[0])
		return err == nil && now.Size < o.Size && !l.popped
	}
	history := strings.Contains(rest, "logs/refs/heads/") && !l.packed
	object := isObject(rest) && !l.packed && !strings.Contains(rest, "/info/") && !strings.Contains(rest, "/tmp_")
	if !object && !history && rest != "HEAD" {
		return false
	}
	now, err := disk.look(o.paths[0])
	return err == nil && now.Size == 0
}

// lost judges an original. Unless it is thorough, it does not read one that is simply gone.
func (l *losses) lost(disk *tree, o *original, thorough bool) bool {
	path := o.paths[0]
	known := l.indexOf(disk, path)
	tracked := known.paths[path]
	name, clean := known.seen[sighting{uint32(o.Modified / 1e9), uint32(o.Inode), uint32(o.Size)}]
	o.settled = o.Size == 0 || (clean && !l.unstaged(disk, known, name)) ||
		(!tracked && (bulkRoot(l.run.Rel(path)) != "" || named(built, path)))
	if o.settled {
		return false
	}
	if now, _ := disk.look(path); !thorough && !now.Exists() && len(o.paths) == 1 {
		return true
	}
	old, _ := l.run.content(disk, path, o.State, maxCompared)
	name = objectName(old)
	inGit := old != nil && (known.staged[name] || known.written(name) != 0) && !l.unstaged(disk, known, name)
	if inGit || (!tracked && l.isProgram(disk, o)) {
		o.settled = true
		return false
	}
	return !slices.ContainsFunc(l.whereabouts(o), func(path string) bool {
		now, _ := disk.look(path)
		if !now.IsFile() {
			return false
		}
		present, _ := l.run.content(disk, path, now, maxCompared)
		if old == nil || present == nil || bytes.IndexByte(old, 0) >= 0 {
			return now.Size >= o.Size/2
		}
		// An ordinary edit keeps most of the lines. So does going back to what git has, which loses just the user's.
		name := objectName(present)
		discarded := tracked && known.staged[name] && known.written(name) < l.run.Started.UnixNano()
		return !discarded && mostlyIn(old, present)
	})
}

// whereabouts returns an original's paths, and those to which the renaming of a directory may have taken it.
func (l *losses) whereabouts(o *original) []string {
	paths := slices.Clone(o.paths)
	for _, move := range l.moves {
		for _, path := range paths {
			below, moved := strings.CutPrefix(path, move.Path+"/")
			if moved && len(paths) < maxExamined && !slices.Contains(paths, move.To+"/"+below) {
				paths = append(paths, move.To+"/"+below)
			}
		}
	}
	return paths
}

// unstaged reports whether some content has left the index although no commit has it. That is so if it was staged
// after the user last moved HEAD.
func (l *losses) unstaged(disk *tree, x *index, name [20]byte) bool {
	if x.current[name] || l.committed || x.file == "" {
		return false
	}
	log := filepath.Join(parent(x.file), "logs", "HEAD")
	moved, _ := disk.look(log)
	if first := l.byPath[log]; first != nil {
		moved = first.State
	}
	return moved.Exists() && x.written(name) > moved.Modified
}

// isProgram reports whether a file is a compiled program, for Linux or for macOS.
func (l *losses) isProgram(disk *tree, o *original) bool {
	file, _, err := l.run.open(disk, o.paths[0], o.State)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, _ = io.ReadFull(file, magic[:])
	return string(magic[:]) == "\x7fELF" || string(magic[:]) == "\xcf\xfa\xed\xfe"
}

func mostlyIn(old, present []byte) bool {
	lines, missing := map[string]bool{}, 0
	for line := range bytes.Lines(present) {
		lines[string(bytes.TrimSpace(line))] = true
	}
	for line := range bytes.Lines(old) {
		if !lines[string(bytes.TrimSpace(line))] {
			missing += len(line)
		}
	}
	return missing <= len(old)/2
}

func objectName(content []byte) [20]byte {
	return sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)) //nolint:gosec // as above
}

// written returns when git stored an object, as it does for a commit or a stash, or 0 if that is missing or packed.
func (x *index) written(name [20]byte) int64 {
	info, err := os.Lstat(fmt.Sprintf("%s/%x/%x", x.objects, name[:1], name[1:]))
	if x.objects == "" || err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}

func (l *losses) indexOf(disk *tree, path string) *index {
	dir := parent(path)
	if l.roots[dir] == "" {
		l.roots[dir] = gitrepo.Root(dir)
	}
	root := l.roots[dir]
	if l.indexes[root] == nil {
		x := &index{paths: map[string]bool{}, seen: map[sighting][20]byte{}, staged: map[[20]byte]bool{}, root: root}
		if repo := gitrepo.Find(root); repo.Dir != "" {
			x.file, x.objects = filepath.Join(repo.Dir, "index"), filepath.Join(repo.Common, "objects")
		}
		if first := l.byPath[x.file]; first != nil {
			l.learn(disk, x, first.State)
		}
		l.refresh(disk, x)
		l.indexes[root] = x
	}
	return l.indexes[root]
}

func (l *losses) refresh(disk *tree, x *index) {
	if x.file == "" {
		return
	}
	if now, _ := disk.look(x.file); now.Stamp != x.read {
		l.learn(disk, x, now)
	}
}

func (l *losses) learn(disk *tree, x *index, state undo.State) {
	data, _ := l.run.content(disk, x.file, state, maxIndex)
	entries, _ := parseIndex(data)
	x.current = map[[20]byte]bool{}
	for _, e := range entries {
		x.paths[x.root+"/"+e.path], x.seen[e.seen] = true, e.object
		x.staged[e.object], x.current[e.object] = true, true
	}
	x.read = state.Stamp
}
