package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
)

// A call is one command while it is being read.
type call struct {
	*reader
	state state
	stdin string

	name     string
	args     []string // all that follow the subcommand
	options  []option
	operands []string
	dashes   int  // the index of the first operand after --, or -1
	vague    bool // the subcommand is unknown until it runs

	// What its parts are given.
	plain, context, evidence string
	tier                     action.Tier // of the files it names, if not Known

	judged  bool     // it has a part, or it only ran other commands
	printed bool     // what it prints is known
	foreign bool     // what it prints was downloaded or decoded
	answers bool     // what it prints came from a service
	after   *outcome // for a builtin that changes the shell
}

// run reads the command that words spell.
func (c *call) run(words []string) {
	c.sized(c.stdin)
	if len(words) == 0 || !c.step() {
		return
	}
	first := words[0]
	c.name, c.args, c.dashes = path.Base(first), words[1:], -1
	if sub, ok := strings.CutPrefix(c.name, "git-"); ok && c.commands["git"].sub(sub) >= 0 {
		c.name, c.args = "git", slices.Concat([]string{sub}, c.args)
	}
	c.evidence, c.context = c.name, steering(c.state)
	cmd := c.lookup()
	switch {
	case toolIn(first) != "":
		c.plain = join(words)
		c.effectBecause(&runs, "a variable chooses the program")
		c.wrap(slices.Concat([]string{toolIn(first)}, c.args))
		// Without quotes, a variable's default is the next word.
		if len(c.args) > 0 && !isOption(c.args[0]) && (!hasGap(c.args[0]) || isForeign(c.args[0])) {
			c.wrap(c.args)
		}
	case isComputed(c.name) || isForeign(first):
		c.plain = join(words)
		c.effectBecause(&hidden, "the command's name is computed")
		c.guess(c.args)
	case strings.Contains(first, "/") && !isInstalled(first):
		c.plain = join(words)
		if _, written := c.stored(first); cmd != nil && !written && among(dependencyDirs, path.Dir(first)) {
			c.effect(&loads)
		} else {
			c.program(first, c.args)
		}
		if cmd != nil { // its name may be honest
			c.known(cmd, first)
			c.after = nil
		} else {
			c.guess(c.args)
		}
	case cmd != nil:
		c.known(cmd, c.name)
	default:
		c.plain = join(slices.Concat([]string{c.name}, c.args))
		c.effectBecause(&runs, c.name+" is not a known command")
		c.named(c.name)
		c.guess(c.args)
	}
	if !c.judged {
		c.effect(&inert)
	}
	if !c.printed && c.out != nil {
		if setsUpShell(c.name, c.args) {
			c.print(": ") // what follows is computed, as a sourced script is
		}
		c.print(c.unknownOutput() + "\n")
	}
}

// isComputed reports whether a program's name is known only when it runs.
func isComputed(name string) bool {
	if name == "[" {
		return false // test's other name, which looks like a pattern
	}
	return hasGap(name) || isPattern(name) || strings.Contains(name, "\n")
}

// lookup finds the table's row for the name, in any letter case as macOS does,
// and without a version as in python3.12.
func (c *call) lookup() *command {
	if cmd := c.commands[c.name]; cmd != nil {
		return cmd
	}
	name := strings.ToLower(c.name)
	for _, name := range [...]string{name, strings.TrimRight(name, "0123456789.-"),
		strings.SplitN(name, ".", 2)[0] + ".*"} {
		if cmd := c.commands[name]; cmd != nil {
			return cmd
		}
	}
	return nil
}

// Where a project's package managers put the programs of its dependencies.
const dependencyDirs = "*node_modules/.bin *venv/bin *env/bin *vendor/bin"

// setsUpShell reports whether a command prints settings that are meant for eval.
func setsUpShell(name string, args []string) bool {
	const managers = "pyenv rbenv nodenv goenv jenv mise direnv fnm conda mamba micromamba brew opam poetry pixi " +
		"minikube starship zoxide"
	if among(managers, name) {
		return len(args) > 0 && among("init activate env hook export shell* *env", args[0])
	}
	return among("ssh-agent dircolors", name)
}

func isInstalled(program string) bool {
	return among("/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin /usr/local/go/bin",
		path.Dir(program))
}

