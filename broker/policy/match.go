package policy

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"agentctl/broker/action"
	"agentctl/platform/dirs"
)

// A Match selects parts. Every key that is present must hold, and a key holds
// if any of its values does.
type Match struct {
	Kind     List[action.Kind]    `json:"kind,omitzero"`
	Type     List[action.Type]    `json:"action_type,omitzero"`
	Tier     List[action.Tier]    `json:"confidence_tier,omitzero"`
	Scope    List[action.Scope]   `json:"scope,omitzero"`
	Mark     List[action.Mark]    `json:"mark,omitzero"`
	Service  List[action.Service] `json:"service,omitzero"`
	Tool     List[string]         `json:"tool,omitzero"`
	Command  List[string]         `json:"command,omitzero"`
	Path     List[string]         `json:"path,omitzero"`
	Host     List[string]         `json:"host,omitzero"`
	Method   List[string]         `json:"method,omitzero"`
	Ref      List[string]         `json:"ref,omitzero"`
	Server   List[string]         `json:"server,omitzero"`
	Port     List[uint16]         `json:"port,omitzero"`
	Confined List[bool]           `json:"confined,omitzero"`
}

// A subject is one part of an action, with one of that part's paths.
type subject struct {
	*action.Action
	part *action.Part
	path string
	// commands remembers command patterns' results, for a part with many paths.
	commands map[commandQuery]bool
}

type commandQuery struct {
	pattern  string
	tightens bool
}

// holds reports whether m selects s. A rule that tightens gets the benefit of
// the doubt: it also holds where s may turn out to be what it describes.
func (m *Match) holds(s *subject, tightens bool) bool {
	p, kind := s.part, s.Kind
	if p.Has(action.Requested) { // a share that is asked for along with a call
		kind = action.Share
	}
	return m.Mark.any(p.Has) && m.Port.admits(p.Port) &&
		m.Kind.admits(kind) && m.Type.admits(p.Type) && m.Tier.admits(p.Tier) && m.Scope.admits(p.Scope) &&
		m.Service.admits(p.Service) && m.Confined.admits(s.Confined) &&
		(m.Method.admits(p.Method) || (tightens && methodUnknown(p))) &&
		m.Host.any(func(host string) bool { return matchHost(host, s, tightens) }) &&
		m.Ref.any(func(ref string) bool { return matchRef(ref, p, tightens) }) &&
		(m.Server == nil || matchServers(m.Server, p.Servers, tightens)) &&
		m.Tool.any(func(tool string) bool { return matchTool(tool, s.Tool) }) &&
		m.Command.any(func(command string) bool { return s.runs(command, tightens) }) &&
		m.Path.any(func(pattern string) bool {
			if m.Host != nil {
				return matchURL(pattern, s, tightens)
			}
			return matchPath(pattern, s, tightens)
		})
}

func methodUnknown(p *action.Part) bool {
	return p.Host != "" && (p.Method == "" || p.Has(action.Tunnelled))
}

// matchHost keeps a rule against every host from stopping a confined run's calls to
// its own servers. Whatever would leave the sandbox is decided by the gateway.
func matchHost(pattern string, s *subject, tightens bool) bool {
	ownLoopback := s.Kind == action.ToolCall && s.Confined && s.part.Scope == action.Local
	if tightens && pattern == "*" && ownLoopback {
		return false
	}
	return matchName(pattern, s.part.Host, tightens)
}

// matchName matches a name that a part may lack, or give as "*" when it could be any.
func matchName(pattern, name string, tightens bool) bool {
	switch {
	case name == "":
		return false
	case name == "*" && tightens:
		return true
	}
	return wildcard(pattern, name)
}

// matchRef matches the ref that a part pushes.
func matchRef(pattern string, p *action.Part, tightens bool) bool {
	if p.Ref == "*" && !tightens {
		return pattern == "*"
	}
	return matchName(pattern, norm.NFC.String(p.Ref), tightens)
}

// matchServers matches the MCP servers that a call may be for: any one of them for
// a rule that tightens, and all of them for one that allows.
func matchServers(patterns List[string], servers []string, tightens bool) bool {
	named := 0
	for _, server := range servers {
		if patterns.any(func(pattern string) bool { return wildcard(pattern, norm.NFC.String(server)) }) {
			named++
		}
	}
	return named > 0 && (tightens || named == len(servers))
}

