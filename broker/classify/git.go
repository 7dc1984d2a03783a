package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
)

// Configuration keys, in lower case, whose values git runs or loads.
const gitProgramKeys = "core.hookspath core.fsmonitor core.sshcommand core.pager core.editor core.askpass core.gitproxy " +
	"sequence.editor pager.* *.helper *.program *.command *.cmd *.textconv *.driver *.clean *.smudge *.process diff.external " +
	"*.uploadpack *.receivepack include.path includeif.* init.templatedir *.insteadof *.pushinsteadof interactive.difffilter"

// How the names of branches start, where they might be taken for files.
const branchPrefixes = "origin/* upstream/* feature/* feat/* fix/* bugfix/* hotfix/* chore/* dependabot/* renovate/*"

func gitCommands() []command {
	const transport = "--upload-pack=shell --receive-pack=shell --exec=shell --depth -o --push-option -b --branch --filter -j"
	const message = "-m --message -F=read --file=read"
	return []command{{
		names: "git", does: &runs, then: gitSettings,
		options: "-C=chdir -c --git-dir --work-tree=chdir --namespace --config-env --exec-path=opaque",
		subs: []command{
			{names: "status rev-list merge-base describe name-rev show-ref for-each-ref cat-file ls-tree shortlog count-objects " +
				"check-ignore check-attr check-ref-format verify-* fsck cherry var version help show-branch merge-tree patch-id",
				does: &inspects, operands: "text"},
			{names: "log show whatchanged diff-* range-diff", does: &inspects, operands: "text", options: "--output=write -S -G --grep -n --author",
				then: pathspecs},
			{names: "diff", does: &inspects, options: "--output=write -S -G", then: changedFiles, when: []command{{names: "--no-index", operands: "tree"}}},
			{names: "blame annotate hash-object", does: &inspects, options: "-L --contents=read"},
			{names: "grep", does: &inspects, operands: "text mention", options: "-e -f=read -A -B -C --open-files-in-pager=shell -O=shell",
				when: []command{{names: "--no-index", operands: "text tree"}}},
			{names: "ls-files", does: &inspects, operands: "text", then: trackedFiles},
			{names: "rev-parse", does: &inspects, operands: "text", then: repositoryPaths},
			{names: "bundle", does: &inspects, subs: []command{{names: "create", does: &inspects, operands: "write text"}}},
			{names: "archive format-patch", does: &inspects, options: "-o=write --output=write --output-directory=create"},

			{names: "add stage", does: &edits},
			{names: "apply am", does: &edits, when: []command{{names: "--unsafe-paths", does: &runs}}, then: func(c *call) {
				if patchInput(c); c.has("-R --reverse") && hasGap(c.stdin) && !c.has("--cached --check") {
					c.effect(&discards) // as in git diff | git apply -R
				}
			}},
			{names: "commit tag merge cherry-pick revert notes commit-tree", does: &edits, operands: "text", options: message},
			{names: "update-index write-tree mktree mktag symbolic-ref pack-refs repack sparse-checkout rerere replace merge-file",
				does: &edits, operands: "text"},
			{names: "mv", operands: "text", then: transfer(move)},
			{names: "rm", does: &edits, operands: "remove", when: []command{
				{names: "--cached -n --dry-run", operands: "text"}, {names: "-f --force", does: &discards},
			}},
			{names: "init", operands: "create", here: true, options: "-b --initial-branch --template=opaque"},
			{names: "branch", does: &edits, operands: "text", options: "--format --sort --contains -u", then: deletesBranch},
			{names: "switch", does: &edits, operands: "text", when: []command{{names: "-f --force --discard-changes", does: &discards}}},
			{names: "checkout", operands: "text", options: "-b -B --orphan", then: checkout},
			{names: "restore", operands: "text", options: "-s --source", does: &discards, when: []command{
				{names: "-W --worktree", does: &discards}, {names: "-S --staged --ours --theirs", does: &edits},
			}},
			{names: "reset", does: &edits, operands: "text", when: []command{{names: "--hard --merge", does: &discards}}},
			{names: "read-tree checkout-index", does: &edits, operands: "text", options: "--prefix=fill", when: []command{{names: "--reset -f --force", does: &discards}}},
			{names: "clean", does: &discards, operands: "text", options: "-e --exclude", when: []command{{names: "-n --dry-run", does: &inspects}}},
			{names: "stash", does: &edits, operands: "text", options: "-m", subs: []command{
				{names: "list show", does: &inspects, operands: "text"}, {names: "drop clear", does: &discards, operands: "text"},
			}},
			{names: "rebase", does: &edits, operands: "text", options: "-x=shell --exec=shell --onto -s -X"},
			{names: "reflog", does: &inspects, operands: "text", subs: []command{{names: "expire delete drop", does: &discards, operands: "text"}}},
			{names: "gc", does: &edits, when: []command{{names: "--prune", does: &discards}}},
			{names: "update-ref", does: &edits, operands: "text", when: []command{{names: "-d --stdin", does: &discards}}},
			{names: "filter-branch filter-repo prune", does: &discards, operands: "text"},
			{names: "worktree", does: &edits, operands: "text", subs: []command{
				{names: "list", does: &inspects},
				{names: "move", does: &edits, operands: "move fill"},
				{names: "add", does: &edits, operands: "create text", options: "-b -B"},
				{names: "remove", does: &edits, operands: "remove", when: []command{{names: "-f --force", does: &discards}}},
			}},
			{names: "bisect", does: &edits, operands: "text", subs: []command{{names: "run", does: &edits, operands: "wrapped"}}},
			{names: "submodule", does: &edits, operands: "text", subs: []command{
				{names: "foreach", does: &edits, operands: "sentence"},
				{names: "add update", does: &fetches, operands: "address", when: []command{{names: "-f --force", does: &discards}}},
				{names: "deinit", does: &edits, when: []command{{names: "-f --force", does: &discards}}},
			}},
			{names: "difftool mergetool", does: &runs, options: "-x=shell --extcmd=shell"},
			{names: "maintenance", does: &edits, subs: []command{{names: "start register", does: &persists}}},
			{names: "config", operands: "text", options: "-f --file --type --default", then: gitConfig},
			{names: "credential credential-*", does: &reveals, operands: "text"},

			{names: "remote", does: &inspects, operands: "text", subs: []command{
				{names: "add set-url rename remove rm set-head", does: &edits, operands: "text"}, {names: "update prune show", does: &fetches, operands: "text"},
			}},
			{names: "fetch ls-remote", operands: "text", options: transport, then: gitTransfer(false)},
			{names: "pull", does: &edits, operands: "text", options: transport, then: gitTransfer(false)},
			{names: "clone", operands: "text", options: transport + " -u=shell --template=opaque -c --config", then: clone},
			{names: "push send-pack http-push", operands: "text", options: transport + " --repo", then: gitTransfer(true)},
			{names: "lfs subtree svn p4 flow", does: &runs, anywhere: true, subs: []command{
				{names: "push dcommit submit publish", does: &pushes}, {names: "ls-files status env version", does: &inspects},
				{names: "pull fetch", does: &fetches}, {names: "track untrack", does: &edits, operands: "text"},
			}},
			{names: "send-email imap-send daemon", does: &changes},
		},
	}}
}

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
	if c.has("-D") || c.has("-d --delete") && c.has("-f --force") {
		c.effect(&discards)
	}
}

