package classify

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/gitwire"
)

// pushParts returns a part like the template for each ref that `git push` names.
// The gateway sees what is really pushed, and an approval covers only these.
func (c *call) pushParts(template action.Part) []action.Part {
	template.Repository = cmp.Or(c.operand(0), c.last("--repo"))
	if remote, ok := gitwire.ParseRemote(template.Repository); ok {
		template.Repository = remote.Repository()
	}
	specs := slices.Clone(c.operands[min(1, len(c.operands)):])
	if i := slices.Index(specs, "tag"); i >= 0 && i+1 < len(specs) {
		specs = slices.Replace(specs, i, i+2, "refs/tags/"+specs[i+1])
	}
	switch {
	case c.has("--mirror"):
		specs = []string{"*"}
	case c.has("--all --branches"):
		specs = []string{"refs/heads/*"}
	case len(specs) == 0 && !c.has("--tags"):
		specs = []string{"HEAD"}
	}
	if c.has("--tags --follow-tags") {
		specs = append(specs, "refs/tags/*")
	}
	var parts []action.Part
	for _, spec := range specs {
		part := template
		spec = strings.TrimPrefix(spec, "+")
		deletes := len(spec) > 1 && spec[0] == ':'
		if deletes || c.has("-d --delete --prune --mirror") {
			mark(&part, action.DiscardsWork)
		}
		part.Ref = c.destination(spec)
		parts = append(parts, part)
	}
	return parts
}

// destination returns the full ref that a refspec would change, or "" if there is no telling.
func (c *call) destination(spec string) string {
	name := spec[strings.LastIndexByte(spec, ':')+1:]
	switch {
	case spec == ":": // every branch that both sides have
		return "refs/heads/*"
	case name == "HEAD", name == "@", hasGap(name): // a name that is worked out is nearly always this branch's
		return c.currentBranch()
	case name == "*", strings.HasPrefix(name, "refs/"):
		return name
	case strings.HasPrefix(name, "heads/"), strings.HasPrefix(name, "tags/"):
		return "refs/" + name
	case c.isTag(name):
		return "refs/tags/" + name
	}
	return "refs/heads/" + name
}

// gitFile reads a file of the repository that holds the current directory.
func (c *call) gitFile(name string) (content string, exists bool) {
	for dir := c.state.dir; !hasGap(dir) && path.IsAbs(dir) && dir != "/"; dir = path.Dir(dir) {
		git := dir + "/.git"
		if _, err := c.env.Files.Stat(git); err != nil {
			continue
		}
		if link, err := c.env.Files.Read(git); err == nil { // a worktree or a submodule
			git = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
		}
		if !path.IsAbs(git) {
			git = path.Join(dir, git)
		}
		data, err := c.env.Files.Read(path.Join(git, name))
		return string(data), err == nil
	}
	return "", false
}

func (c *call) currentBranch() string {
	if c.branch != "" {
		return "refs/heads/" + c.branch
	}
	head, _ := c.gitFile("HEAD")
	if ref := strings.TrimSpace(strings.TrimPrefix(head, "ref:")); gitwire.IsRef(ref) {
		return ref
	}
	return ""
}

func (c *call) isTag(name string) bool {
	ref := "refs/tags/" + name
	if !gitwire.IsRef(ref) {
		return false
	}
	if _, loose := c.gitFile(ref); loose {
		return true
	}
	packed, _ := c.gitFile("packed-refs")
	return strings.Contains(packed, " "+ref+"\n")
}

// switchesBranch notes the branch that a later `git push` in the same call is on.
func switchesBranch(c *call) {
	if name := cmp.Or(c.last("-b -B --orphan"), c.operand(0)); gitwire.IsRef("refs/heads/"+name) && !hasGap(name) {
		c.branch = name
	}
}
