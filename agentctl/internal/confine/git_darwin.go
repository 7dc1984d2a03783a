package confine

import (
	"io/fs"
	"path/filepath"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/platform/dirs"
)

// protectTriggers makes git's own files read-only, since they act at once and Seatbelt cannot have a change judged.
// All else that would run later is held when the run ends, as is a repository that the run makes further down.
func (c *Plan) protectTriggers(r *dirs.Resolver) {
	var readOnly []string
	for path, trigger := range c.Policy.Triggers {
		if trigger.AtOnce() {
			readOnly = append(readOnly, path)
		}
	}
	for _, root := range append([]string{c.Workspace}, c.Write...) {
		repo := gitrepo.Find(root)
		if repo.Dir != root+"/.git" { // it is a pointer, or could be made one
			readOnly = append(readOnly, root+"/.git")
		}
		if repo.Common != "" {
			readOnly = append(readOnly, gitFiles(repo.Common)...)
		}
	}
	for _, path := range readOnly {
		c.Policy.ReadOnly = append(c.Policy.ReadOnly, r.Resolve(path))
	}
}

// gitFiles lists what names programs in a git directory, and in those of its worktrees and submodules.
func gitFiles(dir string) []string {
	files := []string{dir + "/hooks", dir + "/commondir", dir + "/config", dir + "/config.worktree"}
	for _, below := range []string{"/worktrees", "/modules"} {
		_ = filepath.WalkDir(dir+below, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && dirs.Exists(path+"/HEAD") {
				files = append(files, gitFiles(path)...)
				return fs.SkipDir
			}
			return nil
		})
	}
	return files
}
