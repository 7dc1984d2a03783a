// Package homecopy gives a confined run a copy of a harness's own directory in the home. The copy has the user's
// settings, and stand-ins for their login. Afterwards what is harmless is merged back, and the rest is held.
//
// The run controls the copy, links included, so it is reached only through an [os.Root].
package homecopy

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/harness"
	"agentctl/broker/store"
	"agentctl/platform/dirs"
)

const (
	// maxFile is the largest file that is copied or merged.
	maxFile = 64 << 20
	// A directory with more files or bytes than this is shown read-only instead of being copied.
	maxTreeFiles = 500
	maxTreeBytes = 16 << 20
)

// A Copy is one workspace's copy of one harness's directory. Files have the names that [harness.Files] gives them.
type Copy struct {
	Harness string `json:"harness"`
	// Dir and Beside are the user's own.
	Dir    string `json:"dir"`
	Beside string `json:"beside,omitzero"`
	// Root holds the copy. With InHome it is the run's home, and otherwise the copy of Dir itself.
	Root   string `json:"root"`
	InHome bool   `json:"in_home,omitzero"`
	// Linked has links lead to what is shared, where nothing can be mounted.
	Linked bool `json:"linked,omitzero"`
	// Keychain is nil if all of the user's login is in files.
	Keychain *Keychain `json:"keychain,omitzero"`
	// Folders are the workspace and the repository that it belongs to.
	Folders []string `json:"folders"`
	// State is a file that no run can reach.
	State string `json:"state"`
}

// Path is where the copy of Dir is, outside the run.
func (c *Copy) Path() string {
	if c.InHome {
		return filepath.Join(c.Root, harness.Named(c.Harness).Files.Dir)
	}
	return c.Root
}

// A state is what a copy was last given, so that the run's changes can be told from the user's.
type state struct {
	Copy  *Copy            `json:"copy"`
	Given map[string]given `json:"given"`
	// Held is the digest of each changed file as it was when it was held, so that it is held once.
	Held map[string]string `json:"held"`
}

type given struct {
	Digest string `json:"digest"`
	// Content is kept for a document, whose changes are merged by key.
	Content string `json:"content,omitzero"`
}

// StateDir is where the states of a workspace's copies are. It is deleted along with them.
func StateDir(layout dirs.Layout, workspace string) string {
	return filepath.Join(layout.Cache, "workspaces", rundir.Digest(workspace), "copies")
}

// Stored returns the copies that a workspace's runs have had.
func Stored(layout dirs.Layout, workspace string) (copies []*Copy) {
	files, _ := filepath.Glob(filepath.Join(StateDir(layout, workspace), "*.json")) // the pattern is sound
	for _, file := range files {
		if s, err := stateFile(file).Read(); err == nil && s.Copy != nil {
			copies = append(copies, s.Copy)
		}
	}
	return copies
}

func stateFile(path string) store.File[state] {
	return store.File[state]{Path: path, Version: 1, Remedy: "delete the file"}
}

// A session is a copy while it is locked.
type session struct {
	*Copy
	*harness.Files
	login *harness.Login
	root  *os.Root
	state
}

// with runs work on the locked copy, and saves its state.
func (c *Copy) with(work func(*session) error) error {
	h := harness.Named(c.Harness)
	if h == nil {
		return fmt.Errorf("%q is not a harness", c.Harness)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(c.State), 0o700), os.MkdirAll(c.Root, 0o700)); err != nil {
		return err
	}
	lock, err := os.Open(filepath.Dir(c.State))
	if err != nil {
		return err
	}
	defer lock.Close()
	s := &session{Copy: c, Files: &h.Files, login: &h.Login}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	was, err := stateFile(c.State).Read()
	if err != nil {
		return err
	}
	if s.root, err = os.OpenRoot(c.Root); err != nil {
		return err
	}
	defer s.root.Close()
	s.state = state{c, map[string]given{}, map[string]string{}}
	maps.Copy(s.Given, was.Given)
	maps.Copy(s.Held, was.Held)
	err = work(s)
	if !maps.Equal(s.Given, was.Given) || !maps.Equal(s.Held, was.Held) {
		err = errors.Join(err, stateFile(c.State).Write(s.state))
	}
	return err
}

// real is where the user has a file, and copied where the run has it, below the root.
func (s *session) real(name string) string {
	if name == s.Files.Beside && name != "" {
		return s.Copy.Beside
	}
	return filepath.Join(s.Copy.Dir, name)
}

func (s *session) copied(name string) string {
	if !s.InHome || (name == s.Files.Beside && name != "") {
		return path.Clean("./" + name)
	}
	return path.Join(s.Files.Dir, name)
}

