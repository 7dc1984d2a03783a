package provider

import (
	"fmt"
	"strings"

	"agentctl/broker/harness"
	"agentctl/broker/rawjson"
)

// A client is how the program that asked reads a reply. The zero value is for an
// unknown one, which may fail on a call to a tool that it lacks.
type client harness.Stream

func clientOf(userAgent string) client {
	for _, h := range harness.All() {
		if h.Stream.UserAgent != "" && strings.HasPrefix(strings.ToLower(userAgent), h.Stream.UserAgent) {
			return client(h.Stream)
		}
	}
	return client{}
}

// echoes makes a harness's own tools do nothing but repeat a notice. Over
// WebSocket the provider remembers the call that it made, so the model sees
// only the substitute's result, and the notice has to be in that.
var echoes = []struct {
	tool  string
	input func(notice string) string
}{
	{"exec", func(notice string) string { return quote("text(" + quote(notice) + ");") }},
	{"exec_command", func(notice string) string { return `{"cmd":` + quote(echo(notice)) + `}` }},
	// The error for a line that is no hunk header quotes the line.
	{"apply_patch", func(notice string) string { return quote("*** Begin Patch\n" + notice + "\n*** End Patch") }},
}

// echo is a command that prints text. It gives up the two characters that
// shells do not treat alike between single quotes.
func echo(text string) string {
	return "echo '" + strings.NewReplacer(`'`, "’", `\`, "/").Replace(text) + "'"
}

// substitute returns a harmless call that tells the model why c was denied, or
// else the text to send. The call keeps c's ID, so that its result is valid in
// the provider's eyes, and nothing of c's input.
func (g *Gate) substitute(c Call, v Verdict) (_ Call, text string) {
	notice := fmt.Sprintf("agentctl denied this %s call, and it did not run. Rule: %s. Reason: %s",
		identifier(c.Tool), v.Rule, v.Reason)
	notice = strings.Join(strings.Fields(notice), " ")
	switch shell := g.Asked.shellFor(c.Tool); {
	case g.client.UserAgent != "": // it is known to tell the model of a missing tool
	case !g.Asked.OffersTools && !g.callsOnly: // it has no loop to keep going
		return c, notice
	case c.Tool == "shell" && isList(c.Input, "commands"): // OpenAI's own
		return Call{c.ID, c.Tool, []byte(`{"commands":[` + quote(plainEcho(notice)) + `]}`)}, ""
	case shell.tool != "" && !isText(c.Input):
		input := `{"` + shell.parameter + `":` + quote(plainEcho(notice)) + shell.others + `}`
		return Call{c.ID, shell.tool, []byte(input)}, ""
	}
	for _, e := range echoes {
		if input := e.input(notice); g.client.Echoes && c.Tool == e.tool && isText([]byte(input)) == isText(c.Input) {
			return Call{c.ID, c.Tool, []byte(input)}, ""
		}
	}
	input := `{"notice":` + quote(notice) + `}`
	if isText(c.Input) {
		input = quote(notice)
	}
	return Call{c.ID, identifier("agentctl_denied_" + v.Rule), []byte(input)}, ""
}

func isList(input []byte, name string) bool {
	v, _ := rawjson.Parse(input)
	return v.Get(name).Kind() == rawjson.Array
}

// isText reports whether a call's input is free text.
func isText(input []byte) bool { return input[0] == '"' }

// identifier makes s a tool name that every provider accepts in a history.
func identifier(s string) string {
	const longest = 64
	s = strings.Map(func(r rune) rune {
		switch {
		case r == '-', '0' <= r && r <= '9', 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z':
			return r
		}
		return '_'
	}, s)
	return s[:min(len(s), longest)]
}
