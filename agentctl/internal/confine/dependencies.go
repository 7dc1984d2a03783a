package confine

import (
	"path/filepath"
	"regexp"
	"slices"

	"agentctl/broker/action"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// manifests are the files in which a project names the directories that it is built with.
// Each pattern's one group is such a path, relative to the file.
var manifests = []struct{ file, pattern string }{
	{"go.work", `(?m)(?:^\W*use|^|=>)[ \t(]*"?(\.\.(?:/[^\s")]*)?|/[^/\s"][^\s")]*)`},
	{"go.mod", `=>\s*"?(\.\.(?:/[^\s"]*)?|/[^\s"]+)`},
	{"package.json", `"(?:file|link|portal):([^"]+)"`},
	{"pnpm-workspace.yaml", `(?m)^\s*-\s*['"]?(\.\./[^\s'"*]+)`},
	{"Cargo.toml", `\bpath\s*=\s*['"]([^'"]+)`},
	{"pyproject.toml", `\bpath\s*=\s*['"]([^'"]+)`},
	{"requirements.txt", `(?m)^\W*?(?:-e\s+|--editable[ =])?(\.\./\S+)`},
	{"Gemfile", `\bpath:\s*['"]([^'"]+)`},
	{"pom.xml", `<(?:module|relativePath)>\s*([^<\s]+)`},
	{"settings.gradle", `includeBuild\W+?['"]([^'"]+)`},
	{"settings.gradle.kts", `includeBuild\W+?['"]([^'"]+)`},
	{".git/objects/info/alternates", `(?m)^(/[^\r\n]+)`},
}

// maxDependencies bounds how many questions a launch can raise.
const maxDependencies = 8

// A Dependency is something out of sight that the workspace says it needs. An agent can
// write such files, so it is only ever offered.
type Dependency struct {
	Share action.Shared
	// From is the file that names it.
	From string
}

// Dependencies reads the manifests in the workspace's root and where the run starts.
func (c *Plan) Dependencies() (found []Dependency) {
	add := func(from, dir, name string) {
		if !filepath.IsAbs(name) {
			name = dir + "/" + name
		}
		shared, ok := c.Offer(action.ShareRead, dirs.Resolve(name), false)
		known := slices.ContainsFunc(found, func(d Dependency) bool { return dirs.Within(d.Share.Path, shared.Path) })
		if ok && !known && len(found) < maxDependencies {
			found = append(found, Dependency{shared, from})
		}
	}
	for _, dir := range slices.Compact([]string{c.Workspace, c.Dir}) {
		for _, m := range manifests {
			text, err := userfs.Local.Read(filepath.Join(dir, m.file))
			if err != nil {
				continue
			}
			for _, match := range regexp.MustCompile(m.pattern).FindAllSubmatch(text, -1) {
				add(m.file, dir, string(match[1]))
			}
		}
	}
	return found
}