// listed reports whether name is in a list, or below a directory that is.
func listed(list []string, name string) bool {
	return slices.ContainsFunc(list, func(pattern string) bool {
		pattern = strings.TrimSuffix(pattern, "/")
		elements := strings.Split(name, "/")
		matched, _ := path.Match(pattern, path.Join(elements[:min(len(elements), strings.Count(pattern, "/")+1)]...))
		return matched
	})
}

func (s *session) document(name string) *harness.Document {
	if i := slices.IndexFunc(s.Documents, func(d harness.Document) bool { return d.Name == name }); i >= 0 {
		return &s.Documents[i]
	}
	return nil
}

// skipped reports whether a name, with all below it, is no concern of the copy's.
func (s *session) skipped(name string) bool {
	return s.document(name) == nil && listed(slices.Concat(s.Credentials, s.History, s.Scratch), name)
}

// scripts end the names of files that the user's settings may refer to, wherever in the directory they are.
var scripts = []string{".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".md"}

// matters reports whether a file is copied, and a change to it carried back.
func (s *session) matters(name string, mode fs.FileMode) bool {
	if s.document(name) != nil || listed(s.Settings, name) || listed(s.Instructions, name) {
		return true
	}
	return !strings.Contains("/"+name, "/.") && (mode&0o100 != 0 || slices.Contains(scripts, path.Ext(name)))
}

// A file is one version of a name. The zero file is none.
type file struct {
	mode    fs.FileMode
	content []byte // a link's text, for a link
	exists  bool
}

func (f file) digest() string {
	if !f.exists {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%o %s", f.mode&(fs.ModeType|0o100), f.content)))
}

func read(opened *os.File, err error) (file, error) {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return file{}, nil
	} else if err != nil {
		return file{}, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular():
		return file{}, err
	case info.Size() > maxFile:
		return file{}, fmt.Errorf("%s is larger than the limit of %d MiB", opened.Name(), maxFile>>20)
	}
	content, err := io.ReadAll(io.LimitReader(opened, maxFile))
	return file{info.Mode(), content, true}, err
}

// readReal follows the user's own links.
func (s *session) readReal(name string) (file, error) {
	if item := s.Keychain.read(name); item.exists {
		return item, nil
	}
	return read(os.OpenFile(s.real(name), os.O_RDONLY|unix.O_NONBLOCK, 0))
}

func (s *session) readCopy(name string) (file, error) {
	if target, err := s.root.Readlink(s.copied(name)); err == nil {
		return file{fs.ModeSymlink | 0o777, []byte(target), true}, nil
	}
	return read(s.root.OpenFile(s.copied(name), os.O_RDONLY|unix.O_NONBLOCK, 0))
}

// writeCopy replaces a file in one step, since another run may be reading it.
func (s *session) writeCopy(name string, f file) error {
	name = s.copied(name)
	if !f.exists {
		return s.root.RemoveAll(name)
	}
	if err := s.makeDirectory(path.Dir(name)); err != nil {
		return err
	}
	spare := path.Join(path.Dir(name), ".agentctl-"+rand.Text())
	if info, err := s.root.Lstat(name); err == nil && info.IsDir() {
		_ = s.root.RemoveAll(name) // or the rename fails
	}
	return cmp.Or(s.root.WriteFile(spare, f.content, f.mode.Perm()|0o600), s.root.Rename(spare, name))
}

// makeDirectory also clears away whatever else a run has left at that name.
func (s *session) makeDirectory(name string) error {
	info, err := s.root.Lstat(name)
	if name == "." || (err == nil && info.IsDir() && !strings.Contains(name, "/")) {
		return nil
	}
	if err := s.makeDirectory(path.Dir(name)); err != nil {
		return err
	}
	if info, err := s.root.Lstat(name); err == nil && info.IsDir() {
		return nil
	}
	return cmp.Or(s.root.RemoveAll(name), s.root.Mkdir(name, 0o700))
}

// Mounts are what a run needs beside the copy. Its names are in the harness's directory.
type Mounts struct {
	// Shared are the user's own, and writable. Shown are the user's own, and read-only. Private are inside those.
	Shared, Shown, Private []string
}

// Renew brings the copy up to date with the user's files. What runs have changed stays, unless the user has changed
// the same.
func (c *Copy) Renew() (m Mounts, err error) {
	err = c.with(func(s *session) error {
		if err := s.makeDirectory(s.copied("")); err != nil {
			return err
		}
		names := slices.Collect(maps.Keys(s.Given))
		entries, _ := os.ReadDir(s.Copy.Dir) // a new user has none
		for _, entry := range entries {
			if found, fits := s.survey(entry.Name()); fits {
				names = append(names, found...)
			} else if listed(s.Settings, entry.Name()) {
				m.Shown = append(m.Shown, entry.Name())
			}
		}
		if s.Files.Beside != "" {
			names = append(names, s.Files.Beside)
		}
		if s.Keychain != nil {
			names = append(names, s.Keychain.File)
		}
		for _, name := range dirs.Unique(names) {
			if listed(m.Shown, name) {
				delete(s.Given, name)
				_ = s.writeCopy(name, file{}) // what is shown covers it
			} else {
				err = errors.Join(err, s.renew(name))
			}
		}
		return cmp.Or(err, s.prepareMounts(&m))
	})
	return m, err
}

// survey lists the files to copy from one entry of the user's directory, unless there are too many.
func (s *session) survey(top string) (names []string, fits bool) {
	count, size, own := 0, int64(0), dirs.Resolve(s.Copy.Dir)
	var visit func(name string, depth int)
	visit = func(name string, depth int) {
		info, err := os.Lstat(s.real(name))
		// A link counts only where the user made it. One further on may be a run's, in a project, and lead to a key.
		if err == nil && info.Mode().Type() == fs.ModeSymlink && dirs.Within(own, dirs.Resolve(filepath.Dir(s.real(name)))) {
			info, err = os.Stat(s.real(name))
		}
		count++
		switch {
		case err != nil, s.skipped(name), count > maxTreeFiles, path.Base(name) == ".git":
		case info.IsDir():
			entries, _ := os.ReadDir(s.real(name)) // nor could the harness read it
			for _, entry := range entries {
				visit(name+"/"+entry.Name(), depth+1)
			}
		case info.Mode().IsRegular() && s.matters(name, info.Mode()):
			names = append(names, name)
			size += info.Size() * int64(min(depth, 1))
		}
	}
	visit(top, 0)
	return names, count <= maxTreeFiles && size <= maxTreeBytes
}

func (s *session) renew(name string) error {
	user, err := s.readReal(name)
	if err != nil {
		return err
	}
	doc, was := s.document(name), s.Given[name]
	now := given{}
	if doc != nil && user.exists {
		if user.content, err = s.present(doc, user.content); err != nil {
			return fmt.Errorf("%w; correct it outside the run", err)
		}
		now.Content = string(user.content)
	}
	if isVariables(name) && user.exists {
		if user.content, err = toolenv.WithoutCredentials(user.content); err != nil {
			return err
		}
	}
	now.Digest = user.digest()
	copied, _ := s.readCopy(name) // then it is replaced
	// A stand-in looks the same after a new login, so no comparison would ever bring it back.
	standIns := s.displaced(name, user.content, copied.content)
	switch {
	case now == was && copied.exists && (doc == nil || readable(name, copied)) && len(standIns) == 0:
		return nil
	case doc != nil && copied.exists && user.exists:
		user.content = rebase(name, []byte(was.Content), user.content, copied.content, standIns)
	}
	s.Given[name] = now
	if !user.exists {
		delete(s.Given, name)
	}
	if user.digest() == copied.digest() || (!user.exists && was.Digest == "") {
		return nil
	}
	if s.Held[name] != "" && !bytes.Equal(user.content, []byte(now.Content)) && doc != nil {
		s.Held[name] = s.heldPart(name, user)
	} else {
		delete(s.Held, name)
	}
	return s.writeCopy(name, user)
}

// prepareMounts makes both ends of each mount.
func (s *session) prepareMounts(m *Mounts) error {
	for _, entry := range s.History {
		name, isDir := strings.CutSuffix(entry, "/")
		err := os.MkdirAll(filepath.Dir(s.real(name)), 0o700)
		if isDir {
			err = cmp.Or(err, os.MkdirAll(s.real(name), 0o700), s.makeDirectory(s.copied(name)))
		} else if err == nil {
			var history *os.File
			history, err = os.OpenFile(s.real(name), os.O_RDONLY|os.O_CREATE, 0o600)
			history.Close()
			if info, missing := s.root.Lstat(s.copied(name)); err == nil && (missing != nil || !info.Mode().IsRegular()) {
				err = s.writeCopy(name, file{exists: true})
			}
		}
		if err != nil {
			return err
		}
		m.Shared = append(m.Shared, name)
	}
	m.Private = s.otherProjects()
	for _, entry := range s.Scratch {
		name := strings.TrimSuffix(entry, "/")
		if listed(slices.Concat(s.History, m.Shown), name) && !strings.Contains(name, "*") {
			m.Private = append(m.Private, name)
			if err := os.MkdirAll(s.real(name), 0o700); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Concat(m.Shared, m.Shown) {
		if target, _ := s.root.Readlink(s.copied(name)); s.Linked && target != s.real(name) {
			if err := cmp.Or(s.root.RemoveAll(s.copied(name)), s.root.Symlink(s.real(name), s.copied(name))); err != nil {
				return err
			}
		}
	}
	return nil
}
