package classify

import (
	"slices"
	"strings"
)

func wrapperCommands() []command {
	return []command{
		{names: "nohup setsid busybox toybox caffeinate chronic unbuffer noglob nocorrect eatmydata", operands: "wrapped"},
		{names: "command builtin", operands: "rest", then: inThisShell},
		{names: "dotenv dotenvx", does: &loads, operands: "text", then: afterDashes},
		{names: "exec", operands: "wrapped", options: "-a"},
		{names: "env cross-env", operands: "rest", options: "-u --unset -C=chdir --chdir=chdir -S --split-string -P", then: env},
		{names: "timeout gtimeout", operands: "text wrapped", options: "-s --signal -k --kill-after"},
		{names: "time gtime", operands: "wrapped", options: "-f --format -o=write --output=write"},
		{names: "nice", operands: "wrapped", options: "-n --adjustment"},
		{names: "ionice", operands: "wrapped", options: "-c -n -p --class --classdata"},
		{names: "stdbuf", operands: "wrapped", options: "-i -o -e --input --output --error"},
		{names: "taskset chrt setarch", operands: "text wrapped"},
		{names: "prlimit numactl arch fakeroot", operands: "wrapped"},
		{names: "flock", operands: "text rest", options: "-w -E --timeout -c=shell --command=shell", then: func(c *call) {
			c.wrap(c.operands[min(1, len(c.operands)):])
		}},
		{names: "watch", operands: "sentence", options: "-n --interval"},
		{names: "script", operands: "write wrapped", options: "-c=shell --command=shell"},
		{names: "strace ltrace dtruss", operands: "wrapped", options: "-e -s -a -P -E -o=write -p", when: []command{{names: "-p", does: &reveals}}},
		{names: "valgrind dbus-run-session proxychains torsocks", does: &loads, operands: "wrapped"},
		{names: "xvfb-run", operands: "wrapped", options: "-s -n -f -e --server-args"},
		{names: "unshare firejail bwrap systemd-inhibit", does: &manages, operands: "wrapped"},
		{names: "entr", operands: "sentence"},
		{names: "hyperfine", operands: "shell", options: "-w -r -m -M --warmup --runs -n --export-json=write --export-markdown=write " +
			"-p=shell --prepare=shell -s=shell --setup=shell -c=shell --cleanup=shell"},
		{names: "concurrently", does: &loads, operands: "shell", options: "-n -c --names"},
		{names: "nodemon watchexec", does: &runs, operands: "wrapped", options: "-x=shell --exec=shell -e -w --watch"},
		{names: "xargs gxargs", operands: "rest", options: "-I -J -n -P -L -s -d -E -a=read --arg-file=read --max-args --max-procs --delimiter", then: xargs},
		{names: "parallel", operands: "rest", options: "-j -n -N --jobs", then: parallel},
		{names: "tmux screen", does: &manages, operands: "text", options: "-t -s -S -L -n -c", then: multiplexer},

		{names: "sudo doas", does: &escalates, operands: "rest", options: "-u -g -h -p -C -D -R -T -U --user --group", then: env},
		{names: "pkexec run0 setpriv nsenter capsh sudoedit visudo newgrp sg machinectl gosu su-exec", does: &escalates, operands: "text"},
		{names: "su runuser", does: &escalates, operands: "text", options: "-c=shell --command=shell"},
		{names: "chroot", does: &escalates, operands: "text wrapped"},
	}
}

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
			if c.expanded += strings.Count(w, placeholder) * len(item); c.sized(w) == w && c.step() {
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
		if strings.ContainsAny(w, " \t\n${;|&<>") {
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