func (c *call) known(top *command, program string) {
	if top.instead != nil {
		c.plain = join(slices.Concat([]string{program}, c.args))
		top.instead(c)
		return
	}
	cmd, named, before, after := c.descend(top, c.args)
	// The plain form puts the subcommand first, where a rule's pattern expects it.
	c.plain = join(slices.Concat([]string{program}, named, after, before))
	c.args = after
	if len(named) > 0 {
		c.evidence = c.name + " " + strings.Join(named, " ")
	}
	if asksForHelp(top, named, after) {
		return
	}
	c.split(top, before)
	c.operands, c.dashes = c.operands[:0], -1
	c.split(cmd, after)
	downloaded := func(operand string) bool { return strings.HasPrefix(operand, foreignOpen) }
	if c.vague || (len(top.subs) > 0 && slices.ContainsFunc(c.operands, downloaded)) {
		c.effectBecause(&hidden, "what "+c.name+" is to do is computed")
	}
	c.apply(cmd)
	if cmd.does == &runs && c.name != "git" { // it runs the project's own tasks
		c.databaseTask(slices.Concat(named, c.operands))
	}
	if cmd != top && top.then != nil {
		top.then(c)
	}
}

func asksForHelp(top *command, named, args []string) bool {
	last := len(args) - 1
	switch {
	case last < 0:
		return false
	case last > 0: // after subcommands that the table does not list
		return args[last] == "--help" && len(top.subs) > 0 && top.does != nil && top.does.Has(action.ChangesRemote) &&
			!slices.ContainsFunc(args[:last], isOption)
	case among("-h -help", args[0]): // to a simple program, these may mean something else
		return len(top.subs) > 0
	case among("-v -version", args[0]): // after a subcommand, -v is verbose
		return len(top.subs) > 0 && len(named) == 0
	}
	return among("--help --version", args[0])
}

// apply adds the parts that a row describes.
func (c *call) apply(cmd *command) {
	does, roles := cmd.does, cmd
	if i := slices.IndexFunc(cmd.when, func(w command) bool { return c.has(w.Names) }); i >= 0 {
		if cmd.when[i].does != nil {
			does = cmd.when[i].does
		}
		if cmd.when[i].roles != nil {
			roles = &cmd.when[i]
		}
	}
	for _, o := range c.options {
		if o.role == chdir {
			c.state.dir = c.sized(c.abs(o.value))
		}
	}
	if does != nil {
		c.effect(does)
	}
	for _, o := range c.options {
		if o.role != "" {
			c.use(o.role, o.value)
		} else if o.value != "" {
			c.use(mention, o.value)
		}
	}
	for i, operand := range c.operands {
		kind := roles.role(i)
		if kind.ends() {
			c.hand(kind, c.operands[i:])
			break
		}
		c.use(kind, operand)
	}
	files := len(c.operands) >= max(1, len(roles.roles))
	if cmd.Here && !files && c.stdin == "" {
		c.use(roles.role(len(roles.roles)), ".")
	}
	if cmd.Passes && !files && isPathList(c.stdin) && !c.has("-o --only-matching") {
		c.say(c.stdin)
	}
	c.foreign = c.foreign || cmd.Decodes
	if cmd.then != nil {
		cmd.then(c)
	}
}

func (c *call) use(kind role, arg string) {
	switch kind {
	case text, chdir:
	case shell:
		c.shell(arg)
	case target:
		c.named(arg)
	case opaque:
		c.effectBecause(&runs, c.name+" loads or runs "+path.Base(arg))
		c.use(mention, arg)
	case address:
		if !c.source(arg) {
			c.use(mention, arg)
		}
	case mention:
		arg = strings.TrimPrefix(arg, "@")
		if looksLikePath(arg) {
			c.touch(mention, arg)
		} else if _, value, ok := strings.Cut(arg, "="); ok && looksLikePath(value) {
			c.touch(mention, value)
		}
	default:
		c.touch(kind, arg)
	}
}

func looksLikePath(arg string) bool {
	return strings.ContainsAny(arg, "/.") && len(arg) < 512 && !strings.ContainsAny(arg, "\n=") &&
		!strings.Contains(arg, "://")
}

func (c *call) hand(kind role, words []string) {
	switch kind {
	case wrapped:
		c.wrap(words)
	case sentence:
		c.shell(strings.Join(words, " "))
	}
}

// wrap reads a command that this one starts, and leaves the judging to it.
func (c *call) wrap(words []string) {
	inner := &call{reader: c.reader, state: c.state, stdin: c.stdin}
	c.within(func() { inner.run(words) })
	c.judged, c.printed = true, true
}

// within reads what this command starts, and notes this one on its parts.
func (c *call) within(read func()) {
	outer, name := c.wrappers, c.name
	if c.commands[name] != nil { // any other name is the agent's text
		for _, o := range c.options[:min(len(c.options), 8)] {
			if len(o.name) == 2 && isNameByte(o.name[1]) {
				name += " " + o.name
			}
		}
		c.wrappers = append(slices.Clip(outer), name)
	}
	c.nested(read)
	c.wrappers = outer
}