// checkout tells switching branches from overwriting files.
func checkout(c *call) {
	operand := c.operand(0)
	files := c.dashes >= 0 && c.dashes < len(c.operands) || len(c.operands) > 1 || c.has("-p --patch --pathspec-from-file")
	if !files && operand != "" && operand != "-" && !hasGap(operand) && !c.has("-b -B --orphan -t --track --detach") {
		_, err := c.env.Files.Stat(c.abs(operand))
		extension := strings.TrimPrefix(path.Ext(operand), ".")
		files = err == nil || isPattern(operand) || among(". ./* ../* :/* */", operand) ||
			!among(branchPrefixes, operand) && extension != "" && extension != "x" && len(extension) <= 5 && strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz") == ""
	}
	if c.has("-f --force") || files && (!c.has("--ours --theirs") || operand == ".") {
		c.effect(&discards)
	} else {
		c.effect(&edits)
	}
}

func gitTransfer(push bool) func(*call) {
	return func(c *call) {
		remote, effect, method := c.operand(0), &fetches, "GET"
		if push && !c.has("-n --dry-run") {
			effect, method = &pushes, "POST"
		}
		switch {
		case strings.HasPrefix(remote, "ext::"):
			c.effectBecause(&hidden, "git runs a command as its transport")
		case isRemote(remote) && !strings.HasPrefix(remote, "file:"):
			named := *effect
			named.Service = ""
			c.reach(remote, method, &named)
		default:
			c.effect(effect)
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
		case key == "core.hookspath" && value == "/dev/null" || value == "" || value == "false":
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
	case !c.has("--global --system -f --file") && c.scope(c.resolve(c.state.dir)) == action.Local && among(gitProgramKeys, key):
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
