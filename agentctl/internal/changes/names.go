package changes

import (
	"path"
	"slices"
	"strings"

	"agentctl/platform/sensitive"
)

// bulk are the directories that tools fill and can fill again.
var bulk = strings.Fields(`node_modules bower_components .pnpm-store .yarn .venv venv .tox __pycache__ .pytest_cache
	.mypy_cache .ruff_cache target build dist out obj _build .build .gradle .next .nuxt .svelte-kit .turbo .parcel-cache
	.cache coverage .terraform .dart_tool Pods DerivedData .zig-cache CMakeFiles`)

// bulkRoot returns the first directory of a relative path that is bulk, or "".
func bulkRoot(rel string) string {
	for start := 0; ; {
		name, _, more := strings.Cut(rel[start:], "/")
		if !more {
			return ""
		}
		start += len(name) + 1
		if slices.Contains(bulk, name) {
			return rel[:start-1]
		}
	}
}

// built are the names of files that tools make and can make again.
var built = strings.Fields(`*.o *.a *.so *.dylib *.d *.class *.pyc *.test *.tsbuildinfo *.tmp *.swp *.pid
	*.log .coverage coverage.out .eslintcache .DS_Store`)

// commands are the names of files that hold commands which the user is likely to run, outside any sandbox.
var commands = strings.Fields(`[Mm]akefile GNUmakefile *.mk [Jj]ustfile Taskfile.y*ml Rakefile Gemfile CMakeLists.txt
	meson.build configure package.json .npmrc .pnpmfile.cjs *.config.[jt]s *.config.[cm][jt]s setup.py pyproject.toml
	conftest.py noxfile.py tox.ini build.rs pom.xml *.gradle *.gradle.kts gradlew mvnw composer.json Dockerfile
	*compose.y*ml .gitlab-ci.yml Jenkinsfile *.sh`)

func named(patterns []string, name string) bool {
	base := path.Base(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, base)
		return matched
	})
}

// RunsLater reports whether the user is likely to run what a change left.
func (c *Change) RunsLater() bool {
	if !c.After.IsFile() && !c.After.IsLink() {
		return false
	}
	executable := c.After.IsFile() && c.After.Mode&0o100 != 0
	return executable || runsUnasked(c.Path) || named(commands, c.Path) || strings.Contains(c.Path, "/.github/workflows/")
}

// runsUnasked reports whether a tool that the user starts may run what is at path. Git's own files are left out, since
// only harmless or approved ones reach the disk.
func runsUnasked(path string) bool {
	trigger := sensitive.Later("", path, nil)
	return trigger == sensitive.Settings || trigger == sensitive.Extension
}
