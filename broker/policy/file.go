package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/text/unicode/norm"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/netaddr"
)

// Version is the newest format that Parse reads.
const Version = 1

// A File is one layer of policy: a JSON object with these keys, or only the
// array of its rules. It may hold comments and trailing commas.
type File struct {
	Version int    `json:"version,omitzero"` // absent means 1
	Rules   []Rule `json:"rules"`
	// RequireConfined, and Profile as the lowest that a run may use, tighten in
	// any layer. Only the administrator's hold under Observe.
	RequireConfined bool           `json:"require_confined,omitzero"`
	Profile         action.Profile `json:"profile,omitzero"`

	// The administrator's Profile is a floor: nobody else's rule, flag, route or tunnel
	// loosens it, except for what LeaveToUser selects. These three count in no other layer.
	LeaveToUser []Match `json:"leave_to_user,omitzero"`
	// RequireRun has the managed hook refuse every tool call outside a run.
	RequireRun bool `json:"require_run,omitzero"`
	// KeepDays is how old a record must be before the user can prune it.
	KeepDays uint16 `json:"keep_days,omitzero"`
}

// A Rule decides the parts that it matches.
type Rule struct {
	ID       string         `json:"id,omitzero"` // by default rule-N, counting from 1
	Match    Match          `json:"match"`
	Decision action.Verdict `json:"decision"`
	Reason   string         `json:"reason,omitzero"`

	rank int // a built-in rule's position, from 1
}

// A List is a key's values. One value may be written without the brackets.
type List[T comparable] []T

// UnmarshalJSONFrom reads a list, or a single value.
func (l *List[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '[' {
		var values []*T
		err := json.UnmarshalDecode(dec, &values)
		*l = List[T]{}
		for _, v := range values {
			if v == nil {
				return errors.New("null is not a value")
			}
			*l = append(*l, *v)
		}
		return err
	}
	if dec.PeekKind() == 'n' {
		*l = List[T]{} // refused as empty, where absence would match everything
		return dec.SkipValue()
	}
	*l = make(List[T], 1)
	return json.UnmarshalDecode(dec, &(*l)[0])
}

func (l List[T]) has(v T) bool    { return slices.Contains(l, v) }
func (l List[T]) admits(v T) bool { return l == nil || l.has(v) }

func (l List[T]) any(holds func(T) bool) bool { return l == nil || slices.ContainsFunc(l, holds) }

// Parse reads a policy file. An error names the file, the line and the key.
func Parse(name string, data []byte) (*File, error) {
	f, rules := &File{}, "/rules"
	root, err := hujson.Parse(append(config.Text(data), '\n'))
	switch {
	case err != nil && blank(config.Text(data)):
		return f, nil
	case err != nil:
		return nil, cmp.Or(config.Decode(name, data, f), err)
	case root.Value.Kind() == '[':
		rules, err = "", config.Decode(name, data, &f.Rules)
	case root.Value.Kind() == 'n':
		return nil, config.Locate(name, data,
			config.At("", errors.New("null is not an object or a list; to have no rules, write {}")))
	default:
		if v := root.Find("/version"); v != nil {
			if n, _ := strconv.Atoi(strings.TrimSpace(v.String())); n > Version {
				return nil, config.Locate(name, data,
					config.At("/version", fmt.Errorf("version %d is newer than this agentctl reads", n)))
			}
		}
		err = config.Decode(name, data, f)
	}
	if err != nil {
		return nil, err
	}
	if err := f.check(rules); err != nil {
		return nil, config.Locate(name, data, err)
	}
	return f, nil
}

func (f *File) check(pointer string) error {
	f.Profile = action.Profile(strings.ToLower(string(f.Profile)))
	if f.Profile != "" && f.Profile.Title() == "" {
		return config.At("/profile", fmt.Errorf("%q is not one of recommended, strict, observe-only", f.Profile))
	}
	for i := range f.LeaveToUser {
		if err := f.LeaveToUser[i].check("/leave_to_user/" + strconv.Itoa(i)); err != nil {
			return err
		}
	}
	ids := map[string]bool{}
	for i := range f.Rules {
		rule, at := &f.Rules[i], pointer+"/"+strconv.Itoa(i)
		rule.ID = cmp.Or(strings.TrimSpace(rule.ID), defaultID(i))
		if ids[rule.ID] {
			return config.At(at+"/id", fmt.Errorf("another rule is already called %q", rule.ID))
		}
		ids[rule.ID] = true
		if err := word(&rule.Decision, action.Allow, action.Ask, action.Deny); err != nil {
			return config.At(at+"/decision", err)
		}
		if err := rule.Match.check(at + "/match"); err != nil {
			return err
		}
	}
	return nil
}

func (m *Match) check(at string) error {
	keys := 0
	err := cmp.Or(
		each(at+"/kind", m.Kind, &keys, oneOf(action.ToolCall, action.MCPCall, action.Request, action.Tunnel, action.Task,
			action.Launch, action.Share)),
		each(at+"/action_type", m.Type, &keys,
			oneOf(action.Read, action.List, action.Write, action.Move, action.Delete, action.Execute,
				action.Network, action.CredentialAccess, action.ConfigurationChange, action.AgentInternal, action.Unknown)),
		each(at+"/scope", m.Scope, &keys, oneOf(action.Local, action.Repository, action.System, action.Remote,
			action.Privileged)),
		each(at+"/mark", m.Mark, &keys, oneOf(action.Marks()...)),
		each(at+"/service", m.Service, &keys, oneOf(action.GitRemote, action.Registry, action.GitHubAPI)),
		each(at+"/confidence_tier", m.Tier, &keys, checkTier),
		each(at+"/tool", m.Tool, &keys, checkWildcard),
		each(at+"/command", m.Command, &keys, checkCommand),
		each(at+"/path", m.Path, &keys, checkPath),
		each(at+"/host", m.Host, &keys, checkHost),
		each(at+"/method", m.Method, &keys, checkMethod),
		each(at+"/ref", m.Ref, &keys, checkRef),
		each(at+"/server", m.Server, &keys, checkWildcard),
		each(at+"/port", m.Port, &keys, checkPort),
		each(at+"/confined", m.Confined, &keys, func(*bool) error { return nil }),
	)
	if err == nil && keys == 0 {
		return config.At(at, errors.New(`a rule needs something to match; for everything, write {"confined": [true, false]}`))
	}
	return err
}

// each checks a key's values, and leaves them in their one spelling.
func each[T comparable](at string, values List[T], keys *int, check func(*T) error) error {
	if values == nil {
		return nil
	}
	*keys++
	if len(values) == 0 {
		return config.At(at, errors.New("an empty list matches nothing; give a value or remove the key"))
	}
	for i := range values {
		if err := check(&values[i]); err != nil {
			return config.At(at+"/"+strconv.Itoa(i), err)
		}
	}
	return nil
}

func oneOf[T ~string](choices ...T) func(*T) error {
	return func(v *T) error { return word(v, choices...) }
}

func word[T ~string](v *T, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
		if strings.EqualFold(strings.TrimSpace(string(*v)), names[i]) {
			*v = choice
			return nil
		}
	}
	return fmt.Errorf("%q is not one of %s", *v, strings.Join(names, ", "))
}

