package classify

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// parse returns the statements before the first error, and that error.
func (r *reader) parse(text string) (stmts []*syntax.Stmt, err error) {
	p := parsers.Get().(*syntax.Parser)
	defer parsers.Put(p)
	from, done := metered(r.sized(text))
	defer done()
	for stmt, failure := range p.StmtsSeq(from) {
		if err = failure; err != nil || !r.step() {
			break
		}
		stmts = append(stmts, stmt)
	}
	if errors.Is(err, errTree) {
		r.refuse(err.Error())
		return nil, err
	}
	if fault, ok := errors.AsType[syntax.ParseError](err); ok && strings.HasPrefix(fault.Text, "nesting is deeper") {
		r.refuse("it is past the shell parser's limit: " + fault.Text)
	}
	return stmts, err
}

// script reads shell text. The shell runs what precedes a syntax error, and
// another dialect may run the rest, so text that does not parse is Hidden.
func (r *reader) script(text string, s state, stdin string) outcome {
	stmts, err := r.parse(text)
	result := r.list(stmts, []state{s}, stdin)
	if err != nil {
		r.obscure(text, "the shell text does not parse ("+err.Error()+")")
	}
	// A function outlives the call in a shell that stays open.
	for r.depth == 0 && len(r.uncalled) > 0 {
		f := r.uncalled[0]
		r.uncalled = r.uncalled[1:]
		r.nested(func() { r.stmt(f.body, state{s.dir, f.outer}, "") })
	}
	return result
}

func (r *reader) list(stmts []*syntax.Stmt, states []state, stdin string) outcome {
	result, first := outcome{ok: states}, states[0]
	for _, stmt := range stmts {
		// Even what follows an exit is read.
		if live := result.all(); len(live) > 0 {
			states = live
		}
		result = r.each(stmt, states, stdin)
	}
	for _, end := range union(states, result.all()) {
		if trap := end.find(onExit); trap != nil && trap != first.find(onExit) {
			r.nested(func() { r.script(trap.values[0], end.set(onExit, ""), "") })
		}
	}
	return result
}

func (r *reader) each(stmt *syntax.Stmt, states []state, stdin string) (result outcome) {
	for _, s := range states {
		result = result.or(r.stmt(stmt, s, stdin))
	}
	return result
}

func (r *reader) stmt(stmt *syntax.Stmt, s state, stdin string) (result outcome) {
	r.steps += s.size() / bindingsPerStep
	if stmt == nil || !r.step() {
		return either(s)
	}
	if len(stmt.Redirs) == 0 {
		result = r.compound(stmt.Cmd, s, stdin)
	} else {
		result = r.redirected(stmt, s, stdin)
	}
	switch {
	case stmt.Background:
		return either(s)
	case stmt.Negated:
		return outcome{result.failed, result.ok}
	}
	return result
}

func (r *reader) compound(cmd syntax.Command, s state, stdin string) outcome {
	here := []state{s}
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return r.simple(cmd, s, stdin)
	case *syntax.BinaryCmd:
		return r.binary(cmd, s, stdin)
	case *syntax.Block:
		return r.list(cmd.Stmts, here, stdin)
	case *syntax.Subshell:
		r.list(cmd.Stmts, here, stdin)
	case *syntax.IfClause:
		return r.conditional(cmd, here, stdin)
	case *syntax.WhileClause:
		return r.repeat(here, func(states []state) []state {
			states = orElse(r.list(cmd.Cond, states, stdin).all(), states)
			return r.list(cmd.Do, states, stdin).all()
		})
	case *syntax.ForClause:
		return r.loop(cmd, s, stdin)
	case *syntax.CaseClause:
		r.text(cmd.Word, s)
		for _, item := range cmd.Items {
			for _, pattern := range item.Patterns {
				r.text(pattern, s)
			}
			here = union(here, r.list(item.Stmts, []state{s}, stdin).all())
		}
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			here[0] = s.bind(binding{name: funcPrefix + cmd.Name.Value, body: cmd.Body})
			r.uncalled = append(r.uncalled, here[0].vars)
		}
	case *syntax.DeclClause:
		return outcome{ok: []state{r.declare(cmd, s)}}
	case *syntax.TimeClause:
		return r.stmt(cmd.Stmt, s, stdin)
	case *syntax.CoprocClause:
		r.stmt(cmd.Stmt, s, gap("coproc"))
	default:
		r.substitutions(cmd, s)
	}
	return either(here...)
}

