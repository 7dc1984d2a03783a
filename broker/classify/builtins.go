package classify

import (
	"path"
	"slices"
	"strings"
)

// stack holds the directory that the last pushd left.
const stack = "dirs "

func (c *call) become(result outcome) { c.after = &result }

func (c *call) succeed(s state) { c.after = &outcome{ok: []state{s}} }

func changeDirectory(c *call) {
	args := slices.DeleteFunc(slices.Clone(c.args), isOption)
	switch {
	case len(args) == 0 && c.name == "pushd":
		c.leave(c.value(c.state, stack))
	case len(args) == 0:
		c.leave(c.value(c.state, "HOME"))
	case args[0] == "-":
		c.leave(c.value(c.state, "OLDPWD"))
	case c.state.find("CDPATH") != nil && !strings.HasPrefix(args[0], "/"):
		c.leave(gap("CDPATH"))
	default:
		c.leave(args[0])
	}
}

// leave moves the shell to dir. Unless dir is there, the move may also fail.
func (c *call) leave(dirs string) {
	from := c.state.set("OLDPWD", c.state.dir)
	switch c.name {
	case "pushd":
		from = from.set(stack, c.state.dir)
	case "popd":
		from = from.set(stack, gap("dirs"))
	}
	var result outcome
	for dir := range strings.SplitSeq(dirs, "\n") {
		spelled := c.sized(c.abs(dir))
		to := state{path.Clean(spelled), from.vars}
		switch {
		case len(spelled) > maxPath:
			to.dir = gap("PWD")
		case hasGap(spelled):
			to.dir = spelled
		case strings.Contains(dir, "..") && c.resolve(spelled) != c.resolve(to.dir):
			result.ok = union(result.ok, []state{{c.resolve(spelled), from.vars}}) // cd -P
		}
		result.ok = union(result.ok, []state{to})
		if !c.exists(to.dir) {
			result.failed = []state{c.state}
		}
	}
	c.become(result)
	c.printed = true
}

func (c *call) exists(dir string) bool {
	if dir == c.env.Workspace || dir == c.state.dir || dir == c.env.Home || slices.Contains(c.env.Temp, dir) {
		return true
	}
	if hasGap(dir) || len(dir) > maxPath {
		return false
	}
	if len(c.made) > 0 && c.made[c.resolve(dir)] {
		return true
	}
	info, err := c.env.Files.Stat(dir)
	return err == nil && info.Mode.IsDir()
}

