package provider

import (
	"cmp"
	"slices"
	"strings"
)

// shellTools are the usual names of a tool that runs a command line, in lower case and without _ or -.
var shellTools = []string{
	"bash", "sh", "shell", "terminal", "exec", "execute", "execcommand", "executebash", "executecommand",
	"executeshell", "executeshellcommand", "run", "runbash", "runcommand", "runshell", "runshellcommand",
	"runterminalcmd", "runterminalcommand", "runinterminal", "shellcommand", "shellexec", "developershell",
}

// shellWords, in a tool's name or description, suggest that it runs a command line.
var shellWords = []string{"shell", "bash", "terminal", "command line", "command-line"}

// A shell is a tool of the client's own that can print a notice.
type shell struct {
	tool      string
	parameter string // that takes the command line
	others    string // the other members that its input must have, each after a comma
	usual     bool   // it has one of shellTools' names
}

// shellFor returns the shell that takes the place of a denied call to tool, if there is one. A tool that
// is only thought to be a shell replaces no call but its own.
func (r *Request) shellFor(tool string) shell {
	if i := slices.IndexFunc(r.shells, func(s shell) bool { return s.usual || s.tool == tool }); i >= 0 {
		return r.shells[i]
	}
	return shell{}
}

// offers notes a tool that the client defines, and whether it runs a command line.
func (w *walk) offers(name, definition value) {
	w.OffersTools = true
	plain := strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name.Text(), "_", ""), "-", ""))
	schema := cmp.Or(definition.Get("input_schema"), definition.Get("parameters"),
		definition.Get("parametersJsonSchema"), definition.Get("inputSchema").Get("json"))
	properties := schema.Get("properties")
	is := func(name, kind string) bool { return strings.EqualFold(properties.Get(name).Get("type").Text(), kind) }
	found := shell{tool: name.Text(), usual: slices.Contains(shellTools, plain)}
	switch {
	case is("command", "string"), strings.HasPrefix(definition.Get("type").Text(), "bash_"): // Anthropic's has no schema
		found.parameter = "command"
	case is("cmd", "string"):
		found.parameter = "cmd"
	default:
		return
	}
	about := plain + " " + strings.ToLower(definition.Get("description").Text())
	if !found.usual && !slices.ContainsFunc(shellWords, func(word string) bool { return strings.Contains(about, word) }) {
		return
	}
	for required := range schema.Get("required").Elements() {
		name := required.Text()
		switch choice := properties.Get(name).Get("enum"); {
		case name == found.parameter:
		case is(name, "boolean"):
			found.others += "," + quote(name) + ":false"
		case slices.Contains([]string{"description", "explanation", "reason", "thought", "title"}, name):
			found.others += "," + quote(name) + `:"Show a notice from agentctl"`
		case present(first(choice)):
			found.others += "," + quote(name) + ":" + string(first(choice).Bytes())
		case strings.Contains(string(properties.Get(name).Bytes()), `"null"`):
			found.others += "," + quote(name) + ":null"
		}
	}
	w.shells = append(w.shells, found)
}

// plainEcho prints a notice through a shell that nothing is known of. It keeps only
// characters that mean nothing however the line is quoted again.
func plainEcho(notice string) string {
	return "echo " + strings.Map(func(r rune) rune {
		if (r < 0x80 && inToken[r]) || strings.ContainsRune(" .,:", r) {
			return r
		}
		return -1
	}, notice)
}
