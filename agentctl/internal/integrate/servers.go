package integrate

import (
	"reflect"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/policy"
)

// Servers names the MCP servers that policy allows or denies outright.
type Servers struct{ Allow, Deny []string }

// ServersOf finds the rules that decide a whole server: those that match the
// tool mcp__SERVER__* and nothing else. A denial counts only if no earlier rule
// of its layer makes an exception for that server.
func ServersOf(layers ...[]policy.Rule) (s Servers) {
	for _, rules := range layers {
		var excepted []string
		for _, rule := range rules {
			onlyTools := reflect.DeepEqual(rule.Match, policy.Match{Tool: rule.Match.Tool})
			for _, pattern := range rule.Match.Tool {
				rest, isMCP := strings.CutPrefix(pattern, "mcp__")
				server, tool, _ := strings.Cut(rest, "__")
				whole := onlyTools && tool == "*"
				switch {
				case !isMCP || server == "" || strings.ContainsAny(server, `*?\`):
				case rule.Decision != action.Deny:
					excepted = append(excepted, server)
					if whole && rule.Decision == action.Allow {
						s.Allow = append(s.Allow, server)
					}
				case whole && !slices.Contains(excepted, server):
					s.Deny = append(s.Deny, server)
				}
			}
		}
	}
	slices.Sort(s.Deny)
	s.Deny = slices.Compact(s.Deny)
	return s
}
