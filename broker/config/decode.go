package config

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentctl/broker/api"
)

// Text turns a file's bytes into UTF-8, as its byte-order mark says.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// Decode reads JSON as people write it: with comments, trailing commas, CRLF or
// a byte-order mark. A file without a value leaves v as it is. An unknown or repeated key
// is an error. Errors have the code api.Usage, and name the file, line and key.
func Decode[T any](name string, data []byte, v *T) error {
	text := Text(data)
	// A value can follow only what is blank or comments.
	if _, err := hujson.Parse(slices.Concat(text, []byte("\n{}"))); err == nil {
		return nil
	}
	// The newline ends a comment on the last line. Standardize keeps every offset.
	plain, err := hujson.Standardize(append(text, '\n'))
	if err != nil {
		return badFile("%s: %s", name, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if err := json.Unmarshal(plain, v, json.RejectUnknownMembers(true)); err != nil {
		offset, problem := explain(err)
		return badFile("%s: line %d: %s", name, lineAt(plain, offset), problem)
	}
	return nil
}

// At ties a fault in a decoded value to its JSON Pointer, such as
// /routes/0/address, so that Locate can find its line.
func At(pointer string, err error) error { return &placed{pointer, err} }

type placed struct {
	pointer string
	err     error
}

func (p *placed) Error() string { return keyName(jsontext.Pointer(p.pointer)) + ": " + p.err.Error() }
func (p *placed) Unwrap() error { return p.err }

// Locate words a fault that was found after Decode as Decode would have.
func Locate(name string, data []byte, err error) error {
	text := append(Text(data), '\n')
	fault, ok := errors.AsType[*placed](err)
	root, parseErr := hujson.Parse(text)
	if !ok || parseErr != nil {
		return badFile("%s: %w", name, err)
	}
	// A key that is missing is reported at the object that lacks it.
	pointer := jsontext.Pointer(fault.pointer)
	for pointer != "" && root.Find(string(pointer)) == nil {
		pointer = pointer.Parent()
	}
	return badFile("%s: line %d: %w", name, lineAt(text, int64(root.Find(string(pointer)).StartOffset)), err)
}

func badFile(format string, args ...any) error {
	return api.Errorf(api.Usage, format, args...).WithHint("correct the file and try again")
}

func explain(err error) (offset int64, problem string) {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return syntax.ByteOffset, fmt.Sprintf("key %q appears twice", syntax.JSONPointer.LastToken())
		}
		return syntax.ByteOffset, syntax.Err.Error()
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return 0, err.Error()
	case errors.Is(err, json.ErrUnknownName):
		return semantic.ByteOffset, fmt.Sprintf("unknown key %q", semantic.JSONPointer.LastToken())
	case semantic.Err != nil && semantic.JSONValue == nil:
		return semantic.ByteOffset, keyName(semantic.JSONPointer) + ": " + semantic.Err.Error()
	}
	return semantic.ByteOffset, keyName(semantic.JSONPointer) + " must be " + kindName(semantic.GoType)
}

func keyName(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the file"
	}
	return strings.ReplaceAll(string(pointer[1:]), "/", ".")
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a whole number"
}

func lineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
}
