package launch

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// A repository is where git keeps a workspace's data, and how it is configured.
type repository struct {
	// dir is the git directory and common the one that worktrees share. Both are
	// empty if there is no repository.
	dir, common string
	settings    []setting
	// files are those that the settings came from, or could.
	files []string
}

// A setting is one of git's, with its section and last name in lower case.
type setting struct{ key, value string }

func (s setting) parts() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

func (s setting) isRemoteURL() bool {
	section, _, name := s.parts()
	return section == "remote" && (name == "url" || name == "pushurl")
}

func (r *repository) get(key string) (value string) {
	for _, s := range r.settings {
		if s.key == key {
			value = s.value
		}
	}
	return value
}

func (r *repository) enabled(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(r.get(key)))
}

func isRepository(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	return err == nil && (!info.IsDir() || exists(filepath.Join(dir, ".git", "HEAD")))
}

// pointer reads a file that holds one path, after prefix.
func pointer(file, prefix string) string {
	data, _ := userfs.Local.Read(file)
	path, ok := strings.CutPrefix(strings.TrimSpace(string(data)), prefix)
	switch {
	case !ok || path == "":
		return ""
	case filepath.IsAbs(path):
		return resolve(path)
	}
	return resolve(filepath.Join(filepath.Dir(file), path))
}

// findRepository follows a .git file or link only to a directory that owns the
// workspace in turn. The run may write there, and an earlier run may have written .git.
func findRepository(workspace string) repository {
	dotGit := filepath.Join(workspace, ".git")
	if info, err := os.Lstat(dotGit); err != nil {
		return repository{}
	} else if info.IsDir() {
		return repository{dir: dotGit, common: dotGit}
	}
	dir := cmp.Or(pointer(dotGit, "gitdir: "), resolve(dotGit))
	if common := filepath.Dir(filepath.Dir(dir)); pointer(dir+"/gitdir", "") == dotGit && pointer(dir+"/commondir", "") == common {
		return repository{dir: dir, common: common} // a linked worktree
	}
	parent, _, isSubmodule := strings.Cut(dir, "/.git/modules/")
	if isSubmodule && dirs.Within(parent, workspace) && exists(dir+"/HEAD") || dirs.Within(workspace, dir) {
		return repository{dir: dir, common: dir}
	}
	return repository{}
}

// readRepository asks git for its settings, if any of them could be in reach.
func (l *launch) readRepository() error {
	if !isRepository(l.Workspace) && !withinAny(l.writable, l.home) || l.findTool("git") == "" {
		return nil
	}
	out, err := l.ask(l.Workspace, nil, "git", "config", "--list", "--null", "--show-origin")
	if err != nil {
		return api.Errorf(api.Usage, "git cannot read its configuration: %w", err).WithHint("see: git config --list")
	}
	fields := strings.Split(string(out), "\x00")
	l.repo.settings = nil
	for ; len(fields) >= 2; fields = fields[2:] {
		key, value, assigned := strings.Cut(fields[1], "\n")
		if !assigned {
			value = "true"
		}
		s := setting{key, value}
		l.repo.settings = append(l.repo.settings, s)
		if origin, ok := strings.CutPrefix(fields[0], "file:"); ok {
			origin = l.gitPath(l.Workspace, origin)
			l.repo.files = append(l.repo.files, origin)
			if section, _, name := s.parts(); name == "path" && (section == "include" || section == "includeif") {
				l.repo.files = append(l.repo.files, l.gitPath(filepath.Dir(origin), value))
			}
		}
	}
	l.repo.files = unique(l.repo.files)
	return nil
}

// gitPath reads a path as git does, relative to dir.
func (l *launch) gitPath(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(l.home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// protectRepository guards whatever would make git, outside, run a program.
func (l *launch) protectRepository(r *resolver) {
	p := l.policy
	readOnly := slices.Clone(l.repo.files)
	var configs []string
	var protect func(dir string)
	protect = func(dir string) {
		readOnly = append(readOnly, dir+"/hooks", dir+"/commondir")
		configs = append(configs, dir+"/config", dir+"/config.worktree")
		hooks, _ := os.ReadDir(dir + "/hooks")
		for _, hook := range hooks {
			if hook.Type() == fs.ModeSymlink { // perhaps to a script in the tree
				readOnly = append(readOnly, dir+"/hooks/"+hook.Name())
			}
		}
		worktrees, _ := os.ReadDir(dir + "/worktrees")
		for _, entry := range worktrees {
			// One that lies in the workspace is the run's to remove.
			if own := dir + "/worktrees/" + entry.Name(); own == l.repo.dir || !dirs.Within(l.Workspace, pointer(own+"/gitdir", "")) {
				readOnly = append(readOnly, own+"/commondir", own+"/gitdir")
				configs = append(configs, own+"/config.worktree")
			}
		}
		_ = filepath.WalkDir(dir+"/modules", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && exists(path+"/HEAD") {
				protect(path)
				return fs.SkipDir
			}
			return nil
		})
	}
	for _, root := range append([]string{l.Workspace}, l.Write...) {
		repo := findRepository(root)
		if dotGit := root + "/.git"; repo.dir != dotGit && exists(dotGit) {
			readOnly = append(readOnly, dotGit)
		}
		protect(cmp.Or(repo.common, root+"/.git"))
	}
	if hooks := l.repo.get("core.hookspath"); hooks != "" {
		// Husky's directory only passes each hook on to the one above it.
		readOnly = append(readOnly, strings.TrimSuffix(l.gitPath(l.Workspace, hooks), "/_"))
	}
	for _, path := range unique(configs) {
		if r.resolve(path) == path {
			p.Filtered = append(p.Filtered, sandbox.Filtered{Path: path})
		} else {
			readOnly = append(readOnly, path)
		}
	}
	for _, path := range readOnly {
		if !slices.Contains(p.Filtered, sandbox.Filtered{Path: path}) {
			p.ReadOnly = append(p.ReadOnly, r.resolve(path))
		}
	}
	if l.repo.dir == "" { // git init would fail to copy its sample hooks
		l.env["GIT_TEMPLATE_DIR"] = ""
	}
}

// parseConfig has git itself read a config file, so that nothing is read differently.
func (l *launch) parseConfig(content []byte) (settings []setting, err error) {
	out, err := l.ask("/", bytes.NewReader(content), "git", "config", "--file", "-", "--list", "--null", "--no-includes")
	if err != nil {
		return nil, fmt.Errorf("git cannot read it: %w", err)
	}
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if key, value, _ := strings.Cut(entry, "\n"); key != "" {
			settings = append(settings, setting{key, value})
		}
	}
	return settings, nil
}
