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
// both match the stricter holds. The project's can only tighten the result.
func (l Layers) decide(a *action.Action) action.Decision {
	for _, f := range [...]*File{l.Admin, l.User, l.Project} {
		if f.refuses(a) {
			return unconfined
		}
	}
	own := Builtin(l.Profile(a.Profile))
	return eachPart(a, func(s *subject) *Rule {
		rule := stricter(l.Admin.first(s), l.User.first(s))
		if rule == nil || !rule.lifts(s) {
			rule = stricter(rule, cmp.Or(first(own, s), &defaultDeny))
		}
		return stricter(rule, l.Project.first(s))
	})
}

// binding is what still holds under Observe: the administrator's rules alone.
func (l Layers) binding(a *action.Action) action.Decision {
	if l.Admin.refuses(a) {
		return unconfined
	}
	return eachPart(a, func(s *subject) *Rule { return cmp.Or(l.Admin.first(s), &observed) })
}

const lastRank = 1 << 10

var (
	defaultDeny = Rule{ID: "default-deny", Decision: action.Deny, rank: lastRank,
		Reason: "no rule allows this; the user can add one (see: agentctl policy suggest)"}
	unconfined = action.Decision{Verdict: action.Deny, Rule: "require-confined",
		Reason: "policy requires a confined run; start it without --no-sandbox"}
	observed = Rule{ID: "observe", Decision: action.Allow, rank: lastRank, Reason: "no administrator's rule applies"}
)

// refuses applies RequireConfined. A task is asked about before its own run exists.
func (f *File) refuses(a *action.Action) bool {
	return f != nil && f.RequireConfined && !a.Confined && a.Kind != action.Task
}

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
	if r.Decision == action.Allow {
		return r.Match.holds(s, false) && r.lifts(s)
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

// guarded are the marks that a rule must name in order to loosen their
// handling, so that allowing a host does not let a secret out to it.
var guarded = []action.Mark{
	action.CarriesSecret, action.Uploads, action.ForeignKey, action.OutsideGrant, action.ChangedTool,
	action.OperatorCommand,
}

// lifts reports whether the rule may take the place of the profile's for s.
func (r *Rule) lifts(s *subject) bool {
	if s.Kind == action.Task || s.part.Has(action.Malformed) {
		return false
	}
	for _, m := range s.part.Marks {
		if slices.Contains(guarded, m) && !slices.Contains(r.Match.Mark, m) {
			return false
		}
	}
	return true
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
