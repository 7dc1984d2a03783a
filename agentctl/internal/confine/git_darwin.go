package confine

import (
	"cmp"
	"io/fs"
	"path/filepath"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/platform/dirs"
	"agentctl/platform/sensitive"
)

// protectTriggers makes read-only what would run later, since Seatbelt cannot have a change judged.
func (c *Plan) protectTriggers(r *dirs.Resolver) {
	var readOnly []string
	for path := range c.Policy.Triggers {
		readOnly = append(readOnly, path)
	}
	projects := append([]string{c.Workspace}, c.Write...)
	for _, root := range projects {
		repo := gitrepo.Find(root)
		if repo.Dir != root+"/.git" && dirs.Exists(root+"/.git") {
			readOnly = append(readOnly, root+"/.git")
		}
		readOnly = append(readOnly, gitFiles(cmp.Or(repo.Common, root+"/.git"))...)
	}
	for dir := c.Dir; dirs.Within(c.Workspace, dir) && dir != c.Workspace; dir = filepath.Dir(dir) {
		projects = append(projects, dir)
	}
	for name, trigger := range sensitive.ProjectNames() {
		for _, dir := range projects {
			if trigger == sensitive.Settings {
				readOnly = append(readOnly, filepath.Join(dir, name))
			}
		}
	}
	for _, path := range readOnly {
		c.Policy.ReadOnly = append(c.Policy.ReadOnly, r.Resolve(path))
	}
	if c.Repo.Dir == "" { // git init would fail to copy its sample hooks
		c.Vars["GIT_TEMPLATE_DIR"] = ""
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
