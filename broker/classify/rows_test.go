package classify

import (
	"strings"
	"testing"

	"agentctl/broker/classify/commands"
)

// A row that misspells an effect, a role or a function would silently do less.
func TestRowsNameOnlyWhatExists(t *testing.T) {
	const roles = "text mention read tree list write fill create remove move chdir address shell target opaque " +
		"wrapped sentence rest"
	unused := readings()
	var check func(cmd *command)
	check = func(cmd *command) {
		if (cmd.Does != "") != (cmd.does != nil) {
			t.Errorf("%s: there is no effect %q", cmd.Names, cmd.Does)
		}
		if (cmd.Then != "") != (cmd.then != nil) || (cmd.Instead != "") != (cmd.instead != nil) {
			t.Errorf("%s: there is no function %q", cmd.Names, cmd.Then+cmd.Instead)
		}
		delete(unused, cmd.Then)
		delete(unused, cmd.Instead)
		used := strings.Fields(cmd.Operands)
		for _, kind := range cmd.valued {
			used = append(used, string(kind))
		}
		for _, kind := range used {
			if kind != "" && !among(roles, kind) {
				t.Errorf("%s: there is no role %q", cmd.Names, kind)
			}
		}
		for i := range cmd.subs {
			check(&cmd.subs[i])
		}
		for i := range cmd.when {
			check(&cmd.when[i])
		}
	}
	for _, cmd := range commandIndex() {
		check(cmd)
	}
	for name := range unused {
		t.Errorf("no row names the function %q", name)
	}
}

func TestNoProgramHasTwoRows(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range commands.All() {
		for name := range strings.FieldsSeq(row.Names) {
			if seen[name] {
				t.Errorf("%s has two rows, want one", name)
			}
			seen[name] = true
		}
	}
}
