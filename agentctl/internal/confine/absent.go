package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// What is out of sight must not look deleted to git, which would prune it or commit that.

// keepWorktrees puts a stub at the .git file of each of a repository's worktrees that the
// run cannot see.
func (c *Plan) keepWorktrees(p *sandbox.Policy, root string) {
	common := gitrepo.Find(root).Common
	if common == "" {
		return
	}
	list := common + "/worktrees"
	p.Worktrees = append(p.Worktrees, list)
	entries, _ := os.ReadDir(list)
	for _, entry := range entries {
		dotGit, links := c.resolver.Trace(gitrepo.LinkedFrom(list + "/" + entry.Name()))
		if filepath.Base(dotGit) == ".git" && dirs.Exists(dotGit) && !p.Sight(dotGit).Real() {
			p.Stubs = append(p.Stubs, sandbox.Stub{Path: dotGit})
			addLinks(p, p, links)
		}
	}
}

// keepTracked makes the workspace's hidden files look unchanged to git. Each that is tracked
// gets a stub with the size and time that the index has, and the rest are ignored. Where
// that fails git cannot read the stub, and stops with an error.
func (c *Plan) keepTracked() error {
	var names []string
	for _, path := range c.Policy.Hidden {
		if name, ok := strings.CutPrefix(path, c.Workspace+"/"); ok && dirs.Exists(path) {
			names = append(names, name)
		}
	}
	if len(names) == 0 || c.Repo.Dir == "" || len(c.Repo.Settings) == 0 {
		return nil
	}
	entries, err := c.Git.Indexed(c.Workspace, c.Repo.Dir, names)
	if err != nil {
		return err
	}
	for _, e := range entries {
		c.Policy.Stubs = append(c.Policy.Stubs, sandbox.Stub{
			Path: filepath.Join(c.Workspace, e.Name), Size: e.Size, Modified: e.Modified, Executable: e.Executable,
		})
	}
	if len(entries) > 0 { // no stub can have the file's inode number, or its time of change
		c.Vars.ConfigureGit("core.checkStat", "minimal")
		c.Vars.ConfigureGit("core.trustCtime", "false")
	}
	usual := cmp.Or(c.Repo.Get("core.excludesfile"), c.inHome(".config/git/ignore"))
	ignored, _ := userfs.Local.Read(gitrepo.Path(c.Home, c.Workspace, usual))
	literally := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `, "\n", "?")
	for _, name := range names {
		ignored = append(ignored, "\n/"+literally.Replace(name)...)
	}
	file := filepath.Join(c.Scratch.Given(), "ignore")
	c.Vars.ConfigureGit("core.excludesFile", file)
	return os.WriteFile(file, ignored, 0o600)
}
