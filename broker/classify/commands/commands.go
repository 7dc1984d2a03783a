// Package commands holds what is known of programs, as data: a row for each
// program or subcommand. Package classify gives the rows their meaning. Teaching
// it a program is adding a row here, and a line to its testdata.
package commands

import "slices"

// A Row says what a program, or one of its subcommands, does. Lists of words
// are separated by spaces, and a word may start or end with a * for any text.
type Row struct {
	Names string
	// Does names an effect of classify/effects.go. It is empty if the command
	// has none but on the files that it names.
	Does string
	// Operands gives each operand's role, from those of classify/command.go. The
	// last repeats, and the default is mention.
	Operands string
	// Options lists the options that take a value, as -o or -o=role. The default is text.
	Options string
	// When holds what changes if an option is given. Names are options, and the first row that applies wins.
	When []Row
	// Subs are subcommands. They inherit options, and Does applies when none of them is named.
	Subs []Row

	Long     bool // -word is one option, not several letters
	Anywhere bool // the subcommand is a verb, which may follow any number of nouns
	Here     bool // without a last operand, it works on the current directory
	Passes   bool // prints lines of its input
	Telling  bool // its name among the arguments of an unknown program shows that one to be a wrapper
	Decodes  bool // prints what its input does not show

	// Then names a function of classify/readings.go, which reads what a row cannot
	// say, after the rest has been applied.
	Then string
	// Instead names one that reads all the arguments of a command with a syntax of its own.
	Instead string
}

// All returns the rows of every program. No two share a name.
func All() []Row {
	return slices.Concat(
		builtinRows(), wrapperRows(), fileRows(), systemRows(), networkRows(), interpreterRows(),
		goRows(), pythonRows(), nodeRows(), buildRows(), languageRows(), mediaRows(),
		gitRows(), forgeRows(), containerRows(), cloudRows(), databaseRows(),
	)
}
