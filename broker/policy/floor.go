package policy

import (
	"slices"
	"strings"

	"agentctl/broker/action"
)

var (
	exposingShare = Rule{ID: "share-exposes", Decision: action.Deny, rank: lastRank,
		Reason: "policy keeps credentials, and what runs later, out of every run; share something narrower, " +
			"or give one command a secret with: agentctl run --secret NAME -- COMMAND"}
	flooredShare = Rule{ID: "share-exposes", Decision: action.Deny, rank: lastRank,
		Reason: "this would give the run credentials, what runs later, or a way out of its sandbox"}
)

// refuses applies RequireConfined.
func (f *File) refuses(a *action.Action) (action.Decision, bool) {
	refusal := action.Decision{Verdict: action.Deny, Rule: "require-confined"}
	switch {
	case f == nil || !f.RequireConfined:
		return refusal, false
	case a.Kind == action.Task: // it is asked about before its own run exists
		return refusal, false
	case !a.Confined:
		refusal.Reason = "policy requires a confined run, and this one is not; start it with a sandbox"
		return refusal, true
	}
	refusal.Reason = "policy requires a confined run, and this leads out of the sandbox; do without it"
	return refusal, a.Has(action.LeadsOut)
}

// exposes reports whether s is a share that names what a sandbox exists to protect.
func exposes(s *subject) bool {
	return s.Kind == action.Share && (s.part.Has(action.Credentials) || s.part.Has(action.RunsLater))
}

// keepsClosed returns the rule by which a layer that requires confined runs refuses
// a share that exposes something, unless a rule of its own names the mark.
func (f *File) keepsClosed(s *subject) *Rule {
	if f == nil || !f.RequireConfined || !exposes(s) {
		return nil
	}
	if rule := f.first(s); rule != nil && rule.lifts(s) {
		return nil
	}
	return &exposingShare
}

// SetsFloor reports whether the file, if it is the administrator's, holds its profile against the other layers.
func (f *File) SetsFloor() bool { return f.Profile == action.Recommended || f.Profile == action.Strict }

func (f *File) leaves(s *subject) bool {
	return slices.ContainsFunc(f.LeaveToUser, func(m Match) bool {
		return m.holds(s, false) && m.lacks(s.part) == ""
	})
}

// floor returns what the administrator's file says of s when nothing of the user's
// counts: not their rules, and not their routes. It returns nil if it says nothing.
func (f *File) floor(s *subject) *Rule {
	if f == nil {
		return nil
	}
	bare := withoutOwnRoute(s)
	rule := f.first(bare)
	switch {
	case f.leaves(s): // the administrator's own rules still hold
		return rule
	case !f.SetsFloor():
		return stricter(rule, f.keepsClosed(s))
	case rule != nil && rule.lifts(s):
		return rule
	case exposes(s) || s.part.Has(action.LeadsOut):
		return held(stricter(rule, &flooredShare))
	}
	return held(orProfile(rule, Builtin(f.Profile), bare))
}

// held gives a built-in rule a reason that does not send the user to write a rule, which would not count.
func held(rule *Rule) *Rule {
	if rule.rank == 0 || rule.Decision == action.Allow {
		return rule
	}
	floored := *rule
	for _, advice := range []string{"; to allow ", "; a rule with "} {
		floored.Reason, _, _ = strings.Cut(floored.Reason, advice)
	}
	floored.Reason += " (the administrator has set this profile, so no rule of yours can allow it)"
	return &floored
}

// withoutOwnRoute returns s as it would be if the user's route were not there to
// vouch for the host, and the run had named the machine that the route leads to.
func withoutOwnRoute(s *subject) *subject {
	route := s.part.OwnRoute
	if route == nil {
		return s
	}
	bare, part := *s, *s.part
	knownModel := route.Model && route.To == ""
	part.Marks = slices.DeleteFunc(slices.Clone(part.Marks), func(m action.Mark) bool {
		return m == action.Routed || (m == action.ModelHost && !knownModel)
	})
	if route.To != "" {
		part.Host = route.To
	}
	bare.part = &part
	return &bare
}

// MayTunnel reports whether the administrator's file lets the user have a host's
// traffic relayed unread: it must set nothing that only reading could enforce.
func (f *File) MayTunnel(host string) bool {
	part := action.Part{
		Type: action.Network, Scope: action.Remote, Tier: action.Visible, Host: host,
		Marks: []action.Mark{action.Tunnelled},
	}
	// Leaving a host to the user does not leave them the inspection of its traffic.
	left := slices.ContainsFunc(f.LeaveToUser, func(m Match) bool {
		tunnel := &subject{Action: &action.Action{Kind: action.Tunnel, Confined: true}, part: &part}
		return m.Mark.has(action.Tunnelled) && m.holds(tunnel, false)
	})
	if left {
		return true
	}
	return !f.SetsFloor() && !slices.ContainsFunc(f.Rules, func(r Rule) bool { return r.needsReading(host) })
}

// needsReading reports whether the rule may stop a request to the host.
func (r *Rule) needsReading(host string) bool {
	m := &r.Match
	switch {
	case r.Decision == action.Allow || m.Command != nil:
		return false
	case !m.Host.any(func(pattern string) bool { return wildcard(pattern, host) }):
		return false
	case m.Host == nil && m.Path != nil: // it is about files
		return false
	}
	return m.Kind.admits(action.Request) || m.Kind.has(action.MCPCall)
}
