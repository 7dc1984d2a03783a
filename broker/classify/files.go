package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
)

// empties judges emptying all the files that a pattern matches as deleting them.
func (c *call) empties(name string) {
	if isPattern(name) {
		c.touch(remove, name)
	}
}

func cat(c *call) {
	if c.out == nil || len(c.options) > 0 {
		return
	}
	if len(c.operands) == 0 {
		c.say(c.stdin)
	}
	for _, name := range c.operands {
		c.say(c.content(name))
	}
}

func tee(c *call) {
	appends := c.has("-a --append")
	for _, name := range c.operands {
		c.store(name, c.stdin, appends)
	}
	c.say(c.stdin)
}

// listsMatches prints what grep -l would: some files below each operand.
func listsMatches(c *call) {
	if c.out == nil || !c.has("-l -L --files-with-matches --files") {
		return
	}
	roots := c.operands
	if !c.has("-e --regexp -f --file --files") {
		roots = roots[min(1, len(roots)):]
	}
	if len(roots) == 0 {
		roots = []string{"."}
	}
	for _, root := range roots {
		c.say(c.abs(root) + "/" + someFile + "\n")
	}
}

func listsNames(c *call) {
	switch {
	case c.out == nil || c.has("-l -R"):
	case len(c.operands) == 0:
		c.say("./*\n")
	case !slices.ContainsFunc(c.operands, func(o string) bool { return !isPattern(o) }):
		for _, pattern := range c.operands {
			c.say(c.abs(pattern) + "\n")
		}
	case len(c.operands) == 1 && c.scope(c.resolve(c.abs(c.operands[0]))) == action.Repository &&
		!hasGap(c.operands[0]):
		c.say(c.operands[0] + "\n./" + someFile + "\n") // a file's own name, or the names in a directory
	}
}

// jq has no filter among its operands when that comes from a file.
func jq(c *call) {
	if c.has("-f --from-file") {
		c.touch(read, c.operand(0))
	}
	c.foreign = strings.Contains(c.operand(0), "@base64d")
}

// transfer reads cp, mv or ln: sources, and then a destination.
func transfer(kind role) func(*call) {
	return func(c *call) {
		sources, to := c.operands, c.last("-t --target-directory")
		if last := len(sources) - 1; to == "" && last > 0 {
			sources, to = sources[:last], sources[last]
		} else if to == "" {
			to = "."
		}
		symbolic, links := c.has("-s --symbolic"), kind == read || (kind == tree && c.has("-s -l"))
		for _, from := range sources {
			if kind == read && symbolic && !strings.HasPrefix(from, "/") && !c.exists(c.abs(to)) {
				from = path.Dir(to) + "/" + from // relative to the link
			}
			c.touch(kind, from)
			c.deliver(from, to, links)
		}
	}
}

// deliver writes from at to, or in it if it is a directory.
func (c *call) deliver(from, to string, links bool) {
	if strings.HasSuffix(to, "/") || to == "." || c.exists(path.Clean(c.abs(to))) {
		to += "/" + path.Base(from)
	}
	c.touch(fill, to)
	if content, ok := c.stored(from); ok {
		c.store(to, content, false)
	} else if isInstalled(from) { // a program under another name
		c.store(to, from+` "$@"`, false)
	}
	if links && !hasGap(c.abs(to)) {
		put(&c.links, c.resolve(c.abs(to)), c.resolve(c.abs(from)))
	}
}

func install(c *call) {
	if c.has("-d") {
		return
	}
	if setsID(c.last("-m --mode")) {
		c.effect(&escalates)
	}
	transfer(tree)(c)
}

func setsID(mode string) bool {
	if len(mode) == 4 && strings.Trim(mode, "01234567") == "" {
		return mode[0] >= '2' // 1 is only the sticky bit
	}
	return strings.ContainsAny(mode, "+=") && strings.Contains(mode, "s")
}

// chmod's mode may look like an option.
func chmod(c *call) {
	mode, recursive := "", false
	var names []string
	for _, arg := range c.args {
		switch {
		case strings.HasPrefix(arg, "--"), isOption(arg) && strings.Trim(arg[1:], "Rvfch") == "":
			recursive = recursive || strings.Contains(arg, "R") || arg == "--recursive"
		case mode == "":
			mode = arg
		default:
			names = append(names, arg)
			c.touch(write, arg)
		}
	}
	if setsID(mode) {
		c.effectBecause(&escalates, "chmod sets the set-user-ID or set-group-ID bit")
	}
	c.throughout(recursive && !among("u+w u+rw u+rwX a+r +r +w", mode), names)
}

// throughout marks a change to the ownership or modes of the whole workspace.
func (c *call) throughout(recursive bool, names []string) {
	for _, name := range names {
		name = c.abs(name)
		if recursive && !hasGap(name) && c.resolve(name) == c.env.Workspace {
			p := edits
			p.Marks = marks(action.WholeWorkspace)
			c.effect(&p)
		}
	}
}

func dd(c *call) {
	for _, arg := range c.args {
		switch key, name, _ := strings.Cut(arg, "="); key {
		case "if":
			c.touch(read, c.tilde(name, c.state))
		case "of":
			c.touch(write, c.tilde(name, c.state))
		}
	}
}

func tar(c *call) {
	spec := *c.commands["tar"]
	args := c.args
	if len(args) > 0 && !isOption(args[0]) { // tar czf
		letters := strings.ReplaceAll(args[0], "f", "")
		args = slices.Concat([]string{"-" + letters + strings.Repeat("f", min(1, len(args[0])-len(letters)))}, args[1:])
	}
	c.split(&spec, args)
	packs := c.has("-c -r -u --create --append --update")
	if packs {
		c.touch(write, c.last("-f --file"))
	} else {
		c.touch(read, c.last("-f --file"))
	}
	if line, ok := strings.CutPrefix(c.last("--checkpoint-action"), "exec="); ok {
		c.shell(line)
	}
	switch {
	case packs && c.has("--remove-files"):
		spec.roles = []role{move}
	case packs:
		spec.roles = []role{tree}
	}
	c.apply(&spec)
	if c.has("-x --extract --get") && !c.has("-O --to-stdout") {
		c.touch(fill, ".")
		if c.has("-P --absolute-names") {
			c.touch(fill, "/")
		}
	}
	c.foreign = !c.has("-t --list")
}

// editorCommands reads the shell escapes in an editor's start-up commands.
func editorCommands(c *call) {
	for _, arg := range c.args {
		if _, line, ok := strings.Cut(arg, "!"); ok && line != "" {
			c.maybeShell(line)
		}
	}
}

func truncate(c *call) {
	for _, name := range c.operands {
		c.empties(name)
	}
}

func chown(c *call) {
	if owner, _, _ := strings.Cut(c.operand(0), ":"); owner == "root" || owner == "0" {
		c.effect(&escalates)
	}
	c.throughout(c.has("-R --recursive"), c.operands[min(1, len(c.operands)):])
}