func checkTier(tier *action.Tier) error {
	if *tier < action.Visible || *tier > action.Hidden {
		return fmt.Errorf("%d is not a tier from 1 to 4", *tier)
	}
	return nil
}

func checkWildcard(pattern *string) error {
	*pattern = norm.NFC.String(strings.TrimSpace(*pattern))
	if *pattern == "" {
		return errors.New("the pattern is empty")
	}
	if strings.ContainsFunc(*pattern, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return fmt.Errorf("the pattern %q holds a control character", *pattern)
	}
	if trailing := len(*pattern) - len(strings.TrimRight(*pattern, `\`)); trailing%2 == 1 {
		return fmt.Errorf("the pattern %q ends in a backslash", *pattern)
	}
	return nil
}

// checkCommand also spaces the pattern as a command's plain form is spaced.
func checkCommand(pattern *string) error {
	if !strings.Contains(*pattern, "'") {
		*pattern = strings.Join(strings.Fields(*pattern), " ")
		if strings.Contains(*pattern, ` "`) {
			return fmt.Errorf("%q would never match: write an argument without quotes or, if it holds a space, in single ones",
				*pattern)
		}
		if slices.ContainsFunc(strings.Fields(*pattern), func(w string) bool {
			return w == "|" || w == "&&" || w == ";" || w == ">"
		}) {
			return fmt.Errorf("%q would never match: each command of a line is matched alone, without its redirections",
				*pattern)
		}
	}
	return checkWildcard(pattern)
}

func checkPath(pattern *string) error {
	if err := checkWildcard(pattern); err != nil {
		return err
	}
	if rest, ok := strings.CutPrefix(*pattern, "$HOME"); ok {
		*pattern = "~" + rest
	}
	if !doublestar.ValidatePattern(*pattern) {
		return fmt.Errorf("%q is not a valid pattern: a bracket or brace is not closed", *pattern)
	}
	return nil
}

func checkRef(pattern *string) error {
	if err := checkWildcard(pattern); err != nil {
		return err
	}
	if !strings.HasPrefix(*pattern, "refs/") && !strings.HasPrefix(*pattern, "*") {
		return fmt.Errorf("%q would never match: write a ref in full, such as refs/heads/%s", *pattern, *pattern)
	}
	return nil
}

func checkPort(port *uint16) error {
	if *port == 0 {
		return errors.New("0 is not a port")
	}
	return nil
}

func checkHost(pattern *string) error {
	host, err := HostPattern(*pattern)
	*pattern = host
	return err
}

// HostPattern returns the one spelling of a host in which * may stand for any text.
func HostPattern(pattern string) (string, error) {
	pattern = strings.TrimSpace(pattern)
	host, err := netaddr.ParseHost(strings.ReplaceAll(pattern, "*", "x"))
	switch {
	case err != nil:
		return "", fmt.Errorf(
			"%q is not a host: write a name such as api.example.com or *.example.com, with no scheme, port or path", pattern)
	case strings.Contains(pattern, "*"):
		return strings.ToLower(strings.TrimSuffix(pattern, ".")), nil
	}
	return host, nil
}

func checkMethod(method *string) error {
	*method = strings.ToUpper(strings.TrimSpace(*method))
	if *method == "" || strings.Trim(*method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" ||
		strings.ContainsAny(*method, ", |") {
		return fmt.Errorf("%q is not an HTTP method", *method)
	}
	return nil
}