func orElse(states, otherwise []state) []state {
	if len(states) == 0 {
		return otherwise
	}
	return states
}

func (r *reader) binary(cmd *syntax.BinaryCmd, s state, stdin string) outcome {
	if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
		piped := r.capture(func() { r.stmt(cmd.X, s, stdin) })
		// zsh runs the last command of a pipeline in the shell itself; bash does not.
		return either(s).or(r.stmt(cmd.Y, s, piped))
	}
	left := r.stmt(cmd.X, s, stdin)
	if cmd.Op == syntax.AndStmt {
		return r.each(cmd.Y, orElse(left.ok, []state{s}), stdin).or(outcome{failed: left.failed})
	}
	return r.each(cmd.Y, orElse(left.failed, []state{s}), stdin).or(outcome{ok: left.ok})
}

func (r *reader) conditional(clause *syntax.IfClause, states []state, stdin string) (result outcome) {
	for ; clause != nil; clause = clause.Else {
		cond := r.list(clause.Cond, states, stdin)
		result = result.or(r.list(clause.Then, orElse(cond.ok, states), stdin))
		if len(clause.Cond) == 0 {
			return result
		}
		states = orElse(cond.failed, states)
	}
	return result.or(outcome{ok: states})
}

// repeat reads a loop's body again under what its first pass may leave.
func (r *reader) repeat(before []state, body func([]state) []state) outcome {
	after := union(before, body(before))
	if slices.Equal(after, before) {
		return either(after...)
	}
	again := union(after, body(after))
	isNew := func(s state) bool { return !slices.ContainsFunc(after, s.same) }
	if slices.ContainsFunc(again, isNew) { // every pass may leave something else
		again = union(again, body([]state{merge(again)}))
	}
	return either(again...)
}

func (r *reader) loop(cmd *syntax.ForClause, s state, stdin string) outcome {
	states := []state{s}
	iter, ok := cmd.Loop.(*syntax.WordIter)
	if !ok || iter.Name == nil {
		r.substitutions(cmd.Loop, s)
		return r.repeat(states, func(states []state) []state { return r.list(cmd.Do, states, stdin).all() })
	}
	items := r.fields(iter.Items, s)
	if !iter.InPos.IsValid() {
		items = r.values(s, positional)
	}
	if len(items) == 0 {
		items = []string{gap(iter.Name.Value)}
	}
	for _, item := range items {
		changed := false
		pass := func(states []state) []state {
			entered := make([]state, len(states))
			for i, s := range states {
				entered[i] = s.set(iter.Name.Value, item)
			}
			left := orElse(r.list(cmd.Do, entered, stdin).all(), entered)
			changed = !slices.Equal(left, entered)
			return left
		}
		states = pass(states)
		if changed && (hasGap(item) || isPattern(item) || item == anyNumber) { // it stands for many
			states = r.repeat(states, pass).all()
		}
	}
	return either(states...)
}

// redirected reads a statement's redirections, as parts of their own, and then its command.
func (r *reader) redirected(stmt *syntax.Stmt, s state, stdin string) (result outcome) {
	c := &call{reader: r, state: s, evidence: "a redirection"}
	var sinks []string
	appends := false
	for _, redirect := range stmt.Redirs {
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			stdin = r.document(redirect, s)
			continue
		case syntax.WordHdoc:
			stdin = r.text(redirect.Word, s) + "\n"
			continue
		}
		for _, target := range r.fields([]*syntax.Word{redirect.Word}, s) {
			switch {
			case (redirect.Op == syntax.DplIn || redirect.Op == syntax.DplOut) &&
				strings.Trim(target, "0123456789-") == "":
			case redirect.Op == syntax.RdrIn:
				c.touch(read, target)
				stdin = c.content(target)
			default:
				c.touch(write, target)
				if redirect.Op == syntax.RdrOut && stmt.Cmd == nil {
					c.empties(target)
				}
				if redirect.N == nil || redirect.N.Value == "1" {
					sinks, appends = append(sinks, target), redirect.Op == syntax.AppOut || redirect.Op == syntax.AppAll
				}
			}
		}
	}
	if len(sinks) == 0 {
		return r.compound(stmt.Cmd, s, stdin)
	}
	printed := r.capture(func() { result = r.compound(stmt.Cmd, s, stdin) })
	for _, sink := range sinks {
		if among("/dev/stdout /dev/fd/1", sink) {
			r.print(printed)
		}
		c.store(sink, printed, appends)
	}
	return result
}

