package later

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // it is how git names objects
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
)

const (
	// maxCommits is how far back content is looked for.
	maxCommits = 5000
	// maxMergeCommits is how far back the sides of a merge are, and maxVersions how many are tried.
	maxMergeCommits = 300
	maxVersions     = 12
	// remoteLimit is how long a remote has to say what it holds, and remoteMemory how long that is remembered.
	remoteLimit  = 15 * time.Second
	remoteMemory = 2 * time.Second
)

// tips lists the commits that a repository's refs and stashes name.
func (w *Watch) tips(root string) []string {
	out, _ := w.git()(root, nil, "show-ref", "--head", "--hash") // a new repository has none
	tips := strings.Fields(string(out))
	for line := range strings.Lines(string(Read(root + "/.git/logs/refs/stash").Content)) {
		if words := strings.Fields(line); len(words) > 1 {
			tips = append(tips, words[1])
		}
	}
	// Most content is found in the commit that was checked out, which comes first.
	return tips
}

// known reports whether the user has had v at path already: in a commit that they had at launch, or that one of their
// remotes advertises. So is what git makes of merging such versions, or one of them with before.
func (w *Watch) known(path string, before, v Version) bool {
	w.reading.Lock()
	defer w.reading.Unlock()
	if !v.is(unix.S_IFREG) && !v.is(unix.S_IFLNK) {
		return false
	}
	state, _ := w.memory().Read() // without it less is known
	if slices.Contains(state.Accepted, digest(path, v)) {
		return true
	}
	for root, tips := range w.Tips {
		if !dirs.Within(root, path) {
			continue
		}
		s := search{watch: w, root: root, want: v, skipped: state.Made}
		// A worktree or a clone in the workspace has the same files, from a root of its own.
		for dir := filepath.Dir(path); dirs.Within(root, dir); dir = filepath.Dir(dir) {
			if dir == root || dirs.Exists(dir+"/.git") {
				s.paths = append(s.paths, strings.TrimPrefix(path, dir+"/"))
			}
		}
		stored := s.plausible()
		if !stored && before.Mode == 0 {
			continue
		}
		s.limit, s.versions = maxMergeCommits, []string{string(before.Content)}
		if stored {
			s.limit = maxCommits
		}
		if s.from(tips) || s.merged() {
			return true
		}
		s.skipped = nil
		if root == w.Workspace && (stored || w.fetched()) && (s.from(w.advertised()) || s.merged()) {
			return true
		}
	}
	return false
}

func (w *Watch) fetched() bool {
	info, err := os.Stat(gitrepo.Find(w.Workspace).Dir + "/FETCH_HEAD")
	return err == nil && w.Run != nil && info.ModTime().After(w.Run.Started)
}

// advertised asks the user's own remotes for their tips. A run can write what git has noted of them.
func (w *Watch) advertised() []string {
	if time.Since(w.askedRemotes) < remoteMemory {
		return w.remoteTips
	}
	for _, remote := range w.Remotes {
		if local := strings.TrimPrefix(remote, "file://"); !strings.Contains(local, ":") {
			if !filepath.IsAbs(local) {
				local = filepath.Join(w.Workspace, local)
			}
			if dirs.WithinAny(w.roots(), dirs.Resolve(local)) {
				continue
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), remoteLimit)
		out, _ := w.command(ctx, w.Workspace, "ls-remote", "--heads", "--tags", "--", remote).Output() // it may be away
		cancel()
		for line := range strings.Lines(string(out)) {
			if id, _, _ := strings.Cut(line, "\t"); !slices.Contains(w.remoteTips, id) {
				w.remoteTips = append(w.remoteTips, id)
			}
		}
	}
	w.askedRemotes = time.Now()
	return w.remoteTips
}

// command is the user's own git, with no terminal to ask on.
func (w *Watch) command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, w.Tools.Find("git"), args...)
	cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = dir, time.Second, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(slices.Clone(w.Tools.Environ), "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1",
		"GIT_NO_REPLACE_OBJECTS=1", "SSH_ASKPASS_REQUIRE=never")
	return cmd
}

// A search looks for some content in a repository's history.
type search struct {
	watch   *Watch
	root    string
	paths   []string
	want    Version
	skipped []string // commits that a run made
	limit   int
	// versions are the other contents that the path has had, newest first.
	versions []string
}

// plausible saves the search for content that git has never stored.
func (s *search) plausible() bool {
	if len(s.paths) > 1 {
		return true // it may be a submodule's
	}
	objects := s.watch.objectsOf(s.root)
	return slices.ContainsFunc(s.names(sha1.Size), objects.has) || slices.ContainsFunc(s.names(sha256.Size), objects.has)
}

// names are those that the content would have as a blob, also if git has changed its line endings.
func (s *search) names(size int) []string {
	plain := bytes.ReplaceAll(s.want.Content, []byte("\r\n"), []byte("\n"))
	return []string{objectName(size, "blob", s.want.Content), objectName(size, "blob", plain)}
}

