package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const space = " \t\r\n"

func blank(s string) bool { return strings.Trim(s, space) == "" }

// A cut replaces text[from:to].
type cut struct {
	from, to int
	with     string
}

// splice makes cuts, which are in order, and parses the result afresh, so that
// no edit can leave a file that does not parse.
func (d *Document) splice(cuts ...cut) error {
	text := d.text
	for _, c := range slices.Backward(cuts) {
		text = text[:c.from] + c.with + text[c.to:]
	}
	return d.load(text)
}

// spaceBefore returns the space that ends at offset.
func (d *Document) spaceBefore(offset int) string {
	return d.text[len(strings.TrimRight(d.text[:offset], space)):offset]
}

// indentAt returns the indentation of the line that holds offset.
func (d *Document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// step is one level of the file's own indentation.
func (d *Document) step() string {
	if d.root == nil || len(d.root.items) == 0 {
		return "  "
	}
	return cmp.Or(d.indentAt(d.root.items[0].start), "  ")
}

// push adds the last item to the object or list at path, laid out like the others.
func (d *Document) push(path, key Path, value jsontext.Value) error {
	at, _ := d.find(path)
	n := at.value
	closing := d.spaceBefore(n.end - 1)
	tail := n.end - 1 - len(closing) // after every item and comment
	indent := d.indentAt(n.start) + d.step()
	ownLine := strings.Contains(closing, "\n")
	wasHollow := hollow(d.text[n.start:n.end])
	var last item
	if len(n.items) > 0 {
		last = n.items[len(n.items)-1]
		if strings.Contains(d.spaceBefore(last.start), "\n") {
			indent, ownLine = d.indentAt(last.start), true
		}
	} else if wasHollow && !d.toml {
		ownLine = n == d.root || strings.Contains(d.text[d.root.start:d.root.end], "\n")
	}

	lead, text := " ", d.render(value, "", "")
	if ownLine {
		lead, text = d.newline+indent, d.render(value, indent, d.step())
	}
	if key != nil {
		text = d.renderKey(key) + text
	}
	switch {
	case wasHollow:
		d.keepBlank(path, closing)
		if ownLine {
			text = lead + text + d.newline + d.indentAt(n.start)
		}
		return d.splice(cut{tail, n.end - 1, text})
	case last.value == nil:
		return d.splice(cut{tail, tail, lead + text})
	case last.comma != 0:
		return d.splice(cut{tail, tail, lead + text + ","})
	}
	return d.splice(cut{last.value.end, last.value.end, ","}, cut{tail, tail, lead + text})
}

func (d *Document) keepBlank(path Path, inside string) {
	if inside == "" {
		return
	}
	if d.Scaffold.Blanks == nil {
		d.Scaffold.Blanks = map[string]string{}
	}
	d.Scaffold.Blanks[path.String()] = inside
}

// pull takes one item out of n, the object or list at path. Comments stay.
func (d *Document) pull(path Path, n *node, index int) error {
	it := n.items[index]
	end := max(it.value.end, it.comma+1)
	if len(n.items) == 1 && blank(d.text[n.start+1:it.start]+d.text[end:n.end-1]) {
		return d.splice(cut{n.start + 1, n.end - 1, d.Scaffold.Blanks[path.String()]})
	}
	// The line break before the item goes with it, unless it ends a comment that
	// would then swallow the rest of this line.
	from, before := it.start, d.spaceBefore(it.start)
	rest := strings.TrimLeft(d.text[end:], " \t\r")
	if !strings.Contains(before, "\n") || rest[0] == '\n' ||
		(rest[0] != '/' && rest[0] != '#' && !d.commentBefore(n, index)) {
		from -= len(before)
	}
	cuts := []cut{{from, it.value.end, ""}}
	if it.comma != 0 {
		cuts = append(cuts, cut{it.comma, it.comma + 1, ""})
	} else if index > 0 {
		comma := n.items[index-1].comma
		cuts = slices.Insert(cuts, 0, cut{comma, comma + 1, ""})
	}
	return d.splice(cuts...)
}

// commentBefore reports whether a comment that runs to the end of its line
// comes right before an item.
func (d *Document) commentBefore(n *node, index int) bool {
	from := n.start
	if index > 0 {
		from = n.items[index-1].comma
	}
	between := strings.TrimRight(d.text[from+1:n.items[index].start], space)
	s := scanner{text: between + "0", toml: d.toml}
	s.skip()
	return s.at > len(between)
}

// lineEnd returns where the line that holds offset ends, before its line break.
func (d *Document) lineEnd(offset int) int {
	s := scanner{text: d.text, at: offset}
	s.until("\r\n")
	return s.at
}

// addLine writes a new TOML key beside the others of its table.
func (d *Document) addLine(path Path, value jsontext.Value) error {
	table := path.parent()
	for _, sec := range d.sections {
		if sec.repeated || !table.under(sec.path) {
			continue
		}
		line := d.renderKey(path[len(sec.path):]) + d.render(value, "", "")
		after := -1
		if len(table) == len(sec.path) {
			after = sec.end
		}
		for _, it := range sec.items {
			if it.key.under(table[len(sec.path):]) {
				after = it.value.end
			}
		}
		if after == 0 {
			return d.splice(cut{0, 0, line + d.newline})
		} else if after > 0 {
			return d.splice(cut{d.lineEnd(after), d.lineEnd(after), d.newline + line})
		}
	}
	d.made(table)
	lines := "[" + dotted(table) + "]" + d.newline + d.renderKey(path[len(table):]) + d.render(value, "", "")
	if d.text == "" {
		return d.load(lines + d.newline)
	}
	end := len(withoutBreak(d.text))
	return d.splice(cut{end, end, d.newline + d.newline + lines})
}

// lineCut takes out a TOML key or header, and its line if no comment shares it.
func (d *Document) lineCut(start, end int) cut {
	if !blank(d.text[end:d.lineEnd(end)]) {
		return cut{start, end, ""}
	}
	before, end := strings.TrimRight(d.text[:start], " \t"), d.lineEnd(end)
	if before == "" {
		return cut{0, len(d.text) - len(strings.TrimPrefix(strings.TrimPrefix(d.text[end:], "\r"), "\n")), ""}
	}
	return cut{len(withoutBreak(before)), end, ""}
}

func withoutBreak(s string) string { return strings.TrimSuffix(strings.TrimSuffix(s, "\n"), "\r") }

// dropHeader takes out the header of an empty TOML table, with the blank line above it.
func (d *Document) dropHeader(path Path) error {
	for _, sec := range d.sections {
		if slices.Equal(sec.path, path) && len(sec.items) == 0 {
			c := d.lineCut(sec.start, sec.end)
			if c.from < sec.start {
				c.from = len(withoutBreak(d.text[:c.from]))
			}
			return d.splice(c)
		}
	}
	return nil
}

// render writes a value, over several lines if step is set. TOML spells all but
// an object with members as JSON does, and splice refuses that one.
func (d *Document) render(value jsontext.Value, indent, step string) string {
	value = value.Clone()
	if step != "" && !d.toml {
		_ = value.Indent(jsontext.WithIndentPrefix(indent), jsontext.WithIndent(step)) // on failure it stays compact
	}
	return strings.ReplaceAll(string(value), "\n", d.newline)
}

func (d *Document) renderKey(key Path) string {
	if d.toml {
		return dotted(key) + " = "
	}
	return string(Encode(key[0])) + ": "
}

func dotted(path Path) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	keys := slices.Clone(path)
	for i, key := range keys {
		if key == "" || strings.Trim(key, bare) != "" {
			keys[i] = string(Encode(key))
		}
	}
	return keys.String()
}
