package policy

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/platform/dirs"
)

// Suggest returns the narrowest rules that the user could add so that the
// action is allowed, and none if it is allowed already. It reports false if no
// rule of the user's can allow it, or none could without allowing much more:
// leaks, credentials, privileges, start-up files and code that is not in view.
func (l Layers) Suggest(a *action.Action) (rules []Rule, ok bool) {
	for _, part := range a.Parts {
		alone := *a
		alone.Parts = []action.Part{part}
		if l.Judge(&alone).Ruled.Verdict == action.Allow {
			continue
		}
		match, ok := narrowest(a, &part)
		if !ok {
			return nil, false
		}
		rules = append(rules, Rule{Match: match, Decision: action.Allow})
	}
	var user File
	if l.User != nil {
		user = *l.User
	}
	user.Rules = slices.Concat(user.Rules, rules)
	l.User = &user
	if l.Judge(a).Ruled.Verdict != action.Allow {
		return nil, false
	}
	return rules, true
}

// suggestible reports whether a rule could allow the part without allowing much more.
func suggestible(a *action.Action, p *action.Part) bool {
	switch {
	case p.Type == action.CredentialAccess || p.Scope == action.Privileged:
		return false
	case p.Has(action.ChangesRemote) && (a.Kind == action.Request || a.Kind == action.Tunnel): // a push or a publish
		return false
	case p.Tier == action.Hidden:
		return false
	case p.Tier == action.Opaque && p.Context != "" && a.Kind != action.MCPCall: // its code is not in the command
		return false
	}
	return !slices.ContainsFunc(p.Marks, of(action.CarriesSecret, action.RunsLater, action.Unresolved,
		action.OperatorCommand, action.ChangedTool, action.Background).has)
}

func narrowest(a *action.Action, p *action.Part) (m Match, ok bool) {
	if !suggestible(a, p) {
		return m, false
	}
	m.Kind = of(a.Kind)
	if p.Host != "" {
		m.Host = of(literal(p.Host, "*"))
		if p.Method != "" {
			m.Method = of(p.Method)
		}
		// Reading a host is one decision; each thing that may be changed there is another.
		if _, address, _ := strings.Cut(a.Text, " "); a.Kind == action.Request && !p.Has(action.Fetches) {
			if u, err := url.Parse(address); err == nil && u.Host != "" {
				m.Path = of(literal(path.Clean("/"+u.Path), `*?\[]{}`))
			}
		}
	} else {
		m.Type = of(p.Type)
	}
	if p.Command != "" && a.Kind != action.Request && a.Kind != action.Tunnel {
		m.Command = of(literal(p.Command, `*?\`))
	}
	for _, name := range p.Paths {
		if p.Host != "" {
			break
		}
		if dirs.Within(a.Home, name) {
			name = "~" + strings.TrimPrefix(name, a.Home)
		}
		m.Path = append(m.Path, literal(name, `*?\[]{}`))
	}
	for _, mark := range p.Marks {
		if slices.Contains(guarded, mark) {
			m.Mark = append(m.Mark, mark)
		}
	}
	if a.Confined && p.Host == "" {
		m.Confined = of(true)
	}
	return m, p.Host != "*" && (m.Host != nil || m.Command != nil || m.Path != nil) && m.check("") == nil
}

// literal escapes the special characters in text.
func literal(text, special string) string {
	var b strings.Builder
	for _, r := range text {
		if strings.ContainsRune(special, r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