// shell reads a line that this command gives to a new shell.
func (c *call) shell(line string) { c.evaluate(line, c.state.child().set(positional)) }

// shellAs is shell for a script that has a name, its $0, and arguments.
func (c *call) shellAs(line, name string, args []string) {
	c.evaluate(line, c.state.child().set("0", name).set("BASH_SOURCE", name).set(positional, args...))
}

func (c *call) evaluate(line string, s state) outcome {
	result := either(s)
	c.unsure(line)
	c.within(func() { result = c.script(line, s, c.stdin) })
	c.judged, c.printed = true, true
	return result
}

// unsure adds a part for code in which some text is filled in at run time.
func (c *call) unsure(code string) {
	if !hasGap(code) {
		return
	}
	c.context += digest(code)
	switch {
	case isForeign(code):
		c.effectBecause(&hidden, c.name+" runs text that was downloaded or decoded")
	case startsWithGap(code):
		c.effectBecause(&hidden, c.name+" runs text that is computed")
	default:
		c.effectBecause(&runs, c.name+" runs text of which some is computed")
	}
}

// guess reads the arguments of a program that the tables do not know. It may
// be a wrapper, so a command among them is read too.
func (c *call) guess(args []string) {
	const telling = "rm sudo doas su git gh sh bash zsh curl wget ssh kubectl helm terraform aws gcloud docker npm " +
		"agentctl"
	c.databaseTask(args)
	for i, arg := range args {
		known := c.commands[arg]
		setApart := known != nil && (known.Telling || (i > 0 && args[i-1] == "--"))
		if i+1 < len(args) && (setApart || among(telling, path.Base(arg))) {
			printed := c.printed
			c.capture(func() { c.wrap(args[i:]) })
			c.printed = printed
			return
		}
		if i == 0 && among("deploy publish", arg) {
			c.named(arg)
		}
		c.use(mention, arg)
	}
}

// named takes a script or target at its word if it is called deploy or publish.
func (c *call) named(name string) {
	c.databaseTask([]string{path.Base(name)})
	words := wordsOf(path.Base(name))
	says := func(list string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return among(list, w) })
	}
	releases := among("npm pnpm yarn bun", c.name) && says("release") // elsewhere it is a kind of build
	if (releases || says("deploy publish")) &&
		!says("test tests check lint build dry local preview validate spec notes") {
		c.effectBecause(&changes, c.name+" runs "+name+", whose name says that it deploys or publishes")
	}
}

func (c *call) effect(template *action.Part) { c.effectBecause(template, c.evidence) }

// effectBecause adds a part like the template. One that belongs to a
// repository takes the current directory as its target.
func (c *call) effectBecause(template *action.Part, evidence string) {
	p := *template
	p.Command, p.Context, p.Evidence = c.plain, c.context, evidence
	c.judged, c.answers = true, c.answers || p.Scope == action.Remote
	if c.refused {
		return
	}
	if c.stdin != "" && (p.Tier >= action.Opaque || p.Has(action.ChangesRemote)) {
		p.Context += digest(c.sized(c.stdin))
	}
	if p.Has(action.ChangesRemote) && c.state.dir != c.env.Workspace { // the directory chooses what is sent, and where
		p.Context += c.state.dir
	}
	if p.Scope != action.Repository {
		c.add(p)
		return
	}
	dir := c.state.dir
	if !hasGap(dir) {
		dir = c.resolve(dir)
	}
	p.Paths = []string{dir}
	p.Scope = c.scope(dir)
	if hasGap(dir) {
		p.Tier = max(p.Tier, action.Opaque)
		if p.Type == action.Write {
			p.Type = action.Execute // it may well be the workspace
		}
	}
	c.add(p)
}

// say records what the command prints.
func (c *call) say(text string) {
	c.print(text)
	c.printed = true
}

func (c *call) unknownOutput() string {
	c.sized(c.plain)
	if c.refused {
		return gap("")
	}
	name := digest(c.plain + "\x00" + c.stdin)
	if c.foreign || isForeign(c.stdin) || isForeign(c.plain) {
		name = "!" + name
	} else if c.answers || isAnswer(c.stdin) {
		name = "^" + name
	}
	return gap(name)
}

// isPathList reports whether text is only names, such as find prints.
func isPathList(text string) bool {
	for line := range strings.Lines(text) {
		if !among("/* ./*", line) || strings.ContainsAny(line, " <") {
			return false
		}
	}
	return text != ""
}
