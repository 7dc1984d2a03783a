package managed

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

var sample = Settings{Hook: "/usr/bin/agent-hook", Deny: []string{"Read(~/.ssh/**)"}, AllowServers: []string{"files"}, DenyServers: []string{"shell"}}

// edits each turn the sample into something that the helper must refuse.
var edits = map[string][2]string{
	"another key":       {"{\n", "{\n  \"apiKeyHelper\": \"/tmp/x\",\n"},
	"a duplicate key":   {"{\n", "{\n  \"hooks\": {},\n"},
	"another spelling":  {"allowManagedHooksOnly", "allowmanagedhooksonly"},
	"a loosened flag":   {"true", "false"},
	"an allow rule":     {`"deny"`, `"allow"`},
	"bypass left on":    {`"disable"`, `"enable"`},
	"no canary":         {Canary, "other"},
	"a second command":  {"/usr/bin/agent-hook", "/bin/true;/usr/bin/agent-hook"},
	"a relative hook":   {"/usr/bin/agent-hook", "bin/agent-hook"},
	"a climbing hook":   {"/usr/bin/agent-hook", "/tmp/../usr/bin/agent-hook"},
	"another program":   {"/usr/bin/agent-hook", "/bin/sh"},
	"another argument":  {" claude-code", " claude-code -x"},
	"a hook fails open": {`"block"`, `"continue"`},
}

func TestOnlyOurDocumentParses(t *testing.T) {
	if _, err := Parse(sample.Encode()); err != nil {
		t.Fatal(err)
	}
	for name, edit := range edits {
		if _, err := Parse([]byte(strings.ReplaceAll(string(sample.Encode()), edit[0], edit[1]))); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample.Encode())
	for _, edit := range edits {
		f.Add([]byte(strings.ReplaceAll(string(sample.Encode()), edit[0], edit[1])))
	}
	keys := []string{"allowManagedHooksOnly", "allowManagedMcpServersOnly", "allowManagedPermissionRulesOnly", "allowedMcpServers", "deniedMcpServers", "hooks", "permissions"}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse(data)
		if err != nil {
			return
		}
		var top map[string]json.RawMessage
		if err := json.Unmarshal(data, &top); err != nil || !slices.Equal(slices.Sorted(maps.Keys(top)), keys) {
			t.Fatalf("accepted other keys: %s", data)
		}
		if strings.ContainsAny(s.Hook, " \t\n;&|$`'\"\\<>()*?[]{}~#!") || bytes.Count(top["hooks"], []byte(`"`+s.Hook+` claude-code"`)) != 2 {
			t.Fatalf("accepted another command: %s", data)
		}
	})
}
