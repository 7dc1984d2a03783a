package classify

import (
	"slices"
	"strings"

	"agentctl/broker/rawjson"
)

// maxChoices is how many values one JavaScript expression is followed through.
const maxChoices = 64

// json returns the values that an expression may have, as JSON.
func (p *program) json(from, to int) (values []string) {
	switch bracketed := from < to && p.closes[from] == to-1; {
	case bracketed && (p.kind(from) == '{' || p.kind(from) == '['):
		p.nested(func() { values = p.composite(from, to-1) })
		return values
	case to-from == 1 && p.kind(from) == 'n' &&
		(p.tokens[from].text[0] <= '9' || among("true false null undefined", p.tokens[from].text)):
		return []string{"null"} // no number or flag is a path or a command
	case to-from == 1 && p.kind(from) == 'n':
		for _, s := range p.sources(p.tokens[from].text) {
			p.nested(func() { values = append(values, p.json(s[0], s[1])...) })
		}
		if len(values) > 0 {
			return values
		}
	}
	for _, s := range p.sum(from, to) {
		values = append(values, `"`+string(rawjson.AppendEscaped(nil, s))+`"`)
	}
	return values
}

func (p *program) composite(open, end int) []string {
	isObject := p.kind(open) == '{'
	values, separator := []string{string(p.kind(open))}, ""
	for _, member := range p.pieces(open+1, end, ',') {
		from, to, key := member[0], member[1], ""
		if isObject {
			if k := p.kind(from); (k != 'n' && k != 's') || (to-from > 1 && p.kind(from+1) != ':') {
				return []string{`"` + gap("object") + `"`} // a spread, a getter or a computed name
			}
			key = `"` + string(rawjson.AppendEscaped(nil, p.tokens[from].text)) + `":`
			if to-from > 1 {
				from += 2
			}
		}
		values, separator = p.product(values, separator+key, p.json(from, to)), ","
	}
	return p.product(values, "", []string{string(p.kind(end))})
}

func (p *program) product(left []string, between string, right []string) (all []string) {
	if len(left)*len(right) > maxChoices {
		right = []string{gap("many")}
	}
	for _, l := range left {
		for _, r := range right {
			all = append(all, p.sized(l+between+r))
		}
	}
	return all
}

// sum returns the values that a sum of strings may have.
func (p *program) sum(from, to int) []string {
	values := []string{""}
	for _, term := range p.pieces(from, to, '+') {
		var choices []string
		switch from, to := term[0], term[1]; {
		case to-from == 1 && p.kind(from) == 's':
			choices = []string{p.tokens[from].text}
		case to-from == 1 && p.kind(from) == 'n' && p.tokens[from].text[0] <= '9':
			choices = []string{p.tokens[from].text}
		case p.kind(from) == '(' && p.closes[from] == to-1:
			p.nested(func() { choices = p.sum(from+1, to-1) })
		case p.kind(from) == '[' && p.closes[from]+6 == to && p.tokens[to-4].text == "join" && p.kind(to-2) == 's':
			choices = []string{""}
			for i, e := range p.pieces(from+1, p.closes[from], ',') {
				p.nested(func() {
					choices = p.product(choices, strings.Repeat(p.tokens[to-2].text, min(i, 1)), p.sum(e[0], e[1]))
				})
			}
		case p.kind(from) == 'n' && to-from == 1, // name
			p.kind(from) == 'n' && to-from == 3 && p.kind(from+1) == '.',             // name.member
			p.kind(from) == 'n' && p.kind(from+1) == '[' && p.closes[from+1] == to-1: // name[index]
			for _, s := range p.sources(p.tokens[from].text) {
				p.nested(func() { choices = append(choices, p.leaves(s[0], s[1])...) })
			}
		}
		if len(choices) == 0 {
			choices = []string{gap("script")}
		}
		values = p.product(values, "", choices)
	}
	return values
}

// leaves returns the strings in an array or object, or those of any other expression.
func (p *program) leaves(from, to int) (all []string) {
	for _, s := range p.members(from, to) {
		all = append(all, p.sum(s[0], s[1])...)
	}
	return all
}

