package classify

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"agentctl/broker/action"
	"agentctl/broker/harness"
	"agentctl/broker/rawjson"
)

// What the harnesses' own tools do with a path, where the other parameters do
// not show it. A name never hides a parameter: Read with a command runs one.
var harnessTools = []struct {
	names string
	does  role
	here  bool // without a path, it works on the current directory
}{
	{names: toolNames(func(t harness.Tools) []string { return t.Read }), does: read},
	{names: toolNames(func(t harness.Tools) []string { return t.Search }), does: tree, here: true},
	{names: toolNames(func(t harness.Tools) []string { return t.List }), does: list, here: true},
	{names: toolNames(func(t harness.Tools) []string { return t.Write }), does: write},
}

var internalTools = toolNames(func(t harness.Tools) []string { return t.Internal })

// toolNames joins one of the lists of every harness, as [among] reads them.
func toolNames(list func(harness.Tools) []string) string {
	return strings.Join(harness.Collect(func(h *harness.Harness) []string { return list(h.Tools) }), " ")
}

// A toolCall is a call to a tool other than the shell, while it is being read.
type toolCall struct {
	call
	verbs    []string // the words of its operation
	readOnly bool     // as its server says
	internal bool
	lines    []string // the shell lines that it runs
	paths    int      // how many it names
	shown    bool     // whether lines are all that matters in it
}

// tool reads a harness's tool. It returns the call's text, if that is simpler than its JSON.
func (r *reader) tool(name string, input rawjson.Value) string {
	t := r.newToolCall(name)
	t.internal = among(internalTools, name)
	before := len(r.parts)
	switch {
	case input.Kind() == rawjson.String:
		t.freeText(input.Text())
		return input.Text()
	case name == "write_stdin":
		t.keystrokes(input.Get("chars").Text())
	case name == "web_fetch":
		for _, word := range strings.Fields(input.Get("prompt").Text()) {
			if i := strings.Index(word, "http"); i >= 0 && strings.Contains(word, "://") {
				t.url(strings.TrimRight(word[i:], ".,;)>\"'"), "GET")
			}
		}
	case name == "Workflow":
		t.context = digest(string(input.Bytes()))
		t.effectBecause(&runs, "Workflow runs a script")
		return ""
	case name == "exec" && input.Get("code").Kind() == rawjson.String:
		t.javaScript(input.Get("code").Text())
	}
	if t.acts(input) {
		return ""
	}
	t.read(input)
	switch {
	case t.judged || len(r.parts) > before:
	case t.internal:
		t.effect(&internal)
	default:
		p := action.Part{Type: action.Unknown, Scope: action.Local, Tier: action.Opaque}
		if t.says(removeWords+" "+remoteWords) || name == "computer" {
			p.Marks = marks(action.OpaqueTool)
		}
		t.plain = name
		t.effectBecause(&p, "the parameters of "+name+" do not show its effect")
	}
	if t.shown && len(t.lines) == 1 && t.paths == 0 {
		return t.lines[0]
	}
	return ""
}

var acts = harness.Collect(func(h *harness.Harness) []harness.Act { return h.Tools.Acts })

// acts reads a use of a tool that its harness knows to reach beyond the run, and reports whether it is one.
func (t *toolCall) acts(input rawjson.Value) bool {
	for _, act := range acts {
		if act.Tool != t.name {
			continue
		}
		given := input.Get(act.Parameter)
		value := cmp.Or(given.Text(), string(given.Bytes()))
		if slices.Contains(act.Unless, value) {
			continue
		}
		// An approval is for this input alone.
		t.plain, t.context = strings.TrimSpace(t.name+" "+value), digest(string(input.Bytes()))
		effect := &changes
		if act.Discards {
			effect = &discards
		}
		t.effectBecause(effect, t.name+" "+act.Does)
		for _, name := range slices.Concat(texts(input.Get("file_path")), texts(input.Get("file_paths"))) {
			t.path(read, name)
		}
		return true
	}
	return false
}

func (r *reader) newToolCall(name string) *toolCall {
	return &toolCall{
		call: call{reader: r, state: r.start(), name: name, evidence: name, tier: action.Visible}, shown: true,
	}
}

// says reports whether the tool's name or operation has one of the words.
func (t *toolCall) says(list string) bool {
	return slices.ContainsFunc(slices.Concat(t.verbs, wordsOf(t.name)), func(w string) bool { return among(list, w) })
}

// wordsOf splits snake_case and camelCase.
func wordsOf(name string) []string {
	var b strings.Builder
	last := ' '
	for _, r := range name {
		if !unicode.IsLetter(r) || (unicode.IsUpper(r) && unicode.IsLower(last)) {
			b.WriteByte(' ')
		}
		if unicode.IsLetter(r) {
			b.WriteRune(unicode.ToLower(r))
		}
		last = r
	}
	return strings.Fields(b.String())
}

// freeText reads a tool whose whole input is one string.
func (t *toolCall) freeText(input string) {
	switch {
	case strings.HasPrefix(strings.TrimSpace(input), beginPatch):
		t.patch(input)
	case t.name == "exec" || strings.Contains(input, "tools."):
		t.javaScript(input)
	default:
		t.plain, t.stdin = t.name, input
		t.effect(&action.Part{Type: action.Unknown, Scope: action.Local, Tier: action.Opaque})
		t.stdin = ""
		t.maybeShell(input)
	}
	if !t.judged {
		t.effect(&internal)
	}
}

// keystrokes reads what is typed into a process that is already running. Which
// program that is, and where, the call does not show.
func (t *toolCall) keystrokes(chars string) {
	if strings.TrimFunc(chars, unicode.IsControl) == "" {
		t.effect(&internal)
		return
	}
	chars = strings.ReplaceAll(chars, "\r", "\n")
	t.plain, t.context = t.name, digest(chars)
	t.code(chars)
	t.maybeShell(chars)
}
