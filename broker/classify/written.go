package classify

import "strings"

// store remembers what the call has written to a file, in case it then runs it.
func (c *call) store(name, content string, appends bool) {
	name = c.abs(name)
	if name == "/dev/null" || hasGap(name) {
		return
	}
	c.remember(c.resolve(name), content, appends)
}

func (r *reader) remember(name, content string, appends bool) {
	if !appends || r.written[name] == nil {
		put(&r.written, name, new(strings.Builder))
	}
	r.written[name].WriteString(r.sized(content))
}

// stored returns what the call has written to a file.
func (c *call) stored(name string) (string, bool) {
	if name == "-" || name == "/dev/stdin" || name == "/dev/fd/0" {
		return c.stdin, true
	}
	content := c.written[name]
	if content == nil && len(c.written) > 0 {
		content = c.written[c.resolve(c.abs(name))]
	}
	if content == nil {
		return "", false
	}
	return content.String(), true
}

// content returns a file's text, which is a gap unless the call wrote it.
func (c *call) content(name string) string {
	if content, ok := c.stored(name); ok {
		return content
	}
	return gap(digest(c.abs(name))) + "\n"
}
