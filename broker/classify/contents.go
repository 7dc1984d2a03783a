package classify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"agentctl/broker/action"
	"agentctl/broker/rawjson"
)

const (
	// maxEchoed is how much text a command may print into a file and still be kept as a command.
	maxEchoed = 200
	// maxWriter is the most that is kept of a call that writes in some way not known here.
	maxWriter = 2 << 10
	// The parameters that say where or how a tool writes, rather than what.
	placeWords = "path paths file filename filepath dir directory cwd workdir source destination target uri url " +
		"type mode id operation description"
)

var (
	patches      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\*\*\* Begin Patch.*?\*\*\* End Patch`) })
	patchHeaders = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\*\*\* (?:\w+ File|Move to): [^\n\\]*`) })
)

// DigestContents replaces, in an action that is to be recorded, what it would write
// into files by its length and SHA-256. The parts' targets stay as they are.
func DigestContents(a *action.Action) {
	changes := func(p action.Part) bool {
		return len(p.Paths) > 0 && p.Type != action.Read && p.Type != action.List && p.Type != action.Delete &&
			p.Type != action.Execute
	}
	if (a.Kind != action.ToolCall && a.Kind != action.MCPCall) || !slices.ContainsFunc(a.Parts, changes) {
		return
	}
	if input, err := rawjson.Parse([]byte(a.Text)); err == nil {
		a.Text = replaced(a.Text, contentsOfInput(input, ""))
	} else {
		a.Text = digestLine(a.Text)
	}
	for i := range a.Parts {
		if name, text, _ := strings.Cut(a.Parts[i].Command, " "); among("echo printf", name) && len(text) > maxEchoed {
			a.Parts[i].Command = name + " " + digested(text)
		}
	}
}

func digested(content string) string {
	return fmt.Sprintf("[%d bytes, sha256:%x]", len(content), sha256.Sum256([]byte(content)))
}

// A replacement puts text in place of the bytes from start to end.
type replacement struct {
	start, end int
	text       string
}

func replaced(text string, all []replacement) string {
	slices.SortFunc(all, func(a, b replacement) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, r := range all {
		if r.start >= done && r.start <= r.end && r.end <= len(text) {
			out.WriteString(text[done:r.start] + r.text)
			done = r.end
		}
	}
	return out.String() + text[done:]
}

// contentsOfInput takes every string of a tool's input for content, unless its key says otherwise.
func contentsOfInput(v rawjson.Value, key string) (all []replacement) {
	for name, member := range v.Members() {
		all = append(all, contentsOfInput(member, name.Text())...)
	}
	for element := range v.Elements() {
		all = append(all, contentsOfInput(element, key)...)
	}
	if v.Kind() != rawjson.String {
		return all
	}
	text, words := v.Text(), append([]string{""}, wordsOf(key)...)
	switch last := words[len(words)-1]; {
	case text == "":
		return nil
	case among("command cmd code script", last) || strings.Contains(text, beginPatch):
		text = digestLine(text)
	case among(placeWords, last) && key != "new_source" && len(text) <= maxPath && !strings.Contains(text, "\n"):
		return nil
	default:
		text = digested(text)
	}
	return []replacement{{v.Start, v.End, `"` + string(rawjson.AppendEscaped(nil, text)) + `"`}}
}

// digestLine is DigestContents for a shell line, a patch or a script.
func digestLine(line string) string {
	if strings.Contains(line, beginPatch) {
		line = patches().ReplaceAllStringFunc(line, func(patch string) string {
			return strings.Join(append(patchHeaders().FindAllString(patch, -1), digested(patch)), " ")
		})
	}
	stmts, _ := newReader(&Env{}).parse(line) // what does not parse is cut below
	var all []replacement
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			switch n := node.(type) {
			case *syntax.Stmt:
				if slices.ContainsFunc(n.Redirs, writesFile) || among("tee patch", programOf(n)) {
					all = append(all, contentsOfStatement(line, n)...)
				}
			case *syntax.CallExpr:
				all = append(all, contentsOfShell(n)...)
			case *syntax.BinaryCmd:
				if n.Op == syntax.Pipe && among("tee patch", programOf(n.Y)) {
					all = append(all, contentsOfStatement(line, n.X)...)
				}
			}
			return true
		})
	}
	line = replaced(line, all)
	if len(line) > maxWriter { // its parts still hold each command
		return strings.ToValidUTF8(line[:maxWriter/4], "") + "… " + digested(line)
	}
	return line
}

// contentsOfShell looks into the line that a command such as bash -c is given in single quotes.
func contentsOfShell(call *syntax.CallExpr) []replacement {
	if len(call.Args) < 3 || !among("sh bash zsh", path.Base(call.Args[0].Lit())) {
		return nil
	}
	last := call.Args[len(call.Args)-1]
	var inner strings.Builder
	for _, part := range last.Parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			inner.WriteString(part.Value)
		case *syntax.Lit:
			inner.WriteString(strings.ReplaceAll(part.Value, `\'`, "'"))
		default:
			return nil
		}
	}
	digested := digestLine(inner.String())
	if digested == inner.String() {
		return nil
	}
	quoted := "'" + strings.ReplaceAll(digested, "'", `'\''`) + "'"
	return []replacement{{int(last.Pos().Offset()), int(last.End().Offset()), quoted}}
}

func writesFile(r *syntax.Redirect) bool {
	return r.Op == syntax.RdrOut || r.Op == syntax.AppOut || r.Op == syntax.RdrClob
}

func programOf(stmt *syntax.Stmt) string {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return call.Args[0].Lit()
	}
	return ""
}

// contentsOfStatement finds the text that a command passes on unread.
func contentsOfStatement(line string, stmt *syntax.Stmt) (all []replacement) {
	program := programOf(stmt)
	for _, r := range stmt.Redirs {
		if r.Hdoc == nil || !among("cat tee patch", program) {
			continue
		}
		start, end := int(r.Hdoc.Pos().Offset()), min(int(r.Hdoc.End().Offset()), len(line))
		body := line[min(start, end):end]
		body = body[:strings.LastIndexByte(body, '\n')+1] // without the delimiter
		all = append(all, replacement{start, start + len(body), digested(body) + "\n"})
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && among("echo printf", program) && len(call.Args) > 1 {
		start, end := int(call.Args[1].Pos().Offset()), int(call.End().Offset())
		if end-start > maxEchoed && end <= len(line) {
			all = append(all, replacement{start, end, digested(line[start:end])})
		}
	}
	return all
}
