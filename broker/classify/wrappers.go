package classify

import (
	"slices"
	"strings"
)

// inThisShell reads `command`, after which a builtin still acts on the shell.
func inThisShell(c *call) {
	if c.has("-v -V") {
		c.say("/usr/bin/" + c.operand(0) + "\n")
		return
	}
	inner := &call{reader: c.reader, state: c.state, stdin: c.stdin}
	c.nested(func() { inner.run(c.operands) })
	c.after, c.judged, c.printed = inner.after, true, true
}

// env reads assignments and then a command.
func env(c *call) {
	words := c.operands
	for ; len(words) > 0 && (words[0] == "-" || strings.Contains(words[0], "=")); words = words[1:] {
		if name, value, _ := strings.Cut(words[0], "="); name != "" {
			c.variable(name, value, c.state)
			c.state = c.state.export(name, value)
		}
	}
	if line := c.last("-S --split-string"); line != "" {
		c.shell(line + " " + join(words))
	} else if len(words) > 0 {
		c.wrap(words)
	}
}

func xargs(c *call) {
	words, input := c.operands, c.stdin
	if len(words) == 0 {
		words = []string{"echo"}
	}
	if file := c.last("-a --arg-file"); file != "" {
		input = c.content(file)
	}
	if delimiter := unescape(c.last("-d --delimiter")); delimiter != "" {
		input = strings.ReplaceAll(input, delimiter, "\n")
	}
	input = strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(input)
	placeholder := c.last("-I -J --replace")
	if placeholder == "" && c.has("-i --replace") {
		placeholder = "{}"
	}
	c.stdin = ""
	if placeholder == "" {
		c.wrap(slices.Concat(words, strings.Fields(input)))
		return
	}
	c.forEach(strings.Split(strings.TrimSpace(input), "\n"), placeholder, words)
}

// forEach reads the command once for each item, put in the placeholder's place.
func (c *call) forEach(items []string, placeholder string, words []string) {
	for _, item := range items {
		if c.refused {
			return
		}
		filled := make([]string, len(words))
		for i, w := range words {
			c.expanded += strings.Count(w, placeholder) * len(item)
			if c.sized(w) == w && c.step() {
				filled[i] = strings.ReplaceAll(w, placeholder, item)
			}
		}
		c.wrap(filled)
	}
}

func parallel(c *call) {
	words, items := c.operands, strings.Split(strings.TrimSpace(c.stdin), "\n")
	if i := slices.Index(words, ":::"); i >= 0 {
		words, items = words[:i], words[i+1:]
	}
	line := strings.Join(words, " ")
	if !strings.Contains(line, "{}") {
		line += " {}"
	}
	c.stdin = ""
	c.forEach(items, "{}", []string{"sh", "-c", line})
}

// multiplexer reads what tmux or screen is to type or start.
func multiplexer(c *call) {
	words := slices.DeleteFunc(slices.Clone(c.args), func(w string) bool { return among("Enter C-m", w) })
	for i, w := range words {
		if c.commands[w] != nil {
			c.shell(strings.Join(words[i:], " "))
			return
		}
		if strings.ContainsAny(w, " \t\n${;|&<>") || strings.HasPrefix(w, "./") {
			c.maybeShell(w)
		}
	}
}

// maybeShell reads text as shell if it parses as such.
func (c *call) maybeShell(line string) {
	if _, err := c.parse(line); err == nil {
		printed := c.printed
		c.capture(func() { c.shell(line) })
		c.printed = printed
	}
}

// afterDashes reads the command that follows --, or else the operands.
func afterDashes(c *call) { c.wrap(c.operands[max(0, c.dashes):]) }

func flock(c *call) {
	c.wrap(c.operands[min(1, len(c.operands)):])
}