func (s *search) from(tips []string) bool {
	objects, seen := s.watch.objectsOf(s.root), map[string]bool{}
	for queue := slices.Clone(tips); len(queue) > 0 && len(seen) < len(tips)+s.limit; queue = queue[1:] {
		id := queue[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		header, _, _ := strings.Cut(objects.read(id, "commit", "tag"), "\n\n")
		for line := range strings.SplitSeq(header, "\n") {
			switch key, value, _ := strings.Cut(line, " "); key {
			case "parent", "object":
				queue = append(queue, value)
			case "tree":
				holds := func(path string) bool { return s.holds(s.root, s.root, value, path) }
				if !slices.Contains(s.skipped, id) && slices.ContainsFunc(s.paths, holds) {
					return true
				}
			}
		}
	}
	return false
}

// merged reports whether the content is what two of the versions did to a third, where they touched different lines.
func (s *search) merged() bool {
	if len(s.versions) < 3 || len(s.want.Content) > maxRemembered || !s.want.is(unix.S_IFREG) {
		return false
	}
	for _, base := range s.versions {
		var sides [][]udiff.Edit
		for _, side := range s.versions {
			edits := udiff.Lines(base, side)
			for _, other := range sides {
				for _, both := range [][]udiff.Edit{slices.Concat(edits, other), slices.Concat(other, edits)} {
					if result, err := udiff.Apply(base, both); err == nil && result == string(s.want.Content) {
						return true
					}
				}
			}
			sides = append(sides, edits)
		}
	}
	return false
}

// holds reports whether a tree of the repository at root, which is checked out at dir, has the content at path.
func (s *search) holds(root, dir, tree, path string) bool {
	name, rest, deeper := strings.Cut(path, "/")
	mode, id := s.watch.objectsOf(root).entry(tree, name)
	switch {
	case !deeper:
		if len(s.versions) < maxVersions && strings.HasPrefix(mode, "100") {
			if content := s.watch.objectsOf(root).read(id, "blob"); !slices.Contains(s.versions, content) {
				s.versions = append(s.versions, content)
			}
		}
		return (mode == "120000") == s.want.is(unix.S_IFLNK) && slices.Contains(s.names(len(id)/2), id)
	case mode == "40000":
		return s.holds(root, dir+"/"+name, id, rest)
	case mode == "160000": // a submodule
		dir += "/" + name
		first, _, _ := strings.Cut(s.watch.objectsOf(dir).read(id, "commit"), "\n")
		return s.holds(dir, dir, strings.TrimPrefix(first, "tree "), rest)
	}
	return false
}

// objects reads a repository. A run can write an object under any name, so each is checked against its own.
type objects struct {
	in    io.WriteCloser // nil if git is not there to ask
	out   *bufio.Reader
	cmd   *exec.Cmd
	kinds map[string]string
	texts map[string]string
}

func (w *Watch) objectsOf(root string) *objects {
	if o := w.objects[root]; o != nil {
		return o
	}
	o := &objects{kinds: map[string]string{}, texts: map[string]string{}}
	o.cmd = w.command(context.Background(), root, "-c", "protocol.allow=never", "cat-file", "--batch")
	in, _ := o.cmd.StdinPipe() // Start fails too
	out, _ := o.cmd.StdoutPipe()
	if in != nil && out != nil && o.cmd.Start() == nil {
		o.in, o.out = in, bufio.NewReader(out)
		time.AfterFunc(time.Minute, func() { _ = o.cmd.Process.Kill() }) // an object may be a pipe
	}
	w.objects[root] = o
	return o
}

// forgetObjects ends the reading of repositories, which may change before the next.
func (w *Watch) forgetObjects() {
	w.reading.Lock()
	defer w.reading.Unlock()
	for _, o := range w.objects {
		if o.in != nil {
			_ = o.cmd.Process.Kill()
			_ = o.cmd.Wait()
		}
	}
	clear(w.objects)
}

func (o *objects) has(id string) bool {
	o.read(id)
	return o.kinds[id] != ""
}

// read returns an object's content, or "" if it is missing, forged or of none of the kinds.
func (o *objects) read(id string, kinds ...string) string {
	_, tried := o.kinds[id]
	if raw, err := hex.DecodeString(id); !tried && err == nil && len(raw) >= sha1.Size && o.in != nil {
		o.kinds[id] = ""
		fmt.Fprintln(o.in, id)
		line, _ := o.out.ReadString('\n') // then it has no size
		var name, kind string
		var size int64
		if _, err := fmt.Sscan(line, &name, &kind, &size); err == nil {
			content, _ := io.ReadAll(io.LimitReader(o.out, min(size, guard.MaxContent)))
			_, _ = io.CopyN(io.Discard, o.out, size+1-int64(len(content)))
			if objectName(len(raw), kind, content) == id {
				o.kinds[id], o.texts[id] = kind, string(content)
			}
		}
	}
	if !slices.Contains(kinds, o.kinds[id]) {
		return ""
	}
	return o.texts[id]
}

// entry finds a name in a tree, whose entries are a mode, a space, the name, a zero byte and a raw object name.
func (o *objects) entry(tree, name string) (mode, id string) {
	size := len(tree) / 2
	for rest := o.read(tree, "tree"); ; rest = rest[size:] {
		var head string
		head, rest, _ = strings.Cut(rest, "\x00")
		if len(rest) < max(size, 1) {
			return "", ""
		}
		if mode, its, _ := strings.Cut(head, " "); its == name {
			return mode, hex.EncodeToString([]byte(rest[:size]))
		}
	}
}

// objectName hashes as a repository does whose names have that many bytes.
func objectName(size int, kind string, content []byte) string {
	hash := sha256.New()
	if size == sha1.Size {
		hash = sha1.New() //nolint:gosec // as above
	}
	fmt.Fprintf(hash, "%s %d\x00", kind, len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil))
}
