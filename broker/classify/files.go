package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
)

func fileCommands() []command {
	const grepOptions = "-e --regexp -f=read --file=read -m -A -B -C -d -D --include --exclude --exclude-dir --max-count --context " +
		"--after-context --before-context"
	patternGiven := []command{{names: "-e --regexp -f --file", operands: "tree"}, {names: "--files", operands: "list"}}
	return []command{
		{names: "cat", operands: "read", then: cat},
		{names: "head tail", operands: "read", options: "-n -c --lines --bytes", passes: true},
		{names: "sort", operands: "read", options: "-k -t -S -T -o=write --output=write --compress-program=shell", passes: true},
		{names: "uniq", operands: "read write", options: "-f -s -w", passes: true},
		{names: "tac", operands: "read", passes: true},
		{names: "less", operands: "read", then: editorCommands},
		{names: "nl wc more bat batcat most strings fold fmt expand unexpand column comm join paste pr look cmp tsort colrm " +
			"md5sum md5 sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum sum file hexdump hd od nm objdump " +
			"readelf otool size xmllint glow csvlook pdfinfo identify ffprobe mediainfo shellcheck hadolint yamllint actionlint " +
			"markdownlint lipo", operands: "read", options: "--pager=shell --output=write"},
		{names: "cut", operands: "read", options: "-d -f -c -b --delimiter --fields"},
		{names: "shuf iconv", operands: "read", options: "-o=write --output=write -n -f -t"},
		{names: "tr expr bc dc yes factor numfmt cal getconf locale envsubst col", operands: "text"},
		{names: "base64 base32 basenc uudecode", operands: "read", options: "-w -o=write --output=write", decodes: true},
		{names: "xxd", operands: "read write", options: "-l -s -c -g", decodes: true},
		{names: "rev zcat gzcat bzcat xzcat zstdcat zless", operands: "read", decodes: true},
		{names: "diff colordiff sdiff diff3 delta difft cloc tokei scc", operands: "tree", options: "-x -I --exclude"},
		{names: "grep egrep fgrep zgrep ggrep", operands: "text tree", options: grepOptions, when: patternGiven, here: true, passes: true, then: listsMatches},
		{names: "rg ag ack", operands: "text tree", when: patternGiven, here: true, passes: true, then: listsMatches,
			options: "-e --regexp -f=read --file=read -m -A -B -C -g --glob --iglob -t --type -T -r --replace -j -M --max-depth --pre=shell --hostname-bin=opaque"},
		{names: "jq gojq jaq", operands: "text read", options: "-f=read --from-file=read --indent", then: jq},
		{names: "yq", operands: "mention", when: []command{{names: "-i --inplace", operands: "text write"}}},
		{names: "sed gsed", operands: "text", options: "-e --expression -f=read --file=read -l", then: sed},
		{names: "awk gawk mawk nawk", operands: "text", options: "-F -v -f=read -i -e", then: awk},
		{names: "sd", operands: "text text write"},

		{names: "ls dir exa eza lsd", operands: "list", options: "-I --ignore", here: true, then: listsNames},
		{names: "tree", operands: "list", options: "-L -I -P -o=write", here: true},
		{names: "du df stat dust getfacl lsattr", operands: "list", options: "-c --format -d --max-depth --exclude"},
		{names: "find gfind", instead: find},
		{names: "fd fdfind", instead: fd},
		{names: "locate mdfind", does: &surveys, operands: "text"},

		{names: "mkdir mkfifo", operands: "create", options: "-m --mode"},
		{names: "touch", operands: "write", options: "-d -t -r --date --reference"},
		{names: "tee sponge", operands: "write", then: tee},
		{names: "truncate fallocate", operands: "write", options: "-s --size -l -r", then: func(c *call) {
			for _, name := range c.operands {
				c.empties(name)
			}
		}},
		{names: "dos2unix unix2dos strip", operands: "write"},
		{names: "rm unlink rmdir shred srm trash trash-put rimraf wipe", operands: "remove"},
		{names: "cp gcp", operands: "text", options: "-t --target-directory -S", then: transfer(tree)},
		{names: "install", operands: "text", options: "-t -m --mode -o -g", when: []command{{names: "-d", operands: "create"}}, then: install},
		{names: "mv gmv", operands: "text", options: "-t --target-directory -S", then: transfer(move)},
		{names: "ln link", operands: "text", options: "-t --target-directory -S", then: transfer(read)},
		{names: "rename", operands: "text move"},
		{names: "chmod", instead: chmod},
		{names: "chown chgrp", operands: "text write", then: func(c *call) {
			if owner, _, _ := strings.Cut(c.operand(0), ":"); owner == "root" || owner == "0" {
				c.effect(&escalates)
			}
			c.throughout(c.has("-R --recursive"), c.operands[min(1, len(c.operands)):])
		}},
		{names: "chattr chflags setfacl xattr", operands: "text write"},
		{names: "dd", instead: dd},
		{names: "split csplit", does: &edits, operands: "read write text", options: "-n -l -b -a --filter=shell"},
		{names: "patch", does: &edits, operands: "write read", options: "-p -i=read --input=read -o=write -d=chdir --directory=chdir", then: patchInput},
		{names: "apply_patch applypatch", instead: applyPatch},
		{names: "vi vim nvim nano emacs ed ex", does: &runs, operands: "write", options: "-c --cmd --eval -u", then: editorCommands},

		{names: "tar gtar bsdtar", instead: tar},
		{names: "zip", operands: "write tree", options: "-x -i -P -TT=shell --unzip-command=shell", when: []command{{names: "-m --move", operands: "write move"}}},
		{names: "unzip", operands: "read text", options: "-d=chdir -x -P", does: &edits, when: []command{{names: "-l -p -t -v -Z", does: &inert}}},
		{names: "7z 7za 7zz unrar cpio ar", does: &runs, operands: "text tree"},
		{names: "zipinfo", operands: "read"},
		{names: "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4 brotli", operands: "write", options: "-o=write", decodes: true,
			when: []command{{names: "-c --stdout -l -t", operands: "tree"}}},
	}
}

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
	case len(c.operands) == 1 && c.scope(c.resolve(c.abs(c.operands[0]))) == action.Repository && !hasGap(c.operands[0]):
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
		symbolic, links := c.has("-s --symbolic"), kind == read || kind == tree && c.has("-s -l")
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
	return len(mode) == 4 && strings.Trim(mode, "01234567") == "" && mode[0] >= '2' ||
		strings.ContainsAny(mode, "+=") && strings.Contains(mode, "s")
}

// chmod's mode may look like an option.
func chmod(c *call) {
	mode, recursive := "", false
	var names []string
	for _, arg := range c.args {
		switch {
		case strings.HasPrefix(arg, "--") || isOption(arg) && strings.Trim(arg[1:], "Rvfch") == "":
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
		if name = c.abs(name); recursive && !hasGap(name) && c.resolve(name) == c.env.Workspace {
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
	spec := command{operands: "text", options: "-f --file -C=chdir --directory=chdir -T=read --files-from=read -X --exclude " +
		"-I=shell --use-compress-program=shell --to-command=shell --checkpoint-action --strip-components"}
	spec.compile(&command{})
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
		spec.roles[0] = move
	case packs:
		spec.roles[0] = tree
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