// members returns the innermost values of a literal array or object.
func (p *program) members(from, to int) (spans [][2]int) {
	if from >= to || p.closes[from] != to-1 || (p.kind(from) != '[' && p.kind(from) != '{') {
		return [][2]int{{from, to}}
	}
	for _, m := range p.pieces(from+1, to-1, ',') {
		if p.kind(from) == '{' && p.kind(m[0]+1) == ':' {
			m[0] += 2
		}
		p.nested(func() { spans = append(spans, p.members(m[0], m[1])...) })
	}
	return spans
}

// sources returns the expressions that a variable takes its value from: in an
// assignment, a for-of loop, or a callback of an array's method. It returns
// none if one of them cannot be followed.
func (p *program) sources(name string) (spans [][2]int) {
	p.steps += len(p.tokens) / bindingsPerStep
	if !p.step() {
		return nil
	}
	for i, tok := range p.tokens {
		if tok.kind != 'n' || tok.text != name || p.kind(i-1) == '.' || !p.step() {
			continue
		}
		if p.kind(i+1) == '=' && p.kind(i+2) != '=' && p.kind(i+2) != '>' {
			end := p.expressionEnd(i + 2)
			if slices.ContainsFunc(p.tokens[i+2:end], func(t token) bool { return t.kind == 'n' && t.text == name }) {
				return nil
			}
			// A constant string is the one thing that no other code can change.
			p.indirect = p.indirect || p.tokens[max(0, i-1)].text != "const" || p.kind(i+2) == '[' || p.kind(i+2) == '{'
			spans = append(spans, [2]int{i + 2, end})
		} else if p.kind(i+1) == '+' && p.kind(i+2) == '=' {
			return nil
		} else if elements, ok := p.iterated(i); ok {
			p.indirect = true
			if len(elements) == 0 {
				return nil
			}
			spans = append(spans, elements...)
		}
	}
	return spans
}

func (p *program) expressionEnd(from int) int {
	i := from
	for ; i < len(p.tokens) && strings.IndexByte(";,)]}", p.kind(i)) < 0 && p.step(); i = p.closes[i] + 1 {
		if i > from && p.kind(i) == 'n' && strings.IndexByte("ns)]}", p.kind(i-1)) >= 0 &&
			!among("await new", p.tokens[i-1].text) {
			break // a statement on the next line
		}
	}
	return min(i, len(p.tokens))
}

// iterated returns the elements of the array that the name at i runs over, if it is a loop's variable.
func (p *program) iterated(i int) (elements [][2]int, ok bool) {
	first, last := i, i
	for open := i - 1; open >= 0 && open > i-12; open-- { // destructuring
		if (p.kind(open) == '[' || p.kind(open) == '{') && p.closes[open] > i && p.closes[open] < i+12 &&
			(p.kind(open-1) == '(' || among("const let var", p.tokens[max(0, open-1)].text)) {
			first, last = open, p.closes[open]
			break
		}
	}
	var from, to int
	call := first - 1
	isAsync := func(i int) bool { return p.kind(i) == 'n' && p.tokens[i].text == "async" }
	for isAsync(call) || (p.kind(call) == '(' && (p.kind(call-1) == '(' || isAsync(call-1))) {
		call--
	}
	switch {
	case p.kind(last+1) == 'n' && p.tokens[last+1].text == "of":
		from, to = last+2, p.expressionEnd(last+2)
	case p.kind(call) == '(' && p.kind(call-2) == '.' && among("map flatMap forEach", p.tokens[call-1].text):
		from, to = call-3, call-2
		if p.kind(from) == ']' {
			from = slices.Index(p.closes, from)
			p.steps += from / bindingsPerStep
		} else if p.kind(from-1) == '.' {
			return nil, true
		}
	default:
		return nil, false
	}
	arrays := [][2]int{{from, to}}
	if to-from == 1 && p.kind(from) == 'n' {
		p.nested(func() { arrays = p.sources(p.tokens[from].text) })
	}
	for _, a := range arrays {
		if p.kind(a[0]) != '[' || p.closes[a[0]] != a[1]-1 {
			return nil, true
		}
		if first == i {
			elements = append(elements, p.pieces(a[0]+1, a[1]-1, ',')...)
		} else {
			elements = append(elements, p.members(a[0], a[1])...)
		}
	}
	return elements, true
}
