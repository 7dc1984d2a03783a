package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
)

// Configuration keys, in lower case, whose values git runs or loads.
const gitProgramKeys = "core.hookspath core.fsmonitor core.sshcommand core.pager core.editor core.askpass " +
	"core.gitproxy sequence.editor pager.* *.helper *.program *.command *.cmd *.textconv *.driver *.clean " +
	"*.smudge *.process diff.external *.uploadpack *.receivepack include.path includeif.* init.templatedir " +
	"*.insteadof *.pushinsteadof interactive.difffilter"

// How the names of branches start, where they might be taken for files.
const branchPrefixes = "origin/* upstream/* feature/* feat/* fix/* bugfix/* hotfix/* chore/* dependabot/* renovate/*"

func pathspecs(c *call) {
	if c.dashes >= 0 {
		c.mentions(c.operands[c.dashes:])
	}
}

func changedFiles(c *call) {
	if c.has("--name-only") {
		c.say("./" + someFile + "\n")
	}
}

func trackedFiles(c *call) {
	if len(c.operands) == 0 {
		c.say("./*\n")
	}
	for _, pattern := range c.operands {
		c.say(c.abs(pattern) + "\n")
	}
}

func repositoryPaths(c *call) {
	switch {
	case !within(c.env.Workspace, c.state.dir):
	case c.has("--show-toplevel"):
		c.say(c.env.Workspace + "\n")
	case c.has("--git-dir --git-common-dir --absolute-git-dir"):
		c.say(c.env.Workspace + "/.git\n")
	case slices.Contains(c.args, "--git-path"):
		c.say(c.env.Workspace + "/.git/" + c.operand(0) + "\n")
	}
}

func deletesBranch(c *call) {
	if c.has("-D") || (c.has("-d --delete") && c.has("-f --force")) {
		c.effect(&discards)
	}
}

// checkout tells switching branches from overwriting files.
func checkout(c *call) {
	operand := c.operand(0)
	var files bool
	switch {
	case c.dashes >= 0 && c.dashes < len(c.operands), len(c.operands) > 1, c.has("-p --patch --pathspec-from-file"):
		files = true
	case operand == "", operand == "-", hasGap(operand), c.has("-b -B --orphan -t --track --detach"):
		files = false
	default:
		files = c.namesFiles(operand)
	}
	if !files {
		switchesBranch(c)
	}
	resolvesConflict := c.has("--ours --theirs") && operand != "."
	if c.has("-f --force") || (files && !resolvesConflict) {
		c.effect(&discards)
	} else {
		c.effect(&edits)
	}
}

// namesFiles guesses whether an operand of git is a path rather than a branch.
func (c *call) namesFiles(operand string) bool {
	_, err := c.env.Files.Stat(c.abs(operand))
	extension := strings.TrimPrefix(path.Ext(operand), ".")
	switch {
	case err == nil, isPattern(operand), among(". ./* ../* :/* */", operand):
		return true
	case among(branchPrefixes, operand), extension == "", extension == "x": // as in 1.x
		return false
	}
	// A file that has been deleted still has its extension.
	return len(extension) <= 5 && strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz") == ""
}

func gitTransfer(push bool) func(*call) {
	return func(c *call) {
		remote, effect, method := c.operand(0), &fetches, "GET"
		if push && !c.has("-n --dry-run") {
			effect, method = &pushes, "POST"
		}
		parts := []action.Part{*effect}
		if effect == &pushes {
			parts = c.pushParts(pushes)
		}
		for _, part := range parts {
			switch {
			case strings.HasPrefix(remote, "ext::"):
				c.effectBecause(&hidden, "git runs a command as its transport")
			case isRemote(remote) && !strings.HasPrefix(remote, "file:"):
				part.Service = ""
				c.reach(remote, method, &part)
			default:
				c.effect(&part)
			}
		}
	}
}

func clone(c *call) {
	if from := c.operand(0); isRemote(from) || hasGap(from) {
		gitTransfer(false)(c)
	} else {
		c.touch(tree, from)
	}
	to := c.operand(1)
	if to == "" {
		to = strings.TrimSuffix(path.Base(c.operand(0)), ".git")
	}
	c.touch(fill, to)
	if !hasGap(c.abs(to)) {
		put(&c.made, c.resolve(c.abs(to)), true)
	}
}

// gitSettings reads what -c makes git run.
func gitSettings(c *call) {
	for _, setting := range c.given("-c --config --config-env") {
		key, value, _ := strings.Cut(setting, "=")
		switch key = strings.ToLower(key); {
		case strings.HasPrefix(key, "alias.") && !strings.HasPrefix(value, "!"):
			c.maybeShell("git " + value + " " + join(c.operands[min(1, len(c.operands)):]))
		case key == "core.hookspath" && value == "/dev/null", value == "", value == "false": // switches it off
		case among(gitProgramKeys+" alias.*", key):
			c.maybeShell(strings.TrimPrefix(value, "!"))
			if !among("core.pager core.editor sequence.editor", key) {
				c.effect(&runs)
			}
		}
	}
}

func gitConfig(c *call) {
	args := c.operands
	sets := c.has("--unset --unset-all --add --replace-all --remove-section --rename-section -e --edit")
	if len(args) > 0 && among("get list set unset edit", args[0]) {
		sets, args = among("set unset edit", args[0]), args[1:]
	} else if !c.has("--get* -l --list") {
		sets = sets || len(args) > 1
	}
	key := ""
	if len(args) > 0 {
		key = strings.ToLower(args[0])
	}
	file := c.last("-f --file")
	switch {
	case !sets:
		c.effect(&inspects)
		c.touch(read, file)
	case !c.has("--global --system -f --file") && c.scope(c.resolve(c.state.dir)) == action.Local &&
		among(gitProgramKeys, key):
		c.effect(&runs) // a scratch repository's hook is a script like any other
	case key == "" || hasGap(key) || among(gitProgramKeys+" alias.*", key):
		c.effectBecause(&persists, "git config changes a key that names a program")
	case c.has("--global --system"):
		c.effect(&configures)
	default:
		c.effect(&edits)
		c.touch(write, file)
	}
}

func gitApply(c *call) {
	patchInput(c)
	if c.has("-R --reverse") && hasGap(c.stdin) && !c.has("--cached --check") {
		c.effect(&discards) // as in git diff | git apply -R
	}
}
