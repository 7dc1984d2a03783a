// Package policy decides actions by first-match rules, in three layers over a
// built-in profile. A decision is a pure function of the action and the layers.
package policy

import (
	"cmp"
	"slices"
	"strings"

	"agentctl/broker/action"
)

// Layers are the policies in force. A nil layer is absent.
type Layers struct {
	Admin, User, Project *File
	// Outer holds the project policy of each of an action's outer workspaces.
	Outer map[string]*File
}

// decide judges each part of an action alone, and gives the action the
// strictest result. Observe is judged as Recommended.
//
// The administrator's and the user's rules come before the profile's, and where
// both match the stricter holds. The floor and the project's rules can only
// tighten the result.
func (l Layers) decide(a *action.Action) action.Decision {
	for _, f := range [...]*File{l.Admin, l.User, l.Project} {
		if refusal, refused := f.refuses(a); refused {
			return refusal
		}
	}
	own := Builtin(l.Profile(a.Profile))
	return eachPart(a, func(s *subject) *Rule {
		rule := orProfile(stricter(l.Admin.first(s), l.User.first(s)), own, s)
		if floor := l.Admin.floor(s); floor != nil && rule.rank > 0 && floor.Decision == rule.Decision {
			rule = floor // whose reason does not offer a rule that would change nothing
		} else {
			rule = stricter(rule, floor)
		}
		rule = stricter(rule, l.User.keepsClosed(s))
		if l.Project != nil && l.Project.RequireConfined && exposes(s) { // its rules allow nothing
			rule = stricter(rule, &exposingShare)
		}
		return stricter(rule, l.Project.first(s))
	})
}

// orProfile returns a person's rule if it may take the place of the profile's, and
// otherwise the stricter of the two. Rule may be nil.
func orProfile(rule *Rule, profile []Rule, s *subject) *Rule {
	switch {
	case s.Scripted: // the sandbox is what limits a running program
		return cmp.Or(rule, &unnamed)
	case rule != nil && rule.lifts(s):
		return rule
	}
	return stricter(rule, cmp.Or(first(profile, s), &defaultDeny))
}

// binding is what still holds under Observe: what the administrator set.
func (l Layers) binding(a *action.Action) action.Decision {
	if refusal, refused := l.Admin.refuses(a); refused {
		return refusal
	}
	return eachPart(a, func(s *subject) *Rule {
		return stricter(cmp.Or(l.Admin.first(s), &observed), l.Admin.floor(s))
	})
}

const lastRank = 1 << 10

var (
	defaultDeny = Rule{ID: "default-deny", Decision: action.Deny, rank: lastRank,
		Reason: "no rule allows this; the user can add one (see: agentctl policy suggest)"}
	observed = Rule{ID: "observe", Decision: action.Allow, rank: lastRank, Reason: "no administrator's rule applies"}
	unnamed  = Rule{ID: "unnamed", Decision: action.Allow, rank: lastRank, Reason: "no rule names this"}
)

// eachPart has judge choose a rule for each part and path, and returns the strictest result.
func eachPart(a *action.Action, judge func(*subject) *Rule) action.Decision {
	parts := a.Parts
	if len(parts) == 0 {
		parts = []action.Part{{}}
	}
	var asked []int
	var decisive *Rule
	var s, cause subject
	for i := range parts {
		s = subject{Action: a, part: &parts[i]}
		if len(parts[i].Paths) > 8 {
			s.commands = map[commandQuery]bool{}
		}
		for n := range max(1, len(parts[i].Paths)) {
			if len(parts[i].Paths) > 0 {
				s.path = parts[i].Paths[n]
			}
			rule := judge(&s)
			if rule.Decision == action.Ask && i < len(a.Parts) && !slices.Contains(asked[max(0, len(asked)-1):], i) {
				asked = append(asked, i)
			}
			if rule.outweighs(decisive) {
				decisive, cause = rule, s
			}
		}
	}
	d := action.Decision{Verdict: decisive.Decision, Rule: decisive.ID, Reason: decisive.explain(&cause)}
	if d.Verdict == action.Ask {
		d.Asked = asked
	}
	return d
}

// outweighs reports whether r, rather than other, should explain a decision.
func (r *Rule) outweighs(other *Rule) bool {
	switch {
	case other == nil:
		return true
	case r.Decision == other.Decision: // a person's rule tells more than the profile's, and an early one than a late one
		return r.rank < other.rank
	}
	return r.Decision.Stricter(other.Decision)
}

