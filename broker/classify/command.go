package classify

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/classify/commands"
)

// A command is a row of package commands, with its names looked up.
type command struct {
	*commands.Row
	does          *action.Part
	then, instead func(*call)
	when, subs    []command
	long          bool            // as this row or one above it says
	roles         []role          // of the operands
	valued        map[string]role // the options that take a value
}

// A role is what a command does with one argument.
type role string

const (
	text     role = "text"     // nothing
	mention  role = "mention"  // unknown: reads it, if it looks like a path
	read     role = "read"     // reads the file
	tree     role = "tree"     // reads everything below it
	list     role = "list"     // looks at names and sizes
	write    role = "write"    // writes the file
	fill     role = "fill"     // writes anything below it
	create   role = "create"   // makes the directory
	remove   role = "remove"   // deletes it, and everything below it
	move     role = "move"     // takes it away from where it is
	chdir    role = "chdir"    // works in that directory
	address  role = "address"  // fetches from it if it is a URL, and otherwise mentions it
	shell    role = "shell"    // runs it as a shell line
	target   role = "target"   // runs the build target or package script of that name
	opaque   role = "opaque"   // loads or runs the program of that name
	wrapped  role = "wrapped"  // runs it and the arguments that follow as a command
	sentence role = "sentence" // runs it and the arguments that follow as a shell line
	rest     role = "rest"     // passes it and the arguments that follow to something else
)

// ends reports whether options stop at an operand with this role.
func (r role) ends() bool { return r == wrapped || r == sentence || r == rest }

var commandIndex = sync.OnceValue(func() map[string]*command {
	index := make(map[string]*command, 1024)
	all := compile(commands.All(), &command{}, readings())
	for i := range all {
		for name := range strings.FieldsSeq(all[i].Names) {
			index[name] = &all[i]
		}
	}
	return index
})

// compile makes commands of the rows below parent.
func compile(rows []commands.Row, parent *command, functions map[string]func(*call)) []command {
	compiled := make([]command, len(rows))
	for i := range rows {
		row, cmd := &rows[i], &compiled[i]
		*cmd = command{
			Row: row, does: effects[row.Does], then: functions[row.Then], instead: functions[row.Instead],
			long: row.Long || parent.long, valued: parent.valued,
		}
		for name := range strings.FieldsSeq(row.Operands) {
			cmd.roles = append(cmd.roles, role(name))
		}
		if row.Options != "" {
			cmd.valued = map[string]role{}
			maps.Copy(cmd.valued, parent.valued)
		}
		for option := range strings.FieldsSeq(row.Options) {
			name, kind, _ := strings.Cut(option, "=")
			cmd.valued[name] = role(kind)
		}
		cmd.subs, cmd.when = compile(row.Subs, cmd, functions), compile(row.When, cmd, functions)
	}
	return compiled
}

// sub returns the index of the subcommand that word names, or -1.
func (cmd *command) sub(word string) int {
	for i := range cmd.subs {
		if among(cmd.subs[i].Names, word) {
			return i
		}
	}
	return -1
}

func (cmd *command) role(operand int) role {
	if len(cmd.roles) == 0 {
		return mention
	}
	return cmd.roles[min(operand, len(cmd.roles)-1)]
}

