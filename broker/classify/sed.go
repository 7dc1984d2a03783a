package classify

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

func sed(c *call) {
	scripts, names := c.given("-e --expression"), c.operands
	inPlace := c.has("-i -I --in-place")
	if inPlace && len(names) > 0 && names[0] == "" { // BSD's empty suffix
		names = names[1:]
	}
	if c.has("-f --file") && c.last("-f --file") != "" {
		c.effect(&runs)
	} else if len(scripts) == 0 && len(names) > 0 {
		scripts, names = names[:1], names[1:]
	}
	for _, name := range names {
		if inPlace {
			c.touch(write, name)
		} else {
			c.touch(read, name)
		}
	}
	c.sedScript(strings.Join(scripts, "\n"))
}

// sedScript finds the commands that reach beyond sed's input: e, r and w.
func (c *call) sedScript(script string) {
	line := func() (l string) {
		l, script, _ = strings.Cut(script, "\n")
		return strings.TrimSpace(l)
	}
	// delimited skips n fields, each ended by the delimiter that the script starts
	// with. In a regular expression, one within brackets ends nothing.
	delimited := func(n int, regular bool) {
		i := 1
		for ; i < len(script) && n > 0; i++ {
			switch script[i] {
			case '\\':
				i++
			case script[0]:
				n, regular = n-1, false
			case '[':
				first := len(script) - len(strings.TrimPrefix(script[i+1:], "^")) // a ] there is a member
				if end := strings.IndexByte(script[min(len(script), first+1):min(len(script), first+256)],
					']'); regular && end >= 0 {
					i = first + 1 + end
				}
			}
		}
		script = script[min(i, len(script)):]
	}
	for script != "" {
		if script[0] == '/' {
			delimited(1, true)
			continue
		}
		if startsWithGap(script[:min(len(script), len(gapOpen))]) {
			c.effectBecause(&runs, "part of sed's script is computed")
			_, script, _ = strings.Cut(script, gapClose)
			continue
		}
		letter := script[0]
		switch script = script[1:]; letter {
		case '\\':
			delimited(1, true)
		case 'y':
			delimited(2, false)
		case 's':
			delimited(2, true)
			flags := script[:len(script)-len(strings.TrimLeft(script, "gpiImMe0123456789"))]
			script = script[len(flags):]
			if strings.Contains(flags, "e") {
				c.effectBecause(&hidden, "sed runs the text that it produces")
			}
		case 'a', 'i', 'c', '#':
			for script != "" && strings.HasSuffix(line(), `\`) {
			}
		case ':', 'b', 't', 'T':
			script = strings.TrimLeftFunc(script, func(r rune) bool { return r != ';' && r != '\n' })
		case 'r', 'R':
			c.touch(read, line())
		case 'w', 'W':
			c.touch(write, line())
		case 'e':
			if l := line(); l != "" {
				c.shell(l)
			} else {
				c.effectBecause(&hidden, "sed runs its input")
			}
		}
	}
}

// computedOutput matches a print whose output goes to a pipe or file that a variable names.
var computedOutput = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bprintf?\b("(\\.|[^"\\])*"|\([^()]*\)|[^"();{}\n|>])*(\||>>?) *[A-Za-z_$(]`)
})

func awk(c *call) {
	program, names := c.last("-e"), c.operands
	if c.has("-f") {
		c.effect(&runs)
	} else if program == "" && len(names) > 0 {
		program, names = names[0], names[1:]
	}
	inPlace := c.last("-i") == "inplace"
	for _, name := range names {
		if inPlace {
			c.touch(write, name)
		} else if !strings.Contains(name, "=") {
			c.touch(read, name)
		}
	}
	if slices.ContainsFunc([]string{"system", "getline", "@load"},
		func(w string) bool { return strings.Contains(program, w) }) {
		c.code(program)
	}
	if startsWithGap(program) || (strings.ContainsAny(program, "|>") && computedOutput().MatchString(program)) {
		c.effectBecause(&runs, "awk computes what it runs, or where it writes")
	}
	for _, l := range literals(program) {
		switch before := strings.TrimSpace(program[max(0, l.start-256):l.start]); {
		case !c.step():
			return
		case strings.HasSuffix(before, "|") && !strings.HasSuffix(before, "||"):
			c.stdin = gap("awk")
			c.effect(&runs)
			c.maybeShell(l.text)
		case strings.HasPrefix(strings.TrimSpace(program[l.end:]), "| getline"):
			c.maybeShell(l.text)
		case strings.HasSuffix(before, ">") &&
			strings.Contains(before[strings.LastIndexAny(before, ";{}")+1:], "print"):
			c.touch(write, l.text)
		}
	}
}
