package classify

import "strings"

// installs reads a package manager's install, which downloads code and may run some.
func installs(c *call) {
	c.effect(&downloads)
	if c.has("-g --global --user --system --break-system-packages") {
		c.effect(&manages)
	}
}

// goDirectory prints where go keeps something by default.
func goDirectory(c *call) {
	dirs := map[string]string{"GOROOT": "/usr/local/go", "GOPATH": c.env.Home + "/go",
		"GOMODCACHE": c.env.Home + "/go/pkg/mod"}
	if dir, ok := dirs[c.operand(0)]; ok && len(c.args) == 1 && c.state.find("GOPATH") == nil &&
		c.state.find(c.operand(0)) == nil {
		c.say(dir + "\n")
	}
}

func runsInEnvironment(c *call) {
	switch {
	case c.has("-m --module"):
		c.wrap(append([]string{"python", "-m"}, c.operands...))
	case strings.HasSuffix(c.operand(0), ".py") || c.operand(0) == "-":
		c.wrap(append([]string{"python"}, c.operands...))
	default:
		c.wrap(c.operands)
	}
}

// packageBinary reads npx, whose command may carry a version.
func packageBinary(c *call) {
	if len(c.operands) == 0 {
		return
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(c.operands[0], "@biomejs/"), "@")
	if name == "" {
		c.effect(&runs)
		c.guess(c.operands[1:])
		return
	}
	c.wrap(append([]string{name}, c.operands[1:]...))
}

// scriptOrTool reads `yarn NAME` and its like, where NAME is no subcommand.
func scriptOrTool(c *call) {
	if c.evidence != c.name {
		return
	}
	if len(c.operands) == 0 && c.name == "yarn" {
		c.effect(&loads)
		installs(c)
		return
	}
	c.effect(&runs)
	if len(c.operands) == 0 {
		return
	}
	if c.name == "bun" && c.has("-e --eval") {
		c.code(c.operands[0])
	}
	c.named(c.operands[0])
	if tool := c.commands[c.operands[0]]; tool != nil && tool.does != &disrupts && c.name != "npm" {
		c.wrap(c.operands)
	} else if c.operands[0] == "workspace" || c.operands[0] == "workspaces" {
		c.named(c.operand(2) + "-" + c.operand(3))
	}
}

// makefileInput notices a build file that comes from a pipe.
func makefileInput(c *call) {
	if code, ok := c.stored(c.last("-f --file")); ok {
		c.unsure(code)
	}
	for _, rule := range c.given("--eval") {
		if _, recipe, ok := strings.Cut(rule, ";"); ok {
			c.maybeShell(recipe)
		}
	}
}

func mentionsOperands(c *call) { c.mentions(c.operands) }

func packageTest(c *call) {
	if c.name == "bun" { // its own runner, where the others run a script
		c.effect(&loads)
	} else {
		c.effect(&runs)
	}
}

func npmConfig(c *call) {
	if strings.Contains(c.plain, "_auth") {
		c.effect(&reveals)
	}
}

func denoRun(c *call) {
	if strings.Contains(c.operand(0), "://") {
		c.effectBecause(&hidden, "deno runs what it downloads")
	}
}

func denoEval(c *call) { c.code(c.operand(0)) }

func javaBuild(c *call) {
	if c.anyOperand("release:perform uploadArchives jib jib:build") {
		c.effect(&publishes)
	}
}

func cmake(c *call) {
	if c.has("-E") && among("rm remove*", c.operand(0)) {
		c.wrap(append([]string{"rm"}, c.operands[1:]...))
	}
}