// stricter returns the stricter of two rules, or the first if they agree. Either may be nil.
func stricter(rule, other *Rule) *Rule {
	if rule == nil || (other != nil && other.Decision.Stricter(rule.Decision)) {
		return other
	}
	return rule
}

func (f *File) first(s *subject) *Rule {
	if f == nil {
		return nil
	}
	for i := range f.Rules {
		if f.Rules[i].decides(s) {
			return &f.Rules[i]
		}
	}
	return nil
}

// decides reports whether a person's rule applies to s.
func (r *Rule) decides(s *subject) bool {
	switch {
	case r.Decision == action.Allow:
		return r.Match.holds(s, false) && r.lifts(s)
	case s.Scripted && s.part.Command != "" && r.Match.Command == nil: // a program is bound by rules that name it
		return false
	case s.Scripted && s.part.Command == "" && r.Match.Path == nil: // and so is a file
		return false
	}
	return r.Match.holds(s, true)
}

func first(rules []Rule, s *subject) *Rule {
	for i := range rules {
		if m := &rules[i].Match; (m.Mark == nil || len(s.part.Marks) > 0) && m.holds(s, false) {
			return &rules[i]
		}
	}
	return nil
}

// guarded are the marks that a rule must name in order to loosen their handling,
// so that allowing a host does not let a secret out to it, nor allowing a
// directory hand over the keys in it.
var guarded = []action.Mark{
	action.CarriesSecret, action.Uploads, action.ForeignKey, action.OutsideGrant, action.ChangedTool,
	action.OperatorCommand, action.Credentials, action.Privileges, action.RunsLater, action.NewLogin,
}

// lifts reports whether the rule may take the place of the profile's for s.
func (r *Rule) lifts(s *subject) bool {
	switch {
	case s.Kind == action.Task || s.part.Has(action.Malformed):
		return false
	case s.Scripted: // no profile applies
		return true
	case s.part.Has(action.Requested) && r.Decision == action.Allow && !r.Match.namesShare(s.part):
		return false // a rule about reading or writing was not meant to widen the sandbox
	}
	return r.Match.lacks(s.part) == "" && r.Match.liftsChange(s)
}

// namesShare reports whether m is about shares, and not merely broad enough to hold for one.
func (m *Match) namesShare(p *action.Part) bool {
	return slices.Equal(m.Kind, []action.Kind{action.Share}) || m.Port != nil || m.Mark.has(p.Marks[0]) ||
		m.Mark.has(action.Requested)
}

// lacks returns a guarded mark that the part has and m does not name, or "".
func (m *Match) lacks(p *action.Part) action.Mark {
	for _, mark := range guarded {
		switch {
		case !p.Has(mark) || m.Mark.has(mark):
		case mark == action.Credentials && m.Type.has(action.CredentialAccess): // the same thing, by another key
		case mark == action.OutsideGrant && m.Ref != nil: // a push needs the login
		case mark == action.Privileges && m.Scope.has(action.Privileged):
		default:
			return mark
		}
	}
	return ""
}

// Lacks returns the marks that the rule would have to name in order to loosen the
// parts of the action that it matches.
func (r *Rule) Lacks(a *action.Action) (marks []action.Mark) {
	eachPart(a, func(s *subject) *Rule {
		if mark := r.Match.lacks(s.part); mark != "" && r.Decision != action.Deny && r.Match.holds(s, false) {
			marks = append(marks, mark)
		}
		return &unnamed
	})
	return marks
}

// explain words the reason. A built-in one starts with what it is about.
func (r *Rule) explain(s *subject) string {
	if r.rank == 0 {
		return cmp.Or(r.Reason, "the rule "+r.ID+" says "+string(r.Decision))
	}
	if r.Decision == action.Allow {
		return r.Reason
	}
	about := s.part.Evidence
	switch {
	case s.part.Host != "" && about == "":
		about = strings.TrimSpace(s.part.Method + " " + s.part.Host)
	case s.part.Host != "":
		about += " (" + s.part.Host + ")"
	case (s.path != "" && s.path != s.Workspace) || s.part.Has(action.WholeWorkspace):
		about += " (" + s.path + ")"
	}
	reason := strings.ReplaceAll(r.Reason, hostWord, cmp.Or(s.part.Host, hostWord))
	if about == "" {
		return reason
	}
	const longest = 300
	return strings.ToValidUTF8(about[:min(len(about), longest)], "") + ": " + reason
}