// An option is one that a command was given.
type option struct {
	name, value string
	role        role // "" if the table does not give it one
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

// option takes the option at the start of args, and returns how many words it spans.
func (c *call) option(cmd *command, args []string) int {
	word := args[0]
	name, value, attached := strings.Cut(word, "=")
	if _, whole := cmd.valued[name]; !cmd.long && word[1] != '-' && (!whole || len(name) == 2) {
		for i := 1; ; i++ {
			name, value = "-"+word[i:i+1], word[i+1:]
			if _, valued := cmd.valued[name]; valued || value == "" || i > 64 {
				break
			}
			c.options = append(c.options, option{name: name})
		}
		attached = value != ""
	}
	kind, valued := cmd.valued[name]
	if !valued && attached && len(name) > 3 && name[1] == '-' {
		name = cmd.unabbreviated(name)
		kind, valued = cmd.valued[name]
	}
	if valued && kind == "" {
		kind = text
	}
	if valued && !attached && len(args) > 1 {
		c.options = append(c.options, option{name, args[1], kind})
		return 2
	}
	c.options = append(c.options, option{name, value, kind})
	return 1
}

// unabbreviated returns the option with a value that name is short for, or else name.
func (cmd *command) unabbreviated(name string) string {
	full := name
	for option := range cmd.valued {
		if option > full && strings.HasPrefix(option, name) {
			full = option
		}
	}
	return full
}

// descend finds the subcommand that args name. It returns the row, the words
// that named it, the words before those, and the words after.
func (c *call) descend(cmd *command, args []string) (row *command, named, before, after []string) {
	for i := 0; i < len(args) && len(cmd.subs) > 0 && args[i] != "--"; {
		word := args[i]
		if isOption(word) || (word != "" && word[0] == '+') {
			i += max(1, c.optionAt(cmd, args[i:]))
			continue
		}
		// A verb that follows nouns and then an option is that option's value.
		isValue := cmd.Anywhere && i > 1 && !isOption(args[0]) && isOption(args[i-1]) &&
			!strings.Contains(args[i-1], "=")
		if n := cmd.sub(word); n >= 0 && !isValue {
			for _, passed := range args[:i] {
				if cmd.Anywhere && len(before) == 0 && !isOption(passed) {
					named = append(named, passed)
				} else {
					before = append(before, passed)
				}
			}
			cmd, named, args, i = &cmd.subs[n], append(named, word), args[i+1:], 0
			continue
		}
		if startsWithGap(word) && !cmd.Anywhere {
			c.vague = true
		}
		// The word may be the value of an option that the table does not know.
		if !cmd.Anywhere && (i == 0 || !isOption(args[i-1])) {
			break
		}
		i++
	}
	c.options = c.options[:0]
	return cmd, named, before, args
}

func (c *call) optionAt(cmd *command, args []string) int {
	if !isOption(args[0]) {
		return 0
	}
	return c.option(cmd, args)
}

// split sorts args into options and operands.
func (c *call) split(cmd *command, args []string) {
	for i := 0; i < len(args) && !c.refused; {
		switch {
		case args[i] == "--":
			c.dashes = len(c.operands)
			c.operands = append(c.operands, args[i+1:]...)
			return
		case isOption(args[i]):
			i += c.option(cmd, args[i:])
		case cmd.role(len(c.operands)).ends():
			c.operands = append(c.operands, args[i:]...)
			return
		default:
			c.operands = append(c.operands, args[i])
			i++
		}
	}
}

// search returns the options, and charges for going through very many.
func (c *call) search() []option {
	c.steps += len(c.options) / bindingsPerStep
	if len(c.options) >= bindingsPerStep && !c.step() {
		return nil
	}
	return c.options
}

// has reports whether one of the options was given and not switched off again.
// A long option may be abbreviated.
func (c *call) has(names string) bool {
	given := false
	for _, o := range c.search() {
		switch {
		case among(names, o.name), len(o.name) > 3 && o.name[1] == '-' && o.role == "" && abbreviates(o.name, names):
			given = o.role != "" || !among("false none 0", o.value)
		case strings.HasPrefix(o.name, "--no-") && among(names, "--"+o.name[5:]):
			given = false
		}
	}
	return given
}

func abbreviates(option, names string) bool {
	for name := range strings.SplitSeq(names, " ") {
		if strings.HasPrefix(name, option) && name[min(len(option), len(name)-1)] != '-' {
			return true
		}
	}
	return false
}

// given returns the values of the options, in order.
func (c *call) given(names string) []string {
	var values []string
	for _, o := range c.search() {
		if among(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// last returns the value that one of the options was last given.
func (c *call) last(names string) string {
	values := c.given(names)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// operand returns the operand at index i, or "".
func (c *call) operand(i int) string {
	if i < 0 || i >= len(c.operands) {
		return ""
	}
	return c.operands[i]
}

// anyOperand reports whether an operand is among the words.
func (c *call) anyOperand(words string) bool {
	return slices.ContainsFunc(c.operands, func(o string) bool { return among(words, o) })
}
