package policy

import (
	"slices"
	"strings"

	"agentctl/broker/action"
)

// liftsChange reports whether a rule says enough to allow a part that pushes or
// publishes. Allowing a host does not, and neither does allowing every request.
func (m *Match) liftsChange(s *subject) bool {
	p := s.part
	onTheWire := s.Kind == action.Request || s.Kind == action.Tunnel
	switch {
	case !p.Has(action.ChangesRemote):
		return true
	case m.Ref != nil:
		return true
	case m.Command != nil:
		return m.Command.any(func(pattern string) bool { return s.runs(pattern, false) && namesRef(pattern, p.Ref) })
	case m.Mark.has(action.ChangesRemote):
		return true
	}
	return !onTheWire && (p.Ref == "" || p.Host == "")
}

// namesRef reports whether a command pattern that lists refs lists this one. It keeps
// the * in `git push origin dev/*` from standing for `x:main` or `x --mirror`.
func namesRef(pattern, ref string) bool {
	_, rest, _ := strings.Cut(pattern, " push ")
	operands := slices.DeleteFunc(strings.Fields(rest), func(word string) bool { return word[0] == '-' })
	if ref == "" || len(operands) < 2 || !strings.ContainsAny(pattern, "*?") {
		return true
	}
	return slices.ContainsFunc(operands[1:], func(spec string) bool {
		name := strings.TrimPrefix(spec[strings.LastIndexByte(spec, ':')+1:], "+")
		return wildcard(name, ref) || wildcard(name, action.ShortRef(ref))
	})
}
