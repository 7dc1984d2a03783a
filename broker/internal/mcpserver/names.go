package mcpserver

import (
	"slices"
	"strings"
	"unicode"

	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/engine"
)

// AnswersTo pins the first name that a harness gives the server. The name is
// only the harness's word, and another could bring the rules of some other server with it.
func (s *Server) AnswersTo(alias string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known.Alias == "" && len(alias) <= maxName {
		_ = s.file.Update(func(stored *pins) error {
			if stored.Alias == "" {
				stored.Alias = alias
			}
			s.known.Alias = stored.Alias
			return nil
		})
	}
	return s.known.Alias == alias
}

// Alias implements engine.Names.
func (*Server) Alias(harnessName, tool string) (string, bool) { return aliasOf(harnessName, tool) }

// aliasOf returns the server's name from a harness's name for one of its tools:
// mcp__SERVER__TOOL, or Gemini's mcp_SERVER_TOOL.
func aliasOf(harnessName, tool string) (alias string, ok bool) {
	harnessName, separator := plainName(harnessName), "_"
	if strings.HasPrefix(harnessName, "mcp__") {
		separator = "__"
	}
	rest, prefixed := strings.CutPrefix(harnessName, "mcp"+separator)
	alias, ok = strings.CutSuffix(rest, separator+plainName(tool))
	return alias, prefixed && ok && alias != ""
}

// plainName is a name as the strictest harness would spell it.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, name)
}

// An offer is a server's tool that a harness's name could stand for.
type offer struct {
	server *Server
	tool   pin
	// named says that the server is known by the name's own alias.
	named bool
}

func (s *Server) offer(harnessName string) (best offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, tool := range s.known.Tools {
		alias, ok := aliasOf(harnessName, name)
		if !ok || (s.known.Alias != "" && alias != s.known.Alias) {
			continue
		}
		longer := len(name) > len(best.tool.Name)
		exacter := len(name) == len(best.tool.Name) && strings.HasSuffix(harnessName, name)
		if longer || exacter {
			best = offer{s, tool, alias == s.known.Alias}
		}
	}
	return best
}

// Identify finds the mediated server behind a harness's name for a tool, so that
// the call is judged in the model's reply as it will be at the server. Where
// several could be meant it returns none, and says whether the tool is
// read-only on all of them. A wrong guess gains nothing at a mediator, which
// judges by what it knows itself.
func (all *Servers) Identify(run *authority.Run, harnessName string) (found *engine.MCPTool, common classify.MCPCall) {
	if !strings.HasPrefix(harnessName, "mcp_") {
		return nil, common
	}
	var offers []offer
	for _, s := range all.open.Of(run.Root()).list() {
		if o := s.offer(harnessName); o.server != nil {
			offers = append(offers, o)
		}
	}
	if slices.ContainsFunc(offers, func(o offer) bool { return o.named }) {
		offers = slices.DeleteFunc(offers, func(o offer) bool { return !o.named })
	}
	common.ReadOnly = len(offers) > 0
	for _, o := range offers {
		common.ReadOnly = common.ReadOnly && o.tool.ReadOnly && !o.tool.Destructive && !o.tool.Changed()
		common.Origins = append(common.Origins, o.server.origin())
	}
	another := func(o offer) bool { return o.server.name != offers[0].server.name }
	if len(offers) == 0 || slices.ContainsFunc(offers, another) {
		return nil, common
	}
	newest := offers[len(offers)-1]
	return newest.server.describe(newest.tool), common
}
