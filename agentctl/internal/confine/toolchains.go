package confine

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// toolVariables name directories that tools need, wherever they are.
var toolVariables = []string{
	"GOROOT", "JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_NDK_HOME",
	"FLUTTER_ROOT", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "EMSDK", "VCPKG_ROOT", "CUDA_HOME", "SDKROOT",
	"DEVELOPER_DIR", "PYTHONPATH", "PYTHONHOME", "NODE_PATH", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH", "LIBRARY_PATH",
	"CPATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "PLAYWRIGHT_BROWSERS_PATH", "SSL_CERT_DIR", "TERMINFO", "LOCPATH",
	"GIT_EXEC_PATH", "GIT_TEMPLATE_DIR",
}

// installations are the files by which a directory is known to be a toolchain and
// nothing else: Python's, conda's, Go's, Java's, Node's, Rust's, Flutter's, Homebrew's.
var installations = []string{
	"pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "lib/node_modules", "lib/rustlib", "bin/cache/dart-sdk",
	"Cellar",
}

// besideBin is what any other program may need from next to its bin directory. The rest
// there may be somebody's project.
var besideBin = []string{"lib", "lib64", "libexec", "share", "include", "boot", "conf"}

// show shows a real path that exists, read-only, and the links that lead to it. It is for
// what the user's own settings name. It returns the real path, or "" if that stays out of sight.
func (c *Plan) show(path string) string {
	real, links := c.follow(path)
	if real == "" || !c.resolver.Exists(real) {
		return ""
	}
	if !c.Policy.Sight(real).Real() {
		if c.tooWide(real) {
			return ""
		}
		c.Policy.Readable = append(c.Policy.Readable, real)
	}
	addLinks(c.Policy, c.Policy, links)
	return real
}

// follow resolves a path that the user's settings name. It returns "" if the path is not to
// be shown on their word.
func (c *Plan) follow(path string) (real string, links []string) {
	if !filepath.IsAbs(path) {
		return "", nil
	}
	real, links = c.resolver.Trace(path)
	switch {
	case slices.ContainsFunc(links, func(link string) bool { return dirs.WithinAny(c.Writable, link) }):
		return "", nil // a run may have chosen where it leads
	case slices.Contains(c.credentials, real), c.isOwn(real):
		return "", nil
	}
	return real, links
}

// addLinks adds to p those of links that the view base lacks.
func addLinks(base, p *sandbox.Policy, links []string) {
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && !base.Sight(link).Real() {
			p.Links[link] = target
		}
	}
}

// gatherings are the directories in the home that hold the files of many tools or projects.
var gatherings = []string{".config", ".local", ".local/share", ".local/state", "go", "Library"}

// tooWide reports whether a directory holds far more than any one tool or piece of work.
func (c *Plan) tooWide(dir string) bool {
	if dirs.Within(dir, c.Workspace) {
		return true
	}
	for _, home := range c.homes {
		if rest, ok := strings.CutPrefix(dir, home+"/"); dirs.Within(dir, home) || (ok && slices.Contains(gatherings, rest)) {
			return true
		}
	}
	return slices.Contains(topDirectories, dir) || slices.Contains(c.Policy.Private, dir)
}

// topDirectories are the system's own, as against a directory that somebody made for one purpose.
var topDirectories = []string{
	"/home", "/Users", "/Volumes", "/mnt", "/media", "/srv", "/var", "/private", "/etc", "/usr", "/opt", "/root",
}

// showToolchains shows the system, and the programs that the user can start.
func (c *Plan) showToolchains() error {
	for _, path := range systemPaths {
		real, links := c.resolver.Trace(path)
		if c.resolver.Exists(real) && !c.Policy.Sight(real).Real() && !slices.Contains(c.Policy.Private, real) {
			c.Policy.Readable = append(c.Policy.Readable, real)
		}
		addLinks(c.Policy, c.Policy, links)
	}
	for _, variable := range toolVariables {
		for _, path := range filepath.SplitList(c.Vars[variable]) {
			c.show(path)
		}
	}
	for _, dir := range filepath.SplitList(c.Vars["PATH"]) {
		c.showPrograms(dir)
	}
	for _, program := range programs() {
		c.show(program)
	}
	for _, path := range c.Needs {
		c.showProgram(path)
	}
	for _, word := range append([]string{c.Program}, c.Starters...) {
		if program := c.onPath(word); program != "" {
			c.showProgram(program)
			c.showProgram(interpreter(program))
		}
	}
	return nil
}

// onPath returns the file that a command's first word stands for, or "".
func (c *Plan) onPath(name string) string {
	search := filepath.SplitList(c.Vars["PATH"])
	if filepath.IsAbs(name) {
		search = []string{"/"}
	} else if strings.Contains(name, "/") {
		search = []string{c.Dir}
	}
	for _, dir := range search {
		if path := filepath.Join(dir, name); filepath.IsAbs(dir) && isProgram(path) {
			return path
		}
	}
	return ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// interpreter returns what a script's first line names, or "".
func interpreter(script string) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	var name string
	_, _ = fmt.Fscanf(bufio.NewReader(io.LimitReader(file, 256)), "#!%s", &name)
	return name
}

// showPrograms shows a directory of programs, what they need from beside it, and where
// its links lead.
func (c *Plan) showPrograms(dir string) {
	real, _ := c.follow(dir)
	if real == "" || c.searched[real] || dirs.WithinAny(c.Writable, real) {
		return
	}
	c.searched[real] = true
	if !c.Policy.Sight(real).Real() {
		c.showPrefix(real)
	}
	if c.show(dir) == "" || slices.Contains(packagedPrograms, real) {
		return
	}
	entries, _ := os.ReadDir(real)
	for _, entry := range entries {
		if link := real + "/" + entry.Name(); entry.Type() == fs.ModeSymlink && isProgram(link) {
			c.showProgram(link)
		}
	}
}

// packagedPrograms are large, and their links stay within the system.
var packagedPrograms = []string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}

// showPrefix shows what the programs in dir need from around it.
func (c *Plan) showPrefix(dir string) {
	prefix := filepath.Dir(dir)
	has := func(name string) bool { return dirs.Exists(prefix + "/" + name) }
	packages, _, inPackages := strings.Cut(dir+"/", "/node_modules/")
	switch name := filepath.Base(dir); {
	case inPackages:
		c.show(packages + "/node_modules")
	case c.tooWide(prefix):
	case name == "shims", name == "condabin": // a version manager's
		c.show(prefix)
	case name != "bin" && name != "sbin":
	case slices.ContainsFunc(installations, has):
		c.show(prefix)
	default:
		for _, name := range besideBin {
			c.show(prefix + "/" + name)
		}
	}
}

// showProgram shows one file, and the toolchain that it is a part of.
func (c *Plan) showProgram(path string) {
	real, links := c.follow(path)
	if real == "" || dirs.WithinAny(c.Writable, real) {
		return
	}
	for _, file := range append(links, real) {
		dir := filepath.Dir(file)
		switch {
		case c.Policy.Sight(file).Real():
		case filepath.Base(dir) == "bin":
			c.showPrograms(dir)
		default:
			c.showPrefix(dir)
		}
	}
	c.show(path)
}

// programs are agentctl's own, which will run outside the sandbox again.
func programs() (files []string) {
	if self, err := dirs.Program("agentctl"); err == nil {
		for _, name := range []string{
			"agentctl", "agent-broker", "agent-hook", "agent-helper", "agent-mcp", "agent-sensor", "agent-cloud",
		} {
			files = append(files, filepath.Join(filepath.Dir(self), name))
		}
	}
	return files
}