// simple reads one simple command.
func (r *reader) simple(cmd *syntax.CallExpr, s state, stdin string) outcome {
	words := r.fields(cmd.Args, s)
	c := &call{reader: r, state: s, stdin: stdin}
	for _, a := range cmd.Assigns {
		c.state = r.assign(a, c.state, len(words) > 0)
	}
	if len(words) == 0 {
		return outcome{ok: []state{c.state}}
	}
	if s.vars != nil {
		if result, ok := c.userDefined(words); ok {
			return result
		}
	}
	c.run(words)
	switch {
	case c.after == nil:
		return either(s)
	case len(cmd.Assigns) > 0 && words[0] != "read":
		return c.after.or(either(s)) // the assignments end with the command
	}
	return *c.after
}

// userDefined reads a call of an alias or a function.
func (c *call) userDefined(words []string) (result outcome, ok bool) {
	alias, f := c.state.find(aliasFix+words[0]), c.state.find(funcPrefix+words[0])
	if alias != nil && len(alias.values) > 0 {
		c.nested(func() { c.script(alias.values[0]+" "+join(words[1:]), c.state.set(alias.name), c.stdin) })
	}
	if f == nil || f.body == nil {
		return result, false
	}
	c.steps += len(c.uncalled) / bindingsPerStep
	c.uncalled = slices.DeleteFunc(c.uncalled, func(b *binding) bool { return b.body == f.body })
	if slices.Contains(c.calling, f.body) {
		c.obscure(join(words), "the function "+words[0]+" calls itself")
		return either(c.state), true
	}
	inside := c.state.set(positional, words[1:]...)
	c.calling = append(c.calling, f.body)
	c.nested(func() { result = c.stmt(f.body, inside, c.stdin) })
	c.calling = c.calling[:len(c.calling)-1]
	// Its variables may have been local, and it may have returned at any point.
	states := []state{c.state}
	for _, s := range result.all() {
		if s != inside {
			states = union(states, []state{s.set(positional, c.values(c.state, positional)...)})
		}
	}
	if c.commands[words[0]] != nil {
		c.run(words) // the function may be gone by then
	}
	return either(states...), true
}

func (r *reader) assign(a *syntax.Assign, s state, exported bool) state {
	if a.Name == nil {
		return s
	}
	name := a.Name.Value
	r.steps += 1 + s.size()/bindingsPerStep
	var values []string
	switch {
	case a.Index != nil:
		r.substitutions(a, s)
		values = []string{gap(name)}
	case a.Array != nil:
		for _, element := range a.Array.Elems {
			values = append(values, r.fields([]*syntax.Word{element.Value}, s)...)
		}
		if a.Append {
			values = slices.Concat(r.values(s, name), values)
		}
	case a.Naked:
		values = r.values(s, name)
	case a.Append:
		values = []string{r.sized(r.value(s, name) + r.text(a.Value, s))}
	default:
		values = []string{r.text(a.Value, s)}
	}
	r.variable(name, strings.Join(values, " "), s)
	if exported {
		return s.export(name, values...)
	}
	return s.set(name, values...)
}

// declare reads export, local, declare and their kin.
func (r *reader) declare(cmd *syntax.DeclClause, s state) state {
	exported, plain := cmd.Variant.Value == "export", cmd.Variant.Value != "nameref"
	fixed := cmd.Variant.Value == "readonly"
	for _, a := range cmd.Args {
		if a.Name != nil {
			s = r.assign(a, s, exported)
			if fixed {
				put(&r.unsteady, a.Name.Value, r.value(s, a.Name.Value)) // later assignments fail
			}
			if !plain {
				put(&r.unsteady, r.value(s, a.Name.Value), gap(a.Name.Value)) // what a reference names
				s = s.set(a.Name.Value, gap(a.Name.Value))
			}
			continue
		}
		for _, word := range r.fields([]*syntax.Word{a.Value}, s) {
			if name, value, ok := strings.Cut(word, "="); ok && name != "" {
				r.variable(name, value, s)
				s = s.export(name, value)
			} else if strings.HasPrefix(word, "-") {
				exported, fixed = exported || strings.Contains(word, "x"), fixed || strings.Contains(word, "r")
				plain = plain && !strings.ContainsAny(word, "nlu") // references, and changes of case
			}
		}
	}
	return s
}
