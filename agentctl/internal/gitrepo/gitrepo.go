// Package gitrepo knows where git keeps a workspace's data, how it is configured, and
// which of its settings could start a program.
package gitrepo

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// A Repository is where git keeps a workspace's data, and how it is configured.
type Repository struct {
	// Dir is the git directory and Common the one that worktrees share. Both are
	// empty if there is no repository.
	Dir, Common string
	Settings    []Setting
	// Files are those that the settings came from, or could.
	Files []string
}

// A Setting is one of git's, with its section and last name in lower case.
type Setting struct{ Key, Value string }

func (s Setting) parts() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.Key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

func (s Setting) isRemoteURL() bool {
	section, _, name := s.parts()
	return (section == "remote" || section == "submodule") && (name == "url" || name == "pushurl")
}

func (s Setting) isInclude() bool {
	section, _, name := s.parts()
	return name == "path" && (section == "include" || section == "includeif")
}

// Get returns the last value of a key, or "".
func (r *Repository) Get(key string) (value string) {
	for _, s := range r.Settings {
		if s.Key == key {
			value = s.Value
		}
	}
	return value
}

// Enabled reports whether a key is set to true.
func (r *Repository) Enabled(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(r.Get(key)))
}

// IsRoot reports whether dir is the top of a work tree.
func IsRoot(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	return err == nil && (!info.IsDir() || dirs.Exists(filepath.Join(dir, ".git", "HEAD")))
}

// pointer reads a file that holds one path, after prefix.
func pointer(file, prefix string) string {
	data, _ := userfs.Local.Read(file)
	path, ok := strings.CutPrefix(strings.TrimSpace(string(data)), prefix)
	switch {
	case !ok || path == "":
		return ""
	case filepath.IsAbs(path):
		return dirs.Resolve(path)
	}
	return dirs.Resolve(filepath.Join(filepath.Dir(file), path))
}

// Find follows a .git file or link only to a directory that owns the
// workspace in turn. The run may write there, and an earlier run may have written .git.
func Find(workspace string) Repository {
	dotGit := filepath.Join(workspace, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil {
		return Repository{}
	}
	if info.IsDir() {
		return Repository{Dir: dotGit, Common: dotGit}
	}
	dir := cmp.Or(pointer(dotGit, "gitdir: "), dirs.Resolve(dotGit))
	common := filepath.Dir(filepath.Dir(dir))
	parent, _, inModules := strings.Cut(dir, "/.git/modules/")
	switch {
	case pointer(dir+"/gitdir", "") == dotGit && pointer(dir+"/commondir", "") == common:
		return Repository{Dir: dir, Common: common} // a linked worktree, which its repository names in turn
	case inModules && dirs.Within(parent, workspace) && dirs.Exists(dir+"/HEAD"):
		return Repository{Dir: dir, Common: dir} // a submodule of a repository that holds the workspace
	case dirs.Within(workspace, dir):
		return Repository{Dir: dir, Common: dir} // the run can write there anyway
	}
	return Repository{}
}

// Root returns the top of the work tree that holds dir, which is absolute, or else dir.
func Root(dir string) string {
	for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		if IsRoot(root) {
			return root
		}
	}
	return dir
}

// Git runs the user's own git in dir, outside any sandbox, for its output.
type Git func(dir string, input io.Reader, args ...string) ([]byte, error)

// ReadSettings asks git for the settings that apply in the workspace.
func (r *Repository) ReadSettings(git Git, workspace, home string) error {
	out, err := git(workspace, nil, "config", "--list", "--null", "--show-origin")
	if err != nil {
		return api.Errorf(api.Usage, "git cannot read its configuration: %w", err).WithHint("see: git config --list")
	}
	r.Settings = nil
	for fields := strings.Split(string(out), "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, assigned := strings.Cut(fields[1], "\n")
		if !assigned {
			value = "true"
		}
		s := Setting{key, value}
		r.Settings = append(r.Settings, s)
		origin, inFile := strings.CutPrefix(fields[0], "file:")
		if !inFile {
			continue
		}
		origin = Path(home, workspace, origin)
		r.Files = append(r.Files, origin)
		if s.isInclude() {
			r.Files = append(r.Files, Path(home, filepath.Dir(origin), value))
		}
	}
	r.Files = dirs.Unique(r.Files)
	return nil
}

// Path reads a path as git does, relative to dir.
func Path(home, dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// LinkedFrom returns the .git file of the worktree whose own directory in the
// repository is dir, or "".
func LinkedFrom(dir string) string { return pointer(dir+"/gitdir", "") }
