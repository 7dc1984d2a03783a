package classify

import (
	"strings"

	"agentctl/broker/rawjson"
)

// Names by which a script could reach its tools without spelling the call.
const indirections = "eval Function globalThis this constructor Reflect Proxy import require with self global"

// A program is the JavaScript that Codex's exec tool runs. It has no files or
// network of its own, so its effects are those of its calls to tools.NAME.
type program struct {
	*toolCall
	tokens []token
	closes []int // for each opening bracket, the index of its partner
	// indirect is set when a value passed through a variable, which other code may change.
	indirect bool
}

func (t *toolCall) javaScript(source string) {
	l := lexer{reader: t.reader, whole: source, source: source}
	l.scan(false)
	p := program{toolCall: t, tokens: l.tokens, indirect: l.unsure}
	p.pair()
	t.plain, t.context = t.name, digest(source)
	for i, tok := range p.tokens {
		member := p.kind(i-1) == '.' && p.kind(i-2) != '.'
		switch {
		case !t.step():
			return
		case tok.kind == '\\', tok.kind == 'n' && among(indirections, tok.text) &&
			(!member || tok.text == "constructor"):
			t.effectBecause(&hidden, "the script can reach its tools indirectly")
		case tok.kind == '[' && p.computes(i):
			p.indirect = true
		case tok.kind != 'n' || tok.text != "tools" || member:
		case p.kind(i+1) == ':' && (p.kind(i-1) == '{' || p.kind(i-1) == ','): // an object's key
		case p.kind(i+1) == '.' && p.kind(i+2) == 'n' && p.kind(i+3) == '(':
			p.invoke(p.tokens[i+2].text, i+4, p.closes[i+3])
		case p.kind(i+1) == '[' && p.kind(i+2) == 's' && p.kind(i+3) == ']' && p.kind(i+4) == '(':
			p.invoke(p.tokens[i+2].text, i+5, p.closes[i+4])
		case p.kind(i-1) != '(' || p.tokens[max(0, i-2)].text != "keys":
			t.effectBecause(&hidden, "the script chooses its tools as it runs")
		}
	}
	if p.indirect {
		t.effectBecause(&runs, "the script computes some of what it does")
	}
}

func (p *program) kind(i int) byte {
	if i < 0 || i >= len(p.tokens) {
		return 0
	}
	return p.tokens[i].kind
}

// computes reports whether the bracket at i selects a member by a computed name.
func (p *program) computes(i int) bool {
	follows := p.kind(i-1) == ')' || p.kind(i-1) == ']' || p.kind(i-1) == 's' ||
		(p.kind(i-1) == 'n' && !among("const let var of in return await tools", p.tokens[i-1].text))
	return follows && (p.kind(i+1) != 'n' || p.tokens[i+1].text[0] > '9' || p.kind(i+2) != ']')
}

func (p *program) pair() {
	p.closes = make([]int, len(p.tokens))
	var open []int
	for i, tok := range p.tokens {
		p.closes[i] = i
		if strings.IndexByte("([{", tok.kind) >= 0 {
			open, p.closes[i] = append(open, i), len(p.tokens)
		} else if last := len(open) - 1; last >= 0 && strings.IndexByte(")]}", tok.kind) >= 0 {
			p.closes[open[last]], open = i, open[:last]
		}
	}
}

// pieces splits tokens[from:to] at the separator, outside brackets.
func (p *program) pieces(from, to int, separator byte) (spans [][2]int) {
	start := from
	for i := from; i < to && p.step(); i = p.closes[i] + 1 {
		if p.tokens[i].kind == separator {
			spans, start = append(spans, [2]int{start, i}), i+1
		}
	}
	if start < to {
		spans = append(spans, [2]int{start, to})
	}
	return spans
}

// invoke reads one call of a tool, once for each value that its argument may have.
func (p *program) invoke(name string, from, to int) {
	p.judged = true
	inputs := []string{"{}"}
	if args := p.pieces(from, to, ','); len(args) > 0 {
		inputs = p.json(args[0][0], args[0][1])
	}
	for _, input := range inputs {
		v, err := rawjson.Parse([]byte(input))
		switch server, tool, isMCP := strings.Cut(strings.TrimPrefix(name, "mcp__"), "__"); {
		case err != nil || (startsWithGap(v.Text()) && !among(internalTools, name)):
			p.effectBecause(&hidden, "the script computes the input of "+name)
		case isMCP && !among(internalTools, name): // a harness groups its own tools in the same way
			p.mcp(MCPCall{Server: server, Tool: tool}, v)
		default:
			p.nested(func() { p.tool(name, v) })
		}
	}
}
