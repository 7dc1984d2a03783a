package classify

import (
	"path"
	"slices"
	"strings"
)

// program reads the running of a file, with its content if the call wrote that.
func (c *call) program(name string, args []string) {
	code, _ := c.stored(name)
	first, _, _ := strings.Cut(code, "\n")
	namesShell := strings.HasSuffix(strings.TrimSpace(first), "sh") || strings.Contains(first, "sh ")
	c.runFile(name, args, namesShell || !strings.HasPrefix(first, "#!"))
}

func (c *call) runFile(name string, args []string, isShell bool) {
	code, _ := c.stored(name)
	piped := strings.HasPrefix(name, "/dev/") || name == "-"
	if code != "" {
		c.context += digest(code)
	}
	c.effectBecause(&runs, c.name+" runs "+path.Base(name)+", whose behaviour the call does not show")
	c.named(name)
	c.touch(read, name)
	switch {
	case code == "":
	case startsWithGap(code) && !isForeign(code) && !isAnswer(code) && !piped: // as unknown as any script
	case isShell:
		if piped {
			c.stdin = ""
		}
		c.shellAs(code, name, args)
	default:
		c.code(code)
	}
	c.databaseTask(slices.Concat([]string{name}, args))
}

func shellInterpreter(c *call) {
	args := c.operands
	if len(args) > 0 && strings.HasPrefix(args[0], "+") { // +x and +o name are options too
		c.operands = nil
		c.split(c.commands["sh"], slices.Concat([]string{"-e" + strings.ReplaceAll(args[0][1:], "n", "")}, args[1:]))
		c.nested(func() { shellInterpreter(c) })
		return
	}
	switch {
	case c.has("--command"):
	case c.has("-c") && len(args) > 0:
		name := "/bin/sh"
		if len(args) > 1 {
			name = args[1]
		}
		c.shellAs(args[0], name, args[min(2, len(args)):])
	case c.has("-n") && len(args) > 0:
		c.touch(read, args[0])
	case len(args) > 0 && args[0] != "-" && !c.has("-s"):
		c.runFile(args[0], args[1:], true)
		c.mentions(args[1:])
	case c.stdin == "":
		c.effectBecause(&runs, c.name+" waits for commands that the call does not show")
	default:
		code := c.stdin
		c.stdin = ""
		c.shellAs(code, "/bin/sh", args)
	}
}

func (c *call) mentions(args []string) {
	for _, arg := range args {
		c.use(mention, arg)
	}
}

// interpreter reads a language's interpreter, given the options that carry code.
func interpreter(inline string) func(*call) {
	return func(c *call) {
		code := c.given(inline)
		switch {
		case len(code) > 0:
			if code[0] == "-e" { // node -p -e
				code = c.operands
			}
			c.code(strings.Join(code, "\n"))
		case c.judged:
		case len(c.operands) > 0 && c.operands[0] != "-":
			c.runFile(c.operands[0], c.operands[1:], false)
		default:
			c.code(c.stdin)
		}
		c.mentions(c.operands)
	}
}

func perl(c *call) {
	interpreter("-e -E")(c)
	if c.has("-i") {
		for _, name := range c.operands {
			c.touch(write, name)
		}
	}
}

// Modules that are commands of the same name when python -m runs them.
const pythonTools = "pip pytest unittest venv json.tool py_compile compileall black isort ruff mypy flake8 pylint " +
	"pyflakes pyright pydoc sphinx coverage tox nox build twine poetry uv pipx base64 awscli django alembic"

// python's options end at -c and -m.
func python(c *call) {
	for i := 0; i < len(c.args); i++ {
		arg := c.args[i]
		if !isOption(arg) {
			if arg == "-" {
				c.mentions(c.args[i+1:])
				break
			}
			c.pythonScript(arg, c.args[i+1:])
			return
		}
		if among("-V --version -h --help", arg) {
			return
		}
		letter := strings.IndexAny(arg, "cmWX")
		if letter < 0 || arg[1] == '-' {
			continue
		}
		value := arg[letter+1:]
		if value == "" && i+1 < len(c.args) {
			i++
			value = c.args[i]
		}
		switch remaining := c.args[i+1:]; {
		case arg[letter] == 'c':
			c.code(value)
			c.mentions(remaining)
			return
		case arg[letter] == 'm' && among(pythonTools, value):
			c.effect(&loads) // a module in the current directory comes first
			c.wrap(slices.Concat([]string{value}, remaining))
			return
		case arg[letter] == 'm':
			c.effect(&runs)
			c.mentions(remaining)
			c.databaseTask(slices.Concat([]string{value}, remaining))
			if value == "http.server" {
				c.touch(tree, ".")
				for _, arg := range remaining {
					c.touch(tree, strings.TrimPrefix(arg, "--directory="))
				}
			}
			return
		}
	}
	c.code(c.stdin)
}

func (c *call) pythonScript(name string, args []string) {
	c.runFile(name, args, false)
	c.mentions(args)
	if path.Base(name) == "setup.py" && slices.Contains(args, "upload") {
		c.effect(&publishes)
	}
}