func echo(c *call) {
	args, end := c.args, "\n"
	for ; len(args) > 0 && isOption(args[0]) && strings.Trim(args[0][1:], "neE") == ""; args = args[1:] {
		if strings.Contains(args[0], "n") {
			end = ""
		}
	}
	if c.out == nil {
		return
	}
	line := strings.Join(args, " ")
	c.say(line + end)
	if strings.Contains(line, `\`) { // sh and zsh decode escapes without -e
		c.say(unescape(strings.ReplaceAll(line, `\0`, `\`)) + end)
	}
}

func printf(c *call) {
	args, variable := c.args, ""
	if len(args) > 1 && args[0] == "-v" {
		args, variable = args[2:], args[1]
		c.subscript(variable)
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 || (c.out == nil && variable == "") {
		return
	}
	var out strings.Builder
	format, args := unescape(args[0]), args[1:]
	for left := -1; left != len(args) && (left < 0 || len(args) > 0) && c.step(); {
		left = len(args) // the format is used again while it takes arguments
		for remaining := c.sized(format); remaining != "" && c.step(); {
			literal, directive, found := strings.Cut(remaining, "%")
			out.WriteString(literal)
			verb := strings.TrimLeft(directive, "-+# 0123456789.")
			remaining = verb[min(1, len(verb)):]
			if !found || verb == "" {
				break
			}
			switch {
			case verb[0] == '%':
				out.WriteByte('%')
			case len(args) == 0:
			case verb[0] == 'b':
				out.WriteString(unescape(args[0]))
			case verb[0] == 'c' || strings.Contains(directive[:len(directive)-len(verb)], "."):
				out.WriteString(gap(digest(c.plain))) // a slice of the argument
			default:
				out.WriteString(args[0])
			}
			if verb[0] != '%' && len(args) > 0 {
				args = args[1:]
			}
		}
	}
	if variable != "" {
		c.variable(variable, out.String(), c.state)
		c.succeed(c.state.set(variable, out.String()))
		return
	}
	c.say(out.String())
}

// trap reads its command now, and has it read again when its list of commands ends.
func trap(c *call) {
	if len(c.operands) > 1 && c.operands[0] != "-" {
		c.evaluate(c.operands[0], c.state)
		c.succeed(c.state.set(onExit, c.operands[0]))
	}
}

// subscripts notices text such as 'a[$(cmd)]', which bash runs wherever it takes a number or a name.
func subscripts(c *call) {
	for _, arg := range c.args {
		c.subscript(arg)
	}
}

func (r *reader) subscript(text string) {
	name, index, _ := strings.Cut(text, "[")
	substitutes := len(index) > 1 && among("$(* `*", index)
	if substitutes && name != "" && isNameByte(name[len(name)-1]) && !strings.Contains(name, "\n") {
		r.obscure(text, "bash may run the command in a quoted subscript")
	}
}

func source(c *call) {
	if len(c.args) == 0 {
		return
	}
	if code, ok := c.stored(c.args[0]); ok {
		c.become(c.evaluate(code, c.state))
	} else if strings.HasSuffix(c.args[0], "/bin/activate") {
		c.effect(&loads)
	} else {
		c.effect(&runs)
		c.touch(read, c.args[0])
	}
}

func alias(c *call) {
	s := c.state
	for _, arg := range c.args {
		if name, value, ok := strings.Cut(arg, "="); ok {
			c.shell(value) // it outlives the call in a shell that stays open
			s = s.bind(binding{name: aliasFix + name, values: []string{value}})
		}
	}
	c.succeed(s)
}

// readVariables binds what read takes from its input, if that is a few known names.
func readVariables(c *call) {
	subscripts(c)
	names := c.operands
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	unknown, value := c.state, c.unknownOutput()
	for _, name := range names {
		unknown = unknown.bind(binding{name: name, values: []string{value}})
	}
	states := []state{unknown}
	if c.name == "read" && len(names) == 1 && c.stdin != "" && strings.Count(c.stdin, "\n") < maxStates/2 {
		states = nil
		for line := range strings.Lines(c.stdin) {
			states = append(states, c.state.set(names[0], strings.TrimSpace(line)))
		}
	}
	c.become(either(states...))
}

func setPositional(c *call) {
	if i := slices.Index(c.args, "--"); i >= 0 {
		c.succeed(c.state.set(positional, c.args[i+1:]...))
	} else if len(c.args) > 0 && !strings.ContainsAny(c.args[0][:min(1, len(c.args[0]))], "-+") {
		c.succeed(c.state.set(positional, c.args...))
	}
}

func shift(c *call) {
	values := c.values(c.state, positional)
	if len(c.args) > 0 || len(values) == 0 || hasGap(values[0]) {
		values = []string{"", gap(positional)}
	}
	c.succeed(c.state.set(positional, values[1:]...))
}

func unset(c *call) {
	subscripts(c)
	s, functions := c.state, c.has("-f")
	for _, name := range c.operands {
		s = s.bind(binding{name: funcPrefix + name})
		if !functions {
			s = s.bind(binding{name: name, values: []string{""}})
		}
	}
	c.succeed(s)
}

// export reads a declaration that the parser did not see as one, such as `builtin export`.
func export(c *call) {
	s := c.state
	for _, arg := range c.args {
		if name, value, ok := strings.Cut(arg, "="); ok && name != "" {
			c.variable(name, value, s)
			s = s.export(name, value)
		}
	}
	c.succeed(s)
}

// rename prints a function of the only operand.
func (c *call) rename(to func(string) string) {
	if name := c.operand(0); c.out != nil && len(c.operands) == 1 && !hasGap(c.abs(name)) {
		c.say(to(name) + "\n")
	}
}

func mktemp(c *call) {
	dir := c.last("-p --tmpdir")
	if template := c.operand(0); dir == "" && template != "" && !c.has("-t --tmpdir") {
		dir = path.Dir(template)
	} else if dir == "" {
		dir = c.value(c.state, "TMPDIR")
	}
	name := c.abs(dir) + "/tmp.XXXXXX"
	c.touch(create, name)
	c.say(name + "\n")
}

func date(c *call) {
	if format, ok := strings.CutPrefix(c.operand(0), "+"); !ok ||
		(strings.Contains(format, "%") && !strings.ContainsAny(format, " /.")) {
		c.say(anyNumber + "\n")
	}
}

func shellOption(c *call) { c.dotted = c.dotted || strings.Contains(strings.ToLower(c.plain), "dot") }

func exitShell(c *call) { c.after = &outcome{} }

func popDirectory(c *call) { c.leave(c.value(c.state, stack)) }

func printDirectory(c *call) { c.say(c.state.dir + "\n") }

func eval(c *call) { c.become(c.evaluate(strings.Join(c.args, " "), c.state)) }

func which(c *call) { c.say("/usr/bin/" + path.Base(c.operand(0)) + "\n") }

func dirname(c *call) { c.rename(path.Dir) }

func basename(c *call) { c.rename(path.Base) }

func realpath(c *call) {
	c.rename(func(name string) string { return c.resolve(c.abs(name)) })
}

func printsNumber(c *call) { c.say(anyNumber + "\n") }

func whoami(c *call) { c.say(path.Base(c.env.Home) + "\n") }
