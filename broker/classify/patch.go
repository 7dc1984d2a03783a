package classify

import "strings"

const beginPatch = "*** Begin Patch"

// patch reads the headers of a patch in Codex's format.
func (c *call) patch(text string) {
	last := ""
	for line := range strings.Lines(text) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		verb, name, _ := strings.Cut(header, ": ")
		name = strings.TrimSpace(name)
		if !ok || name == "" {
			continue
		}
		switch name = c.abs(c.tilde(name, c.state)); verb {
		case "Add File", "Update File":
			c.touch(write, name)
		case "Delete File":
			c.touch(remove, name)
		case "Move to":
			c.touch(move, last)
			c.touch(write, name)
		}
		last = name
	}
}

// applyPatch reads Codex's patch tool when it is called as a command.
func applyPatch(c *call) {
	text := c.stdin + strings.Join(c.args, "\n")
	if !strings.Contains(text, beginPatch) {
		c.effect(&runs)
	}
	c.plain = c.name
	c.patch(text)
}

// patchInput reads the names in a unified diff on standard input.
func patchInput(c *call) {
	for line := range strings.Lines(c.stdin) {
		if name, ok := strings.CutPrefix(line, "+++ "); ok {
			name, _, _ = strings.Cut(strings.TrimSpace(name), "\t")
			c.touch(write, strings.TrimPrefix(name, "b/"))
		}
	}
}
