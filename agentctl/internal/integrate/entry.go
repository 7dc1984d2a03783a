package integrate

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/integrate/settings"
)

type op string

const (
	opSet  op = "set"  // the key has Value
	opAdd  op = "add"  // the list holds Value
	opList op = "list" // the list exists
	opWrap op = "wrap" // the MCP server is started through Command
)

// wrapWords come between agentctl and a wrapped server's own command.
var wrapWords = []string{"mcp", "wrap", "--"}

// An entry is one managed key. Applying it twice, or undoing one that is not
// there, changes nothing, which is what lets an interrupted change be settled.
type entry struct {
	Op      op             `json:"op"`
	Path    settings.Path  `json:"path"`
	Value   jsontext.Value `json:"value,omitzero"`
	Hash    string         `json:"sha256,omitzero"`  // of Value in canonical form
	Command string         `json:"command,omitzero"` // of a hook or a wrapper
	// Position, counting from 1, is where in its list the value has to stand.
	Position int `json:"position,omitzero"`
	// OfServer marks what wraps an MCP server. That is the user's to unwrap or delete, so it is not read back.
	OfServer bool `json:"of_server,omitzero"`

	Was    string `json:"was,omitzero"`    // the user's value that a set replaced, as it was written
	Theirs bool   `json:"theirs,omitzero"` // the list held the value already, and keeps it
}

func hash(value jsontext.Value) string {
	value = value.Clone()
	if value.Canonicalize() != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(value))
}

func elements(doc *settings.Document, path settings.Path) []jsontext.Value {
	return settings.As[[]jsontext.Value](doc, path)
}

// same reports whether two entries manage the same thing.
func (e entry) same(other entry) bool {
	return e.Op == other.Op && slices.Equal(e.Path, other.Path) && e.Hash == other.Hash
}

// owns reports whether a list's element is e's, perhaps as the user has altered
// it: a group that runs our hook and nothing else is ours.
func (e entry) owns(element jsontext.Value) bool {
	switch {
	case e.Op != opAdd:
		return false
	case hash(element) == e.Hash:
		return true
	case e.Command == "":
		return false
	}
	var group hookGroup
	return json.Unmarshal(element, &group) == nil && len(group.Hooks) == 1 && group.Hooks[0].Command == e.Command
}

// holds reads the entry back.
func (e entry) holds(doc *settings.Document) bool {
	switch e.Op {
	case opSet:
		return hash(doc.Get(e.Path)) == e.Hash
	case opAdd:
		at := slices.IndexFunc(elements(doc, e.Path), func(v jsontext.Value) bool { return hash(v) == e.Hash })
		return at >= 0 && (e.Position == 0 || e.Position == at+1)
	case opList:
		return doc.Get(e.Path).Kind() == '['
	}
	return true
}

// apply makes the entry hold. What it displaces is remembered from the first time, as prior has it.
func (e *entry) apply(doc *settings.Document, prior *entry) error {
	present := doc.Index(e.Path, e.Value) >= 0
	switch {
	case prior != nil:
		e.Was, e.Theirs = prior.Was, prior.Theirs
	case e.Op == opSet:
		e.Was = doc.Source(e.Path)
	default:
		e.Theirs = present && e.Command == ""
	}
	switch {
	case e.Op == opWrap:
		return e.wrap(doc)
	case e.Op == opList:
		return doc.EnsureList(e.Path)
	case e.Op == opSet && !e.holds(doc):
		return doc.Set(e.Path, e.Value)
	case e.Op == opAdd && !present:
		if err := e.undo(doc); err != nil {
			return err
		}
		return doc.Append(e.Path, e.Value)
	}
	return nil
}

// undo takes the entry out. A value that the user has since chosen stays.
func (e entry) undo(doc *settings.Document) error {
	switch {
	case e.Op == opWrap:
		return e.unwrap(doc)
	case e.Op == opSet && e.holds(doc) && e.Was == "":
		return doc.Delete(e.Path)
	case e.Op == opSet && e.holds(doc):
		return doc.Restore(e.Path, e.Was)
	}
	for _, element := range elements(doc, e.Path) {
		if !e.Theirs && e.owns(element) {
			if err := doc.Remove(e.Path, element); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e entry) wrapped(doc *settings.Document) bool {
	args := elements(doc, e.Path.Join("args"))
	return len(args) > len(wrapWords) && settings.Equal(settings.Encode(args[:len(wrapWords)]), settings.Encode(wrapWords))
}

func (e entry) wrap(doc *settings.Document) error {
	command := e.Path.Join("command")
	source := doc.Source(command)
	if source == "" || settings.As[string](doc, command) == e.Command {
		return nil
	}
	if !e.wrapped(doc) { // otherwise only agentctl has moved
		for _, word := range slices.Backward(wrapWords) {
			source = string(settings.Encode(word)) + ", " + source
		}
		if err := doc.Unshift(e.Path.Join("args"), source); err != nil {
			return err
		}
	}
	return doc.Set(command, settings.Encode(e.Command))
}

func (e entry) unwrap(doc *settings.Document) error {
	if !e.wrapped(doc) {
		return nil
	}
	source, err := doc.Shift(e.Path.Join("args"), len(wrapWords)+1)
	if err != nil {
		return err
	}
	return doc.Restore(e.Path.Join("command"), source)
}