// wildcard matches text against a pattern in which * is any run of characters,
// ? is one byte, and a backslash makes the next one literal.
func wildcard(pattern, text string) bool {
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star, resume = p, t
		case p+1 < len(pattern) && pattern[p] == '\\' && pattern[p+1] == text[t]:
			p, t = p+2, t+1
		case p < len(pattern) && pattern[p] != '\\' && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star < 0:
			return false
		default:
			resume++
			p, t = star, resume
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// matchTool knows an MCP tool by its own name as well as by the harness's.
func matchTool(pattern, tool string) bool {
	pattern, tool = strings.ToLower(pattern), strings.ToLower(tool)
	if rest, ok := strings.CutPrefix(tool, "mcp__"); ok {
		if _, own, _ := strings.Cut(rest, "__"); wildcard(pattern, own) {
			return true
		}
	}
	return tool != "" && wildcard(pattern, tool)
}

// runs matches the part's command. A rule that tightens also matches its wrappers.
func (s *subject) runs(pattern string, tightens bool) bool {
	matched, known := s.commands[commandQuery{pattern, tightens}]
	if known {
		return matched
	}
	loosely := func(command string) bool { return wildcard(pattern, command+" ") || containsWords(pattern, command) }
	command := norm.NFC.String(s.part.Command)
	matched = command != "" && wildcard(pattern, command)
	if tightens && !matched {
		matched = containsWords(pattern, command) || slices.ContainsFunc(s.part.Wrappers, loosely)
	}
	if s.commands != nil {
		s.commands[commandQuery{pattern, tightens}] = matched
	}
	return matched
}

// containsWords reports whether the command has the pattern's program, its
// operands in order, and its options anywhere, however they are grouped. It
// keeps `rm -rf*` from being dodged as `rm x -f -r`.
func containsWords(pattern, command string) bool {
	wanted, _, _ := strings.Cut(pattern, " ")
	program, _, _ := strings.Cut(command, " ")
	if program == "" || !wildcard(strings.ToLower(wanted), strings.ToLower(path.Base(program))) { // macOS ignores case
		return false
	}
	want, rest := strings.Fields(pattern), strings.Fields(command)
	if len(rest) == 0 {
		return false
	}
	isOption := func(word string) bool { return len(word) > 1 && word[0] == '-' }
	operands := slices.DeleteFunc(slices.Clone(rest[1:]), isOption)
	for _, word := range want[1:] {
		switch {
		case word == "*":
		case !isOption(word):
			i := slices.IndexFunc(operands, func(o string) bool { return wildcard(word, o) })
			if i < 0 {
				return false
			}
			// Only an option's value may come between two of the pattern's operands.
			if i > 0 && !slices.ContainsFunc(rest[:slices.Index(rest, operands[i])], isOption) {
				return false
			}
			operands = operands[i+1:]
		case slices.ContainsFunc(rest[1:], func(w string) bool { return wildcard(word, w) }):
		case word[1] == '-':
			return false
		default:
			for _, letter := range strings.Trim(word, "-*") {
				if !slices.ContainsFunc(rest[1:], func(w string) bool {
					return isOption(w) && w[1] != '-' && strings.ContainsRune(w, letter)
				}) {
					return false
				}
			}
		}
	}
	return true
}

// anchor splits a path pattern into the directory that it starts at, and the rest,
// which is empty or starts with a slash. A relative pattern starts at the workspace,
// and one without a slash is for any depth.
func anchor(pattern, workspace, home string) (base, rest string, anyDepth bool) {
	pattern = strings.TrimSuffix(pattern, "/")
	switch {
	case pattern == "~" || strings.HasPrefix(pattern, "~/"):
		return home, pattern[1:], false
	case pattern == "" || pattern[0] == '/':
		return "/", pattern, false
	case strings.HasPrefix(pattern, "**/") || (!strings.Contains(pattern, "/") && pattern != "."):
		return workspace, "/**/" + strings.TrimPrefix(pattern, "**/"), true
	}
	rest = strings.TrimSuffix(path.Join("/", pattern), "/")
	for base = workspace; strings.HasPrefix(pattern, "../"); pattern = pattern[3:] {
		base = path.Dir(base)
	}
	return base, rest, false
}

// fold gives one spelling to the names that a rule takes for the same: composed
// Unicode and, for a rule that tightens, lower case, since macOS ignores case.
func fold(name string, tightens bool) string {
	if tightens {
		name = strings.ToLower(name)
	}
	return norm.NFC.String(name)
}

// matchPath matches a file, or a directory above it.
func matchPath(pattern string, s *subject, tightens bool) bool {
	if s.path == "" {
		return false
	}
	base, pattern, anyDepth := anchor(pattern, s.Workspace, s.Home)
	if anyDepth && tightens && !dirs.Within(base, s.path) {
		base = "/"
	}
	base, pattern = fold(base, tightens), fold(pattern, tightens)
	name := fold(s.path, tightens)
	if takes := s.part.Type == action.Delete || s.part.Type == action.Move; tightens && takes {
		fixed, _ := doublestar.SplitPattern(pattern + "/*")
		if fixed != "/" && dirs.Within(name, path.Join(base, fixed)) {
			return true // it goes with the directory above it
		}
	}
	if !dirs.Within(base, name) {
		return false
	}
	name = strings.TrimPrefix(name, strings.TrimSuffix(base, "/"))
	return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
}

// matchURL matches the path of the URL by which the part reaches its host.
func matchURL(pattern string, s *subject, tightens bool) bool {
	text, seen := s.part.Command, false
	if s.Kind == action.Request {
		text = s.Text
	}
	for word := range strings.FieldsSeq(text) {
		address, err := url.Parse(strings.Trim(word, "'"))
		if err != nil || !strings.EqualFold(address.Hostname(), s.part.Host) {
			continue
		}
		seen = true
		if wildcard(pattern, path.Clean("/"+address.Path)) == tightens {
			return tightens
		}
	}
	return seen != tightens
}
