package policy

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"agentctl/broker/action"
	"agentctl/broker/config"
)

// String returns the rule as one line of JSON.
func (r Rule) String() string { return oneLine(r) }

// String returns the match as one line of JSON.
func (m Match) String() string { return oneLine(m) }

func oneLine[T Rule | Match](v T) string {
	line, _ := json.Marshal(v, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true),
		jsontext.AllowInvalidUTF8(true))
	return string(line)
}

// AllowHost returns the rules that list a host, for the given methods or for
// all. They let the run's requests through, and let a tool call read from the
// host; a tool call that pushes or deploys there is still asked about.
func AllowHost(host string, methods []string) []Rule {
	name := strings.ToLower(strings.Join(append(slices.Clone(methods), host), "-"))
	return []Rule{
		{
			ID: "allow-" + name, Match: Match{
				Kind: of(action.Request, action.Tunnel), Host: of(host), Method: methods,
			}, Decision: action.Allow,
		},
		{
			ID: "fetch-" + name, Match: Match{Mark: of(action.Fetches), Host: of(host), Method: methods}, Decision: action.Allow,
		},
	}
}

// Append returns the text of a policy file with the rules after its own.
// Everything that was there stays as it was written, comments included. A rule
// that the file has already is not added again.
func Append(name string, data []byte, rules []Rule) ([]byte, error) {
	old, err := Parse(name, data)
	if err != nil {
		return nil, err
	}
	text := config.Text(data)
	if blank(text) {
		if len(text) > 0 {
			text = append(bytes.TrimRight(text, "\n"), '\n') // which ends a comment
		}
		text = append(text, "{\n  \"rules\": [\n  ]\n}\n"...)
	}
	for i, rule := range rules {
		if slices.ContainsFunc(old.Rules, func(r Rule) bool {
			return r.Decision == rule.Decision && reflect.DeepEqual(r.Match, rule.Match)
		}) {
			continue
		}
		if rule.ID == defaultID(i) || slices.ContainsFunc(old.Rules, func(r Rule) bool { return r.ID == rule.ID }) {
			rule.ID = ""
		}
		if text, err = appendRule(text, rule); err != nil {
			return nil, err
		}
	}
	_, err = Parse(name, text)
	return text, err
}

func defaultID(index int) string { return "rule-" + strconv.Itoa(index+1) }

// blank reports whether text holds nothing but space and comments.
func blank(text []byte) bool {
	root, err := hujson.Parse(slices.Concat(text, []byte("\n0")))
	return err == nil && root.StartOffset > len(text)
}

func appendRule(text []byte, rule Rule) ([]byte, error) {
	root, err := hujson.Parse(slices.Concat(text, []byte("\n")))
	if err != nil {
		return nil, err
	}
	list, entry := &root, rule.String()
	if root.Value.Kind() == '{' {
		list = root.Find("/rules")
		if list == nil {
			list, entry = &root, `"rules": [`+entry+`]`
		}
	}
	var last *hujson.Value
	switch v := list.Value.(type) {
	case *hujson.Array:
		if n := len(v.Elements); n > 0 {
			last = &v.Elements[n-1]
		}
	case *hujson.Object:
		if n := len(v.Members); n > 0 {
			last = &v.Members[n-1].Value
		}
	default: // "rules": null
		return slices.Concat(text[:list.StartOffset], []byte("["+entry+"]"), text[list.EndOffset:]), nil
	}
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	closing := list.EndOffset - 1
	outer := indentAt(text, list.StartOffset)
	inner := outer + "  "
	head := slices.Clone(bytes.TrimRight(text[:closing], " \t\r\n"))
	if last != nil {
		if indent := indentAt(text, last.StartOffset); len(indent) > len(outer) {
			inner = indent
		}
		if last.AfterExtra == nil { // it has no trailing comma
			head = slices.Insert(head, last.EndOffset, ',')
		}
	}
	return slices.Concat(head, []byte(newline+inner+entry+newline+outer), text[closing:]), nil
}

// indentAt returns the indentation of the line that holds the offset.
func indentAt(text []byte, offset int) string {
	line := text[bytes.LastIndexByte(text[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}
