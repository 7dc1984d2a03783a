package classify

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An expansion turns words into the arguments that a command would get.
// Patterns stay as they are, for touch to match.
type expansion struct {
	*reader
	state  state
	split  bool // split unquoted values into fields
	fields []string
	open   bool            // the last field may still grow
	grown  strings.Builder // the last field, once it has several pieces
}

// fields expands a command's words.
func (r *reader) fields(words []*syntax.Word, s state) []string {
	e := expansion{reader: r, state: s, split: true, fields: make([]string, 0, len(words))}
	for _, w := range words {
		if w == nil || !r.step() {
			continue
		}
		if braced := *w; syntax.SplitBraces(&braced) {
			e.braces(nil, braced.Parts)
		} else {
			e.word(w.Parts)
		}
	}
	return e.fields
}

// text expands a word that is not split.
func (r *reader) text(w *syntax.Word, s state) string {
	if w == nil {
		return ""
	}
	e := expansion{reader: r, state: s}
	e.word(w.Parts)
	return strings.Join(e.fields, " ")
}

// document expands a here-document, unless its delimiter is quoted.
func (r *reader) document(redirect *syntax.Redirect, s state) string {
	if redirect.Hdoc == nil {
		return ""
	}
	if delimiter := redirect.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return redirect.Hdoc.Lit()
	}
	e := expansion{reader: r, state: s}
	e.quoted(redirect.Hdoc.Parts, "$`\\")
	return strings.Join(e.fields, " ")
}

// substitutions reads the commands inside a node that has no other effect.
func (r *reader) substitutions(node syntax.Node, s state) {
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.CmdSubst:
			r.output(n.Stmts, s, "")
			return false
		case *syntax.ProcSubst:
			r.output(n.Stmts, s, "")
			return false
		case *syntax.SglQuoted:
			r.subscript(n.Value)
		}
		return r.step()
	})
}

func (r *reader) output(stmts []*syntax.Stmt, s state, stdin string) string {
	return r.capture(func() {
		r.nested(func() { r.list(stmts, []state{s}, stdin) })
		if len(stmts) == 1 && stmts[0].Cmd == nil { // $(<file)
			r.print(gap("file"))
		}
	})
}

// braces expands every word that done followed by rest stands for.
func (e *expansion) braces(done, rest []syntax.WordPart) {
	i := slices.IndexFunc(rest, func(p syntax.WordPart) bool { _, ok := p.(*syntax.BraceExp); return ok })
	e.steps += len(rest)
	if !e.step() {
		return
	}
	if i < 0 {
		e.word(slices.Concat(done, rest))
		return
	}
	brace := rest[i].(*syntax.BraceExp)
	choices := brace.Elems
	if brace.Sequence {
		choices = choices[:2] // the ends of a range of numbers stand for all of it
		if from, to := choices[0].Lit(), choices[1].Lit(); len(from) == 1 && len(to) == 1 && from > "9" {
			choices = nil
			for letter := min(from[0], to[0]); letter <= max(from[0], to[0]); letter++ {
				choices = append(choices, &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: string(letter)}}})
			}
		}
	}
	for _, choice := range choices {
		e.braces(slices.Concat(done, rest[:i]), slices.Concat(choice.Parts, rest[i+1:]))
	}
}

func (e *expansion) word(parts []syntax.WordPart) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if i == 0 {
				text = e.tilde(text, e.state)
			}
			if text != "" {
				e.append(unquote(text, ""))
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				e.append(unescape(part.Value))
			} else {
				e.append(part.Value)
			}
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				e.append("")
			}
			e.quoted(part.Parts, "$`\\\"")
		default:
			e.unquoted(strings.Join(e.dynamic(part), " "))
		}
	}
	e.open = false
}

func (e *expansion) quoted(parts []syntax.WordPart, escapable string) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			e.append(unquote(lit.Value, escapable))
			continue
		}
		for i, value := range e.dynamic(part) {
			e.open = e.open && i == 0
			e.append(value)
		}
	}
}

func (e *expansion) unquoted(value string) {
	if !e.split {
		e.append(value)
		return
	}
	separators := e.value(e.state, "IFS")
	for value != "" && e.step() {
		end := strings.IndexAny(value, separators)
		if end < 0 {
			e.append(value)
			return
		}
		if end > 0 {
			e.append(value[:end])
		}
		value, e.open = value[end+1:], false
	}
}

func (e *expansion) append(text string) {
	if last := len(e.fields) - 1; e.open {
		if e.grown.Len() == 0 {
			e.grown.WriteString(e.fields[last])
		}
		e.grown.WriteString(e.sized(text))
		e.fields[last] = e.grown.String()
	} else {
		e.grown.Reset()
		e.fields, e.open = append(e.fields, e.sized(text)), true
	}
}

// dynamic returns the values of a part that is not literal.
func (e *expansion) dynamic(part syntax.WordPart) []string {
	switch part := part.(type) {
	case *syntax.ParamExp:
		return e.parameter(part)
	case *syntax.CmdSubst:
		return []string{strings.TrimRight(e.output(part.Stmts, e.state, ""), "\n")}
	case *syntax.ProcSubst:
		stdin := ""
		if part.Op == syntax.CmdOut {
			stdin = gap("pipe")
		}
		content := e.output(part.Stmts, e.state, stdin)
		name := pipeDir + digest(content)
		e.remember(name, content, false)
		return []string{name}
	case *syntax.ExtGlob:
		if qualifier := part.Pattern.Value; strings.ContainsAny(qualifier, ":$`'\"{+") {
			e.obscure(qualifier, "zsh may run what a pattern's qualifier holds")
		}
		return []string{"*"}
	}
	e.substitutions(part, e.state)
	return []string{anyNumber}
}

