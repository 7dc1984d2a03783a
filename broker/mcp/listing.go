package mcp

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/broker/rawjson"
)

// listed returns the tools in a server's reply. A listing is known by its shape,
// since a client may match it to its request more loosely than the mediator would.
func listed(reply rawjson.Value) (tools []api.MCPTool) {
	seen := map[string]int{}
	for result := range reply.Candidates("result") {
		for list := range result.Candidates("tools") {
			for definition := range list.Elements() {
				tool := readTool(definition)
				if i, twice := seen[tool.Name]; twice {
					tools[i].Digest, tools[i].ReadOnly = Digest([]byte(tools[i].Digest+tool.Digest)), false
				} else if tool.Name != "" {
					seen[tool.Name] = len(tools)
					tools = append(tools, tool)
				}
			}
		}
	}
	return tools
}

// readTool digests all of a definition but the parts that no model is shown.
func readTool(definition rawjson.Value) api.MCPTool {
	shown := []byte{'{'}
	for key, value := range definition.Members() {
		if key.Is("_meta") || key.Is("icons") {
			continue
		}
		if len(shown) > 1 {
			shown = append(shown, ',')
		}
		shown = append(append(append(shown, key.Bytes()...), ':'), value.Bytes()...)
	}
	hint := func(name string) bool { return string(definition.Get("annotations").Get(name).Bytes()) == "true" }
	return api.MCPTool{
		Name: definition.Get("name").Text(), Digest: Digest(append(shown, '}')),
		ReadOnly: hint("readOnlyHint"), Destructive: hint("destructiveHint"),
	}
}

// Digest is the same for two spellings of one JSON value. Nothing at all, null
// and {} are one value: each is a way to give no arguments.
func Digest(value []byte) string {
	canonical := jsontext.Value(value).Clone()
	// Integers are left as they are written: two IDs can round to one float.
	if canonical.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		canonical = value
	}
	if len(canonical) == 0 || string(canonical) == "null" {
		canonical = jsontext.Value("{}")
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}
