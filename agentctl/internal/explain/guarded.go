package explain

import (
	"maps"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/policy"
	"agentctl/platform/sensitive"
)

// Probes are calls that touch credentials, privileges and start-up files, to try rules on.
type Probes struct {
	env   classify.Env
	known []action.Action
}

// NewProbes has one that reads and one that writes each sensitive path.
func NewProbes(env classify.Env) *Probes {
	p := &Probes{env: env, known: []action.Action{classify.Shell(env, "sudo id")}}
	for place := range sensitive.All() {
		dir := env.Home
		if place.Root == sensitive.Project {
			dir = env.Workspace
		}
		p.known = append(p.known, p.touch("'"+place.In(dir)+"'"))
	}
	return p
}

func (p *Probes) touch(path string) action.Action {
	return classify.Shell(p.env, "cat "+path+"; touch "+path)
}

// Unlifted returns the marks of the credentials, privileges and start-up files that a
// rule matches and yet leaves denied, because it does not name them. It also tries
// the rule on its own commands and paths.
func (p *Probes) Unlifted(rule policy.Rule) []action.Mark {
	if rule.Decision == action.Deny || rule.Match.Host != nil {
		return nil
	}
	calls := slices.Clip(p.known)
	example := strings.NewReplacer("/**", "/x", "*", "", "?", "x").Replace
	for _, pattern := range rule.Match.Command {
		calls = append(calls, classify.Shell(p.env, example(pattern)))
	}
	for _, pattern := range rule.Match.Path {
		calls = append(calls, p.touch(example(pattern)))
	}
	marks := map[action.Mark]bool{}
	for _, a := range calls {
		for _, a.Confined = range []bool{true, false} {
			for _, mark := range rule.Lacks(&a) {
				marks[mark] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(marks)), func(m action.Mark) bool {
		return m != action.Credentials && m != action.Privileges && m != action.RunsLater
	})
}
