package wiring

import (
	"bytes"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// An object is a JSON object whose members are kept as they were written.
type object map[string]jsontext.Value

// lenient reads and writes settings as JavaScript does: the last of a repeated key wins.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	json.Deterministic(true))

func readObject(file string) (object, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	o, err := parseObject(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return o, nil
}

func parseObject(data []byte) (object, error) {
	o := object{}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 || string(data) == "null" {
		return o, nil
	}
	data, err := hujson.Standardize(append(data[:len(data):len(data)], '\n'))
	if err != nil {
		return nil, err
	}
	return o, json.Unmarshal(data, &o, lenient)
}

// object returns the member that has that name, or an empty object.
func (o object) object(name string) (object, error) {
	member, err := parseObject(o[name])
	if err != nil {
		return nil, fmt.Errorf("%q is not an object", name)
	}
	return member, nil
}

// extend adds items to the list at path.
func (o object) extend(path, items []string) error {
	if len(path) == 1 {
		var list []string
		if o[path[0]] != nil && json.Unmarshal(o[path[0]], &list, lenient) != nil {
			return fmt.Errorf("%q is not a list", path[0])
		}
		o[path[0]] = encode(append(list, items...))
		return nil
	}
	member, err := o.object(path[0])
	if err == nil {
		err = member.extend(path[1:], items)
		o[path[0]] = encode(member)
	}
	return err
}

// A commandHook is a hook as Claude Code and Gemini CLI spell it.
type commandHook struct {
	Type      string            `json:"type"`
	Command   string            `json:"command"`
	Timeout   int64             `json:"timeout"`
	OnFailure string            `json:"onFailure,omitzero"`
	Env       map[string]string `json:"env,omitzero"`
}

// addHook adds a hook for every tool, after those that o already has.
func (o object) addHook(event string, hook commandHook) error {
	hooks, err := o.object("hooks")
	if err != nil {
		return err
	}
	var groups []jsontext.Value
	if hooks[event] != nil && json.Unmarshal(hooks[event], &groups, lenient) != nil {
		return fmt.Errorf("%q is not a list", event)
	}
	hooks[event] = encode(append(groups, encode(map[string][]commandHook{"hooks": {hook}})))
	o["hooks"] = encode(hooks)
	return nil
}

// encode is for values that cannot fail to encode.
func encode[T any](v T) jsontext.Value {
	data, _ := json.Marshal(v, lenient)
	return data
}
