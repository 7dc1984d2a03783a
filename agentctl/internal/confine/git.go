package confine

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// protectRepository guards whatever would make git, outside, run a program.
func (c *Plan) protectRepository(r *dirs.Resolver) {
	p := c.Policy
	readOnly := slices.Clone(c.Repo.Files)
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
			if own := dir + "/worktrees/" + entry.Name(); own == c.Repo.Dir ||
				!dirs.Within(c.Workspace, gitrepo.LinkedFrom(own)) {
				readOnly = append(readOnly, own+"/commondir", own+"/gitdir")
				configs = append(configs, own+"/config.worktree")
			}
		}
		_ = filepath.WalkDir(dir+"/modules", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && dirs.Exists(path+"/HEAD") {
				protect(path)
				return fs.SkipDir
			}
			return nil
		})
	}
	for _, root := range append([]string{c.Workspace}, c.Write...) {
		repo := gitrepo.Find(root)
		if dotGit := root + "/.git"; repo.Dir != dotGit && dirs.Exists(dotGit) {
			readOnly = append(readOnly, dotGit)
		}
		protect(cmp.Or(repo.Common, root+"/.git"))
	}
	if hooks := c.Repo.Get("core.hookspath"); hooks != "" {
		// Husky's directory only passes each hook on to the one above it.
		readOnly = append(readOnly, strings.TrimSuffix(gitrepo.Path(c.Home, c.Workspace, hooks), "/_"))
	}
	for _, path := range dirs.Unique(configs) {
		if r.Resolve(path) == path {
			p.Filtered = append(p.Filtered, sandbox.Filtered{Path: path})
		} else {
			readOnly = append(readOnly, path)
		}
	}
	for _, path := range readOnly {
		if !slices.Contains(p.Filtered, sandbox.Filtered{Path: path}) {
			p.ReadOnly = append(p.ReadOnly, r.Resolve(path))
		}
	}
	if c.Repo.Dir == "" { // git init would fail to copy its sample hooks
		c.Vars["GIT_TEMPLATE_DIR"] = ""
	}
}

// checkConfig accepts a git config file whose changes are all harmless.
func (c *Plan) checkConfig(before, content []byte) ([]byte, error) {
	old, err := c.Git.Parse(before)
	if err != nil {
		return nil, err
	}
	now, err := c.Git.Parse(content)
	if err != nil {
		return nil, err
	}
	if key := gitrepo.RefusedChange(old, now); key != "" {
		return nil, fmt.Errorf(
			"a confined run cannot set %s, which could make git start a program; set it yourself outside the run", key)
	}
	return content, gitrepo.Distrust(c.Dirs, old, now)
}
