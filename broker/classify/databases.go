package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/classify/commands"
)

// databaseTask notices a task, script or subcommand whose name says that it
// empties a database or rolls one back, in one word or in two that follow each other.
func (c *call) databaseTask(args []string) {
	var names []string
	for _, arg := range args[:min(len(args), 16)] {
		if !isOption(arg) && !strings.ContainsAny(arg, " =") {
			names = append(names, arg)
		}
	}
	for i, name := range names {
		words := wordsOf(path.Base(name))
		switch {
		case strings.HasPrefix(name, "migrate/"): // Yii's
			words = wordsOf(name)
		case i > 0 && strings.ContainsAny(name, "/.") && !strings.HasPrefix(name, "ecto."):
			continue // a file that the task works on
		case i > 0 && len(words) == 1:
			words = append(wordsOf(path.Base(names[i-1])), words...)
		}
		djangoResets := among("*manage.py django-admin django", names[0]) && (name == "flush" || name == "zero")
		if djangoResets || among(commands.DatabaseTasks, name) || emptiesDatabase(words) {
			c.effectBecause(&changes, name+" empties a database or rolls one back")
			return
		}
	}
}

func emptiesDatabase(words []string) bool {
	says := func(list string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return among(list, word) })
	}
	switch {
	case says("test tests spec"):
		return false // a test's database is made to be emptied
	case says("dry status help cache"):
		return false
	case says(commands.MigrationWords):
		return says(commands.EmptyingWords) || says("down redo")
	}
	return says(commands.DatabaseWords) && says(commands.EmptyingWords)
}

// databaseStatement reads a tool that passes its operands to a database.
func databaseStatement(c *call) {
	if c.changesData() || hasGap(c.stdin) {
		c.effect(&changes)
	}
}

// efDatabase reads dotnet ef database update, which rolls back if it is given a migration's name, or 0.
func efDatabase(c *call) {
	if len(c.operands) > 0 {
		c.effect(&changes)
	}
}