func (e *expansion) parameter(p *syntax.ParamExp) []string {
	if p.Param == nil || !e.step() {
		return []string{gap("parameter")}
	}
	name, index := p.Param.Value, ""
	if word, ok := p.Index.(*syntax.Word); ok {
		index = word.Lit()
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		name, index = positional, strconv.Itoa(n-1)
	} else if name == "@" || name == "*" {
		name, index = positional, "@"
	}
	values := e.values(e.state, name)
	if n, err := strconv.Atoi(index); err == nil && 0 <= n && n < len(values) {
		values = values[n : n+1]
	} else if index != "@" && index != "*" && (p.Index != nil || index != "") {
		e.substitutions(p, e.state)
		return []string{gap(p.Param.Value)}
	}
	switch {
	case p.Length:
		return []string{anyNumber}
	case p.Exp == nil && p.Repl == nil && p.Slice == nil && !p.Excl:
		return values
	case p.Exp != nil && !p.Excl:
		operand := e.text(p.Exp.Word, e.state)
		if p.Exp.Op == syntax.OtherParamOps && operand == "P" {
			e.obscure(strings.Join(values, " "), "a prompt expansion runs what a variable holds")
		}
		if value, ok := operate(p.Exp.Op, strings.Join(values, " "), operand); ok {
			if p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull {
				put(&e.unsteady, name, operand)
			}
			return []string{value}
		}
	case p.Repl != nil && !p.Excl && len(values) == 1 && len(values[0]) <= maxPath:
		old, with := e.text(p.Repl.Orig, e.state), e.text(p.Repl.With, e.state)
		// A pattern stands for names that may hold the text where the pattern does not.
		if old != "" && !hasGap(values[0]+old) && !strings.ContainsAny(old+with, "*?[#%&/") && with != "" &&
			len(with) < 256 {
			if p.Repl.All {
				return []string{strings.ReplaceAll(values[0], old, with)}
			}
			return []string{strings.Replace(values[0], old, with, 1)}
		}
	default:
		e.substitutions(p, e.state)
	}
	if slices.ContainsFunc(values, isForeign) {
		name = "!" + name
	}
	return []string{gap(name)}
}

// operate applies ${value OP operand}, if the result can be known.
func operate(op syntax.ParExpOperator, value, operand string) (string, bool) {
	switch op {
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value, true
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if hasGap(value) && operand != "" {
			return value + "\n" + operand, true // either, and touch judges both
		}
		if value == "" {
			return operand, true
		}
		return value, true
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		if extension := path.Ext(value); op == syntax.RemSmallSuffix && operand == ".*" && extension != "" {
			operand = extension
		}
		stem := strings.TrimSuffix(value, operand)
		if stem != value && strings.HasSuffix(stem, "*") {
			stem += someFile // the stems of some names, not every name
		}
		return stem, !hasGap(value) && !isPattern(operand)
	case syntax.RemSmallPrefix, syntax.RemLargePrefix:
		if op == syntax.RemLargePrefix && operand == "*/" {
			return path.Base(value), true
		}
		return strings.TrimPrefix(value, operand), !hasGap(value) && !isPattern(operand)
	}
	return "", false
}

// tilde expands a leading ~, ~+, ~- or ~user.
func (r *reader) tilde(text string, s state) string {
	if !strings.HasPrefix(text, "~") {
		return text
	}
	user, _, _ := strings.Cut(text[1:], "/")
	dir := "/home/" + user
	switch user {
	case "", path.Base(r.env.Home):
		dir = r.value(s, "HOME")
	case "+":
		dir = s.dir
	case "-":
		dir = r.value(s, "OLDPWD")
	case "root":
		dir = "/root"
	}
	return dir + text[1+len(user):]
}

// unquote drops the backslash before each escapable byte, or before any if none is given.
func unquote(text, escapable string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// unescape decodes the escapes that $'...', printf and JavaScript share. A NUL
// becomes a line break, as both separate names.
func unescape(text string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found || after == "" {
			return strings.ReplaceAll(b.String(), "\x00", "\n")
		}
		digits, base, skip := "0123456789abcdefABCDEF", 16, 1
		width := [...]int{0, 2, 4, 8}[1+strings.IndexByte("xuU", after[0])]
		if '0' <= after[0] && after[0] <= '7' {
			digits, base, skip, width = digits[:8], 8, 0, 3
		}
		number := after[skip:min(len(after), skip+width)]
		number = number[:len(number)-len(strings.TrimLeft(number, digits))]
		if n, err := strconv.ParseInt(number, base, 32); err == nil {
			b.WriteRune(rune(n))
			text = after[skip+len(number):]
			continue
		}
		if i := strings.IndexByte("abefnrtv", after[0]); i >= 0 {
			b.WriteByte("\a\b\x1b\f\n\r\t\v"[i])
		} else if strings.IndexByte("\\'\"`$/", after[0]) >= 0 {
			b.WriteByte(after[0])
		} else {
			b.WriteString(`\` + after[:1])
		}
		text = after[1:]
	}
}

// join writes words as one shell line.
func join(words []string) string {
	size := 0
	for _, w := range words {
		size += len(w) + 3
	}
	var b strings.Builder
	b.Grow(size)
	for i, w := range words {
		if i > 0 {
			b.WriteByte(' ')
		}
		if w != "" && !strings.ContainsAny(w, " \t\r\n'\"\\$`|&;<>()") && w[0] != '#' {
			b.WriteString(w)
			continue
		}
		b.WriteByte('\'')
		b.WriteString(strings.ReplaceAll(w, "'", `'\''`))
		b.WriteByte('\'')
	}
	return b.String()
}
