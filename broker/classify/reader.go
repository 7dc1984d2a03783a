package classify

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentctl/broker/action"
)

// Past one of these limits a call is marked Malformed, and so denied.
const (
	MaxInput    = 16 << 20      // bytes in one call
	MaxDepth    = 32            // shell within shell: sh -c, eval, substitutions, wrappers and functions
	MaxCommands = 200_000       // commands, words and paths examined for one call
	MaxExpanded = 16 * MaxInput // bytes that its variables, pipes and files come to in all
)

// A reader gathers the parts of one call.
type reader struct {
	env      *Env
	commands map[string]*command
	parts    []action.Part

	steps, expanded, depth int
	refused                bool
	dotted                 bool // the shell was told that * also matches hidden names

	// out collects what commands print, while something consumes it.
	out *strings.Builder
	// What the call itself has done to the file system so far, by path.
	written map[string]*strings.Builder // a file's content
	links   map[string]string           // a link's target
	made    map[string]bool             // directories

	branch string // that the call has switched to

	wrappers []string // of the command that is being read
	resolved map[string]string
	uncalled []*binding     // functions that were declared and not yet called
	calling  []*syntax.Stmt // the functions that are being read
	// unsteady holds another value that a variable may have been given out of turn.
	unsteady map[string]string
}

func newReader(env *Env) *reader { return &reader{env: env, commands: commandIndex()} }

// start is the shell's state at the beginning of the call.
func (r *reader) start() state {
	if r.env.Dir == "" {
		return state{dir: r.env.Workspace}
	}
	return state{dir: r.env.Dir}
}

// add records a part. One that differs from the last only in its paths joins it.
func (r *reader) add(p action.Part) {
	if r.refused {
		return
	}
	p.Marks, p.Wrappers = slices.Clip(p.Marks), r.wrappers // most marks belong to a table
	if (p.Host != "" || p.Ref != "") && r.env.Describe != nil {
		r.env.Describe(&p)
	}
	for i := len(r.parts) - 1; i >= 0 && i >= len(r.parts)-4 && len(p.Paths) > 0; i-- {
		q := &r.parts[i]
		if len(q.Paths) > 0 && alike(q, &p) {
			if !slices.Contains(q.Paths[max(0, len(q.Paths)-16):], p.Paths[0]) {
				q.Paths = append(q.Paths, p.Paths...)
			}
			return
		}
	}
	r.sized(p.Command)
	if !r.refused {
		r.parts = append(r.parts, p)
	}
}

// alike reports whether two parts differ in nothing that a rule or an approval reads, other than their paths.
func alike(p, q *action.Part) bool {
	sameEffect := p.Type == q.Type && p.Scope == q.Scope && p.Tier == q.Tier && slices.Equal(p.Marks, q.Marks)
	return sameEffect && p.Command == q.Command && p.Context == q.Context && p.Host == q.Host &&
		p.Evidence == q.Evidence && slices.Equal(p.Wrappers, q.Wrappers)
}

// obscure adds a part for text that the shell may run in a way that is not followed.
func (r *reader) obscure(text, evidence string) {
	p := hidden
	p.Context, p.Evidence = digest(text), evidence
	r.add(p)
}

// refuse replaces the reading with the reason why there can be none.
func (r *reader) refuse(why string) {
	if !r.refused {
		r.parts = []action.Part{{
			Type: action.Unknown, Scope: action.Local, Tier: action.Hidden, Marks: []action.Mark{action.Malformed},
			Evidence: why,
		}}
		r.refused = true
	}
}

// step charges one unit of work, and reports whether reading may go on.
func (r *reader) step() bool {
	r.steps++
	if r.steps > MaxCommands {
		r.refuse("it has more than the limit of 200,000 commands, words and paths")
	}
	return !r.refused
}

// sized charges for text that the call produced, and returns it if it may.
func (r *reader) sized(text string) string {
	r.expanded += len(text)
	if r.expanded > MaxExpanded {
		r.refuse("it expands to more than the limit of 256 MiB")
		return ""
	}
	return text
}

// nested runs read one level further in.
func (r *reader) nested(read func()) {
	if r.depth >= MaxDepth {
		r.refuse("shell is nested within shell more than the limit of 32 deep")
		return
	}
	r.depth++
	read()
	r.depth--
}

// capture returns what the commands that read examines would print.
func (r *reader) capture(read func()) string {
	outer := r.out
	r.out = new(strings.Builder)
	read()
	text := r.out.String()
	r.out = outer
	return text
}

func (r *reader) print(text string) {
	if r.out != nil {
		r.out.WriteString(r.sized(text))
	}
}

// finish returns the action. A call with no effect still has one part.
func (r *reader) finish(kind action.Kind, tool, text string) action.Action {
	if len(r.parts) == 0 {
		r.add(inert)
	}
	if len(r.parts) > 2 {
		seen := make(map[string]bool, len(r.parts))
		r.parts = slices.DeleteFunc(r.parts, func(p action.Part) bool {
			key := p.Key() + string(rune('0'+p.Tier)) + strings.Join(p.Wrappers, ",")
			again := seen[key]
			seen[key] = true
			return again
		})
	}
	return action.Action{Kind: kind, Tool: tool, Text: text, Parts: r.parts, Workspace: r.env.Workspace,
		Home: r.env.Home}
}

// Text that is known only at run time stands in words and streams as a gap:
// ‹NAME›, or ‹!NAME› if it was downloaded or decoded, or ‹^NAME› if it is a
// service's answer, which is good as an argument but not as a program. A gap
// survives being parsed as shell again, so it keeps its meaning through sh -c.
const (
	gapOpen, gapClose = "‹", "›"
	foreignOpen       = gapOpen + "!"
	answerOpen        = gapOpen + "^"
)

func gap(name string) string { return gapOpen + name + gapClose }

func hasGap(s string) bool    { return strings.Contains(s, gapOpen) }
func isForeign(s string) bool { return strings.Contains(s, foreignOpen) }
func isAnswer(s string) bool  { return strings.Contains(s, answerOpen) }

// startsWithGap reports whether even the beginning of s is unknown.
func startsWithGap(s string) bool { return strings.HasPrefix(strings.TrimSpace(s), gapOpen) }

// digest tells texts apart in an approval's key without repeating them there.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// put stores a value in a map that may be nil.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// among reports whether word is one of the space-separated words of list. A
// listed word that ends in * is a prefix, and one that starts with * a suffix.
func among(list, word string) bool {
	for list != "" {
		var entry string
		entry, list, _ = strings.Cut(list, " ")
		switch last := len(entry) - 1; {
		case last < 0:
		case entry == word,
			entry[last] == '*' && strings.HasPrefix(word, entry[:last]),
			entry[0] == '*' && strings.HasSuffix(word, entry[1:]):
			return true
		}
	}
	return false
}
